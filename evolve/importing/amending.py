"""What a transcript tells of stored events that the log does not: an earlier release may have read less."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import accumulate, groupby
from typing import Any

import msgspec
from msgspec import structs

from evolve.events import START, Amendment, Event, Message, SessionStarted, Text, Unknown, Usage
from evolve.folds.amendments import amended, record_of
from evolve.folds.order import Node
from evolve.ids import digest


def settled(events: Sequence[Event]) -> list[Event]:
    """A parser's events, less those that it took back."""
    return [event for event in amended(events) if not isinstance(event, Amendment | Unknown)]


def taken_back(events: Sequence[Event], stored: Sequence[Event]) -> list[Event]:
    """Those of a parser's amendments that bear on the log."""
    records = {record_of(event.id) for event in stored}
    return [event for event in events if isinstance(event, Amendment) and event.target in records]


def of_start(ours: SessionStarted, stored: SessionStarted) -> list[Amendment]:
    changes: dict[str, Any] = {}
    if (stored.relation, ours.relation) == ("fork", "subagent"):
        changes |= {"relation": "subagent", "inherited": 0}
    if ours.program and not (stored.program or stored.key or stored.agent):
        changes["program"] = ours.program
    return _amendment(START, changes)


def of_nodes(
    nodes: Sequence[Node], stored: Sequence[Node], found: Mapping[str, str], new: Collection[str]
) -> Iterator[Amendment]:
    """Changes go one way only, so that a poorer copy of the session cannot undo them."""
    by_id = {node.id: node for node in stored}
    for node in nodes:
        if not (other := by_id.get(found.get(node.id, ""))):
            continue
        changes: dict[str, Any] = (
            {"after": node.after} if node.after in new and node.after != other.after else {}
        )
        if isinstance(node, Message) and isinstance(other, Message):
            if (other.origin, node.origin) == ("human", "harness"):
                changes["origin"] = node.origin
            if node.sender and (not other.sender or other.sender.unranked > node.sender.unranked):
                changes["sender"] = node.sender
            if other.exit_code is None and node.exit_code is not None:
                changes["exit_code"] = node.exit_code
            if other.is_error is None and node.is_error:
                changes["is_error"] = True
            if node.rejected and not other.rejected:
                changes["rejected"] = True
        yield from _amendment(other.id, changes)


def of_usage(events: Sequence[Event], stored: Sequence[Event]) -> Iterator[Amendment]:
    """What raises the price of reports that were stored without it."""
    reports = {event.id: event for event in stored if isinstance(event, Usage)}
    for event in events:
        if isinstance(event, Usage) and (other := reports.get(event.id)):
            read = {name: getattr(event, name) for name in ("cache_write_1h_tokens", "speed")}
            yield from _amendment(other.id, {k: v for k, v in read.items() if v and not getattr(other, k)})


def split_as_stored(events: list[Event], stored: Sequence[Node]) -> list[Event]:
    """A prompt is split by its authors. If it was stored in other pieces, they stay, with today's authors."""
    prompts: dict[str, list[Message]] = {}
    for node in stored:
        if isinstance(node, Message) and _prompt_in(node):
            prompts.setdefault(record_of(node.id), []).append(node)
    found: list[Event] = []
    for record, group in groupby(events, _prompt_in):
        run = list(group)
        ours, theirs = [event for event in run if isinstance(event, Message)], prompts.get(record or "", [])
        resplit = theirs and [(p.id, p.blocks) for p in ours] != [(p.id, p.blocks) for p in theirs]
        if not resplit or "".join(map(_words, ours)) != "".join(map(_words, theirs)):
            found += run
            continue
        typed = [span for piece, span in _spans(ours) if piece.origin == "human"]
        for piece, (start, end) in _spans(theirs):
            human = piece.origin != "human" or any(start <= last and first <= end for first, last in typed)
            found.append(piece if human else structs.replace(piece, origin="harness"))
    return found


def _prompt_in(event: Event) -> str | None:
    spoken = isinstance(event, Message) and event.role == "user" and not event.interjected
    return record_of(event.id) if spoken else None


def _words(message: Message) -> str:
    return "".join(block.text if isinstance(block, Text) else "\0" for block in message.blocks)


def _spans(pieces: list[Message]) -> Iterator[tuple[Message, tuple[int, int]]]:
    """Each with its first and last character's place in the whole prompt."""
    ends = list(accumulate(len(_words(piece)) for piece in pieces))
    return ((piece, (start, end - 1)) for piece, start, end in zip(pieces, [0, *ends], ends, strict=False))


def _amendment(target: str, changes: dict[str, Any]) -> list[Amendment]:
    """Its id is the same in every store."""
    if not changes:
        return []
    name = digest(target, msgspec.json.encode(changes).decode())
    return [Amendment(id=f"amend-{name}", target=target, **changes)]
