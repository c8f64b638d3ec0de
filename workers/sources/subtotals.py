"""Whether rows that look like subtotals are the sums of the rows above them."""

import re
from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

from domain.formats.numbers import MARKS, parse_number
from domain.sheet import CHUNK_ROWS, Chunk
from workers.sources.totals import numbers_in, rounding

# A subtotal sums the rows since the top, or since one of this many subtotals before it.
GROUPS_NESTED = 100
# A figure with fewer digits than this may well be the sum of two others by chance.
DIGITS_BEYOND_CHANCE = 3


class Suspect(NamedTuple):
    figures: dict[int, str]
    # It leaves empty a column that the records around it fill.
    has_gap: bool
    # Its only word is a label such as Subtotal, and not a name such as Total Energies.
    bare: bool

    @property
    def is_plain(self) -> bool:
        """A subtotal whatever its figures are."""
        return self.bare and self.has_gap


class _Sum(NamedTuple):
    rows: int = 0
    total: Decimal = Decimal()


# By column and decimal mark.
_Sums = dict[tuple[int, str], _Sum]


def may_sum(suspect: Suspect, above: Chunk) -> bool:
    """Not if the rows just above it already come to more. This spares most files a second reading."""

    def has_room(place: int, mark: str) -> bool:
        total, near = parse_number(suspect.figures[place], mark), numbers_in(above.columns[place], mark)
        if total is None:
            return False
        return min([total, *near]) < 0 or sum(near) <= total + rounding(total, CHUNK_ROWS)

    return all(any(has_room(place, mark) for mark in MARKS) for place in suspect.figures)


def summing_rows(suspects: dict[int, Suspect], chunks: Iterable[Chunk]) -> dict[int, int]:
    """The suspects that are subtotals, each with how many additions bear it out."""
    places = {place for suspect in suspects.values() for place in suspect.figures}
    sums = {(place, mark): _Sum() for place in places for mark in MARKS}
    top, starts, found = sums, deque([sums], GROUPS_NESTED), {}
    for stretch in _stretches(chunks, sorted(suspects)):
        if suspect := suspects.get(stretch.rows[0]):
            counts = (_additions(suspect, start, sums) for start in (*reversed(starts), top))
            count = 0 if suspect.is_plain else next((each for each in counts if each is not None), None)
            if count is not None:
                found[stretch.rows[0]] = count
                starts.append(sums)
                continue
        sums = {
            key: _plus(so_far, numbers_in(stretch.columns[key[0]], key[1])) for key, so_far in sums.items()
        }
    return found


def beyond_chance(unlabelled: dict[int, Suspect], found: dict[int, int]) -> bool:
    """Rows with no label count only if all of them add up, and by more than one small addition."""
    if not unlabelled.keys() <= found.keys():
        return False
    additions = sum(found[row] for row in unlabelled)
    figures = (
        figure for row, suspect in unlabelled.items() if found[row] for figure in suspect.figures.values()
    )
    return additions > 1 or any(_digits(figure) >= DIGITS_BEYOND_CHANCE for figure in figures)


def _digits(figure: str) -> int:
    """3.00 comes about by chance as easily as 3."""
    return sum(map(str.isdigit, re.sub(r"[.,]00?(?![0-9])", "", figure)))


def _plus(so_far: _Sum, numbers: list[Decimal]) -> _Sum:
    return _Sum(so_far.rows + len(numbers), so_far.total + sum(numbers))


def _stretches(chunks: Iterable[Chunk], rows: list[int]) -> Iterator[Chunk]:
    """The table in pieces, with each of these rows a piece by itself."""
    for chunk in chunks:
        within = rows[bisect_left(rows, chunk.rows[0]) : bisect_left(rows, chunk.rows[-1] + 1)]
        places = [bisect_left(chunk.rows, row) for row in within]
        cuts = sorted({0, len(chunk.rows), *places, *(place + 1 for place in places)})
        yield from (chunk.take(range(start, end)) for start, end in pairwise(cuts))


def _additions(suspect: Suspect, start: _Sums, end: _Sums) -> int | None:
    """How many it takes to make its figures from the rows between these points. None if they do not."""

    def rows_summed(place: int) -> int | None:
        for mark in MARKS:
            total = parse_number(suspect.figures[place], mark)
            rows = end[place, mark].rows - start[place, mark].rows
            summed = end[place, mark].total - start[place, mark].total
            enough = not total or rows >= (1 if suspect.has_gap else 2)
            if total is not None and enough and abs(summed - total) <= rounding(total, rows):
                return rows
        return None

    counts = list(map(rows_summed, suspect.figures))
    if None in counts or not any(numbers_in(suspect.figures.values(), mark) for mark in MARKS):
        return None
    return sum(count - 1 for count in counts if count)
