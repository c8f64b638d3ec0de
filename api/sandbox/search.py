"""Finding a table's records by a condition, through indexes where it allows."""

import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

from api.sandbox.store import Field, Record, Table

Predicate = Callable[[Record], bool]
ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Test(NamedTuple):
    field: Field
    # "in", "like", "null", "between" or one of ORDERINGS.
    operator: str
    values: Sequence[Any] = ()
    negated: bool = False
    # Written with IN, not with an equals sign.
    listed: bool = False


class Group(NamedTuple):
    # "and" or "or".
    joiner: str
    parts: Sequence["Test | Group"]


Condition = Test | Group
EVERYTHING = Group("and", ())


class Sort(NamedTuple):
    field: Field
    descending: bool = False


def tests_in(condition: Condition) -> list[Test]:
    if isinstance(condition, Test):
        return [condition]
    return [test for part in condition.parts for test in tests_in(part)]


def find(table: Table, condition: Condition, order: Sequence[Sort] = ()) -> Iterator[Record]:
    """Hidden records too. In order of id it is lazy, so that a page costs only what it holds."""
    positions: Iterable[int] = (candidates := _candidates(table, condition))
    by_id = not order or order[0].field.source == "id"
    if order and by_id and order[0].descending:
        positions = reversed(candidates)
    found = filter(_predicate(condition), map(table.records.__getitem__, positions))
    if by_id:
        return found
    records = list(found)
    for field, descending in reversed(order):
        records.sort(key=_sort_key(field), reverse=descending)
    return iter(records)


def _sort_key(field: Field) -> Callable[[Record], tuple[bool, Any]]:
    return lambda record: ((value := field.read(record)) is not None, field.key(value))


def _candidates(table: Table, condition: Condition) -> Sequence[int]:
    """Ascending positions that include every match."""
    everything = range(len(table.records))
    if isinstance(condition, Test):
        return everything if condition.negated else _narrowed(table, condition, everything)
    options = [_candidates(table, part) for part in condition.parts]
    if condition.joiner == "or" and len(options) > 1:
        return everything if everything in options else sorted({each for part in options for each in part})
    spans = [everything, *(part for part in options if isinstance(part, range))]
    overlap = range(max(span.start for span in spans), min(span.stop for span in spans))
    return min([overlap, *options], key=len)


def _narrowed(table: Table, test: Test, everything: range) -> Sequence[int]:
    field = test.field
    match field.source, test.operator:
        case "id", "in":
            return sorted({table.by_id[value].position for value in test.values if value in table.by_id})
        case "id", ">" | ">=" | "between":
            return everything[table.first_id_from(test.values[0]) :]
        case "id", "<" | "<=":
            return everything[: table.first_id_from(test.values[0]) + 1]
        case "created", ">" | ">=" | "between":
            return everything[table.first_created_since(test.values[0] // 10 ** (field.decimals or 0)) :]
        case "", "in" if field.type not in ("boolean", "multiselectpicklist"):
            return sorted({each for value in test.values for each in table.positions(field.name, value)})
    return everything


def _predicate(condition: Condition) -> Predicate:
    if isinstance(condition, Group):
        parts = [_predicate(part) for part in condition.parts]
        return reduce(_both if condition.joiner == "and" else _either, parts) if parts else bool
    read, accepts, negated = condition.field.read, _accepts(condition), condition.negated
    return lambda record: accepts(read(record)) != negated


def _both(first: Predicate, second: Predicate) -> Predicate:
    return lambda record: first(record) and second(record)


def _either(first: Predicate, second: Predicate) -> Predicate:
    return lambda record: first(record) or second(record)


def _accepts(test: Test) -> Callable[[Any], bool]:
    key = test.field.key
    wanted = [key(value) for value in test.values]
    match test.operator:
        case "null":
            return lambda held: held is None
        case "in" if test.field.type == "boolean":
            return lambda held: bool(held) in wanted
        case "in":
            among = set(wanted)
            return lambda held: (
                not among.isdisjoint(map(key, held)) if type(held) is list else key(held) in among
            )
        case "like":
            pattern = re.compile(".*".join(map(re.escape, wanted[0].split("%"))), re.DOTALL)
            return lambda held: held is not None and bool(pattern.fullmatch(str(key(held))))
        case "between":
            return lambda held: held is not None and wanted[0] <= key(held) <= wanted[1]
    compare = ORDERINGS[test.operator]
    return lambda held: held is not None and compare(key(held), wanted[0])
