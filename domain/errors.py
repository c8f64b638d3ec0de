"""Refusals: what a user is told when something cannot be done.

Each has a stable code and a message that names the thing, what was found and what to do.
"""


class Refusal(Exception):
    def __init__(self, code: str, message: str, **facts: object) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.facts = facts


class BadInput(Refusal):
    """A file, setup, credential or request is wrong."""


class TooLarge(BadInput):
    """Input past a stated limit."""


class NotFound(Refusal):
    """No such thing in this organisation."""


class Conflict(Refusal):
    """Not possible in the present state."""


class Gone(Refusal):
    """It existed, and has expired or been removed."""


class Forbidden(Refusal):
    """The caller may not do this."""


class Unavailable(Refusal):
    """The database or the CRM cannot be used just now."""
