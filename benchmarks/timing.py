"""Timing calls and whole commands, and checking that they did their work."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, TypeVar

K = TypeVar("K")

ROOT = Path(__file__).parents[1]
ROWLEDGER = Path(sys.executable).with_name("rowledger")


class WorkNotDone(Exception):
    """The time of work that was not done is no figure."""


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise WorkNotDone(f"{what}: found {found!r} in place of {wanted!r}.")


@dataclass(frozen=True)
class Finished:
    seconds: float
    megabytes: float
    out: str

    @property
    def json(self) -> Any:
        return json.loads(self.out)


def environment_with(variables: Mapping[str, str]) -> dict[str, str]:
    """The user's own settings are left out, so that no benchmark can reach their ledger."""
    inherited = {name: text for name, text in os.environ.items() if not name.startswith("ROWLEDGER_")}
    return {**inherited, **variables}


def run_command(*command: object, variables: Mapping[str, str] | None = None, status: int = 0) -> Finished:
    with NamedTemporaryFile("r") as report:
        watched = [sys.executable, "-IS", ROOT / "benchmarks/stopwatch.py", report.name, *command]
        ended = subprocess.run(
            list(map(str, watched)),
            cwd=ROOT,
            env=environment_with(variables or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        said = f"{ended.stdout[-1000:]}{ended.stderr[-2000:]}"
        expect(f"{said}\nThe exit status of {' '.join(map(str, command))}", ended.returncode, status)
        seconds, peak = map(float, report.read().split())
    return Finished(seconds, peak / 1e6, ended.stdout)


def run_baseline(name: str, *arguments: object) -> Finished:
    return run_command(sys.executable, "-m", f"benchmarks.baselines.{name}", *arguments)


def seconds_of(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def in_turns(
    trials: Mapping[K, Callable[[], float]], repeats: int, pick: Callable[[Iterable[float]], float] = min
) -> dict[K, float]:
    """Each trial gives its own figure. They take turns, so that a busy moment falls on all alike."""
    rounds = [{name: trial() for name, trial in trials.items()} for _ in range(repeats)]
    return {name: pick(figures[name] for figures in rounds) for name in trials}
