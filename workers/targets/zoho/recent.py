"""What was created in Zoho since a given time, including what COQL no longer shows."""

from collections.abc import Iterator, Sequence
from urllib.parse import quote, urlencode

from domain.fields import Field, FieldType, Module
from workers.targets.base import Record, TargetError, Trouble
from workers.targets.remote import Remote
from workers.targets.values import READ_AS, Row, instant, iso_instant, readable, records_of
from workers.targets.zoho.coql import Coql, Page, conditions, quoted

_FIELDS_PER_LIST = 50
_AUDIT = ["Created_Time", "Created_By"]


def linked_id(held: Row | str) -> str:
    return str(held["id"] if isinstance(held, dict) else held)


READ_FROM_ZOHO = {**READ_AS, FieldType.LOOKUP: linked_id}


class Recent:
    """`user` is the connected user's id. Without it, anyone's records may be ours."""

    def __init__(self, remote: Remote, coql: Coql, base: str, user: str | None, since: float) -> None:
        self._remote = remote
        self._coql = coql
        self._base = base
        self._user = user
        self._since = int(since)

    def records(self, module: Module, select: Sequence[str]) -> Iterator[Record]:
        # In the order that a record moves, so that one which moves while we read is still seen.
        converted = self._converted(module, select) if module.name == "Leads" else ()
        seen = set()
        for records in (self._live(module, select), converted, self._deleted(module.name)):
            for record in records:
                if record.id not in seen:
                    seen.add(record.id)
                    yield record

    def notes(self, module: Module, parent_id: str) -> list[Record]:
        path = f"{quote(module.name, safe='')}/{quote(parent_id, safe='')}/Notes"
        notes: list[Record] = []
        try:
            for row in self._listed(path, {"fields": ",".join(["Note_Title", "Note_Content", *_AUDIT])}):
                if self._may_be_ours(row):
                    values = {"title": row.get("Note_Title"), "content": row.get("Note_Content")}
                    notes.append(Record(row["id"], values))
            notes += self._deleted("Notes")
            # A record that is deleted or converted takes its notes along.
            where = conditions(Field("id", "id", FieldType.ID), [parent_id])
            complete = bool(where and next(self._coql.pages(module.name, [], where[0])))
        except TargetError as error:
            if error.trouble is not Trouble.REFUSED:
                raise
            complete = False
        return notes if complete else [*notes, Record(parent_id, {}, unreadable=True)]

    def _live(self, module: Module, select: Sequence[str]) -> Iterator[Record]:
        where = f"Created_Time >= {quoted(iso_instant(self._since))}"
        if self._user:
            where = f"({where} and Created_By = {quoted(self._user)})"
        for rows in self._coql.pages(module.name, readable(module, select), where):
            yield from records_of(rows, module, select, READ_FROM_ZOHO)

    def _converted(self, module: Module, select: Sequence[str]) -> Iterator[Record]:
        fields = readable(module, [*_AUDIT, *select])
        query = {"converted": "true", "sort_by": "Created_Time", "sort_order": "desc"}
        for row in self._listed("Leads", {**query, "fields": ",".join(fields[:_FIELDS_PER_LIST])}):
            if self._too_early(row.get("Created_Time")):
                return
            if not self._may_be_ours(row):
                continue
            if len(fields) > _FIELDS_PER_LIST:
                yield Record(row["id"], {}, unreadable=True)
            else:
                yield from records_of([row], module, select, READ_FROM_ZOHO)

    def _deleted(self, module: str) -> Iterator[Record]:
        """The list gives no time of creation, so all that was deleted since may have been made since."""
        changed = {"If-Modified-Since": iso_instant(max(self._since - 1, 0))}
        for row in self._listed(f"{quote(module, safe='')}/deleted", {"type": "all"}, changed, credits=2):
            if not self._too_early(row.get("deleted_time")) and self._ours(row.get("created_by")):
                yield Record(row["id"], {}, unreadable=True)

    def _listed(
        self, path: str, query: dict[str, str], headers: dict[str, str] | None = None, credits: int = 1
    ) -> Iterator[Row]:
        place, number = {"page": "1"}, 1
        while True:
            url = f"{self._base}/{path}?{urlencode({**query, **place, 'per_page': 200})}"
            page = self._remote.read(url, Page, headers=headers, credits=credits)
            yield from page.data
            if not page.more:
                return
            number += 1
            token = page.info and page.info.next_page_token
            place = {"page_token": token} if token else {"page": str(number)}

    def _may_be_ours(self, row: Row) -> bool:
        return not self._too_early(row.get("Created_Time")) and self._ours(row.get("Created_By"))

    def _too_early(self, time: str | None) -> bool:
        return time is not None and instant(time) < self._since

    def _ours(self, author: Row | None) -> bool:
        return not (self._user and author) or author.get("id", self._user) == self._user
