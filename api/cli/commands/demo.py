"""A first look, with nothing to set up."""

import typer

from api.cli.command import Panel, command
from api.cli.invocation import Invocation

app = typer.Typer()


@command(app, Panel.START)
def demo(cli: Invocation) -> int:
    """Import a bundled public file into a sandbox CRM, and show the results."""
    from api.cli.demonstration import demonstrate
    from api.demo import staged

    with staged(cli.caller) as stage:
        return demonstrate(cli, stage)
