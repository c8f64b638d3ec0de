"""Putting values into a URL, and taking them out of JSON by a dotted path."""

import re
from typing import Any
from urllib.parse import quote

from workers.targets.values import Row, as_text

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_LONGEST_IN_URL = 1000


def fields_in(template: str) -> list[str]:
    return [name for name in PLACEHOLDER.findall(template) if name != "module"]


def filled(template: str, module: str, record: Row) -> str:
    values = record | {"module": module}
    return PLACEHOLDER.sub(lambda found: quote(as_text(values.get(found[1])), safe=""), template)


def fits_a_url(value: object) -> bool:
    """No escaping stops nothing, "." or ".." from naming another resource."""
    text = as_text(value)
    return text not in ("", ".", "..") and len(text) <= _LONGEST_IN_URL


def at(document: Any, path: str) -> Any:
    """What is at the path, or None."""
    for step in _steps(path):
        if isinstance(document, list) and step.isdecimal() and int(step) < len(document):
            document = document[int(step)]
        else:
            document = document.get(step) if isinstance(document, dict) else None
    return document


def wrapped(value: object, path: str) -> object:
    for step in reversed(_steps(path)):
        value = {step: value}
    return value


def pointer(path: str) -> str:
    return "".join("/" + step.replace("~", "~0").replace("/", "~1") for step in _steps(path))


def _steps(path: str) -> list[str]:
    return path.split(".") if path else []
