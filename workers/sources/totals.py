"""Tells a closing row that sums up a table from a record."""

import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from itertools import takewhile

from domain.formats.numbers import MARKS, parse_number
from domain.sheet import Chunk

# How many of the last rows are kept, to judge by; and how many of those may be totals or notes under them.
TAIL_ROWS = 30
CLOSING_ROWS = 8
# Under a label that we do not know, a sum of fewer rows than this may be chance.
ROWS_BEYOND_CHANCE = 5

TOTAL_WORDS = (
    r"totals?|sum|summe|gesamt(?:summe|ergebnis|betrag)?|insgesamt|zwischensumme|totaux|sous-total|somme"
    r"|totale|(?:eind)?totaal|totalt|summa|suma|razem|итого|合計|合计|总计"
)

is_label = re.compile(
    rf"(?:(?:grand|sub|overall|report)[- ]?)?(?:{TOTAL_WORDS})"
    r"(?: (?:général|general|generale|geral|amount|value|due|rows|records))?"
    r" ?:? ?(?:\(?[0-9][0-9,.]*(?: \w+)?\)?)?:?",
    re.IGNORECASE,
).fullmatch

Row = tuple[int, list[str]]


def find_totals(tail: list[Row], chunks: Callable[[], Iterable[Chunk]]) -> list[int]:
    """The totals among a table's last rows, with any notes set apart under them.

    `chunks` reads the table again, which is done only for a row that nothing else can tell.
    """
    rows = [(row, [cell.strip() for cell in cells]) for row, cells in tail]
    for end in range(len(rows), max(len(rows) - CLOSING_ROWS, 1), -1):
        notes = rows[end:]
        if notes and sum(map(bool, notes[0][1])) > 1:
            break
        if notes and notes[0][0] == rows[end - 1][0] + 1:
            continue
        places = range(end - 1, max(end - CLOSING_ROWS, 0), -1)
        totals = list(takewhile(lambda place: _is_totals(rows[place], rows[:place], chunks), places))
        if totals:
            return [row for row, _ in rows[totals[-1] :]]
    return []


def _is_totals(candidate: Row, above: list[Row], chunks: Callable[[], Iterable[Chunk]]) -> bool:
    _, cells = candidate
    figures = [place for place, cell in enumerate(cells) if is_figure(cell)]
    words = [cell for place, cell in enumerate(cells) if cell and place not in figures]
    records = [row for row in above if not any(map(is_label, row[1]))]
    if len(words) > 2 or not records:
        return False
    # It leaves empty a column that records always fill.
    has_gap = any(not cell and all(other[place] for _, other in records) for place, cell in enumerate(cells))
    sums = (_rows_summed(cells[place], place, records, chunks) for place in figures)
    if words and is_label(words[0]):
        if len(words) == 1 and (has_gap or not (figures or all(cells))):
            return True
        # Otherwise it is as full as a record, so its figures must follow the label and all add up.
        follow = bool(figures) and figures[0] > cells.index(words[0])
        return follow and all(count >= len(words) for count in sums)
    if not has_gap or not figures or len(words) > 1:
        return False
    return all(count >= (ROWS_BEYOND_CHANCE if words else 2) for count in sums)


def is_figure(cell: str) -> bool:
    return any(parse_number(cell, mark) is not None for mark in MARKS)


def _rows_summed(cell: str, place: int, records: list[Row], chunks: Callable[[], Iterable[Chunk]]) -> int:
    """How many numbers of its column add up to `cell`; 0 if it is not their sum."""
    for mark in MARKS:
        total = parse_number(cell, mark)
        near = numbers_in((cells[place] for _, cells in records), mark)
        if total is None or (near and min(near) >= 0 and sum(near) > total + rounding(total, len(near))):
            continue
        count, running = 0, Decimal()
        for chunk in chunks():
            rows = zip(chunk.rows, chunk.columns[place], strict=True)
            numbers = numbers_in((text for row, text in rows if row <= records[-1][0]), mark)
            count, running = count + len(numbers), running + sum(numbers)
        if abs(running - total) <= rounding(total, count):
            return count
    return 0


def numbers_in(cells: Iterable[str], mark: str) -> list[Decimal]:
    return [number for cell in cells if (number := parse_number(cell.strip(), mark))]


def rounding(total: Decimal, count: int) -> Decimal:
    """How far a sum may be from that of the rounded figures above it. Whole numbers add up exactly."""
    exponent = int(total.as_tuple().exponent)
    return Decimal(count).sqrt().scaleb(exponent) if exponent < 0 else Decimal()
