"""Dates, which never pass through a time zone, and instants, which always have an offset."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime, time
from itertools import filterfalse
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from domain.errors import BadInput
from domain.faults import Fault
from domain.fields import Value
from domain.formats.evidence import find_convention
from domain.formats.moments import ORDERS, THREE_NUMBERS, parse_moment, parse_serial
from domain.formats.reader import Code, Column, ParsingReader, Reader, quoted

_MIDNIGHT = time()
_ISO_DAY = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_ISO_TIME = r"[T ][0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?"
_ISO_OFFSET = r"(?:Z|[-+][0-9]{2}:[0-5][0-9])"
_is_iso = re.compile(f"{_ISO_DAY}(?:{_ISO_TIME}{_ISO_OFFSET}?)?").fullmatch
_is_iso_instant = re.compile(_ISO_DAY + _ISO_TIME + _ISO_OFFSET).fullmatch
_ORDER_WORDS = {"dmy": "day, month, year", "mdy": "month, day, year", "ymd": "year, month, day"}


def date_reader(column: Column) -> Reader:
    read_moment = _moment_parser(column)

    def parse(text: str) -> Value | Fault:
        moment = read_moment(text)
        if isinstance(moment, Fault):
            return moment
        if moment.time() != _MIDNIGHT:
            return column.fault(
                Code.DATE_HAS_TIME, text, "has a time of day, and the field holds only a date"
            )
        return moment.date().isoformat()

    return ParsingReader(parse)


def instant_reader(column: Column) -> Reader:
    read_moment = _moment_parser(column)
    zone = _zone_named(column.hints.time_zone) if column.hints.time_zone else None
    if zone is None:
        _require_offsets(column, read_moment)

    def parse(text: str) -> Value | Fault:
        moment = read_moment(text)
        if isinstance(moment, Fault):
            return moment
        if moment.tzinfo is None:
            moment = moment.replace(tzinfo=zone)
            if why := _doubt_about_offset(moment):
                return column.fault(Code.TIME_NEEDS_OFFSET, text, f"{why}; write it with its offset")
        return moment.isoformat(timespec="seconds")

    return ParsingReader(parse)


def _moment_parser(column: Column) -> Callable[[str], datetime | Fault]:
    hints = column.hints
    order = hints.date_order or find_convention(
        column, _numeric_dates(column), _readings, "date_order", ORDERS
    )
    epoch = hints.epoch or (1904 if column.dates_from_1904 else 1900)

    def parse(text: str) -> datetime | Fault:
        if _is_iso(text):
            try:
                return datetime.fromisoformat(text)
            except ValueError:
                return column.fault(Code.NOT_A_DATE, text, "is not in the calendar")
        moment = parse_moment(text, order) or parse_serial(text, epoch, any_size=hints.epoch is not None)
        if moment is None:
            in_order = f" in the order {_ORDER_WORDS[order]}" if _readings(text) else ""
            return column.fault(Code.NOT_A_DATE, text, f"is not a date{in_order}")
        return moment

    return parse


def _numeric_dates(column: Column) -> Iterator[Iterator[str]]:
    return (filter(THREE_NUMBERS.match, dict.fromkeys(cells)) for cells in column.cells())


def _readings(text: str) -> dict[str, str]:
    numbers = THREE_NUMBERS.match(text)
    if not numbers:
        return {}
    # A short year comes first only between hyphens: 31/01/24 is never taken for a day in 2031.
    moments = {order: parse_moment(text, order) for order in ORDERS if order != "ymd" or numbers[2] == "-"}
    return {order: moment.date().isoformat() for order, moment in moments.items() if moment}


def _zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        message = (
            f"There is no time zone {quoted(name)}. Set time_zone to a name such as Europe/Paris or UTC."
        )
        raise BadInput("UNKNOWN_TIME_ZONE", message) from None


def _require_offsets(column: Column, read_moment: Callable[[str], datetime | Fault]) -> None:
    for cells in column.cells():
        for text in map(str.strip, filterfalse(_is_iso_instant, dict.fromkeys(cells))):
            moment = read_moment(text)
            if isinstance(moment, datetime) and moment.tzinfo is None:
                finding = f"{quoted(text)} does not say which time zone it is in"
                raise column.ambiguous(finding, "time_zone", "a name such as Europe/Paris or UTC")


def _doubt_about_offset(moment: datetime) -> str | None:
    offset = moment.utcoffset()
    if offset is None or offset.seconds % 60:
        return "has no known offset"
    if offset != moment.replace(fold=1).utcoffset():
        return f"was skipped or repeated when the clocks changed in {moment.tzinfo}"
    return None
