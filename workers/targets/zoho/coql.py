"""Queries in COQL, the one way to search Zoho that has no index lag."""

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import reduce

from msgspec import Struct

from domain.fields import Field, FieldType, Module, Value
from workers.targets.remote import Remote
from workers.targets.values import Row, as_text, chunks

VALUES_PER_IN = 100
# Of the 25 conditions allowed, one is kept for paging.
_CONDITIONS = 24
# Rows asked for, and the credits that they cost.
_SHORT_PAGE, _LONG_PAGE = (200, 1), (2000, 3)
_FREE_TEXT = (FieldType.TEXT, FieldType.EMAIL, FieldType.PHONE)
_UNQUOTED = (FieldType.INTEGER, FieldType.DECIMAL, FieldType.BOOLEAN)
_KEYWORDS = frozenset(
    "and as asc between by desc from group in is like limit not null offset or order select where".split()  # noqa: SIM905
)
# Nothing says how COQL reads these inside quotes, so they are never sent.
_UNQUOTABLE = re.compile(r"[\\\x00-\x1f\x7f]+")
_RECORD_ID = re.compile(r"[0-9]{1,19}")


class _Info(Struct):
    more_records: bool = False
    next_page_token: str | None = None


class Page(Struct):
    data: list[Row]
    info: _Info | None = None

    @property
    def more(self) -> bool:
        return bool(self.data and self.info and self.info.more_records)


class Coql:
    def __init__(self, remote: Remote, base: str) -> None:
        self._remote = remote
        self._url = f"{base}/coql"
        self._in_ignores_case: dict[tuple[str, str], bool] = {}
        self._sampled = False
        self._first_sample = threading.Lock()

    def pages(self, module: str, columns: Sequence[str], where: str) -> Iterator[list[Row]]:
        """Paged on id, which has no upper limit and skips nothing when records come and go."""
        page = self._page(module, columns, where)
        yield page.data
        while page.more:
            page = self._page(module, columns, f"({where} and id > {page.data[-1]['id']})", _LONG_PAGE)
            yield page.data

    def matching(
        self, module: Module, field: Field, values: Sequence[Value], columns: Sequence[str]
    ) -> list[Row]:
        """The rows that hold one of the values in any letter case, and perhaps others."""
        case_matters = field.type in _FREE_TEXT and not field.case_sensitive and any(map(_has_case, values))
        key = (module.name, field.name)
        if case_matters and key not in self._in_ignores_case:
            # Searches that start together wait for the first, which usually settles it for them all.
            with nullcontext() if self._sampled else self._first_sample:
                sample = None if key in self._in_ignores_case else self._sample(*key, columns)
            if sample is not None:
                return sample
        listed = not case_matters or self._in_ignores_case[key]
        found = (
            self.pages(module.name, columns, where) for where in conditions(field, values, listed=listed)
        )
        return list({row["id"]: row for pages in found for page in pages for row in page}.values())

    def _sample(self, module: str, name: str, columns: Sequence[str]) -> list[Row] | None:
        """Give every row with a value, if they fit one page. If not, try `in` on one of them in another case.

        `=` is known to ignore case, but takes four times the calls; of `in`, nothing is published.
        """
        page = self._page(module, columns, f"{_column(name)} is not null")
        self._sampled = True
        if not page.more:
            return page.data
        held = ((row["id"], as_text(row.get(name))) for row in page.data)
        trials = (
            f"({_column(name)} in ({quoted(text.swapcase())}) and id = {id_})"
            for id_, text in held
            if _has_case(text) and text.isascii() and not _UNQUOTABLE.search(text)
        )
        trial = next(trials, None)
        self._in_ignores_case[module, name] = bool(trial and self._page(module, [name], trial).data)
        return None

    def _page(
        self, module: str, columns: Sequence[str], where: str, size: tuple[int, int] = _SHORT_PAGE
    ) -> Page:
        rows, credits = size
        selected = ", ".join(map(_column, columns)) or "id"
        query = f"select {selected} from {module} where {where} order by id asc limit {rows}"
        return self._remote.read(self._url, Page, body={"select_query": query}, credits=credits)


def conditions(field: Field, values: Sequence[Value], *, listed: bool = True) -> list[str]:
    """One `where` for each query needed. Unless `listed`, values are compared with `=`, not `in`."""
    column = _column(field.name)
    texts = list(dict.fromkeys(filter(None, map(as_text, values))))
    if field.type in (FieldType.ID, FieldType.LOOKUP):
        texts = [text for text in texts if _RECORD_ID.fullmatch(text) and int(text) < 2**63]
    tests = []
    if _UNQUOTABLE.search("".join(texts)):
        tests = [f"{column} like {quoted(_UNQUOTABLE.sub('%', t))}" for t in texts if _UNQUOTABLE.search(t)]
        texts = [text for text in texts if not _UNQUOTABLE.search(text)]
    bare = field.type in _UNQUOTED and not any(isinstance(value, str) for value in values)
    literals = texts if bare else list(map(quoted, texts))
    if not listed or field.type is FieldType.BOOLEAN:
        tests += [f"{column} = {literal}" for literal in literals]
        literals = []
    return [f"{column} in ({','.join(chunk)})" for chunk in chunks(literals, VALUES_PER_IN)] + [
        reduce("({} or {})".format, chunk) for chunk in chunks(tests, _CONDITIONS)
    ]


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _column(name: str) -> str:
    return name if name.isidentifier() and name.lower() not in _KEYWORDS else quoted(name)


def _has_case(value: Value) -> bool:
    return isinstance(value, str) and value.lower() != value.upper()
