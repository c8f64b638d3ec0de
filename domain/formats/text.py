"""Text and ids, which are trimmed and otherwise left alone, unless a spreadsheet has already ruined them."""

import re
from itertools import chain, islice
from typing import cast

from domain.faults import Fault
from domain.fields import FieldType, Value
from domain.formats.reader import Code, Column, Reader

IDS_SAMPLED = 500
# Real ids end in zeros now and then. In a ruined column, all of them do.
INTACT_IDS_PER_ZEROED = 20

_has_exponent = re.compile(r"[-+]?[0-9](?:[.,][0-9]+)?[eE]\+[0-9]+|[0-9][.,][0-9]+[eE][0-9]+").fullmatch
_may_hold_exponent = re.compile(r"[eE]\+?[0-9]").search
# How a spreadsheet saves a number of 12 to 20 digits.
_is_shortened_id = re.compile(r"[1-9](?:[.,][0-9]{1,14})?E\+1[1-9]").fullmatch
_is_long_id = re.compile(r"[0-9]{18,}").fullmatch
# A spreadsheet keeps 15 digits of a number.
_is_zeroed_number = re.compile(r"[1-9][0-9]{14}0+").fullmatch


def is_zeroed(text: str, typed: bool) -> bool:
    """Outside a workbook's numbers, it takes three zeros to tell a loss from chance."""
    return bool(_is_zeroed_number(text) and (typed or _is_long_id(text)))


def digits_lost(column: Column, text: str) -> Fault:
    why = "has lost digits in a spreadsheet; export it again, with its column formatted as text"
    return column.fault(Code.DIGITS_LOST, text, why)


class TextReader:
    def __init__(self, column: Column) -> None:
        self._column = column

    def read(self, cells: list[str]) -> tuple[list[Value], dict[int, Fault]]:
        texts, faults = list(map(str.strip, cells)), {}
        if self._may_be_ruined(texts):
            faults = {at: digits_lost(self._column, t) for at, t in enumerate(texts) if self._is_ruined(t)}
            texts = ["" if at in faults else text for at, text in enumerate(texts)]
        return cast("list[Value]", texts) if all(texts) else [text or None for text in texts], faults

    def _may_be_ruined(self, texts: list[str]) -> bool:
        return "E+1" in "".join(texts)

    def _is_ruined(self, text: str) -> bool:
        return bool(_is_shortened_id(text))


class DigitsReader(TextReader):
    """For text that may be a long run of digits."""

    def __init__(self, column: Column, zeros_are_losses: bool) -> None:
        super().__init__(column)
        self._zeros_are_losses = zeros_are_losses

    def _may_be_ruined(self, texts: list[str]) -> bool:
        has_long = self._zeros_are_losses and max(map(len, texts), default=0) > 15
        return has_long or bool(_may_hold_exponent("\n".join(texts)))

    def _is_ruined(self, text: str) -> bool:
        return bool(_has_exponent(text)) or (self._zeros_are_losses and is_zeroed(text, self._column.typed))


def text_reader(column: Column) -> Reader:
    if column.typed or column.field.unique or column.field.type is FieldType.PHONE:
        return DigitsReader(column, zeros_are_losses=column.typed)
    return TextReader(column)


def id_reader(column: Column) -> Reader:
    return DigitsReader(column, zeros_are_losses=column.typed or not _ids_are_intact(column))


def _ids_are_intact(column: Column) -> bool:
    filled = filter(None, map(str.strip, chain.from_iterable(column.cells())))
    ids = set(filter(_is_long_id, islice(filled, IDS_SAMPLED)))
    zeroed = sum(is_zeroed(text, typed=False) for text in ids)
    return len(ids) - zeroed >= max(zeroed, 1) * INTACT_IDS_PER_ZEROED
