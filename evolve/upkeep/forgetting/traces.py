"""The keys under which the catalogue lists a session. Marks are made of the same, so they find it there."""

import re
from collections.abc import Iterator

from msgspec import Struct

from evolve.events import Amendment, Claim, Injection, Message, SessionStarted
from evolve.folds.amendments import changed
from evolve.folds.matching import fingerprint
from evolve.formats.transcripts import kinship
from evolve.formats.transcripts.hosts import fork_style
from evolve.ids import digest
from evolve.learning.lessons.notes import lines_in
from evolve.log import records
from evolve.log.records import Record

RAN_EVOLVE = "ran evolve"
"""The key of a session that may have a copy of another which names none of its messages."""

SHOWN_EARLIER = "shown earlier"
"""The key of a session that was shown lessons by a release which mined them otherwise."""

_ID_END = re.compile(rb"_(?<=msg_|sum_|exp_|mut_)[0-9a-f]{14}")
"""A pattern that opens with one certain byte is found many times as fast."""
_EXPORT = re.compile(rb"evolve[^|;&]{0,200}?\b(?:export|sessions|sql)\b")


def named_in(data: bytes) -> set[str]:
    return {data[end.start() - 3 : end.end()].decode() for end in _ID_END.finditer(data)}


def kin_key(kin: str) -> str:
    """Of a session's id, or of an opening. Its forks have it."""
    return digest("kin", kin)


def claims_key(holder: str) -> str:
    return digest("claims", holder)


def shown_key(line: str) -> str:
    return digest("shown", line)


class Traces(Struct):
    """Takes a session's records in order of arrival, and decodes as few as it can."""

    start: SessionStarted | None = None
    opening: str | None = "opening"
    """As `kinship.opening_key`, so far. None once it is complete."""
    whole: str = "list"
    """As the last of `kinship.list_keys`."""

    def keys(self, record: Record, data: bytes) -> Iterator[str]:
        head, start = records.head_of(record.data), self.start
        yield from named_in(data)
        if head.kind in ("message", "boundary") and start:
            if copy := kinship.copy_key(start, head.id, head.at):
                yield copy
            if _EXPORT.search(data) or (b"`" in data and b"# `" in data and b"## User" in data):
                yield RAN_EVOLVE
            opens = self.opening and not start.inherited and fork_style(start.host) == "same words"
            if opens or start.host in kinship.LIST_HOSTS:
                yield from self._said(records.decode(data), start)
        elif head.kind in ("session", "injection", "claim", "amendment"):
            match event := records.decode(data):
                case SessionStarted():
                    self.start = start or event
                    yield from (
                        [kin_key(event.parent_id)] if event.relation == "fork" and event.parent_id else []
                    )
                case Amendment() if start and event.target == start.id:
                    self.start = changed(start, event)
                case Injection():
                    yield from map(shown_key, lines_in(event).values())
                    yield from [SHOWN_EARLIER] if event.type == "experiences" and not event.occasion else []
                case Claim():
                    yield claims_key(event.holder)

    def latest(self) -> list[str]:
        return [self.whole] if self.whole != "list" else []

    def _said(self, message: object, start: SessionStarted) -> Iterator[str]:
        if not isinstance(message, Message) or not kinship.said_in([message]):
            return
        if start.host in kinship.LIST_HOSTS:
            self.whole = digest(self.whole, fingerprint(message))
        elif self.opening:
            self.opening = digest(self.opening, fingerprint(message))
            if message.origin == "model":
                yield from [self.opening, *([kin_key(self.opening)] if start.relation == "fork" else [])]
                self.opening = None
