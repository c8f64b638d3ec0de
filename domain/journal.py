"""An organisation's journal: the feed that consumers poll and the checkpoint that auditors keep.

Each note carries a stream's signed head, and no personal data.
"""

from msgspec import Struct

from domain.envelope import Event, topic


class SignedHead(Struct, frozen=True):
    stream: str
    version: int
    hash: str
    signature: str


def head_statement(org: str, stream: str, version: int, head_hash: str) -> bytes:
    """The bytes that are signed."""
    return f"rowledger head 1\n{org}\n{stream}\n{version}\n{head_hash}\n".encode()


class JournalNote(Event, frozen=True, kw_only=True):
    import_id: str
    head: SignedHead


class RunNote(JournalNote, frozen=True, kw_only=True):
    run_id: str
    revision: int
    next_run: str | None = None


@topic("journal.settlement.1")
class SettlementNoted(RunNote, frozen=True, kw_only=True):
    pass


@topic("journal.amendment.1")
class AmendmentNoted(RunNote, frozen=True, kw_only=True):
    pass
