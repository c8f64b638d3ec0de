"""Excel and OpenDocument workbooks."""

import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any, BinaryIO
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from domain.errors import BadInput
from domain.sheet import CELL_LIMIT, CHUNK_ROWS, COLUMN_LIMIT, ROW_LIMIT, Chunk, Layout, ReadOptions
from workers.sources.cells import TYPED, as_shown, as_texts
from workers.sources.grid import Grid, cell_too_long, empty_file, too_many_columns, too_many_rows, unreadable
from workers.sources.header import HEAD_ROWS, Header, find_header, no_such_header
from workers.sources.package import Masks, Package

_DAMAGE = (CalamineError, BadZipFile, ParseError, zlib.error, EOFError, OSError, ValueError, RuntimeError)


class Workbook:
    def __init__(self, data: BinaryIO, name: str) -> None:
        self._name = name
        with self._reading():
            self._package = Package(data, name)
            data.seek(0)
            self._book = CalamineWorkbook.from_filelike(data)
        self._sheets = [sheet for sheet in self._book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]

    def sheet_names(self) -> list[str]:
        return [sheet.name for sheet in self._filled_sheets()]

    def grid(self, options: ReadOptions, known: Collection[str]) -> Grid:
        sheets = self._filled_sheets() if options.sheet is None else [self._sheet_named(options.sheet)]
        sheet, header = self._choose(sheets, options.header_row, known)
        with self._reading():
            masks = self._package.masks(sheet.name)
            from_1904 = self._package.dates_from_1904()
        layout = Layout(header.cells, header.row, sheet=sheet.name, dates_from_1904=from_1904)
        return Grid(layout, lambda: self._chunks(sheet, layout, masks))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except PasswordError:
            raise unreadable(self._name, "it is locked with a password. Save a copy without one") from None
        except BaseException as error:
            # A panic in calamine is no Exception, and its class cannot be imported.
            if not isinstance(error, _DAMAGE) and type(error).__name__ != "PanicException":
                raise
            why = "it is damaged, or is not a workbook. Open it in a spreadsheet and save it as .xlsx or CSV"
            raise unreadable(self._name, why) from None

    def _load(self, name: str) -> CalamineSheet:
        with self._reading():
            return self._book.get_sheet_by_name(name, load_merged_cells=False)

    def _filled_sheets(self) -> Iterator[CalamineSheet]:
        """A hidden sheet is read only when it is named."""
        visible = (
            self._load(sheet.name) for sheet in self._sheets if sheet.visible == SheetVisibleEnum.Visible
        )
        return (sheet for sheet in visible if sheet.end is not None)

    def _sheet_named(self, wanted: str) -> CalamineSheet:
        names = [sheet.name for sheet in self._sheets]
        alike = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
        if not alike:
            message = f'{self._name} has no sheet "{wanted}". Set sheet to one of: {", ".join(names)}.'
            raise BadInput("SHEET_NOT_FOUND", message, sheets=names)
        return self._load(wanted if wanted in alike else alike[0])

    def _choose(
        self,
        sheets: Iterator[CalamineSheet] | list[CalamineSheet],
        named_row: int | None,
        known: Collection[str],
    ) -> tuple[CalamineSheet, Header]:
        names: list[str] = []
        best: list[tuple[CalamineSheet, Header]] = []
        for sheet in sheets:
            head = islice(_rows(sheet), min(max(named_row or 0, 0), ROW_LIMIT) + _top(sheet) + HEAD_ROWS)
            with self._reading():
                header = find_header([as_texts(row, set(map(type, row))) for row in head], known, named_row)
            if header:
                names.append(sheet.name)
                most = max([header.known, *(other.known for _, other in best)])
                best = [pair for pair in [*best, (sheet, header)] if pair[1].known == most][:2]
        if not best:
            raise empty_file(self._name) if named_row is None else no_such_header(self._name, named_row)
        if len(best) > 1:
            message = (
                f"{self._name} has several sheets. Set sheet in the setup to one of: {', '.join(names)}."
            )
            raise BadInput("SHEET_NOT_NAMED", message, sheets=names)
        sheet, header = best[0]
        if sheet.width > COLUMN_LIMIT:
            raise too_many_columns(self._name)
        if _top(sheet) + sheet.height > ROW_LIMIT:
            raise too_many_rows(self._name)
        return sheet, header

    def _chunks(self, sheet: CalamineSheet, layout: Layout, masks: Masks) -> Iterator[Chunk]:
        width, first = len(layout.headers), layout.header_row + 1
        left = sheet.start[1] if sheet.start else 0
        rows = islice(_rows(sheet), layout.header_row, None)
        while True:
            with self._reading():
                flat = list(chain.from_iterable(islice(rows, CHUNK_ROWS)))
            if not flat:
                return
            numbers = list(range(first, first + len(flat) // width))
            columns = []
            for place in range(width):
                values = flat[place::width]
                kinds = set(map(type, values))
                if kinds & TYPED and place not in layout.typed_columns:
                    layout.typed_columns.append(place)
                texts = as_texts(values, kinds)
                if left + place in masks:
                    _apply(masks[left + place], numbers, values, texts)
                if str in kinds and (longest := max(texts, key=len))[CELL_LIMIT:]:
                    raise cell_too_long(self._name, numbers[texts.index(longest)])
                columns.append(texts)
            yield Chunk(numbers, columns)
            first += len(numbers)


def _top(sheet: CalamineSheet) -> int:
    return sheet.start[0] if sheet.start else 0


def _rows(sheet: CalamineSheet) -> Iterator[list[Any]]:
    """From row 1, and from the first column that holds anything."""
    return sheet.iter_rows(preserve_errors=True) if sheet.start else iter([])


def _apply(masks: dict[int, str], rows: list[int], values: list[Any], texts: list[str]) -> None:
    for place, row in enumerate(rows):
        if row in masks and type(values[place]) in (int, float):
            texts[place] = as_shown(values[place], masks[row])
