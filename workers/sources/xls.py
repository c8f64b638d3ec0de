"""What calamine does not tell about an .xls workbook. Its records are found by their first bytes."""

import re
import struct
from collections.abc import Iterator

# The DATEMODE record, set to 1904, and the start of the record that follows it.
DATES_FROM_1904 = b"\x22\x00\x02\x00\x01\x00\x0e\x00\x02\x00"

# The DIMENSIONS record, which comes before each sheet's cells: its last row and last column, from 1.
_dimensions = re.compile(
    rb"\x00\x02\x0e\x00..\x00\x00(..[\x00\x01]\x00).\x00(.[\x00\x01])\x00\x00", re.DOTALL
)
# The row and column, from 0, of a LABELSST, RK, NUMBER, BOOLERR or FORMULA record.
_filled_cells = re.compile(
    rb"(?:\xfd\x00\x0a\x00|\x7e\x02\x0a\x00|\x03\x02\x0e\x00|\x05\x02\x08\x00)(..)(.)\x00"
    rb"|\x06\x00[\x16-\xff]\x00(..)(.)\x00.[\x00-\x0f].{9}\x00",
    re.DOTALL,
)


def xls_corners(content: bytes, above: int) -> Iterator[tuple[int, int]]:
    """Each sheet's last filled column and row, from 1. Nothing, unless they claim over `above` cells."""
    sheets = list(_dimensions.finditer(content))
    stated = [struct.unpack("<IH", sheet[1] + sheet[2]) for sheet in sheets]
    if sum(rows * columns for rows, columns in stated) <= above:
        return
    ends = [*(sheet.start() for sheet in sheets[1:]), len(content)]
    # What a sheet claims counts cells that only have a format, which cost nothing.
    for sheet, end, (rows, columns) in zip(sheets, ends, stated, strict=True):
        found = map(b"".join, _filled_cells.findall(content, sheet.end(), end))
        places = struct.iter_unpack("<HB", b"".join(found))
        cells = [(column + 1, row + 1) for row, column in places if row < rows and column < columns]
        yield max((right for right, _ in cells), default=0), max((bottom for _, bottom in cells), default=0)
