import re

from typer.main import get_command
from typer.testing import CliRunner

from api.cli.app import build


def paths(command, path=()):
    yield path
    for name, each in getattr(command, "commands", {}).items():
        yield from paths(each, (*path, name))


def test_help_names_what_to_give_and_no_python_type():
    app = build()
    helps = {path: CliRunner().invoke(app, [*path, "--help"]).output for path in paths(get_command(app))}

    for path, text in helps.items():
        assert "Usage:" in text and not re.search(r"<(bool|str|int|float|list\[.*)>|\{[A-Z]|\[\[", text), path
    assert "run [OPTIONS] SETUP FILE... " in helps["run",]
    assert re.search("--results +<path>", helps["run",])
