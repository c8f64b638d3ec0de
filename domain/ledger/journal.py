"""Writing to an organisation's journal."""

from domain.journal import JournalNote, SignedHead, head_statement
from domain.ledger.application import Ledger
from domain.ledger.streams import Head, journal_stream


def signed(ledger: Ledger, head: Head) -> SignedHead:
    statement = head_statement(head.org, head.id, head.version, head.hash.hex())
    return SignedHead(
        head.id, head.version, head.hash.hex(), ledger.keyring.signing_key.sign(statement).hex()
    )


def note(ledger: Ledger, org: str, entry: JournalNote) -> None:
    # The journal's head stays locked until the commit, so notes commit in order and no cursor skips one.
    with ledger.appending(journal_stream(org)) as journal:
        journal.append(entry)
