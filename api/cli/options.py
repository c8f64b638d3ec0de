"""Arguments and options that several commands take."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperArgument, TyperOption

if TYPE_CHECKING:
    from projections.lens import Lens

# The metavars below say all there is to say. Typer would add Python's types, such as <bool> and <list[Path]>,
# and brackets of its own, and it takes no setting or subclass for either.
for _kind, _method, _shown in (
    (TyperOption, "display_type_rich", lambda self, ctx: self.metavar),
    (TyperArgument, "display_type_rich", lambda self, ctx: None),
    (TyperArgument, "_usage_display_name", lambda self: self.metavar),
):
    setattr(_kind, _method, _shown)


def flag(help: str, *names: str, **traits: Any) -> Any:
    return typer.Option(*names, help=help, **traits)


def option(metavar: str, help: str, *names: str, **traits: Any) -> Any:
    return typer.Option(*names, metavar=f"<{metavar}>", help=help, **traits)


def argument(metavar: str, help: str) -> Any:
    return typer.Argument(metavar=metavar, help=help, show_default=False)


SetupName = Annotated[Path, argument("SETUP", "A YAML or JSON file, or template:NAME.")]
Files = Annotated[list[Path], argument("FILE...", "CSV, TSV or Excel files.")]
Connection = Annotated[str, option("name", "A saved connection.", "--connection")]
Module = Annotated[str, option("name", "A module's API name, such as Leads.", "--module")]
Output = Annotated[Path | None, option("path", "Write to this file.", "--output", "-o")]
Results = Annotated[
    Path | None, option("path", "Write the results file: .csv, .xlsx or .jsonl.", "--results")
]
RowLimit = Annotated[int | None, option("n", "Stop after this many rows.", "--limit")]
WhichFile = Annotated[
    str | None, option("file", "One of several: its name, sheet or place from 0.", "--file")
]
AsOf = Annotated[str | None, option("when", "As at an event position or an instant.", "--as-of")]
Revision = Annotated[int | None, option("n", "As at a revision.", "--revision")]
After = Annotated[int, option("position", "Start after this position.", "--after")]
Most = Annotated[int, option("n", "List at most this many.", "--limit")]
Cursor = Annotated[str | None, option("cursor", "Go on from the page before.", "--cursor")]
PeriodName = Annotated[
    str | None, option("name", "today, yesterday, this_week, this_month or last_30_days.", "--period")
]
Since = Annotated[str | None, option("date", "From this date or time.", "--since")]
Until = Annotated[str | None, option("date", "Up to this date or time.", "--until")]
TimeZone = Annotated[str | None, option("zone", "Of the period, if not UTC.", "--time-zone")]


def lens(as_of: str | None = None, revision: int | None = None) -> "Lens":
    """Whoever can open the database may see its payloads."""
    from projections.lens import Lens

    return Lens(payloads=True, as_of=as_of, revision=revision)
