"""What a run knows of one module's records: those it has read, as changed by its own writes since.

With this, matching is done ahead and in bulk, and still gives what searching row by row would.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import islice
from typing import TypeAlias

from domain.fields import Field, FieldType, Module, Value, Values
from workers.targets.base import Record

# The fields by which records are found together: a match rule's, a lookup's or a unique field.
Probe: TypeAlias = tuple[str, ...]
Key: TypeAlias = tuple[object, ...]


class Known:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.records: dict[str, Values] = {}
        # What this run last wrote to each record.
        self.last_written: dict[str, object] = {}
        self.select: list[str] = []
        self._ids: dict[Probe, dict[Key, list[str]]] = {}
        self._fields = {name: _searched_form(field) for name, field in module.fields.items()}
        # By field: the values searched for already, not yet sent, and not yet answered.
        self._asked: dict[str, set[object]] = {}
        self._unsent: dict[str, dict[object, Value]] = {}
        self._unanswered: dict[str, set[object]] = {}

    @property
    def size(self) -> int:
        return max(len(self.records), sum(map(len, self._asked.values())))

    @property
    def watched(self) -> bool:
        return bool(self._ids)

    def watch(self, probe: Probe) -> None:
        self._ids.setdefault(probe, {})
        self.read_also(probe)

    def read_also(self, names: Iterable[str]) -> None:
        self.select += [name for name in dict.fromkeys(names) if name not in self.select and name != "id"]

    def key(self, probe: Probe, values: Values) -> Key | None:
        """None when a value is blank, since a blank matches nothing."""
        if len(probe) == 1:
            value = self._fields[probe[0]](values.get(probe[0]))
            return None if value is None else (value,)
        key = tuple([self._fields[name](values.get(name)) for name in probe])
        return None if None in key else key

    def find(self, probe: Probe, key: Key | None) -> Sequence[str]:
        return self._ids[probe].get(key, ()) if key else ()

    def touched_by(self, values: Values, record_ids: Iterable[str]) -> list[Hashable]:
        """What writing these values, to a new record or to one of these, may change the search for."""
        module, states = self.module.name, [values]
        touched: list[Hashable] = []
        for record_id in record_ids:
            touched.append((module, record_id))
            if before := self.records.get(record_id):
                states += (before, before | values)
        for probe in self._ids:
            for state in states:
                if key := self.key(probe, state):
                    touched.append((module, probe, key))
        return touched

    def changed_by(self, values: Values, record_id: str) -> list[Hashable]:
        """The searches that will gain or lose a record when these values are written."""
        before = self.records.get(record_id, {})
        moves = ((probe, self.key(probe, before), self.key(probe, before | values)) for probe in self._ids)
        return [
            (self.module.name, probe, key) for probe, *keys in moves if keys[0] != keys[1] for key in keys
        ]

    def want(self, probe: Probe, sought: Iterable[Values]) -> tuple[str, set[object]]:
        """Ask for the records that these could match. Gives what to hand to `has_answered`."""
        name = self.most_selective(probe)
        searched = self._fields[name]
        wanted = {searched(value): value for values in sought if (value := values.get(name)) is not None}
        wanted.pop(None, None)
        asked = self._asked.setdefault(name, set())
        new = {key: value for key, value in wanted.items() if key not in asked}
        asked.update(new)
        self._unsent.setdefault(name, {}).update(new)
        self._unanswered.setdefault(name, set()).update(new)
        return name, set(wanted)

    def has_answered(self, name: str, keys: set[object]) -> bool:
        return self._unanswered[name].isdisjoint(keys)

    def next_search(self, most: int, least: int) -> tuple[str, dict[object, Value]] | None:
        for name, unsent in self._unsent.items():
            if len(unsent) >= least:
                return name, {key: unsent.pop(key) for key in list(islice(unsent, most))}
        return None

    def learn(self, name: str, keys: Iterable[object], found: Iterable[Record]) -> None:
        for record in found:
            # What is known already is newer: this search may have been sent before one of our writes.
            self._store(record.id, record.values | {"id": record.id} | self.records.get(record.id, {}))
        self._unanswered[name].difference_update(keys)

    def wrote(self, record_id: str, values: Values, contents: object) -> None:
        after = dict(self.records.get(record_id) or {"id": record_id})
        for name in self.select:
            if name in values:
                after[name] = values[name]
        self._store(record_id, after)
        self.last_written[record_id] = contents

    def forget(self) -> None:
        self.records, self.last_written, self._asked = {}, {}, {}
        self._ids = {probe: {} for probe in self._ids}

    def _store(self, record_id: str, values: Values) -> None:
        if (before := self.records.get(record_id)) == values:
            return
        for probe, ids in self._ids.items():
            if before and (old_key := self.key(probe, before)):
                ids[old_key].remove(record_id)
            if key := self.key(probe, values):
                ids.setdefault(key, []).append(record_id)
        self.records[record_id] = values

    def most_selective(self, probe: Probe) -> str:
        fields = [self.module.fields[name] for name in probe]
        return max(fields, key=lambda f: (f.name == "id", f.unique, f.type is FieldType.EMAIL)).name


def _searched_form(field: Field) -> Callable[[Value], object]:
    """`Field.searched`, with a short cut for the common case, since it runs several times a row."""
    if field.case_sensitive or field.type not in (FieldType.TEXT, FieldType.EMAIL, FieldType.PHONE):
        return field.searched
    return lambda value: value.strip().lower() if value and type(value) is str else field.searched(value)
