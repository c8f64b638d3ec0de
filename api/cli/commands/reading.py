"""Reading a run."""

import typer

from api.cli.command import Panel, RunId, command
from api.cli.invocation import Invocation

app = typer.Typer()


@command(app, Panel.READ)
def show(cli: Invocation, run: RunId) -> None:
    """Show a run."""
    from projections.lens import Lens
    from projections.run import run_document

    document = run_document(cli.tended, cli.org, run, Lens(payloads=True))
    cli.show(document, document.status)
