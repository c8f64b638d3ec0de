"""Formulas that a program wrote and no spreadsheet has worked out. Calamine reads them as blanks or zeros."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable

# For each column, from 0, the rows that hold such a formula.
Unsaved = dict[int, list[int]]

# A formula with no value after it, or 0. Starting at the rare "f" makes it several times quicker.
_has_doubtful = re.compile(
    rb"f(?<=[<:]f)(?: [^>]*+)?/?>(?:(?<=/>)|[^<]*+</(?:\w+:)?f>)(?!<(?:\w+:)?v>(?!0<)[^<\s])"
).search
# A cell's letters and row, its attributes, and its value's tag and text, where it has a formula.
_formula_cells = re.compile(
    rb'c(?= [^>]*+>\s*+<(?:\w+:)?f[ >/])(?<=[<:]c)(?=[^>]*? r="([A-Z]{1,3})([0-9]{1,7})")([^>/]*+)>\s*+'
    rb"<(?:\w+:)?f\b[^>]*+>(?:(?<=/>)|[^<]*+<[^>]*+>)\s*+(?:<(?:\w+:)?(v|is)\b[^>]*+>([^<]*+))?"
).findall


def unsaved_in_xlsx(
    blocks: Callable[[], Iterable[bytes]], *, awaits_calculation: bool
) -> dict[bytes, list[int]]:
    """By column letters. Some programs save 0 for every formula, and ask for a calculation on opening."""
    if not any(map(_has_doubtful, blocks())):
        return {}
    unsaved: dict[bytes, list[int]] = defaultdict(list)
    zeros: dict[bytes, list[int]] = defaultdict(list)
    calculated = set()
    for block in blocks():
        for letters, row, attributes, tag, value in _formula_cells(block):
            if awaits_calculation and value == b"0" and b't="b"' not in attributes:
                zeros[letters].append(int(row))
            elif value.strip() or tag == b"is" or (tag and b't="str"' in attributes):
                calculated.add(letters)
            else:
                unsaved[letters].append(int(row))
    for letters in zeros.keys() - calculated:
        unsaved[letters] += zeros[letters]
    return unsaved
