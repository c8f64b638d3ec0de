"""Numbers as people write them. They never pass through a float."""

import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import partial
from itertools import filterfalse

from domain.faults import Fault
from domain.fields import FieldType, Value
from domain.formats.evidence import find_convention
from domain.formats.reader import Code, Column, ParsingReader, Reader
from domain.formats.text import digits_lost, is_zeroed

MARKS = (".", ",")
LONGEST_NUMBER = 100
# From here up, an exponent that stands for missing digits is a spreadsheet's doing, not a writer's shorthand.
SMALLEST_RUINED = 10**9
_SAMPLED = 32

_TO_ASCII = str.maketrans("０１２３４５６７８９．，－＋％−–’\u00a0\u202f\u2009", "0123456789.,-+%--'   ")
_CURRENCY = (
    r"(?:(?:US|AU?|CA?|NZ|HK|S|R|MX)?\$|[¢-¥₠-₿￥]|kr\.?|zł|Kč|Fr\.|Rs\.?"
    r"|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|SGD|HKD|AED)"
)
_DRESSED = re.compile(
    rf"(?P<before>[-+(]?) *(?:{_CURRENCY} *(?P<between>[-+(]?) *)?"
    r"(?P<digits>[0-9.,](?:[0-9.,' ]*[0-9.,])?)(?P<exponent>[eE][-+]?[0-9]{1,2})?"
    rf"(?: *(?:%|{_CURRENCY}))? *(?P<after>[-)]?)"
)
_SIGNS = {"": "", "+": "", "-": "-", "()": "-"}
_LAKHS = r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
_THOUSANDS = r"[1-9][0-9]{0,2}(?P<gap>[.,' ])[0-9]{3}(?:(?P=gap)[0-9]{3})*"
_is_whole_part = re.compile(f"[0-9]*|{_THOUSANDS}|{_LAKHS}").fullmatch
_NO_GAPS = str.maketrans("", "", ".,' ")
_is_short_whole = re.compile(r"-?[0-9]{1,15}").fullmatch
_is_short_plain = re.compile(r"-?[0-9]{1,15}(?:\.[0-9]{1,30})?").fullmatch
_is_workbook_number = re.compile(r"-?[0-9]+(?:\.[0-9]+)?%?").fullmatch
_is_dollars_or_pounds = re.compile(r"[-(]?[$£] ?[0-9]{1,3},[0-9]{3}\)?").fullmatch


def parse_number(text: str, mark: str) -> Decimal | None:
    """The number in `text`, given its decimal mark. 12% is 12, as CRMs hold it."""
    dressed = len(text) <= LONGEST_NUMBER and _DRESSED.fullmatch(text.translate(_TO_ASCII))
    if not dressed:
        return None
    sign = _SIGNS.get(dressed["before"] + (dressed["between"] or "") + dressed["after"])
    whole, _, part = dressed["digits"].partition(mark)
    if sign is None or not _is_whole_part(whole) or not (part.isdigit() if part else whole):
        return None
    return Decimal(f"{sign}{whole.translate(_NO_GAPS)}.{part}{dressed['exponent'] or ''}")


def number_reader(column: Column) -> Reader:
    mark = column.hints.decimal or find_convention(
        column, _cells_with_marks(column), partial(_readings, column), "decimal", MARKS
    )
    # Only a workbook's own numbers are known to have a point, whatever its text cells have.
    is_plain = _is_short_plain if mark == "." or column.typed else _is_short_whole

    def parse(text: str) -> Decimal | None:
        return parse_number(text, "." if column.typed and _is_workbook_number(text) else mark)

    def not_a_number(text: str) -> Fault:
        other_way = any(parse_number(text, other) is not None for other in MARKS)
        why = f'is not a number with "{mark}" as its decimal mark' if other_way else "is not a number"
        return column.fault(Code.NOT_A_NUMBER, text, why)

    def read_decimal(text: str) -> Value | Fault:
        if is_plain(text):
            return Decimal(text)
        number = parse(text)
        return not_a_number(text) if number is None else Decimal(f"{number:f}")

    def read_integer(text: str) -> Value | Fault:
        if _is_short_whole(text):
            return int(text)
        number = parse(text)
        if number is None:
            return not_a_number(text)
        if number != number.to_integral_value():
            return column.fault(Code.NOT_A_WHOLE_NUMBER, text, "is not a whole number")
        if _is_padded(number) or is_zeroed(text, column.typed):
            return digits_lost(column, text)
        return int(number)

    if column.field.type is FieldType.INTEGER:
        return _NumberReader(read_integer, _is_short_whole, int)
    return _NumberReader(read_decimal, is_plain, Decimal)


class _NumberReader(ParsingReader):
    """Amounts seldom repeat, so remembering them costs more than it saves. Plain ones are read in one go."""

    def __init__(
        self,
        parse: Callable[[str], Value | Fault],
        is_plain: Callable[[str], object],
        kind: type[int | Decimal],
    ) -> None:
        super().__init__(parse)
        self._is_plain, self._kind = is_plain, kind

    def read(self, cells: list[str]) -> tuple[list[Value], dict[int, Fault]]:
        if len(set(cells[:_SAMPLED])) == _SAMPLED and all(map(self._is_plain, cells)):
            return list(map(self._kind, cells)), {}
        return super().read(cells)


def _is_padded(number: Decimal) -> bool:
    return int(number.as_tuple().exponent) > 0 and abs(number) >= SMALLEST_RUINED


def _cells_with_marks(column: Column) -> Iterator[list[str]]:
    for cells in column.cells():
        joined = "".join(cells)
        if "." in joined or "," in joined or not joined.isascii():
            distinct = dict.fromkeys(cells)
            yield list(filterfalse(_is_workbook_number if column.typed else _is_short_whole, distinct))


def _readings(column: Column, text: str) -> dict[str, Decimal]:
    values = {mark: number for mark in MARKS if (number := parse_number(text, mark)) is not None}
    if len(set(values.values())) > 1 and "," in text:
        # Neither a count nor a price has three decimals, so the comma of 1,234 marks thousands there.
        is_count = column.field.type is FieldType.INTEGER and values[","] != int(values[","])
        if is_count or _is_dollars_or_pounds(text):
            del values[","]
    return values
