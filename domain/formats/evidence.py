"""Finds which of several conventions a column follows, from the cells that only some of them can read."""

from collections.abc import Callable, Iterable, Mapping

from domain.formats.reader import Column, quoted


def find_convention(
    column: Column,
    suspects: Iterable[Iterable[str]],
    readings: Callable[[str], Mapping[str, object]],
    setting: str,
    conventions: tuple[str, ...],
) -> str:
    """The convention that fits every suspect cell; any that fits, when they all give the same values.

    `readings` gives a cell's value under each convention that can read it. The scan ends with the chunk
    that brings proof, so a later cell that breaks the convention fails alone.
    """
    fitting = list(conventions)
    witness = ""
    doubts: dict[frozenset[tuple[str, ...]], str] = {}
    for cells in suspects:
        for cell in map(str.strip, cells):
            values = readings(cell)
            still_fitting = [convention for convention in fitting if convention in values]
            if values and not still_fitting:
                finding = f"{quoted(witness)} and {quoted(cell)} are written in different ways"
                raise column.ambiguous(finding, setting, _either(conventions))
            if values and still_fitting != fitting:
                fitting, witness = still_fitting, cell
            if len(set(values.values())) > 1:
                doubts.setdefault(_agreements(values), cell)
        if len(fitting) == 1:
            break
    for cell in doubts.values():
        meanings = dict.fromkeys(str(readings(cell)[convention]) for convention in fitting)
        if len(meanings) > 1:
            finding = f"{quoted(cell)} may be {' or '.join(meanings)}, and no other cell says which"
            raise column.ambiguous(finding, setting, _either(fitting))
    return fitting[0]


def _agreements(values: Mapping[str, object]) -> frozenset[tuple[str, ...]]:
    """The conventions, grouped by the value they give. One sample cell for each grouping is enough."""
    return frozenset(tuple(name for name in values if values[name] == value) for value in values.values())


def _either(conventions: Iterable[str]) -> str:
    return " or ".join(map(quoted, conventions))
