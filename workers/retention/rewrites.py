"""What one import's attachments become without a person, and making it so."""

from collections import defaultdict
from contextlib import suppress

import msgspec
from msgspec import Struct
from sqlalchemy import update

from domain.erasure.contents import content_type
from domain.erasure.person import Person
from domain.erasure.rewriting import Erasing, erased
from domain.ledger import removal
from domain.ledger.application import Ledger
from domain.ledger.attachments import Packed
from domain.ledger.database import AnyRow
from domain.ledger.rewriting import Rewrite, rewrite
from domain.ledger.streams import Head
from domain.ledger.tables import removals
from workers.retention.holdings import Holdings
from workers.retention.locating import Located, Record


class Order(Struct, frozen=True):
    """All that is needed to carry an erasure out, after a crash too."""

    actor: str
    value: str
    records: frozenset[Record]

    def sealed(self, ledger: Ledger, owner: str) -> bytes:
        return ledger.keyring.cipher(owner).encrypt(msgspec.msgpack.encode(self), _place(owner))

    @classmethod
    def opened(cls, ledger: Ledger, owner: str, sealed: bytes) -> "Order":
        return msgspec.msgpack.decode(ledger.keyring.cipher(owner).decrypt(sealed, _place(owner)), type=cls)


def rewrites_for(located: Located) -> dict[Head, list[Rewrite]]:
    rewrites: dict[Head, list[Rewrite]] = defaultdict(list)
    if not (located.rows or located.mentions):
        return rewrites
    person = Person(located.person.value, located.traces() if located.rows else ())
    for held in filter(located.concerns, located.holdings):
        rows = located.rows.get(held.source, set()) if held.source else set()
        by_file = [located.rows.get(source, set()) for source in held.setting.files]
        for kind in held.kinds:
            packed = held.packed(kind)
            before: object = packed.read(content_type(held.event, kind))
            if (after := erased(before, Erasing(person, held.event, rows, by_file))) != before:
                change = Rewrite(kind, held.stored.version, packed.digest, Packed.of(after))
                rewrites[held.stored.head].append(change)
    return rewrites


def carry_out(ledger: Ledger, ordered: AnyRow) -> None:
    """Worked out with no lock held; stored in one transaction, if the import has not changed meanwhile."""
    order = Order.opened(ledger, ordered.stream, ordered.sealed)
    while True:
        holdings = Holdings(ledger, ordered.stream)
        rewrites = rewrites_for(Located(holdings, Person(order.value), order.records))
        with (
            suppress(removal.InUse),
            removal.removing_from(ledger, ordered.org, ordered.stream, holdings.heads),
        ):
            for head, some in rewrites.items():
                rewrite(ledger, head, order.actor, some)
            ledger.database.change(update(removals).where(removals.c.id == ordered.id).values(sealed=None))
            return


def _place(owner: str) -> str:
    return f"{owner}/erasure"
