"""What every type's reader shares: the column it is made for, its faults, and its memory of cells."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, Protocol, cast

from msgspec import Struct
from msgspec.structs import replace

from domain.errors import BadInput
from domain.faults import Fault, value_not_accepted
from domain.fields import Field, Value

AMBIGUOUS_COLUMN = "AMBIGUOUS_COLUMN"
QUOTED_CHARACTERS = 80
REMEMBERED_CELLS = 50_000


class Code(StrEnum):
    """Why a field cannot take a cell. Each has its own remedy."""

    NOT_A_NUMBER = "NOT_A_NUMBER"
    NOT_A_WHOLE_NUMBER = "NOT_A_WHOLE_NUMBER"
    DIGITS_LOST = "DIGITS_LOST"
    NOT_A_BOOLEAN = "NOT_A_BOOLEAN"
    NOT_A_DATE = "NOT_A_DATE"
    DATE_HAS_TIME = "DATE_HAS_TIME"
    TIME_NEEDS_OFFSET = "TIME_NEEDS_OFFSET"
    NOT_A_CHOICE = "NOT_A_CHOICE"
    CHOICE_IN_OTHER_CASE = "CHOICE_IN_OTHER_CASE"


class FormatHints(Struct, frozen=True, omit_defaults=True):
    """What a setup may say about how a column is written."""

    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    decimal: Literal[".", ","] | None = None
    time_zone: str | None = None
    separator: str | None = None
    epoch: Literal[1900, 1904] | None = None


@dataclass(frozen=True)
class Column:
    """A file's column on its way into a field."""

    field: Field
    name: str
    cells: Callable[[], Iterable[list[str]]]
    hints: FormatHints
    typed: bool
    dates_from_1904: bool

    def fault(self, code: Code, cell: str, why: str) -> Fault:
        return replace(value_not_accepted(self.field, f"{quoted(cell)} {why}"), code=code.value)

    def ambiguous(self, finding: str, setting: str, values: str) -> BadInput:
        message = f"In the column {quoted(self.name)}, {finding}. Set {setting} to {values} in the setup."
        return BadInput(AMBIGUOUS_COLUMN, message, column=self.name, setting=setting)


def quoted(cell: str) -> str:
    return f'"{cell}"' if len(cell) <= QUOTED_CHARACTERS else f'"{cell[:QUOTED_CHARACTERS]}…"'


class Reader(Protocol):
    def read(self, cells: list[str]) -> tuple[list[Value], dict[int, Fault]]:
        """A value for each cell, None where it is blank or faulty; and the faults, by place."""


class ParsingReader(dict[str, Value | Fault]):
    """Parses each distinct cell once. Equal cells share one value, so a list must not be changed in place."""

    def __init__(self, parse: Callable[[str], Value | Fault]) -> None:
        self._parse = parse
        self._met_fault = False

    def __missing__(self, cell: str) -> Value | Fault:
        text = cell.strip()
        value = self._parse(text) if text else None
        if type(value) is Fault:
            self._met_fault = True
        self[cell] = value
        return value

    def read(self, cells: list[str]) -> tuple[list[Value], dict[int, Fault]]:
        if len(self) > REMEMBERED_CELLS:
            self.clear()
        values = list(map(self.__getitem__, cells))
        faults = (
            {i: value for i, value in enumerate(values) if type(value) is Fault} if self._met_fault else {}
        )
        for place in faults:
            values[place] = None
        return cast("list[Value]", values), faults
