"""What calamine does not tell about an .ods workbook: how far its sheets reach, and unsaved formulas."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from html import unescape

from workers.sources.unsaved import Unsaved

ROW_END = b"</table:table-row>"
_FORMULA = b"table:formula="

_split_at_sheets_and_rows = re.compile(rb"<table:table(?!-c)(-row)?(?=[\s>/])([^>]*)>").split
_name = re.compile(rb'table:name="([^"]*)"').search
_rows_repeated = re.compile(rb'number-rows-repeated="([0-9]{1,18})"').search
_columns_repeated = re.compile(rb'number-columns-repeated="([0-9]{1,18})"').findall
# A formula that came to empty text has no type either, but it has an empty paragraph.
_unsaved_cells = re.compile(
    rb"<table:table-cell(?=[^>]*table:formula=)(?![^>]*value-type=)[^>]*+>(?:(?<=/>)|\s*</)"
).finditer


@dataclass
class OdsSheet:
    name: str
    # The last column and row that hold anything, from 1.
    right: int = 0
    bottom: int = 0
    unsaved: Unsaved = field(default_factory=dict)
    _rows: int = 0

    def add_row(self, attributes: bytes, cells: bytes, *, may_calculate: bool) -> None:
        repeated = _rows_repeated(attributes)
        first = self._rows + 1
        self._rows += int(repeated[1]) if repeated else 1
        formula = cells.rfind(_FORMULA) if may_calculate else -1
        last = max(cells.rfind(b"value-type="), formula)
        if last >= 0:
            self.right = max(self.right, _width(cells[: cells.find(b">", last)]))
            self.bottom = self._rows
        for cell in _unsaved_cells(cells) if formula >= 0 else ():
            self.unsaved.setdefault(_width(cells[: cell.start()]), []).append(first)


def ods_sheets(blocks: Iterable[bytes]) -> list[OdsSheet]:
    """`blocks` are content.xml, in pieces that end with a row."""
    sheets: list[OdsSheet] = []
    for block in blocks:
        may_calculate, parts = _FORMULA in block, _split_at_sheets_and_rows(block)
        for is_row, attributes, content in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
            if not is_row:
                name = _name(attributes)
                sheets.append(OdsSheet(unescape(name[1].decode()) if name else ""))
            elif sheets:
                sheets[-1].add_row(attributes, content.partition(ROW_END)[0], may_calculate=may_calculate)
    return sheets


def _width(cells: bytes) -> int:
    repeats = _columns_repeated(cells)
    written = cells.count(b"<table:table-cell") + cells.count(b"<table:covered-table-cell")
    return written + sum(map(int, repeats)) - len(repeats)
