"""A setup as YAML that a person would have written."""

from typing import Any

import msgspec
import yaml

from domain.setup.model import Setup
from domain.setup.rules import Part


def dump_setup(setup: Setup) -> str:
    """YAML that parses back equal. Comments are not kept."""
    document = plain(setup.settings)
    if len(setup.files) == 1:
        document |= document.pop("files")[0]
    return yaml.dump(document, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True, width=1_000_000)


def plain(value: object) -> Any:
    """Lists, dicts and scalars, with defaults left out and shorthand used where it can be."""
    if isinstance(value, Part):
        keys = {
            field.name: plain(getattr(value, field.name))
            for field in msgspec.structs.fields(value)
            if getattr(value, field.name) != _default(field)
        }
        is_short = list(keys) == [value.shorthand] and not isinstance(keys[str(value.shorthand)], dict)
        return keys[str(value.shorthand)] if is_short else keys
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, tuple):
        return [plain(each) for each in value]
    return value


def _default(field: msgspec.structs.FieldInfo) -> object:
    return field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
