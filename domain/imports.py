"""An import's stream: its setup, and its files as tables of stored chunks."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from domain.envelope import Entry, Event, topic
from domain.events import FileRef


@topic("import.opened.1")
class ImportOpened(Event, frozen=True, kw_only=True):
    org: str
    actor: str
    connection: str | None = None


@topic("import.chunk_stored.1")
class ChunkStored(Event, frozen=True, kw_only=True):
    first_row: int
    last_row: int


@topic("import.table_added.1")
class TableAdded(Event, frozen=True, kw_only=True):
    spans: list[tuple[int, int]]
    digest: str
    # For each chunk, its first row and the stream version that it is attached to.
    first_rows: list[int]
    chunks: list[int]


@topic("import.ready.1")
class ImportReady(Event, frozen=True, kw_only=True):
    """Every file is stored. An import that a crash left without this is never seen, and is swept away."""

    tables: list[int]
    # A keyed hash of the setup and the cells: the same files and setup are the same import.
    fingerprint: str


@topic("import.files_expired.1")
class FilesExpired(Event, frozen=True, kw_only=True):
    pass


@dataclass
class Import:
    id: str
    opened: ImportOpened
    opened_at: float
    version: int = 0
    tables: dict[int, TableAdded] = field(default_factory=dict)
    ready: ImportReady | None = None
    files_expired: bool = False

    @property
    def org(self) -> str:
        return self.opened.org

    @property
    def files(self) -> list[FileRef]:
        return [self.file(table) for table in self.ready.tables] if self.ready else []

    def file(self, table: int) -> FileRef:
        return FileRef(table, self.tables[table].spans, self.tables[table].digest)


def fold_import(state: Import | None, entries: Iterable[Entry]) -> Import | None:
    for entry in entries:
        event = entry.event
        if isinstance(event, ImportOpened):
            state = Import(entry.originator_id, event, entry.at)
        if state is None:
            return None
        state.version = entry.version
        match event:
            case TableAdded():
                state.tables[entry.version] = event
            case ImportReady():
                state.ready = event
            case FilesExpired():
                state.files_expired = True
    return state
