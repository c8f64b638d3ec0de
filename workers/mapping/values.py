"""One field's values: text from a column, a constant or a formula, altered as the setup says, then typed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import partial
from math import isfinite

from domain.faults import Fault
from domain.fields import Field, FieldType, Value
from domain.setup.codes import VALUE_NOT_MAPPED
from domain.setup.findings import Place
from domain.setup.names import folded, quoted
from domain.setup.rules import Fallback, ValueRule
from domain.sheet import Chunk
from workers.mapping.formulas import Formula, compile_formula
from workers.mapping.functions import exact, tidy, title_case
from workers.mapping.table import Column, ReadColumn, Table

_CASES: dict[str, Callable[[str], str]] = {"upper": str.upper, "lower": str.lower, "title": title_case}
_ROUNDING = Context(prec=400, rounding=ROUND_HALF_UP)


class Written(str):
    """Text that the setup gave or a formula calculated. It is not in the column's format."""


# A cell on its way to its field.
Cell = str | Fault


@dataclass(frozen=True)
class FieldReading:
    field: Field
    table: Table
    place: Place
    aliases: Sequence[str] = ()

    def reader(self, rule: ValueRule) -> ReadColumn | None:
        """None after an error."""
        if rule.column is not None:
            column = self.table.headers.find_for(rule.column, self.field, self.aliases, self.place)
            if column is None:
                return None
            if not rule.alters_text:
                return self.table.reader(column, self.field, self.place)
            return self._typed(self._altered(rule, lambda chunk: chunk.columns[column], column), column)
        if rule.formula is not None:
            title = f"The formula for {self.field.name}"
            place = self.place.at("formula")
            formula = compile_formula(rule.formula, self.table, place, title, field=self.field.name)
            return self._typed(self._altered(rule, partial(self._computed, formula))) if formula else None
        cell = self._alteration(rule)(rule.value or "")
        value = self.constant(cell, self.place.at("value"))
        return lambda chunk: ([value] * len(chunk.rows), {})

    def constant(self, cell: Cell, place: Place) -> Value:
        """Text from the setup as a value of the field, with an error if it cannot be one."""
        values, faults = ([], {0: cell}) if isinstance(cell, Fault) else self._read_written([cell], place)
        if faults:
            place.error("BAD_CONSTANT", faults[0].message, "Give a value that the field takes.")
        return values[0] if values else None

    def _read_written(self, texts: list[str], place: Place) -> Column:
        hints = self.table.hints(decimal=".")
        reader = self.table.decide(self.field, self.field.name, lambda: [texts], hints, place)
        return reader.read(texts) if reader else ([None] * len(texts), {})

    def _typed(
        self, cells: Callable[[Chunk], Sequence[Cell]], column: int | None = None
    ) -> ReadColumn | None:
        def own_text(of: Sequence[Cell]) -> list[str]:
            return [cell if type(cell) is str else "" for cell in of]

        table = self.table
        name = self.field.name if column is None else table.headers.name_for(column)
        typed = column in table.stored.layout.typed_columns
        hints = table.hints(column)
        reader = table.decide(
            self.field, name, lambda: map(own_text, map(cells, table.scan())), hints, self.place, typed=typed
        )
        if reader is None:
            return None

        def read(chunk: Chunk) -> Column:
            found = cells(chunk)
            values, faults = reader.read(own_text(found))
            faults |= {at: cell for at, cell in enumerate(found) if isinstance(cell, Fault)}
            if written := {at: str(cell) for at, cell in enumerate(found) if isinstance(cell, Written)}:
                places = list(written)
                others, refused = self._read_written(list(written.values()), self.place)
                for at, value in zip(places, others, strict=True):
                    values[at] = value
                faults |= {places[index]: fault for index, fault in refused.items()}
            return values, faults

        return read

    def _altered(
        self, rule: ValueRule, cells: Callable[[Chunk], Sequence[Cell]], column: int | None = None
    ) -> Callable[[Chunk], Sequence[Cell]]:
        if not rule.alters_text:
            return cells
        alter = self._alteration(rule, column)

        def altered(chunk: Chunk) -> list[Cell]:
            before = cells(chunk)
            after = {cell: cell if isinstance(cell, Fault) else alter(cell) for cell in set(before)}
            return list(map(after.__getitem__, before))

        return altered

    def _alteration(self, rule: ValueRule, column: int | None = None) -> Callable[[str], Cell]:
        translate = None if rule.map is None else self._value_map(rule, column).translate
        length = self.field.length if rule.truncate and self.field.type is FieldType.TEXT else None

        def alter(cell: str) -> Cell:
            text = tidy(cell) if rule.trim else cell.strip()
            text = (_CASES[rule.case](text) if rule.case else text)[:length]
            text = Written(text) if isinstance(cell, Written) else text
            return translate(text) if translate else text

        return alter

    def _value_map(self, rule: ValueRule, column: int | None) -> "_ValueMap":
        results = {folded(text): Written(result) for text, result in (rule.map or {}).items()}
        for text, result in (rule.map or {}).items():
            self.constant(result, self.place.at("map", text))
        if isinstance(rule.otherwise, Fallback):
            self.constant(rule.otherwise.value, self.place.at("otherwise"))
        choices = {folded(text) for pair in self.field.choices.items() for text in pair}
        return _ValueMap(self.field, results, choices, rule.otherwise, self.table.hints(column).separator)

    def _computed(self, formula: Formula, chunk: Chunk) -> list[Cell]:
        return [
            each if type(each) is str else self._as_cell(each, formula) for each in formula.results(chunk)
        ]

    def _as_cell(self, result: object, formula: Formula) -> Cell:
        match result:
            case Fault():
                return result
            case None:
                return ""
            case bool():
                return Written(str(result).lower())
            case int() | float() if isfinite(result):
                number = exact(result)
                if self.field.type is FieldType.DECIMAL and self.field.decimals is not None:
                    number = _ROUNDING.quantize(number, Decimal(1).scaleb(-self.field.decimals))
                return Written(f"{_ROUNDING.normalize(number):f}")
            case datetime():
                return Written((result.date() if self.field.type is FieldType.DATE else result).isoformat())
            case list() if all(isinstance(item, str) for item in result):
                return (self.table.hints().separator or ";").join(filter(None, result))
        return formula.fault("it must give text, a number, a date, true or false, or a list of text")


@dataclass(frozen=True)
class _ValueMap:
    field: Field
    results: dict[str, Written]
    choices: set[str]
    otherwise: str | Fallback | None
    separator: str | None

    def translate(self, text: str) -> Cell:
        if self.field.type is not FieldType.MULTI_PICKLIST or folded(text) in self.results:
            return self._one(text)
        separator = self.separator or ";"
        parts = [self._one(part.strip()) for part in text.split(separator) if part.strip()]
        faults = [part for part in parts if isinstance(part, Fault)]
        return faults[0] if faults else separator.join(str(part) for part in parts if part)

    def _one(self, text: str) -> Cell:
        key = folded(text)
        if key in self.results:
            return self.results[key]
        if not key or key in self.choices or self.otherwise == "keep":
            return text
        if isinstance(self.otherwise, Fallback):
            return Written(self.otherwise.value)
        if self.otherwise == "blank":
            return ""
        message = f"{self.field.name}: {quoted(text)} is not in the value map. Add it, or set `otherwise`."
        return Fault(VALUE_NOT_MAPPED, message, self.field.name)
