"""Rows inside a table that are no records: the header again, and subtotals."""

import re
from collections.abc import Callable, Iterable, Iterator

from domain.sheet import Chunk
from workers.sources.subtotals import Suspect, beyond_chance, may_sum, summing_rows
from workers.sources.totals import TAIL_ROWS, TOTAL_WORDS, is_figure, is_label

# One of these is in each total word, and is far quicker to look for.
_STEMS = ("tota", "sum", "gesamt", "ergebnis", "somme", "razem", "итого", "計", "计")
_mentions_total = re.compile(rf"\b(?:sub-?)?(?:{TOTAL_WORDS}|ergebnis)\b", re.IGNORECASE).search


class Breaks:
    """Is shown every chunk of a table, in order."""

    def __init__(self, headers: list[str]) -> None:
        self._headers = list(map(_plain, headers))
        self._longest = max(range(len(headers)), key=lambda place: len(self._headers[place]))
        self._suspects: dict[int, Suspect] = {}
        # None once a row of figures alone is seen to be no subtotal: its like may then be records too.
        self._unlabelled: dict[int, Suspect] | None = {}
        self.repeated_headers: list[int] = []

    def inspect(self, whole: Chunk) -> None:
        chunk = Chunk(whole.rows, whole.columns[: len(self._headers)])
        # A header's word may well be in every cell of its own column, but hardly every header's.
        headed = all(name in _joined(cells) for name, cells in zip(self._headers, chunk.columns, strict=True))
        for place in _holding(chunk.columns[self._longest], [self._headers[self._longest]] if headed else []):
            if list(map(_plain, chunk.cells(place))) == self._headers:
                self.repeated_headers.append(chunk.rows[place])
        # A label is the first thing in its row.
        all_named = all(chunk.columns[0])
        columns = chunk.columns[:1] if all_named else chunk.columns
        labelled = {at for cells in columns for at in _holding(cells, _STEMS) if _mentions_total(cells[at])}
        for place in labelled:
            if suspect := _suspect(chunk, place, labelled):
                self._suspects[chunk.rows[place]] = suspect
        if not all_named:
            self._note_unlabelled(chunk, labelled)

    def _note_unlabelled(self, chunk: Chunk, labelled: set[int]) -> None:
        if self._unlabelled is None:
            return
        places = list(_wordless(chunk))
        breaks = labelled.union(places)
        for place in places:
            suspect = _suspect(chunk, place, breaks)
            start = max((at + 1 for at in breaks if at < place), default=0)
            if not (suspect and suspect.has_gap and may_sum(suspect, chunk.take(range(start, place)))):
                self._unlabelled = None
                return
            self._unlabelled[chunk.rows[place]] = suspect

    def subtotals(self, chunks: Callable[[], Iterable[Chunk]]) -> set[int]:
        """`chunks` reads the table again, which is done only for rows that must add up to count."""
        if self._unlabelled:
            found = summing_rows(self._suspects | self._unlabelled, chunks())
            if beyond_chance(self._unlabelled, found):
                return set(found)
        if all(suspect.is_plain for suspect in self._suspects.values()):
            return set(self._suspects)
        return set(summing_rows(self._suspects, chunks()))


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


def _suspect(chunk: Chunk, place: int, labelled: set[int]) -> Suspect | None:
    cells = [cell.strip() for cell in chunk.cells(place)]
    figures = {at: cell for at, cell in enumerate(cells) if is_figure(cell)}
    words = [cell for at, cell in enumerate(cells) if cell and at not in figures]
    if not figures or len(words) > 2:
        return None
    around = set(range(len(chunk.rows))[max(place - TAIL_ROWS, 0) : place + TAIL_ROWS]) - labelled
    empty = (column for cell, column in zip(cells, chunk.columns, strict=True) if not cell)
    has_gap = any(all(column[at].strip() for at in around) for column in empty)
    return Suspect(figures, has_gap, bare=len(words) == 1 and bool(is_label(words[0])))


def _wordless(chunk: Chunk) -> Iterator[int]:
    """Rows of figures alone that leave empty the first column, where a name or an id would be."""
    first, *others = chunk.columns
    if any(_is_full_of_words(cells) for cells in others):
        return iter(())
    places = [at for at, cell in enumerate(first) if not cell]
    for cells in others:
        # No figure both starts and ends with a letter, and that is far quicker to see.
        places = [at for at in places if not (cells[at][:1].isalpha() and cells[at][-1].isalpha())]
    return (at for at in places if all(map(is_figure, filter(None, map(str.strip, chunk.cells(at))))))


def _is_full_of_words(cells: list[str]) -> bool:
    """Judged by its two ends: a subtotal has nothing to add up in such a column, and would leave a gap."""
    return all(map(str.strip, cells)) and not any(is_figure(cell.strip()) for cell in (cells[0], cells[-1]))
