"""Writes the least that passes for an .ods workbook."""

import io
import zipfile


def ods(*sheets):
    tables = "".join(
        f'<table:table table:name="Sheet {n}">{rows}</table:table>' for n, rows in enumerate(sheets, 1)
    )
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr("content.xml", tables)
    return data.getvalue()


def ods_row(cells, times=1):
    return f'<table:table-row table:number-rows-repeated="{times}">{cells}</table:table-row>'


def ods_text(text):
    return f'<table:table-cell office:value-type="string"><text:p>{text}</text:p></table:table-cell>'


def ods_gap(cells):
    return f'<table:table-cell table:number-columns-repeated="{cells}"/>'
