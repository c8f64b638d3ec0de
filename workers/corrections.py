"""Turning a file corrected in a spreadsheet into edits of the original's cells."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from domain.ledger.application import Ledger
from domain.ledger.files import KeptTable
from domain.pairing import pair, unpairable
from domain.setup import Headers, Setup
from domain.setup.names import folded
from domain.sheet import Chunk, Layout, ReadOptions
from workers.intake import Upload, read_file
from workers.sources import sheet_names

Rows = Iterator[tuple[int, tuple[str, ...]]]


def corrections(
    ledger: Ledger, setup: Setup, file: int, original: KeptTable, upload: Upload, chosen: bytes, taken: bytes
) -> tuple[dict[int, dict[str, str]], list[str]]:
    """The edits, by row and column, and anything that the person should know."""
    layout = original.heading.layout
    sheet = layout.sheet if layout.sheet in sheet_names(upload.data, upload.name) else None
    corrected = read_file(ledger, upload, ReadOptions(sheet=sheet), layout.headers)
    places = _places(layout, corrected.heading.layout)
    had, has = (
        sum(last - first + 1 for first, last in spans) for spans in (original.added.spans, corrected.spans)
    )
    if had != has:
        raise unpairable(f"it has {has} rows, and the original has {had}")
    old, new = _rows(original.chunks(), range(len(places))), _rows(corrected.chunks(), places)
    headers = Headers(layout.headers)
    # A results file shows earlier edits, so putting a cell back as it first was is a correction too.
    if corrected.heading.layout.results_from is not None:
        old = _edited(old, setup.files[file].edits, headers)
    # An older copy of the file must not bring an erased row back as edits.
    both, erased = zip(old, new, strict=True), set(layout.erased_rows)
    paired = pair(((row, was, now) for (row, was), (_, now) in both if row not in erased), chosen, taken)
    name_for = headers.name_for
    edits = {row: {name_for(at): text for at, text in cells.items()} for row, cells in paired.edits.items()}
    ignored = (
        f"{paired.ignored} other row(s) of {corrected.heading.name} differ too, and are left as they were."
    )
    return edits, [ignored] if paired.ignored else []


def _places(original: Layout, corrected: Layout) -> list[int]:
    """Where each of the original's columns now is."""
    own = len(original.headers)
    if corrected.results_from == own:
        return list(range(own))
    names: list[str | None] = list(map(folded, corrected.headers))
    places = []
    for header in original.headers:
        if folded(header) not in names:
            raise unpairable(f"it has no column {header!r}")
        places.append(names.index(folded(header)))
        names[places[-1]] = None
    return places


def _rows(chunks: Iterable[Chunk], places: Sequence[int]) -> Rows:
    for chunk in chunks:
        yield from zip(chunk.rows, zip(*(chunk.columns[place] for place in places), strict=True), strict=True)


def _edited(rows: Rows, edits: Mapping[int, Mapping[str, str]], headers: Headers) -> Rows:
    for row, cells in rows:
        texts = {at: text for name, text in edits.get(row, {}).items() for at in headers.named(name)}
        yield row, tuple(texts.get(at, cell) for at, cell in enumerate(cells)) if texts else cells
