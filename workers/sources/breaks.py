"""Rows inside a table that are no records: the header again, and subtotals."""

import re
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from typing import NamedTuple

from domain.formats.numbers import MARKS, parse_number
from domain.sheet import Chunk
from workers.sources.totals import TAIL_ROWS, TOTAL_WORDS, is_figure, is_label, numbers_in, rounding

# A subtotal sums the rows since the top, or since one of this many subtotals before it.
GROUPS_NESTED = 100

# One of these is in each total word, and is far quicker to look for.
_STEMS = ("tota", "sum", "gesamt", "ergebnis", "somme", "razem", "итого", "計", "计")
_mentions_total = re.compile(rf"\b(?:sub-?)?(?:{TOTAL_WORDS}|ergebnis)\b", re.IGNORECASE).search


class _Suspect(NamedTuple):
    figures: dict[int, str]
    # It leaves empty a column that the records around it fill.
    has_gap: bool
    # Its only word is a label such as Subtotal, and not a name such as Total Energies.
    bare: bool


class _Sum(NamedTuple):
    rows: int = 0
    total: Decimal = Decimal()


class Breaks:
    """Is shown every chunk of a table, in order."""

    def __init__(self, headers: list[str]) -> None:
        self._headers = list(map(_plain, headers))
        self._longest = max(range(len(headers)), key=lambda place: len(self._headers[place]))
        self._suspects: dict[int, _Suspect] = {}
        self.repeated_headers: list[int] = []

    def inspect(self, whole: Chunk) -> None:
        chunk = Chunk(whole.rows, whole.columns[: len(self._headers)])
        # A header's word may well be in every cell of its own column, but hardly every header's.
        headed = all(name in _joined(cells) for name, cells in zip(self._headers, chunk.columns, strict=True))
        for place in _holding(chunk.columns[self._longest], [self._headers[self._longest]] if headed else []):
            if list(map(_plain, chunk.cells(place))) == self._headers:
                self.repeated_headers.append(chunk.rows[place])
        # A label is the first thing in its row.
        columns = chunk.columns[:1] if all(chunk.columns[0]) else chunk.columns
        labelled = {at for cells in columns for at in _holding(cells, _STEMS) if _mentions_total(cells[at])}
        for place in labelled:
            if suspect := _suspect(chunk, place, labelled):
                self._suspects[chunk.rows[place]] = suspect

    def subtotals(self, chunks: Callable[[], Iterable[Chunk]]) -> set[int]:
        """`chunks` reads the table again, which is done only for rows that must add up to count."""
        plain = {row for row, suspect in self._suspects.items() if suspect.bare and suspect.has_gap}
        if len(plain) == len(self._suspects):
            return plain
        places = {place for suspect in self._suspects.values() for place in suspect.figures}
        sums = {(place, mark): _Sum() for place in places for mark in MARKS}
        top, starts, found = dict(sums), deque([dict(sums)], GROUPS_NESTED), set()
        for records, row in _split(chunks(), sorted(self._suspects)):
            for (place, mark), so_far in sums.items():
                numbers = numbers_in(records.columns[place], mark)
                sums[place, mark] = _Sum(so_far.rows + len(numbers), so_far.total + sum(numbers))
            if row in plain or (row and any(_adds_up(self._suspects[row], s, sums) for s in (top, *starts))):
                found.add(row)
                starts.append(dict(sums))
        return found


def _plain(cell: str) -> str:
    """Files that were joined end to end keep their byte-order marks, which spoil the quotes after them."""
    return cell.lstrip("\ufeff").strip().strip('"').casefold()


def _joined(cells: list[str]) -> str:
    return "\n".join(cells).casefold()


def _holding(cells: list[str], texts: Iterable[str]) -> set[int]:
    joined = _joined(cells)
    return {
        at for text in texts if text in joined for at, cell in enumerate(cells) if text in cell.casefold()
    }


def _suspect(chunk: Chunk, place: int, labelled: set[int]) -> _Suspect | None:
    cells = [cell.strip() for cell in chunk.cells(place)]
    figures = {at: cell for at, cell in enumerate(cells) if is_figure(cell)}
    words = [cell for at, cell in enumerate(cells) if cell and at not in figures]
    if not figures or len(words) > 2:
        return None
    around = set(range(len(chunk.rows))[max(place - TAIL_ROWS, 0) : place + TAIL_ROWS]) - labelled
    empty = (column for cell, column in zip(cells, chunk.columns, strict=True) if not cell)
    has_gap = any(all(column[at].strip() for at in around) for column in empty)
    return _Suspect(figures, has_gap, bare=len(words) == 1 and bool(is_label(words[0])))


def _split(chunks: Iterable[Chunk], rows: list[int]) -> Iterator[tuple[Chunk, int]]:
    """The stretches between these rows, each with the row that follows it, or 0 at a chunk's end."""
    for chunk in chunks:
        start = 0
        for row in rows[bisect_left(rows, chunk.rows[0]) : bisect_left(rows, chunk.rows[-1] + 1)]:
            end = bisect_left(chunk.rows, row)
            yield chunk.take(range(start, end)), row
            start = end + 1
        yield chunk.take(range(start, len(chunk.rows))), 0


def _adds_up(suspect: _Suspect, start: dict[tuple[int, str], _Sum], end: dict[tuple[int, str], _Sum]) -> bool:
    def is_sum(place: int, mark: str) -> bool:
        total = parse_number(suspect.figures[place], mark)
        rows = end[place, mark].rows - start[place, mark].rows
        summed = end[place, mark].total - start[place, mark].total
        enough = not total or rows >= (1 if suspect.has_gap else 2)
        return total is not None and enough and abs(summed - total) <= rounding(total, rows)

    figures = suspect.figures
    has_amount = any(numbers_in(figures.values(), mark) for mark in MARKS)
    return has_amount and all(any(is_sum(place, mark) for mark in MARKS) for place in figures)
