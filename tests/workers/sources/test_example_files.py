import csv
import io
from pathlib import Path

import pytest
import xlsxwriter

from tests.support.tables import read

EXAMPLES = sorted((Path(__file__).parents[3] / "examples").glob("*.csv"))


def as_text(rows, encoding, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue().encode(encoding)


def as_workbook(rows):
    data = io.BytesIO()
    with xlsxwriter.Workbook(data, {"strings_to_urls": False}) as book:
        sheet = book.add_worksheet()
        for place, cells in enumerate(rows):
            sheet.write_row(place, 1, cells)
    return data.getvalue()


SAVINGS = {
    "semicolons": lambda rows: as_text(rows, "utf-8-sig", delimiter=";"),
    "unicode text": lambda rows: as_text(rows, "utf-16", delimiter="\t"),
    "quoted, old line ends": lambda rows: as_text(rows, "utf-8", quoting=csv.QUOTE_ALL, lineterminator="\r"),
    "under a title": lambda rows: as_text([["March export"], [], *rows, []], "utf-8"),
    "workbook": lambda rows: as_workbook([["March export"], [], *rows]),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_an_example_reads_the_same_however_it_is_saved(path, saving):
    with path.open(encoding="utf-8-sig", newline="") as file:
        header, *records = filter(None, csv.reader(file))

    layout, rows = read(SAVINGS[saving]([header, *records]))

    assert (layout.headers, list(rows.values())) == (header, records)
    assert layout.totals_rows == layout.repeated_headers == []
