"""The envelope round every stored event, and the hash that chains a stream's events together."""

import hashlib
from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar, Generic, TypeVar

import msgspec
from msgspec import Struct

FORMAT = 1
NO_HASH = bytes(32)


class Event(Struct, frozen=True, kw_only=True, omit_defaults=True):
    topic: ClassVar[str]

    @property
    def count(self) -> int:
        """How many events a user sees in this one."""
        return 1


E = TypeVar("E", bound=Event)
TOPICS: dict[str, type[Event]] = {}


def topic(name: str) -> Callable[[type[E]], type[E]]:
    """Give an event its stored name, so that moving or renaming its class cannot orphan history."""

    def register(event_type: type[E]) -> type[E]:
        event_type.topic = name
        TOPICS[name] = event_type
        return event_type

    return register


class Body(Struct, Generic[E], frozen=True, omit_defaults=True):
    position: int
    count: int
    event: E
    # The id of the command that this event came from.
    command: str | None = None
    # The digests of its attachments.
    details: str | None = None
    payload: str | None = None


class Entry(Struct, frozen=True):
    """An event in its place in a stream. The first two names are the ones `eventsourcing` asks for."""

    originator_id: str
    originator_version: int
    microseconds: int
    previous_hash: bytes
    hash: bytes
    body: Body[Event]
    # The exact bytes that were hashed: `body` as JSON.
    text: bytes

    @property
    def event(self) -> Event:
        return self.body.event

    @property
    def version(self) -> int:
        return self.originator_version

    @property
    def at(self) -> float:
        return self.microseconds / 1e6

    @property
    def last_position(self) -> int:
        return self.body.position + self.body.count - 1


def hash_of(stream: str, version: int, topic: str, microseconds: int, previous: bytes, text: bytes) -> bytes:
    heading = f"{FORMAT}\n{stream}\n{version}\n{topic}\n{microseconds}\n{previous.hex()}\n"
    return hashlib.sha256(heading.encode() + text).digest()


def seal(stream: str, version: int, microseconds: int, previous: bytes, body: Body[Event]) -> Entry:
    text = msgspec.json.encode(body)
    digest = hash_of(stream, version, body.event.topic, microseconds, previous, text)
    return Entry(stream, version, microseconds, previous, digest, body, text)


@cache
def _decoder(topic: str) -> msgspec.json.Decoder[Any]:
    body_of: Any = Body
    return msgspec.json.Decoder(body_of[TOPICS[topic]])


def read_body(topic: str, text: bytes) -> Body[Event]:
    body: Body[Event] = _decoder(topic).decode(text)
    return body
