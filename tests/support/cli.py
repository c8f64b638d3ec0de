"""The installed `rowledger` command, run as a user runs it."""

import csv
import json
import os
import pty
import select
import subprocess
import sys
from contextlib import contextmanager, suppress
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

    def read_rows(self, name):
        with (self.folder / name).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    @contextmanager
    def running(self, *arguments, **options):
        """A process that is killed, if it must be, when the block ends."""
        with self.start(*arguments, **options) as process:
            try:
                yield process
            finally:
                process.kill()

    @contextmanager
    def at_terminal(self, *arguments, env=None):
        ours, theirs = pty.openpty()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        env = {"TERM": "xterm", "NO_COLOR": "1"} | (env or {})
        # In a session of its own, a password prompt cannot reach the terminal that runs the tests.
        with self.running(*arguments, env=env, start_new_session=True, **streams) as process:
            os.close(theirs)
            yield Terminal(process, ours)
        os.close(ours)


class Terminal:
    def __init__(self, process, descriptor):
        self._process, self._descriptor = process, descriptor
        self._shown = b""

    @property
    def shown(self):
        return self._shown.decode(errors="replace")

    def answer(self, prompt, text):
        while prompt not in self.shown:
            assert self._read(), self.shown
        os.write(self._descriptor, f"{text}\n".encode())

    def exit_status(self):
        while self._read():
            pass
        return self._process.wait(30)

    def _read(self):
        assert select.select([self._descriptor], [], [], 30)[0], self.shown
        with suppress(OSError):
            self._shown += (more := os.read(self._descriptor, 65536))
            return more


def finished(process, status=0, stdin=None):
    try:
        out, err = process.communicate(stdin, timeout=90)
    finally:
        process.kill()
    assert "Traceback" not in (err or "") and "Rowledger broke" not in (err or ""), err
    assert status in (None, process.returncode), (process.returncode, out, err)
    return Finished(process.returncode, out, err)
