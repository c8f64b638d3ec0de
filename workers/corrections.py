"""Turning a file corrected in a spreadsheet into edits of the original's cells."""

from collections.abc import Iterable, Iterator, Sequence

from domain.ledger.application import Ledger
from domain.ledger.files import KeptTable
from domain.pairing import pair, unpairable
from domain.setup import Headers, Setup
from domain.setup.names import folded
from domain.sheet import Chunk, Layout, ReadOptions
from workers.intake import Upload, read_file
from workers.sources import sheet_names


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
    # An older copy of the file must not bring an erased row back as edits.
    both, erased = zip(old, new, strict=True), set(layout.erased_rows)
    paired = pair(((row, was, now) for (row, was), (_, now) in both if row not in erased), chosen, taken)
    name_for = Headers(layout.headers).name_for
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


def _rows(chunks: Iterable[Chunk], places: Sequence[int]) -> Iterator[tuple[int, tuple[str, ...]]]:
    for chunk in chunks:
        yield from zip(chunk.rows, zip(*(chunk.columns[place] for place in places), strict=True), strict=True)
