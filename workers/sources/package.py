"""What calamine does not tell about a workbook: its span, date system, formats and unsaved formulas."""

import re
from collections.abc import Iterator
from typing import BinaryIO
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile

from domain.errors import TooLarge
from domain.sheet import SIZE_LIMIT, cell_name
from workers.sources.grid import too_large
from workers.sources.ods import ROW_END, ods_sheets
from workers.sources.unsaved import Unsaved, unsaved_in_xlsx
from workers.sources.xls import DATES_FROM_1904, xls_corners

PERCENT = "%"
BLOCK_BYTES = 1024**2
# The most XML that is carried from one block to the next, while a cell or a row has not ended.
ROW_BYTES = 4 * BLOCK_BYTES
INDEX_LIMIT = 64 * 1024**2
# Calamine takes 32 bytes for each cell that a sheet spans, even an empty one.
SPARSE_LIMIT = 10_000_000

_BUILT_IN_FORMATS = {"9": "0%", "10": "0.00%"}
_is_zero_mask = re.compile(r"0[-0 ]*0").fullmatch
_is_percent = re.compile(r"[#,0.]+ ?%").match
_stated_corner = re.compile(rb'<dimension ref="[A-Z0-9]+:([A-Z]{1,3})([0-9]{1,7})"').search
_filled_cells = re.compile(rb'<c r="([A-Z]{1,3})([0-9]{1,7})"[^>/]*>(?!</c>)').findall

# For each column, from 0, the rows whose number is shown as PERCENT or in a mask of zeros such as "00000".
Masks = dict[int, dict[int, str]]


class Package:
    def __init__(self, data: BinaryIO, name: str) -> None:
        self._data = data
        self._name = name
        data.seek(0)
        # By its start, since an .xls may hold its theme as a zip archive.
        self._zip = ZipFile(data) if data.read(2) == b"PK" else None
        if self._zip and sum(part.file_size for part in self._zip.infolist()) > SIZE_LIMIT:
            raise too_large(name, f"unpacks to more than {SIZE_LIMIT >> 30} GB", "Save the sheet as CSV")
        self._ods = ods_sheets(self._blocks_of("content.xml", ROW_END))

    def dates_from_1904(self) -> bool:
        if self._zip is None:
            self._data.seek(0)
            return DATES_FROM_1904 in self._data.read()
        settings = self._elements("xl/workbook.xml", "workbookPr")
        return any(setting.get("date1904") in ("1", "true") for setting in settings)

    def check_spans(self) -> None:
        """Calamine loads every sheet of an .xls or .ods as it opens it, so their spans count together."""
        if self._zip is None:
            self._data.seek(0)
            content = self._data.read()
            size, corners = len(content), [("", *corner) for corner in xls_corners(content, SPARSE_LIMIT)]
        else:
            size = sum(part.file_size for part in self._zip.infolist())
            corners = [(sheet.name, sheet.right, sheet.bottom) for sheet in self._ods]
        if sum(right * bottom for _, right, bottom in corners) > max(SPARSE_LIMIT, size):
            raise self._nearly_empty(*max(corners, key=lambda corner: corner[1] * corner[2]))

    def check_span(self, sheet: str) -> None:
        """Refuses an .xlsx sheet that stray cells make vast, before it is loaded."""
        stated = _stated_corner(next(self._blocks(sheet), b""))
        if self._zip is None or (path := self._path_of(sheet)) not in self._zip.namelist():
            return
        size = self._zip.getinfo(path).file_size
        most = max(SPARSE_LIMIT, size)
        # The stated corner counts cells that only have a format, so it can clear a sheet but not condemn it.
        if size > BLOCK_BYTES and not (stated and _span(stated[1], int(stated[2])) > most):
            return
        right, bottom = b"A", 0
        for block in self._blocks(sheet):
            cells = _filled_cells(block)
            right = max({right, *(letters for letters, _ in cells)}, key=_column_place)
            bottom = max([bottom, *(int(row) for _, row in cells)])
        if _span(right, bottom) > most:
            raise self._nearly_empty(sheet, _column_place(right) + 1, bottom)

    def _nearly_empty(self, sheet: str, right: int, bottom: int) -> TooLarge:
        which = f', "{sheet}",' if sheet else ""
        excess = f"has a nearly empty sheet{which} that reaches to {cell_name(right - 1, bottom)}"
        return too_large(self._name, excess, "Delete any stray cells far from the table")

    def unsaved_formulas(self, sheet: str) -> Unsaved:
        if self._ods:
            return next((each.unsaved for each in self._ods if each.name == sheet), {})
        settings = self._elements("xl/workbook.xml", "calcPr")
        awaits = any(setting.get("fullCalcOnLoad") in ("1", "true") for setting in settings)
        unsaved = unsaved_in_xlsx(lambda: self._blocks(sheet), awaits_calculation=awaits)
        return {_column_place(letters): rows for letters, rows in unsaved.items()}

    def masks(self, sheet: str) -> Masks:
        """Costs a pass over the sheet, and only in a workbook that has such a format."""
        masks: Masks = {}
        styles = self._masks_by_style()
        if styles:
            styled = re.compile(rb' r="([A-Z]{1,3})([0-9]{1,7})"(?: t="n")? s="(%b)"' % b"|".join(styles))
            for block in self._blocks(sheet):
                for letters, row, style in styled.findall(block):
                    masks.setdefault(_column_place(letters), {})[int(row)] = styles[style]
        return masks

    def _masks_by_style(self) -> dict[bytes, str]:
        custom = self._elements("xl/styles.xml", "numFmts/{*}numFmt")
        codes = _BUILT_IN_FORMATS | {
            entry.get("numFmtId", ""): entry.get("formatCode", "") for entry in custom
        }
        masks = {}
        for place, style in enumerate(self._elements("xl/styles.xml", "cellXfs/{*}xf")):
            code = codes.get(style.get("numFmtId", ""), "").partition(";")[0]
            if _is_percent(code):
                masks[b"%d" % place] = PERCENT
            elif _is_zero_mask(mask := re.sub(r'[\\"]', "", code)):
                masks[b"%d" % place] = mask
        return masks

    def _blocks(self, sheet: str) -> Iterator[bytes]:
        """The sheet's XML in pieces that end between cells. Nothing, unless the workbook is an .xlsx."""
        return self._blocks_of(self._path_of(sheet), b"c>")

    def _blocks_of(self, path: str, ending: bytes) -> Iterator[bytes]:
        if self._zip is None or path not in self._zip.namelist():
            return
        with self._zip.open(path) as part:
            rest = b""
            while block := part.read(BLOCK_BYTES):
                whole, end, rest = (rest[-ROW_BYTES:] + block).rpartition(ending)
                yield whole + end
            yield rest

    def _path_of(self, sheet: str) -> str:
        entries = self._elements("xl/workbook.xml", "sheets/{*}sheet")
        ids = [v for e in entries if e.get("name") == sheet for key, v in e.items() if key.endswith("}id")]
        links = self._elements("xl/_rels/workbook.xml.rels", "Relationship")
        target = next((link.get("Target", "") for link in links if link.get("Id") in ids), "")
        return target[1:] if target.startswith("/") else f"xl/{target}"

    def _elements(self, path: str, tag: str) -> list[Element]:
        if self._zip is None or path not in self._zip.namelist():
            return []
        if self._zip.getinfo(path).file_size > INDEX_LIMIT:
            raise too_large(
                self._name, f"has over {INDEX_LIMIT >> 20} MB of formats", "Save the sheet as CSV"
            )
        return fromstring(self._zip.read(path)).findall("{*}" + tag)


def _span(letters: bytes, row: int) -> int:
    return (_column_place(letters) + 1) * row


def _column_place(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = number * 26 + letter - ord("A") + 1
    return number - 1
