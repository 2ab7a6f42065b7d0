"""From two stores' copies of one session to the events that this store's lacks."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import msgspec
from msgspec import Struct, structs

from evolve.events import (
    START,
    Amendment,
    Cut,
    Erasure,
    Event,
    Injection,
    Message,
    Observation,
    Reduction,
    SessionStarted,
    Summary,
    Unknown,
    Usage,
    Withdrawal,
)
from evolve.folds.matching import counterparts, divergence, fingerprint, nodes_of, says_the_same
from evolve.folds.order import Node, arrange
from evolve.formats.transcripts.hosts import can_branch
from evolve.ids import digest, message_id, summary_id
from evolve.upkeep.forgetting.marks import base_name, opening

_SHOWN_ID = re.compile(rb"(?:msg|sum)_[0-9a-f]{14}")
_OFFSET = re.compile(r"@\+?(\d+)")


class Union(Struct):
    added: dict[str, Event]
    """In their order, by the id that they have in the other store."""
    names: dict[str, str]
    """What each of the other store's events is called here."""


def parting(theirs: Sequence[Event], ours: Sequence[Event]) -> str | None:
    """None for two copies of one conversation, and else a hash from which to make a name for theirs."""
    if _is_api(theirs) or _is_api(ours):
        return None if opening(theirs) == opening(ours) else opening(theirs)
    void = [event for event in (*theirs, *ours) if isinstance(event, Amendment) and event.void]
    nodes, stored = _from_host([*theirs, *void]), _from_host([*ours, *void])
    linear = not any(isinstance(start, SessionStarted) and can_branch(start.host) for start in theirs[:1])
    if not nodes or (index := divergence(nodes, stored, counterparts(nodes, stored), linear=linear)) is None:
        return None
    return digest(*(f"{node.id} {node.at} {fingerprint(node)}" for node in nodes[: index + 1]))


def unite(source: str, theirs: Sequence[Event], session: str, ours: Sequence[Event]) -> Union:
    """`source` and `session` are the session's ids there and here."""
    names = _twins(theirs, ours)
    new = [event for event in theirs if event.id not in names]
    taken = {event.id for event in ours}
    for offset, event in enumerate(new, len(ours)):
        # An offset that this log has yet to reach is the id of an event that is yet to come.
        ahead = (found := _OFFSET.fullmatch(event.id)) and int(found[1]) > offset
        name = event.id
        while name in taken or (ahead and name == event.id):
            name = f"{base_name(event.id)}~{digest(name, str(event.at), size=5)}"
        names[event.id] = name
        taken.add(name)

    made = {_content(event) for event in ours if isinstance(event, Summary | Reduction | Cut)}
    renamer = _Renamer(source, theirs, session, names)
    added = {event.id: renamed for event in new if (renamed := renamer.renamed(event))}
    added = {
        id: event
        for id, event in added.items()
        if not (isinstance(event, Summary | Reduction | Cut) and _content(event) in made)
    }
    return Union(_placed(added, theirs, ours, names) if ours and added else added, names)


def _is_api(events: Sequence[Event]) -> bool:
    return any(isinstance(event, SessionStarted) and event.host == "api" for event in events[:1])


def _from_host(events: Sequence[Event]) -> list[Node]:
    return [] if _is_api(events) else [node for node in nodes_of(arrange(events).events) if node.id[0] != "@"]


def _twins(theirs: Sequence[Event], ours: Sequence[Event]) -> dict[str, str]:
    """For each of their events that is here already, its id here."""
    found = counterparts(_from_host(theirs), _from_host(ours))
    matched, waiting = set(found.values()), defaultdict[object, list[Event]](list)
    for event in ours:
        if event.id not in matched:
            waiting[_key(event)].append(event)
    rewritten = False
    for event in theirs:
        if event.id in found:
            rewritten = found[event.id] != event.id
            continue
        rewritten &= not isinstance(event, Node)
        for index, other in enumerate(twins := waiting[_key(event)]):
            if not (isinstance(event, Message) and isinstance(other, Message)) or says_the_same(event, other):
                found[event.id] = twins.pop(index).id
                break
        else:
            if rewritten and isinstance(event, Usage):  # its message is here under another id, with its own
                found[event.id] = event.id
    return found


def _key(event: Event) -> object:
    """An id that comes from an offset is the same event only with the same time."""
    if isinstance(event, Erasure):
        return Erasure
    from_offset = event.id[0] == "@" or (isinstance(event, Observation) and event.id.startswith("msg_"))
    return type(event), base_name(event.id), event.at if from_offset else None


def _content(event: Event) -> Event:
    """What is alike in a summary or a cut that both stores made for themselves."""
    return structs.replace(event, id="", at=None, behind=None)


class _Renamer:
    """The ids that the model sees are hashes of the session's id and the event's, and change with them."""

    def __init__(self, source: str, theirs: Sequence[Event], session: str, names: dict[str, str]) -> None:
        self._names = names
        self._shown = {message_id(source, old): message_id(session, new) for old, new in names.items()}
        for event in theirs:
            if isinstance(event, Summary) and (sources := self._left(event.sources)):
                name, derived = event.summary_id, event.summary_id == summary_id(*event.sources)
                self._shown[name] = summary_id(*(self._shown[s] for s in sources)) if derived else name
        self._changed = {old.encode(): new.encode() for old, new in self._shown.items() if old != new}

    def renamed(self, event: Event) -> Event | None:
        """None for a summary or a cut of nothing but messages that are stored with a relative."""
        name = self._names.get
        if isinstance(event, Node):
            return structs.replace(event, id=name(event.id), after=name(event.after or "", event.after))
        if isinstance(event, Summary):
            if not (event := structs.replace(event, sources=self._left(event.sources))).sources:
                return None
        elif isinstance(event, Cut) and event.summaries:
            if not (event := structs.replace(event, summaries=self._left(event.summaries))).summaries:
                return None
        elif isinstance(event, Injection):
            event = structs.replace(event, sources=tuple(name(source, source) for source in event.sources))
        elif isinstance(event, Amendment):
            target, after = name(event.target, event.target), name(event.after or "", event.after)
            event = structs.replace(event, target=target, after=after)
        elif isinstance(event, Withdrawal):
            event = structs.replace(event, injection_id=name(event.injection_id, event.injection_id))
        if self._changed and not isinstance(event, Unknown | SessionStarted):
            data = _SHOWN_ID.sub(lambda m: self._changed.get(m[0], m[0]), msgspec.json.encode(event))
            event = msgspec.json.decode(data, type=type(event))
        return structs.replace(event, id=name(event.id), behind=name(event.behind or "", event.behind))

    def _left(self, sources: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(source for source in sources if source in self._shown)


def _placed(
    added: dict[str, Event], theirs: Sequence[Event], ours: Sequence[Event], names: dict[str, str]
) -> dict[str, Event]:
    """An event that is no message would go behind the latest one here, unless it names its own."""
    there, here = dict(_anchors(theirs)), dict(_anchors([*ours, *added.values()]))
    return {
        id: structs.replace(event, behind=anchor)
        if id in there and (anchor := names.get(there[id], START)) != here[event.id]
        else event
        for id, event in added.items()
    }


def _anchors(events: Sequence[Event]) -> Iterator[tuple[str, str]]:
    latest = START
    for event in arrange(events).events:
        if isinstance(event, Node):
            latest = event.id
        elif not isinstance(event, Observation | Amendment | Unknown):
            yield event.id, latest
