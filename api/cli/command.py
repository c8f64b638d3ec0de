"""What every command shares: `--org`, `--json`, and turning its outcome into an exit status."""

import inspect
from collections.abc import Callable
from contextlib import closing
from enum import StrEnum
from functools import wraps
from typing import Annotated, Any, NamedTuple

import typer

from api.cli.invocation import Invocation
from domain.errors import BadInput, Refusal

DEFAULT_ORG = "default"

Org = Annotated[
    str | None, typer.Option("--org", metavar="NAME", help="The organisation.", show_default=DEFAULT_ORG)
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document, as the HTTP API gives it.")]
RunId = Annotated[str, typer.Argument(metavar="RUN", help="A run's id.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")]

Handler = Callable[..., int | None]


class Panel(StrEnum):
    """The headings of `--help`."""

    START = "Get started"
    IMPORT = "Import"
    READ = "Read"
    REUSE = "Reuse and limits"
    AUDIT = "Audit and upkeep"
    SERVE = "Serve"


class Shared(NamedTuple):
    """The shared options, when they come before the command's name."""

    org: str | None
    json: bool


def command(
    app: typer.Typer, panel: Panel | None = None, name: str | None = None
) -> Callable[[Handler], Handler]:
    """Add a function of `(cli: Invocation, its own options)`, which gives its exit status or None for 0."""

    def add(handler: Handler) -> Handler:
        @wraps(handler)
        def invoke(*, ctx: typer.Context, org: str | None, json: bool, **options: Any) -> None:
            with closing(Invocation(org or ctx.obj.org or DEFAULT_ORG, json or ctx.obj.json)) as cli:
                try:
                    _require_text([cli.org, *options.values()])
                    status = handler(cli, **options) or 0
                except Refusal as refusal:
                    status = cli.refuse(refusal)
            raise typer.Exit(status)

        _, *own = inspect.signature(handler).parameters.values()
        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters = [
            *own,
            inspect.Parameter("ctx", keyword, annotation=typer.Context),
            inspect.Parameter("org", keyword, annotation=Org, default=None),
            inspect.Parameter("json", keyword, annotation=Json, default=False),
        ]
        invoke.__dict__["__signature__"] = inspect.Signature(parameters)
        invoke.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        app.command(name, rich_help_panel=panel)(invoke)
        return handler

    return add


def _require_text(value: object) -> None:
    if isinstance(value, list):
        for each in value:
            _require_text(each)
    elif isinstance(value, str) and value.encode(errors="ignore").decode() != value:
        raise BadInput("BAD_USAGE", f"{value!r} is not text. Set your terminal to UTF-8.")
