"""Columns of text as CSV or a workbook, in flat memory, with no cell that a spreadsheet would run."""

import csv
import io
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

from domain.inert import make_inert

# Some rows, column by column.
Block: TypeAlias = list[list[str]]

CSV = "text/csv; charset=utf-8"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
# Excel's limit, less the header.
SHEET_ROWS = 1_048_575


def as_csv(header: list[str], blocks: Iterable[Block]) -> Iterator[bytes]:
    yield "\ufeff".encode()
    for block in chain([[[name] for name in header]], blocks):
        text = io.StringIO()
        csv.writer(text).writerows(zip(*map(make_inert, block), strict=True))
        yield text.getvalue().encode()


def as_xlsx(header: list[str], blocks: Iterable[Block]) -> Iterator[bytes]:
    """Every cell is text. Rows past Excel's limit go on in further sheets."""
    from xlsxwriter import Workbook  # type: ignore[import-untyped]

    with TemporaryDirectory() as folder:
        path = Path(folder, "results.xlsx")
        with Workbook(path, {"constant_memory": True, "tmpdir": folder, "use_zip64": True}) as workbook:
            # The text format keeps a cell that someone corrects from turning into a number.
            as_text = workbook.add_format({"num_format": "@"})
            rows = (row for block in blocks for row in zip(*block, strict=True))
            for count, row in enumerate(rows):
                earlier_sheets, line = divmod(count, SHEET_ROWS)
                if not line:
                    sheet = workbook.add_worksheet(f"Results {earlier_sheets + 1}" if count else "Results")
                    sheet.freeze_panes(1, 0)
                    sheet.set_column(0, len(header) - 1, 18, as_text)
                    _write_row(sheet, 0, header)
                _write_row(sheet, line + 1, row)
        with path.open("rb") as written:
            yield from iter(partial(written.read, 1 << 18), b"")


def _write_row(sheet: Any, line: int, cells: Iterable[str]) -> None:
    for column, cell in enumerate(cells):
        if cell.startswith("<r>"):
            # XlsxWriter would take this for its own rich-text XML, unless it comes in pieces.
            sheet.write_rich_string(line, column, cell[0], cell[1], cell[2:32_000])
        elif cell:
            # A text cell is never run, but reading a results file back takes one apostrophe off a formula.
            sheet.write_string(line, column, make_inert([cell])[0] if cell[0] == "'" else cell)
