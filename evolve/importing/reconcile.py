"""Decides which session a transcript is, and which of its events the log does not have."""

from collections.abc import Callable, Iterator, Mapping

from msgspec import Struct, structs

from evolve import ids
from evolve.events import Claim, Cut, Event, Message, SessionStarted, Summary
from evolve.folds.amendments import amended, changed
from evolve.folds.matching import counterparts, divergence, fingerprint, nodes_of, without
from evolve.folds.order import arrange
from evolve.formats.transcripts.hosts import can_branch
from evolve.formats.transcripts.transcript import Transcript
from evolve.importing import amending
from evolve.importing.forks import Forks


class ImportPlan(Struct):
    session_id: str
    start: SessionStarted
    events: list[Event]
    """What is new. It opens with `start` if the session is."""

    @property
    def is_new(self) -> bool:
        return bool(self.events) and isinstance(self.events[0], SessionStarted)

    @property
    def events_after_start(self) -> list[Event]:
        return self.events[1:] if self.is_new else self.events


def plan(transcript: Transcript, read: Callable[[str], list[Event]], forks: Forks) -> ImportPlan:
    if (former := transcript.former_id) and (stored := read(former)):
        grown = onto(transcript, former, stored, forks)
        if isinstance(grown, ImportPlan):
            return grown
    session = transcript.session_id
    while stored := read(session):
        outcome = onto(transcript, session, stored, forks)
        if isinstance(outcome, ImportPlan):
            return outcome
        session = f"{transcript.session_id}~{ids.digest(session, outcome, size=5)}"
    start, *rest = forks.own_part(session, transcript.start, amending.settled(transcript.events))
    assert isinstance(start, SessionStarted)
    if start.inherited and not has_own_part(rest):
        return ImportPlan(session, start, [])
    names = {node.id: node.id for node in nodes_of(rest)}
    return ImportPlan(session, start, [start, *_summarising(rest, transcript.session_id, session, names)])


def has_own_part(events: list[Event]) -> bool:
    return any(isinstance(e, Claim) or (isinstance(e, Message) and not e.aside) for e in events)


def onto(transcript: Transcript, session: str, stored: list[Event], forks: Forks) -> ImportPlan | str:
    """What the transcript adds to the stored session, or else a hash of it through where they part."""
    known, amendments = {event.id for event in stored}, amending.taken_back(transcript.events, stored)
    first = amended(stored)[0]
    start = first if isinstance(first, SessionStarted) else transcript.start
    for amendment in amending.of_start(transcript.start, start):
        start = changed(start, amendment)
        amendments.append(amendment)
    theirs = nodes_of(arrange([*stored, *amendments]).events)
    events = forks.rest_of(session, start, amending.settled(transcript.events)[1:], theirs)
    events = amending.split_as_stored(events, theirs)
    ours = nodes_of(events)
    found = counterparts(ours, theirs)
    linear = not can_branch(transcript.start.host)
    if ours and (parting := divergence(ours, theirs, found, linear=linear)) is not None:
        return ids.digest(*(f"{node.id} {node.at} {fingerprint(node)}" for node in ours[: parting + 1]))
    names = {node.id: found.get(node.id, node.id) for node in ours}
    amendments += amending.of_nodes(ours, theirs, found, names.keys() - found.keys() - known)
    amendments += amending.of_usage(events, stored)
    events = [*_summarising(without(events, found), transcript.session_id, session, names), *amendments]
    return ImportPlan(session, start, [event for event in events if event.id not in known])


def _summarising(
    events: list[Event], read_as: str, session: str, names: Mapping[str, str]
) -> Iterator[Event]:
    """The events, with summaries naming their sources as the log does. `names` maps the messages' ids."""
    if not any(isinstance(event, Summary) for event in events):
        yield from events
        return
    sources = {ids.message_id(read_as, old): ids.message_id(session, new) for old, new in names.items()}
    covered = {source for event in events if isinstance(event, Summary) for source in event.sources}
    # At the end of the session, they would be abandoned with its latest message if that were taken back.
    last = next(
        (new for old, new in reversed([*names.items()]) if ids.message_id(read_as, old) in covered), None
    )
    for event in events:
        if isinstance(event, Summary):
            if kept := tuple(sources[source] for source in event.sources if source in sources):
                sources[event.summary_id] = event.summary_id
                yield structs.replace(event, sources=kept, behind=last)
        elif isinstance(event, Cut):
            if kept := tuple(summary for summary in event.summaries if summary in sources):
                yield structs.replace(event, summaries=kept, behind=last)
        else:
            yield event
