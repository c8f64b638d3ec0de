"""The installed `rowledger` command, run as a user runs it."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("rowledger"))


@dataclass(frozen=True)
class Finished:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Cli:
    """Runs in `folder`, with only these ROWLEDGER_ variables."""

    def __init__(self, environment, folder):
        inherited = {name: text for name, text in os.environ.items() if not name.startswith("ROWLEDGER_")}
        self.environment = inherited | environment
        self.folder = folder

    def __call__(self, *arguments, status=0, env=None, stdin=""):
        """Asserts the exit status, unless that is None, and that no traceback was printed."""
        with self.start(*arguments, env=env) as process:
            return finished(process, status, stdin)

    def json(self, *arguments, **options):
        return self(*arguments, "--json", **options).json

    def start(self, *arguments, env=None, **options):
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(
            [COMMAND, *map(str, arguments)],
            cwd=self.folder,
            env=self.environment | (env or {}),
            encoding="utf-8",
            **streams | options,
        )

    def write(self, name, text):
        (self.folder / name).write_text(text, encoding="utf-8", newline="")
        return name


def finished(process, status=0, stdin=None):
    try:
        out, err = process.communicate(stdin, timeout=90)
    finally:
        process.kill()
    assert "Traceback" not in (err or "") and "Rowledger broke" not in (err or ""), err
    assert status in (None, process.returncode), (process.returncode, out, err)
    return Finished(process.returncode, out, err)
