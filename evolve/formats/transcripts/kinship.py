"""How the same history is known in two transcripts, and which of them is the original."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from evolve.events import Claim, Event, Message, SessionStarted
from evolve.folds.matching import STAND_IN, fingerprint, nodes_of
from evolve.folds.order import Node, arrange
from evolve.formats.transcripts.hosts import fork_style
from evolve.ids import digest

LIST_HOSTS = ("openai", "anthropic")


def said_in(events: Iterable[Event]) -> list[Message]:
    """The messages that every copy has, whichever release read it."""
    return [e for e in events if isinstance(e, Message) and not (e.aside or e.interjected)]


def as_said(events: list[Event]) -> list[Event]:
    """In the transcript's order. What a forgotten fork handed over was stored last."""
    if any(isinstance(event, Claim) for event in events):
        arranged = arrange(events).events
        return events if nodes_of(arranged) == nodes_of(events) else arranged
    return events


def copy_key(start: SessionStarted, id: str, at: int | None) -> str | None:
    """The same for a message and a fork's copy of it, where the host's id for it means anything elsewhere."""
    if at is None or id.startswith(("#", "@", STAND_IN)):
        return None
    match fork_style(start.host):
        case "same ids":
            return digest(start.cwd or "", id)
        case "same words":
            return digest(id, str(at))
    return None


def opening_key(events: Iterable[Event]) -> str | None:
    """Of the words through the model's first. Strangers may have it too, so it only tells where to look."""
    key = "opening"
    for message in events:
        if isinstance(message, Message) and not (message.aside or message.interjected):
            key = digest(key, fingerprint(message))
            if message.origin == "model":
                return key
    return None


def list_keys(events: Iterable[Event]) -> Iterator[tuple[Message, str]]:
    """For each message of a list, a hash of the list that far."""
    key = "list"
    for message in said_in(events):
        yield message, (key := digest(key, fingerprint(message)))


class Relative(Struct, frozen=True):
    session: str
    start: SessionStarted
    parted_at: int | None
    """The time of its first message that the other one lacks. None if it has no such message."""


def is_original(one: Relative, other: Relative, starts: Mapping[str, SessionStarted | None]) -> bool:
    """Whether `other` copied what they share from `one`. Where no host says, the times have to."""
    starts = {**starts, one.session: one.start, other.session: other.start}
    if _descends(other.session, one.session, starts) != _descends(one.session, other.session, starts):
        return _descends(other.session, one.session, starts)
    if one.start.relation == "subagent":
        return False
    for mine, theirs in zip(_ages(one), _ages(other), strict=True):
        if mine is not None and theirs is not None and mine != theirs:
            return mine < theirs
    return False


def first_time(nodes: Sequence[Node]) -> int | None:
    return next((message.at or 0 for message in said_in(nodes)), None)


def _descends(session: str, ancestor: str, starts: Mapping[str, SessionStarted | None]) -> bool:
    seen = {session}
    while (start := starts.get(session)) and start.parent_id and start.parent_id not in seen:
        if start.parent_is_copy:
            break
        seen.add(session := start.parent_id)
    return ancestor in seen


def _ages(relative: Relative) -> Iterator[float | None]:
    yield relative.start.at
    # One that names a parent copied from one that names none, unless that has all of it. A stored session
    # that inherited anything may not have named its parent itself.
    if relative.start.relation != "fork" or relative.start.parent_is_copy:
        yield 0
    else:
        yield 1 if relative.parted_at and not relative.start.inherited else None
    # One that was resumed as another ended where they part. A running one has only not got further yet.
    yield relative.parted_at or (0 if relative.start.source else None)
    written = None
    with suppress(OSError):
        written = Path(relative.start.source).stat().st_mtime_ns if relative.start.source else None
    yield written
