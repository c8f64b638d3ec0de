"""Finds the row of column names, under any titles."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from domain.errors import BadInput
from workers.sources.fences import is_fence

# How far down a header is looked for, unless the setup names its row.
HEAD_ROWS = 100
LOWEST_HEADER_ROW = 10_000

_is_figure = re.compile(r"\s*[-+(]?[0-9][-0-9.,/: ]*").fullmatch


class Header(NamedTuple):
    row: int
    cells: list[str]
    # How many of the columns that the setup reads it has.
    known: int


class _Line(NamedTuple):
    row: int
    cells: list[str]
    filled: list[int]


def rows_needed(named_row: int | None) -> int:
    return HEAD_ROWS + min(max(named_row or 0, 0), LOWEST_HEADER_ROW)


def find_header(rows: Sequence[list[str]], known: Collection[str], named_row: int | None) -> Header | None:
    """`rows` are a source's first, from row 1. None when they, or the named row, are empty."""
    names = {_folded(name) for name in known} - {""}
    lines = [
        _Line(row, cells, filled)
        for row, cells in enumerate(rows, 1)
        if named_row in (None, row)
        and not is_fence(cells)
        and (filled := [i for i, cell in enumerate(cells) if cell.strip()])
    ]
    if not lines:
        return None
    found = {line.row: len(names.intersection(map(_folded, line.cells))) if names else 0 for line in lines}
    by_shape = _first_under_titles(lines)
    best = max(lines, key=lambda line: (found[line.row], line is by_shape))
    # A cell of data may happen to spell one column's name.
    by_chance = best.row > by_shape.row and len(best.filled) <= len(by_shape.filled)
    if by_chance and found[best.row] == 1 and len(names) > 2:
        best = by_shape
    return Header(best.row, best.cells, found[best.row])


def no_such_header(name: str, row: int) -> BadInput:
    message = (
        f"Row {row} of {name} has no column names. Set header_row to the row that does, or leave it out."
    )
    return BadInput("HEADER_NOT_FOUND", message)


def _folded(name: str) -> str:
    return " ".join(name.split()).casefold()


def _first_under_titles(lines: list[_Line]) -> _Line:
    lengths = Counter(len(line.cells) for line in lines)
    usual_length = max(lengths, key=lambda length: (lengths[length], length))
    body = [line for line in lines if line.filled[-1] < usual_length] or lines
    fullest = max(body, key=lambda line: len(line.filled))
    for place, line in enumerate(lines):
        if not _is_title(line, lines[place + 1 : place + 3], fullest):
            return line
    return lines[0]


def _is_title(line: _Line, below: list[_Line], fullest: _Line) -> bool:
    if not below or len(line.filled) >= len(fullest.filled):
        return False
    if line.cells[0].startswith("# ") or below[0].row > line.row + 1:
        return True
    if len(line.filled) * 2 <= len(fullest.filled) and line.filled[-1] < fullest.filled[-1]:
        return True
    # Group names over the column names: a fuller row of words follows, and then figures.
    figures = [any(map(_is_figure, other.cells)) for other in below]
    return len(below[0].filled) > len(line.filled) and figures == [False, True]
