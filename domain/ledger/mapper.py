"""An entry as stored: its format number, time and two hashes, then its body, compressed."""

import struct
from typing import Any

from eventsourcing.persistence import JSONTranscoder, Mapper, StoredEvent

from domain import events, imports, journal, organisation, reported  # noqa: F401  (they register their topics)
from domain.envelope import FORMAT, Entry, read_body
from domain.erasure import events as erasure  # noqa: F401
from domain.errors import Conflict
from domain.ledger.compression import compress, decompress

HEADING = struct.Struct(">Bq32s32s")


class EntryMapper(Mapper[str]):
    def __init__(self) -> None:
        super().__init__(JSONTranscoder())

    def to_stored_event(self, domain_event: Any) -> StoredEvent:
        entry: Entry = domain_event
        heading = HEADING.pack(FORMAT, entry.microseconds, entry.previous_hash, entry.hash)
        return StoredEvent(
            entry.originator_id, entry.version, entry.event.topic, heading + compress(entry.text)
        )

    def to_domain_event(self, stored_event: StoredEvent) -> Entry:
        stream, version = str(stored_event.originator_id), stored_event.originator_version
        try:
            stored_format, microseconds, previous_hash, own_hash = HEADING.unpack_from(stored_event.state)
            if stored_format != FORMAT:
                raise ValueError(f"it has format {stored_format}, and this version reads {FORMAT}")
            text = decompress(stored_event.state[HEADING.size :])
            body = read_body(stored_event.topic, text)
        except Exception as error:
            message = f"Event {version} of {stream} cannot be read ({error}). Run `rowledger verify`."
            raise Conflict("LEDGER_DAMAGED", message, stream=stream, version=version) from error
        return Entry(stream, version, microseconds, previous_hash, own_hash, body, text)
