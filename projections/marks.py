"""The record index: which chain, step and row had a given record id, match value or contents.

A mark is an 8-byte keyed hash, so the index holds no value. Marks are packed by bucket, so a million of them
take a few thousand table rows. They are made a batch at a time after their events, off the import's path:
an append only notes that the chain's marks are behind, and every search catches up first.
"""

import hashlib
import struct
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, bindparam, delete, insert, select, update

from domain.errors import Gone, NotFound
from domain.events import RunQueued
from domain.ledger.appending import Appending, ChainChange
from domain.ledger.application import Ledger
from domain.ledger.streams import read_head
from domain.ledger.tables import holds, marks, marks_checkpoints
from projections.marked import Scope, marked_since

_ENTRY = struct.Struct(">8sII")
# More marks than this are spread over 256 shared buckets. Fewer get a bucket each, so that a search reads
# next to nothing of an organisation's many small runs.
_FEW = 1024
_NOW_BEHIND = (
    update(marks_checkpoints)
    .where(marks_checkpoints.c.chain_id == bindparam("chain"), ~marks_checkpoints.c.behind)
    .values(behind=True)
)


class Sighting(NamedTuple):
    chain_id: str
    step: str
    row: int
    # The stream version of the event.
    version: int


class MarksCheckpoint:
    def update(self, ledger: Ledger, appended: Appending) -> None:
        head, first = appended.head, appended.entries[0]
        if first.version == 1 and isinstance(first.event, RunQueued):
            start_over(ledger, head.org, head.id)
        elif isinstance(appended, ChainChange):
            ledger.database.change(_NOW_BEHIND, {"chain": head.id})


def search(ledger: Ledger, scope: Scope, sought: Collection[str]) -> dict[str, list[Sighting]]:
    """Where each of these was seen. Those never seen are left out."""
    catch_up(ledger, scope.org)
    by_mark = dict(zip(_marks_of(ledger, scope, sought), sought, strict=True))
    in_scope = select(marks).where(marks.c.scope == _number_of(ledger, scope))
    found: dict[str, list[Sighting]] = defaultdict(list)
    for buckets in _buckets_for(by_mark):
        for packed in ledger.database.rows(in_scope.where(buckets)):
            for mark, row, version in _ENTRY.iter_unpack(packed.entries):
                if mark in by_mark:
                    found[by_mark[mark]].append(Sighting(packed.chain_id, packed.step, row, version))
    return dict(found)


def has_any(ledger: Ledger, scope: Scope) -> bool:
    catch_up(ledger, scope.org)
    some = select(marks.c.bucket).where(marks.c.scope == _number_of(ledger, scope)).limit(1)
    return ledger.database.row(some) is not None


def catch_up(ledger: Ledger, org: str | None = None, *, settled_only: bool = False) -> None:
    behind = select(marks_checkpoints.c.chain_id).where(marks_checkpoints.c.behind)
    if settled_only:
        behind = behind.where(marks_checkpoints.c.chain_id.not_in(select(holds.c.chain_id)))
    for (chain_id,) in ledger.database.rows(behind.where(marks_checkpoints.c.org == org) if org else behind):
        # A chain that is removed meanwhile needs no marks.
        with suppress(NotFound, Gone):
            head = ledger.head(chain_id)
            while head and _mark_a_batch(ledger, chain_id) < head.version:
                pass


def start_over(ledger: Ledger, org: str, chain_id: str) -> None:
    """Drop a chain's marks. The next search makes them again from what the chain then holds."""
    database, fresh = ledger.database, {"version": 0, "behind": True}
    with database.writing():
        starting = database.insert(marks_checkpoints).values(chain_id=chain_id, org=org, **fresh)
        database.change(starting.on_conflict_do_update(index_elements=["chain_id"], set_=fresh))
        database.change(delete(marks).where(marks.c.chain_id == chain_id))


def _mark_a_batch(ledger: Ledger, chain_id: str) -> int:
    """Gives the version that the chain's marks now reach."""
    database, this = ledger.database, marks_checkpoints.c.chain_id == chain_id
    checkpoint = database.row(select(marks_checkpoints.c.version).where(this))
    if checkpoint is None:
        raise NotFound("NOT_FOUND", f"There is no {chain_id}.")
    marked, reached = marked_since(ledger, chain_id, checkpoint.version)
    rows = [
        {"chain_id": chain_id, "step": step, "version": reached, **packed}
        for (scope, step), seen in marked.items()
        for packed in _packed(ledger, scope, seen)
    ]
    with database.writing():
        head = read_head(database, chain_id, lock=True)
        moving = update(marks_checkpoints).where(this, marks_checkpoints.c.version == checkpoint.version)
        # Another process may have marked the same batch. Only the first to get here stores it.
        if head and database.change(moving.values(version=reached, behind=reached < head.version)) and rows:
            database.change(insert(marks), rows)
    return reached


def _packed(ledger: Ledger, scope: Scope, seen: list[tuple[str, int, int]]) -> Iterator[dict[str, Any]]:
    bucket_of = _shared_bucket if len(seen) > _FEW else _own_bucket
    buckets: dict[int, bytearray] = defaultdict(bytearray)
    for mark, (_, row, version) in zip(_marks_of(ledger, scope, (s[0] for s in seen)), seen, strict=True):
        buckets[bucket_of(mark)] += _ENTRY.pack(mark, row, version)
    number = _number_of(ledger, scope)
    return ({"scope": number, "bucket": bucket, "entries": bytes(held)} for bucket, held in buckets.items())


def _buckets_for(sought: Collection[bytes]) -> Iterator[ColumnElement[bool]]:
    if len(sought) <= _FEW:
        yield marks.c.bucket.in_(
            {bucket(mark) for mark in sought for bucket in (_shared_bucket, _own_bucket)}
        )
        return
    for first_byte in range(0, 256, 8):
        yield marks.c.bucket.between(-first_byte - 8, -first_byte - 1)
        yield marks.c.bucket.between(first_byte << 24, (first_byte + 8 << 24) - 1)


def _shared_bucket(mark: bytes) -> int:
    return -1 - mark[0]


def _own_bucket(mark: bytes) -> int:
    return int.from_bytes(mark[:4])


def _marks_of(ledger: Ledger, scope: Scope, texts: Iterable[str]) -> Iterator[bytes]:
    keyed = hashlib.blake2b(key=ledger.keyring.derived(f"marks/{scope.name}"), digest_size=8)
    for text in texts:
        mark = keyed.copy()
        mark.update(text.encode())
        yield mark.digest()


def _number_of(ledger: Ledger, scope: Scope) -> int:
    return int.from_bytes(ledger.keyring.derived(f"scope/{scope.name}")[:8], signed=True)
