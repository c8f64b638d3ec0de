"""A refusal as a problem document, the same over HTTP and with `--json`."""

from http import HTTPStatus
from typing import Any

from domain.errors import BadInput, Conflict, Forbidden, Gone, NotFound, Refusal, TooLarge, Unavailable

_STATUSES: dict[type, int] = {
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
    Gone: 410,
    TooLarge: 413,
    BadInput: 422,
    Unavailable: 503,
    Refusal: 400,
}


def problem_of(refusal: Refusal) -> dict[str, Any]:
    status = next(_STATUSES[kind] for kind in type(refusal).__mro__ if kind in _STATUSES)
    own = {"title": HTTPStatus(status).phrase, "status": status, "code": refusal.code}
    return {**refusal.facts, **own, "detail": refusal.message}
