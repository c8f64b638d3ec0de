"""Saving connections, opening them, and reading their metadata."""

from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from msgspec import structs

from domain.connection import Secrets
from domain.errors import BadInput, Refusal, Unavailable
from domain.fields import FieldType, Module, Schema
from domain.ledger.connections import SavedConnection, connection_names
from domain.setup.names import PLAIN_NAME
from workers import targets
from workers.context import Caller, Context, Heard
from workers.pipeline.pace import Pace
from workers.targets.base import Target, TargetError, Trouble, Usage

# Someone is waiting for the answer, so a CRM that is away is not waited out as it is during a run.
_PATIENCE_SECONDS = 5
_READS_AT_ONCE = 4
# A run that starts this soon after its metadata was read need not prove the credentials and clock again.
_JUST_HEARD_SECONDS = 1


@dataclass(frozen=True)
class ConnectionDocument:
    name: str
    kind: str
    settings: dict[str, Any]


def connect(
    context: Context, caller: Caller, name: str, kind: str, settings: Mapping[str, Any], secrets: Secrets
) -> ConnectionDocument:
    """Prove the credentials, then save them, in place of any connection of this name."""
    if not PLAIN_NAME.fullmatch(name):
        raise BadInput(
            "BAD_NAME", f"{name!r} cannot name a connection. Use letters, digits, dots and dashes."
        )
    spec = targets.establish(
        kind, settings, secrets, access=context.access, transport=context.transport, now=context.clock.now
    )
    SavedConnection(context.ledger, caller.org, name).save(spec)
    return ConnectionDocument(name, spec.kind, spec.settings)


def list_connections(context: Context, caller: Caller) -> list[ConnectionDocument]:
    names = connection_names(context.ledger, caller.org)
    specs = {name: SavedConnection(context.ledger, caller.org, name).spec() for name in names}
    return [ConnectionDocument(name, spec.kind, spec.settings) for name, spec in specs.items()]


def open_target(context: Context, org: str, name: str, latest_time: float = 0) -> Target:
    saved = SavedConnection(context.ledger, org, name)
    return targets.open_target(
        saved.spec(),
        saved,
        access=context.access,
        transport=context.transport,
        now=context.clock.now,
        latest_time=latest_time,
    )


def just_heard(context: Context, org: str, name: str) -> float:
    """The time on the target's clock, if this process has only just read its metadata. Otherwise 0."""
    heard = context.last_heard.pop((org, name), None)
    if heard is None or not 0 <= context.clock.now() - heard.at <= _JUST_HEARD_SECONDS:
        return 0
    # The name may have been given to another CRM since, with another clock.
    return heard.its_time if SavedConnection(context.ledger, org, name).saved_at() == heard.saved_at else 0


def cached_schema(context: Context, org: str, name: str, modules: Iterable[str]) -> Schema | None:
    """The metadata as last read, if that took in these modules."""
    cached = SavedConnection(context.ledger, org, name).cached_schema()
    return cached if cached and cached.modules.keys() >= set(modules) else None


def read_schema(
    context: Context, org: str, name: str, modules: Mapping[str, Iterable[str]]
) -> tuple[Schema, Usage]:
    """Read these modules afresh, and those that the named fields of each lead to."""
    saved = SavedConnection(context.ledger, org, name)
    saved_at, pace = saved.saved_at(), Pace(context.clock, 1, _PATIENCE_SECONDS)
    with closing(open_target(context, org, name)) as target:
        while True:
            try:
                schema = _read(target, saved.spec().kind, modules, 1 if context.transport else _READS_AT_ONCE)
                break
            except TargetError as error:
                if pace.went_badly(error, 0, write=False):
                    raise _refusal(name, error) from None
                context.clock.sleep(pace.pause)
    context.last_heard[org, name] = Heard(context.clock.now(), target.latest_time(), saved_at)
    earlier = saved.cached_schema()
    saved.cache_schema(structs.replace(schema, modules=(earlier.modules if earlier else {}) | schema.modules))
    return schema, target.usage


def _read(target: Target, kind: str, wanted: Mapping[str, Iterable[str]], at_once: int) -> Schema:
    with ThreadPoolExecutor(at_once) as threads:
        zone, listed = threads.submit(target.check), threads.submit(target.module_names)
        # Asked before the list is in, since they are nearly always on it.
        asked = {name: threads.submit(target.describe, name) for name in wanted}
        time_zone, names = zone.result(), listed.result()
        known = set(names)

        def describe(some: Iterable[str]) -> dict[str, Module]:
            # A target with no list of modules takes any name. An unknown one is for Validate to report.
            real = [name for name in dict.fromkeys(some) if name in known or not names]
            asked.update({name: threads.submit(target.describe, name) for name in real if name not in asked})
            return {name: asked[name].result() for name in real}

        modules = describe(wanted)
        # A subform's module is not in the target's list.
        fields = [field for module in modules.values() for field in module.fields.values()]
        known.update(field.module or "" for field in fields if field.type is FieldType.SUBFORM)
        leads_to = [
            field.module
            for name, module in modules.items()
            for field in map(module.field, wanted[name])
            if field.module and field.type in (FieldType.LOOKUP, FieldType.SUBFORM)
        ]
        modules |= describe(name for name in leads_to if name not in modules)
        in_subforms = [
            field.module
            for name in set(leads_to) & modules.keys()
            for field in modules[name].fields.values()
            if field.module
            and modules[name].row_limit
            and any(field.name in names for names in wanted.values())
        ]
        modules |= describe(name for name in in_subforms if name not in modules)
    return Schema(kind, target.abilities, modules, names, time_zone)


def _refusal(name: str, error: TargetError) -> Refusal:
    message = f"The connection {name} cannot be used: {error.message}"
    if error.trouble in (Trouble.CREDENTIALS_REVOKED, Trouble.REFUSED):
        return BadInput("CONNECTION_FAILED", message)
    return Unavailable("CRM_UNAVAILABLE", message)
