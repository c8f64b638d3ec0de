"""What the groups share: sizes, a scratch folder, input files and throwaway databases."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self, TypeVar

import msgspec

from benchmarks.data import People
from benchmarks.site import Site
from tests.support.postgres import PostgresServer, create_database, drop_database
from tests.support.sandbox import sandbox_process

T = TypeVar("T")


@dataclass(frozen=True)
class Scale:
    # Every size and duration is divided by this.
    divisor: int
    repeats: int
    # Only the first case of each list, to see that a group still runs.
    sampled: bool = False


FULL, QUICK, TINY = Scale(1, 3), Scale(50, 1), Scale(1000, 1, sampled=True)


class Lab(ExitStack):
    def __init__(self, scale: Scale, engines: Sequence[str]) -> None:
        super().__init__()
        self.scale, self.engines = scale, list(engines)
        self._files: dict[People, Path] = {}
        self._numbers = count()

    def __enter__(self) -> Self:
        self._folder = Path(self.enter_context(TemporaryDirectory(prefix="rowledger-benchmarks-")))
        return self

    def size(self, full: int) -> int:
        return max(full // self.scale.divisor, 20)

    def each(self, *cases: T) -> tuple[T, ...]:
        return cases[:1] if self.scale.sampled else cases

    def path(self, name: str) -> Path:
        return self._folder / f"{next(self._numbers)}-{name}"

    def csv(self, people: People) -> Path:
        if people not in self._files:
            self._files[people] = people.write_csv(self.path("people.csv"))
        return self._files[people]

    def setup(self, *modules: dict[str, Any], **keys: object) -> Path:
        path = self.path("setup.json")
        path.write_bytes(msgspec.json.encode({"connection": "crm", "modules": modules, **keys}))
        return path

    @contextmanager
    def database(self, engine: str) -> Iterator[str]:
        """An empty folder for SQLite, or the URL of an empty PostgreSQL database."""
        with ExitStack() as afterwards:
            if engine == "sqlite":
                (folder := self.path("home")).mkdir()
                afterwards.callback(shutil.rmtree, folder)
                yield str(folder)
            else:
                url = create_database(self._postgres)
                afterwards.callback(drop_database, self._postgres, url)
                yield url

    @contextmanager
    def site(self, engine: str | None = None) -> Iterator[Site]:
        """With an empty ledger, on the first engine unless told otherwise."""
        engine = engine or self.engines[0]
        with self.database(engine) as place:
            site = Site(engine, place)
            try:
                yield site
            finally:
                site.ledger.database.close()

    @contextmanager
    def site_with_crm(
        self, engine: str | None = None, kind: str = "zoho", latency_ms: int = 0
    ) -> Iterator[tuple[Site, Any]]:
        """Also gives the controls of an empty sandbox, which has a process of its own."""
        with sandbox_process(kind, latency_ms) as (url, crm), self.site(engine) as site:
            site.connect(kind, url)
            crm.reset_counters()
            yield site, crm

    @cached_property
    def _postgres(self) -> str:
        return str(self.enter_context(PostgresServer(durable=True)).url)
