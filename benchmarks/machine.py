"""The hardware and versions that a set of figures belongs to."""

import os
import platform
import re
import sqlite3
import subprocess
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from tests.support.postgres import postgres_programs

_LIBRARIES = ("rowledger", "eventsourcing", "sqlalchemy", "psycopg", "fastapi", "uvicorn", "httpx", "dlt")


def describe_machine(engines: Sequence[str]) -> str:
    gigabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    versions = [
        f"Python {platform.python_version()}",
        *map(_engine_version, engines),
        *(f"{name} {version(name)}" for name in _LIBRARIES),
    ]
    return (
        f"# Benchmarks\n\n{os.cpu_count()} cores ({_processor()}), {gigabytes:.0f} GB, "
        f"{platform.system()} {platform.release()}; load average {os.getloadavg()[0]:.2f} at the start.\n"
        f"{', '.join(versions)}.\nBoth databases flush every commit to disk."
    )


def _engine_version(engine: str) -> str:
    if engine == "sqlite":
        return f"SQLite {sqlite3.sqlite_version}"
    if not (programs := postgres_programs()):
        raise SystemExit("PostgreSQL is not installed. Install it, or give --engine sqlite.")
    return f"PostgreSQL {subprocess.check_output([programs / 'postgres', '--version'], text=True).split()[2]}"


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.machine()
