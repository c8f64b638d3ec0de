"""The record index: which chain, step and row had a given record id, match value or contents.

A mark is an 8-byte keyed hash, so the index holds no value. Marks are packed by bucket, so a million of them
take a few thousand table rows. They are made a batch at a time after their events, off the import's path, and
every search catches up first: with the chains that have a hold, and those noted as behind since they settled.
"""

import hashlib
import struct
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, bindparam, delete, insert, select, update

from domain.errors import Gone, NotFound
from domain.events import RunQueued
from domain.ledger.appending import Appending, ChainChange
from domain.ledger.application import Ledger
from domain.ledger.stored import erased_since
from domain.ledger.streams import Head, StreamKind, read_head
from domain.ledger.tables import holds, marks, marks_checkpoints, streams
from projections.marked import Scope, Seen, marked_since

_ENTRY = struct.Struct(">8sII")
# More marks than this are spread over 256 shared buckets. Fewer get a bucket each, so that a search reads
# next to nothing of an organisation's many small runs.
_FEW = 1024
_HELD_AND_BEHIND = select(holds.c.chain_id).where(
    marks_checkpoints.c.chain_id == holds.c.chain_id,
    streams.c.id == holds.c.chain_id,
    streams.c.version > marks_checkpoints.c.version,
)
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
    follows = StreamKind.CHAIN
    keyed_by = (marks.c.chain_id, marks_checkpoints.c.chain_id)

    def update(self, ledger: Ledger, appended: Appending) -> None:
        head, first = appended.head, appended.entries[0]
        if first.version == 1 and isinstance(first.event, RunQueued):
            _begin(ledger, head)
        elif isinstance(appended, ChainChange) and appended.chain.newest.settled:
            ledger.database.change(_NOW_BEHIND, {"chain": head.id})

    def rebuild(self, ledger: Ledger, chain_id: str) -> None:
        mark_again(ledger, chain_id)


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
    noted, held = select(marks_checkpoints.c.chain_id).where(marks_checkpoints.c.behind), _HELD_AND_BEHIND
    if org:
        noted, held = noted.where(marks_checkpoints.c.org == org), held.where(holds.c.org == org)
    behind = noted.except_(select(holds.c.chain_id)) if settled_only else noted.union(held)
    for (chain_id,) in ledger.database.rows(behind):
        # A chain that is removed meanwhile needs no marks.
        with suppress(NotFound, Gone):
            head = ledger.head(chain_id)
            while head and _mark_a_batch(ledger, chain_id) < head.version:
                pass


def mark_again(ledger: Ledger, chain_id: str) -> None:
    """Make a chain's marks afresh. Each batch replaces only marks that it covers, so none is ever missing."""
    database, this = ledger.database, marks_checkpoints.c.chain_id == chain_id
    after, done = 0, False
    while not done and (before := ledger.head(chain_id)):
        rows, reached = _batch(ledger, chain_id, after)
        with database.writing():
            head = read_head(database, chain_id, lock=True)
            if head is None or erased_since(database, chain_id, before.version):
                continue
            _begin(ledger, head)
            checkpoint = database.rows(select(marks_checkpoints.c.version).where(this))[0].version
            done = reached >= min(max(checkpoint, before.version), head.version)
            old = delete(marks).where(marks.c.chain_id == chain_id, marks.c.version > after)
            database.change(old if done else old.where(marks.c.version <= reached))
            if rows:
                database.change(insert(marks), rows)
            if done or checkpoint < reached:
                moved = {"org": head.org, "version": reached, "behind": reached < head.version}
                database.change(update(marks_checkpoints).where(this).values(moved))
        after = reached


def _begin(ledger: Ledger, head: Head) -> None:
    fresh = {"chain_id": head.id, "org": head.org, "version": 0, "behind": True}
    ledger.database.change(ledger.database.insert(marks_checkpoints).on_conflict_do_nothing(), fresh)


def _batch(ledger: Ledger, chain_id: str, after: int) -> tuple[list[dict[str, Any]], int]:
    marked, reached = marked_since(ledger, chain_id, after)
    rows = [
        {"chain_id": chain_id, "step": step, "version": reached, **packed}
        for (scope, step), seen in marked.items()
        for packed in _packed(ledger, scope, seen)
    ]
    return rows, reached


def _mark_a_batch(ledger: Ledger, chain_id: str) -> int:
    """Gives the version that the chain's marks now reach."""
    database, this = ledger.database, marks_checkpoints.c.chain_id == chain_id
    checkpoint = database.row(select(marks_checkpoints.c.version).where(this))
    if checkpoint is None:
        raise NotFound("NOT_FOUND", f"There is no {chain_id}.")
    rows, reached = _batch(ledger, chain_id, checkpoint.version)
    with database.writing():
        head = read_head(database, chain_id, lock=True)
        moving = update(marks_checkpoints).where(this, marks_checkpoints.c.version == checkpoint.version)
        # Another process may have marked the same batch. Only the first to get here stores it.
        if head and database.change(moving.values(version=reached, behind=reached < head.version)) and rows:
            database.change(insert(marks), rows)
    return reached


def _packed(ledger: Ledger, scope: Scope, seen: Seen) -> Iterator[dict[str, Any]]:
    entries = list(map(_ENTRY.pack, _marks_of(ledger, scope, seen.texts), seen.rows, seen.versions))
    shared = len(entries) > _FEW
    bucket_of, alike = (_shared_bucket, itemgetter(0)) if shared else (_own_bucket, _own_bucket)
    number = _number_of(ledger, scope)
    for _, group in groupby(sorted(entries, key=alike), alike):
        held = b"".join(group)
        yield {"scope": number, "bucket": bucket_of(held), "entries": held}


def _buckets_for(sought: Collection[bytes]) -> Iterator[ColumnElement[bool]]:
    if len(sought) <= _FEW:
        yield marks.c.bucket.in_(
            {bucket(mark) for mark in sought for bucket in (_shared_bucket, _own_bucket)}
        )
        return
    for first_byte in range(0, 256, 8):
        # Both in one query, since a rebuild may move a mark from the one to the other.
        shared = marks.c.bucket.between(-first_byte - 8, -first_byte - 1)
        yield shared | marks.c.bucket.between(first_byte << 24, (first_byte + 8 << 24) - 1)


def _shared_bucket(mark: bytes) -> int:
    return -1 - mark[0]


def _own_bucket(mark: bytes) -> int:
    return int.from_bytes(mark[:4])


def _marks_of(ledger: Ledger, scope: Scope, texts: Iterable[str]) -> Iterator[bytes]:
    # This loop is most of the cost of the index, so it calls nothing written in Python.
    fresh = hashlib.blake2b(key=ledger.keyring.derived(f"marks/{scope.name}"), digest_size=8).copy
    for text in texts:
        mark = fresh()
        mark.update(text.encode())
        yield mark.digest()


def _number_of(ledger: Ledger, scope: Scope) -> int:
    return int.from_bytes(ledger.keyring.derived(f"scope/{scope.name}")[:8], signed=True)
