"""Changes to a setup that are known to answer a failure."""

from collections.abc import Iterator
from hashlib import sha256
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from domain.errors import BadInput
from domain.fields import Field, FieldType, Schema
from domain.setup.causes import module_of
from domain.setup.checks import written_module
from domain.setup.codes import FORMULA_FAILED, VALUE_NOT_MAPPED
from domain.setup.editing import with_field
from domain.setup.model import Setup
from domain.setup.names import folded, nearest, quoted, suggestion
from domain.setup.rules import FieldRule

FixKind = Literal["map", "upper", "lower", "trim", "truncate"]
# Currencies, countries and states are written in at most this many capitals.
_CODE_LETTERS = 3


class Fix(Struct, frozen=True, omit_defaults=True):
    # The same for every row that the fix would mend, so that a run offers it once.
    id: str
    kind: FixKind
    sentence: str
    step: str
    field: str
    # For "map": the cell's text, the values that it may become if the field lists them, and the nearest.
    text: str = ""
    choices: list[str] = []
    suggested: str | None = None

    @property
    def needs_value(self) -> bool:
        return self.kind == "map"


def column_of(setup: Setup, step: str, field: str) -> str | None:
    """The column whose cell `offer_fixes` wants, or None if the field is not read from one."""
    module = module_of(setup, step)
    return module.fields[field].column if module and field in module.fields else None


def offer_fixes(setup: Setup, schema: Schema, step: str, code: str, field: str, cell: str) -> list[Fix]:
    """For one failure, the likeliest first. A fix that the setup already holds is not offered."""
    module = module_of(setup, step)
    if module is None or not column_of(setup, step, field) or not cell.strip() or code == FORMULA_FAILED:
        return []
    rule, target = module.fields[field], written_module(module, schema).field(field)
    text = " ".join(cell.split()) if rule.trim else cell.strip()
    fixes = [
        Fix(_id(module.key, field, kind), kind, sentence, module.key, field)
        for kind, sentence in _alterations(rule, target, text)
    ]
    if folded(text) not in _folded_keys(rule) and (code == VALUE_NOT_MAPPED or _not_a_choice(target, text)):
        for part in _unknown_parts(rule, target, text):
            choices = list(dict.fromkeys(target.choices.values()))
            sentence = f"Add {quoted(part)} to the value map of {field}."
            fix_id = _id(module.key, field, "map", folded(part))
            fixes.append(
                Fix(fix_id, "map", sentence, module.key, field, part, choices, nearest(part, choices))
            )
    return fixes


def apply_fix(setup: Setup, fix: Fix, value: str | None = None) -> Setup:
    """`value` is what a mapped text becomes; "" leaves the field blank."""
    module = module_of(setup, fix.step)
    if module is None or not column_of(setup, fix.step, fix.field):
        problem = f"The setup no longer reads {fix.field} of {fix.step} from a column."
        raise BadInput("FIX_OUT_OF_DATE", f"{problem} Change the setup itself.")
    rule = module.fields[fix.field]
    match fix.kind:
        case "map":
            others = {text: to for text, to in (rule.map or {}).items() if folded(text) != folded(fix.text)}
            rule = replace(rule, map=others | {fix.text: _checked(fix, value)})
        case "upper" | "lower":
            rule = replace(rule, case=fix.kind)
        case "trim":
            rule = replace(rule, trim=True)
        case "truncate":
            rule = replace(rule, truncate=True)
    return with_field(setup, module.key, fix.field, rule)


def _checked(fix: Fix, value: str | None) -> str:
    if value is None:
        raise BadInput("FIX_NEEDS_VALUE", f"Say what {quoted(fix.text)} should become in {fix.field}.")
    if value and fix.choices and folded(value) not in map(folded, fix.choices):
        problem = f"{fix.field} does not take {quoted(value)}."
        raise BadInput("FIX_VALUE_NOT_A_CHOICE", f"{problem} {suggestion(value, fix.choices)}")
    return value


def _alterations(rule: FieldRule, field: Field, text: str) -> Iterator[tuple[FixKind, str]]:
    if text != " ".join(text.split()):
        yield "trim", f"Trim extra spaces and line breaks from {field.name}."
    if rule.map is not None or rule.lookup:
        return
    if field.type is FieldType.TEXT and field.length and len(text) > field.length:
        if not rule.truncate:
            yield "truncate", f"Cut {field.name} to the {field.length:,} characters that it holds."
    elif rule.case is None and field.type is FieldType.TEXT and text.isalpha():
        if len(text) <= _CODE_LETTERS and not text.isupper():
            yield "upper", f"Write {field.name} in capitals."
        elif not text.islower():
            yield "lower", f"Write {field.name} in small letters."


def _folded_keys(rule: FieldRule) -> set[str]:
    return set(map(folded, rule.map or ()))


def _not_a_choice(field: Field, text: str) -> bool:
    return bool(field.choices) and folded(text) not in map(folded, [*field.choices, *field.choices.values()])


def _unknown_parts(rule: FieldRule, field: Field, text: str) -> list[str]:
    if field.type is not FieldType.MULTI_PICKLIST:
        return [text]
    parts = dict.fromkeys(part.strip() for part in text.split(";") if part.strip())
    return [part for part in parts if folded(part) not in _folded_keys(rule) and _not_a_choice(field, part)]


def _id(*parts: str) -> str:
    return sha256("\0".join(parts).encode()).hexdigest()[:10]
