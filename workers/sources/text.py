"""A file's bytes as lines of text."""

import codecs
import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from workers.sources.grid import too_large, unreadable

# In order of preference. The library's own ranking can put Windows-1252 first for UTF-8 that is full of "€".
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# Nearly any bytes decode as Windows-1252, so only its result has to look like text.
CP1252_MESS_ALLOWED = 0.3
SAMPLE_BYTES = 16 * 1024
LINE_LIMIT = 8 * 1024**2
NOT_TEXT = (
    "it is not a workbook, nor text in UTF-8, UTF-16 or Windows-1252. "
    "Save it as CSV UTF-8 or .xlsx, or set encoding in the setup"
)


def find_encoding(data: BinaryIO, name: str) -> str:
    from charset_normalizer import from_bytes

    matches = from_bytes(_telling_sample(data), cp_isolation=ENCODINGS, threshold=math.inf)
    match = min(matches, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if match is None or (match.encoding == "cp1252" and match.chaos > CP1252_MESS_ALLOWED):
        raise unreadable(name, NOT_TEXT)
    return match.encoding


def _telling_sample(data: BinaryIO) -> bytes:
    """The first stretch that is not plain ASCII, wherever it lies, ending between two characters."""
    data.seek(0)
    while (sample := data.read(SAMPLE_BYTES)) and sample.isascii():
        pass
    while not sample[-2:].isascii() and len(sample) < 4 * SAMPLE_BYTES and (more := data.read(2)):
        sample += more
    return sample


def count_lines(data: BinaryIO, name: str) -> int:
    """About how many lines there are. Refuses a line that would not fit in memory as cells."""
    data.seek(0)
    lines = unbroken = 0
    while block := data.read(256 * 1024):
        breaks = block.count(b"\n") or block.count(b"\r")
        lines += breaks
        unbroken = 0 if breaks else unbroken + len(block)
        if unbroken > LINE_LIMIT:
            raise too_large(
                name, f"has a line of more than {LINE_LIMIT >> 20} MB", "Check that it is a CSV file"
            )
    return lines


@contextmanager
def open_text(data: BinaryIO, name: str, encoding: str) -> Iterator[io.TextIOWrapper]:
    data.seek(0)
    try:
        codec = codecs.lookup(encoding).name
        text = io.TextIOWrapper(data, "utf-8-sig" if codec == "utf-8" else codec, newline="")
    except (LookupError, ValueError):
        why = f'there is no encoding "{encoding}". Set encoding to one such as utf-8, cp1250 or shift_jis'
        raise unreadable(name, why) from None
    try:
        yield text
    except UnicodeError:
        why = f"part of it is not {codec} text. Save it as CSV UTF-8, or set encoding in the setup"
        raise unreadable(name, why) from None
    finally:
        # The caller owns the file, and a wrapper would close it.
        if not data.closed:
            text.detach()
