"""The commands, put together."""

import atexit
import gc
import sys
from importlib import import_module
from io import TextIOWrapper
from typing import Annotated

import typer

from api.cli.command import Json, Org, Shared
from api.cli.invocation import DEFAULT_ORG, Invocation
from api.cli.options import flag
from domain.errors import BadInput

# The modules of api.cli.commands, in the order of `--help`.
MODULES = [
    "demo",
    "starting",
    "running",
    "continuing",
    "reading",
    "steps",
    "saving",
    "history",
    "reusing",
    "audit",
    "retention",
    "serving",
    "webhooks",
]


def main() -> None:
    # Imports and rows make many objects and few cycles, and none is worth looking for on the way out.
    gc.set_threshold(100_000, 20, 100)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    app, arguments = build(), sys.argv[1:] or ["--help"]
    if "--json" not in arguments:
        app(arguments, prog_name="rowledger")
    try:
        sys.exit(app(arguments, prog_name="rowledger", standalone_mode=False))
    except typer.TyperException as error:
        sys.exit(Invocation(DEFAULT_ORG, json=True).refuse(BadInput("BAD_USAGE", error.format_message())))


def build() -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    app.callback()(_before_the_command)
    for name in MODULES:
        app.add_typer(import_module(f"api.cli.commands.{name}").app)
    return app


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"rowledger {version('rowledger')}")
        raise typer.Exit


def _before_the_command(
    context: typer.Context,
    org: Org = None,
    json: Json = False,
    version: Annotated[
        bool, flag("Show the version.", "--version", is_eager=True, callback=_version)
    ] = False,
) -> None:
    """Import spreadsheet rows into a CRM, and account for every one of them. Try `rowledger demo`."""
    context.obj = Shared(org, json)
