"""Picks the reader for a field's type."""

from collections.abc import Callable, Iterable

from domain.fields import Field, FieldType
from domain.formats.choices import boolean_reader, multi_picklist_reader, picklist_reader
from domain.formats.dates import date_reader, instant_reader
from domain.formats.numbers import number_reader
from domain.formats.reader import Column, FormatHints, Reader
from domain.formats.text import id_reader, text_reader

_READERS: dict[FieldType, Callable[[Column], Reader]] = {
    FieldType.INTEGER: number_reader,
    FieldType.DECIMAL: number_reader,
    FieldType.BOOLEAN: boolean_reader,
    FieldType.DATE: date_reader,
    FieldType.DATETIME: instant_reader,
    FieldType.PICKLIST: picklist_reader,
    FieldType.MULTI_PICKLIST: multi_picklist_reader,
    FieldType.ID: id_reader,
    FieldType.LOOKUP: id_reader,
}


def decide_format(
    field: Field,
    column_name: str,
    cells: Callable[[], Iterable[list[str]]],
    hints: FormatHints,
    typed: bool = False,
    dates_from_1904: bool = False,
) -> Reader:
    """The reader for a whole column, or BadInput when its cells can be read in two ways.

    `cells` gives the column chunk by chunk. It is called only for types that need a look at it.
    `typed` says that a workbook held numbers or dates in this column.
    """
    column = Column(field, column_name, cells, hints, typed, dates_from_1904)
    return _READERS.get(field.type, text_reader)(column)
