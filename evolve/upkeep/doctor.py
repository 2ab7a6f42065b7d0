"""Checking that the log is intact, and that every summary opens into its originals."""

from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from hashlib import file_digest

from msgspec import Struct

from evolve.errors import DamagedLog
from evolve.events import Event, Loss, Message, Summary
from evolve.ids import message_id
from evolve.log import rescue
from evolve.log.log import Log
from evolve.log.salvage import strays
from evolve.log.segments import Segments


class Diagnosis(Struct):
    sessions: int = 0
    events: int = 0
    summaries: int = 0
    damage: list[str] = []
    fell_back: dict[str, int] = {}
    """By session, the summaries that were made without their model."""


def examine(log: Log) -> Diagnosis:
    """Reads every byte of the log, and changes nothing."""
    found, sessions = Diagnosis(), log.sessions()
    found.damage += [f"{path} is damaged in every line" for path in log.unreadable if path.suffix != ".json"]
    found.damage += damaged_segments(log.segments).values()
    found.damage += [
        f"{path} is missing, or does not match its checksum" for path in log.tombstones.damaged()
    ]
    found.damage += awaiting_repair(log)
    if log.segments.unindexed():
        with log.store.lock("seal"):
            found.damage += _lost_indexes(log)
    for session in sessions:
        examine_session(log, session, found)
    found.damage = list(dict.fromkeys(found.damage))
    return found


def awaiting_repair(log: Log) -> Iterator[str]:
    for session, kept in rescue.rescued(log).items():
        if count := sum(1 for _ in rescue.lacking(log, session, kept)):
            yield f"{session} has lost {count:,} events, which wait in {rescue.path_of(log, session)}"


def damaged_segments(segments: Segments) -> dict[str, str]:
    """What is wrong with each, as of the latest listing."""
    found = dict(segments.damaged)
    for name, index in segments.indexes.items():
        try:
            with segments.path(name).open("rb") as file:
                if file_digest(file, "sha256").hexdigest() != index.sha256:
                    found.setdefault(name, f"{segments.path(name)} does not match its checksum")
        except OSError as error:
            if segments.index_path(name).exists():  # else it was replaced meanwhile
                found.setdefault(name, f"{segments.path(name)} cannot be read: {error.strerror}")
    return found


def _lost_indexes(log: Log) -> Iterator[str]:
    for name in log.segments.unindexed():
        try:
            if any(strays(log, name)):
                yield f"{log.segments.index_path(name)} is missing, so its segment is left out of the log"
        except DamagedLog as error:
            yield str(error)


def examine_session(log: Log, session: str, found: Diagnosis | None = None) -> Diagnosis:
    found = found or Diagnosis()
    try:
        events = log.read(session)
    except DamagedLog as error:
        found.damage.append(str(error))
        return found
    summaries = {event.summary_id: event for event in events if isinstance(event, Summary)}
    found.sessions += 1
    found.events += len(events)
    found.summaries += len(summaries)
    for source, name in dead_ends(session, events).items():
        found.damage.append(f"{session}: summary {name} has lost its source {source}")
    if count := sum(summary.fallback for summary in summaries.values()):
        found.fell_back[session] = count
    return found


def dead_ends(session: str, events: Sequence[Event]) -> dict[str, str]:
    """The sources that lead to no original, each with its summary, less those that a repair has recorded."""
    graph = {event.summary_id: event.sources for event in events if isinstance(event, Summary)}
    if not graph:
        return {}
    recorded = {source for event in events if isinstance(event, Loss) for source in event.sources}
    graph = {name: tuple(s for s in sources if s not in recorded) for name, sources in graph.items()}
    known = {message_id(session, event.id) for event in events if isinstance(event, Message)} | graph.keys()
    found = {source: name for name, sources in graph.items() for source in sources if source not in known}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        source, name, *_ = error.args[1]
        found[source] = name
    return found
