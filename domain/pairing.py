"""Pairing the rows of a corrected file with those that a run read."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct

from domain.errors import BadInput

_ISO_DATE = re.compile(r"(\d{4})-(0\d|1[0-2])-([0-2]\d|3[01])")
_DIGITS_AT_RISK = re.compile(r"\+\d+|0\d+|\d{12,}")
_DATE_PARTS = re.compile(r"(\d+)[/.-](\d+)[/.-](\d+)")


class Corrections(Struct):
    # By row, then by the column's place.
    edits: dict[int, dict[int, str]] = {}
    # Rows that differ and are not being run again.
    ignored: int = 0


def unpairable(why: str) -> BadInput:
    remedy = "Correct cells where they are, without sorting, adding or removing rows or columns."
    return BadInput(
        "ROWS_NOT_PAIRED", f"The corrected file cannot be paired with the original: {why}. {remedy}"
    )


def pair(
    rows: Iterable[tuple[int, Sequence[str], Sequence[str]]], chosen: bytes, taken: bytes
) -> Corrections:
    """Compare each row's cells as they were and as they are.

    `chosen` marks the rows to be run again, and `taken` those with a record in the CRM, or perhaps one.
    """
    corrections = Corrections()
    # By column: values that have left a row, and values that have come to one.
    left: dict[int, dict[str, int]] = defaultdict(dict)
    came: dict[int, list[tuple[str, int]]] = defaultdict(list)
    for row, old, new in rows:
        if old == new:
            continue
        changed = {
            place: after
            for place, (before, after) in enumerate(zip(old, new, strict=True))
            if before != after and not _resaved(before, after)
        }
        for place, after in changed.items():
            # A spreadsheet that drops a zero from 01/15/2026 in several rows has not moved that date.
            if (was := _loosely(old[place])) != (now := _loosely(after)):
                left[place][was] = row
                came[place].append((now, row))
        if changed and chosen[row]:
            corrections.edits[row] = changed
        corrections.ignored += bool(changed) and not chosen[row]
    for place, arrivals in came.items():
        for value, row in arrivals:
            source = left[place].get(value, row) if value else row
            # Two rows that have written nothing can change places without harm.
            if source != row and any(taken[each] or not chosen[each] for each in (row, source)):
                raise unpairable(f"row {row} now has a value that row {source} had, so rows have moved")
    return corrections


def _loosely(cell: str) -> str:
    return cell.strip().lstrip("0")


def _resaved(before: str, after: str) -> bool:
    """Whether a spreadsheet, and not a person, made the change. Then the original is the truer value."""
    if date := _ISO_DATE.fullmatch(before):
        year, month, day = map(int, date.groups())
        parts = _DATE_PARTS.fullmatch(after)
        spellings = {(*first, last) for first in ((day, month), (month, day)) for last in (year, year % 100)}
        return parts is not None and tuple(map(int, parts.groups())) in spellings
    if _DIGITS_AT_RISK.fullmatch(before):
        if "E" in after.upper():
            try:
                return math.isclose(float(before), float(after.replace(",", ".")), rel_tol=0.01)
            except ValueError:
                return False
        digits = before.lstrip("+0")
        return after == digits[:15].ljust(len(digits), "0") or after == digits
    return False
