"""What every command shares: `--org`, `--json`, and turning its outcome into an exit status."""

import inspect
from collections.abc import Callable
from contextlib import closing
from enum import StrEnum
from functools import wraps
from typing import Annotated, Any, NamedTuple

import typer

from api.cli.invocation import DEFAULT_ORG, FELL_SHORT, Invocation
from api.cli.options import argument, flag, option
from domain.errors import BadInput, Refusal, Unavailable

Org = Annotated[str | None, option("name", f"The organisation, if not `{DEFAULT_ORG}`.", "--org")]
Json = Annotated[bool, flag("Print one JSON document, as the HTTP API gives it.", "--json")]
RunId = Annotated[str, argument("RUN", "A run's id.")]
Yes = Annotated[bool, flag("Do not ask for confirmation.", "--yes", "-y")]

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
                raise typer.Exit(_status_of(handler, cli, options))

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


def _status_of(handler: Handler, cli: Invocation, options: dict[str, Any]) -> int:
    try:
        _require_text([cli.org, *options.values()])
        return handler(cli, **options) or 0
    except Refusal as refusal:
        return cli.refuse(refusal)
    except (BrokenPipeError, typer.Exit, typer.TyperException):
        raise
    except OSError as error:
        return cli.refuse(Unavailable("SYSTEM_ERROR", f"The system refused: {error.strerror or error}."))
    except Exception as error:
        from workers.breakage import where_it_broke

        cli.refuse(Unavailable("BROKEN", f"Rowledger broke with {where_it_broke(error)}. Please report it."))
        return FELL_SHORT


def _require_text(value: object) -> None:
    if isinstance(value, list):
        for each in value:
            _require_text(each)
    elif isinstance(value, str) and value.encode(errors="ignore").decode() != value:
        raise BadInput("BAD_USAGE", f"{value!r} is not text. Set your terminal to UTF-8.")
