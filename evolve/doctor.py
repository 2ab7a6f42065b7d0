"""Checking that the log is intact, and that every summary opens into its originals."""

from hashlib import file_digest

from msgspec import Struct

from evolve.errors import DamagedLog
from evolve.events import Event, Message, Summary
from evolve.ids import message_id
from evolve.log.log import Log


class Diagnosis(Struct):
    sessions: int = 0
    events: int = 0
    summaries: int = 0
    damage: list[str] = []
    fell_back: dict[str, int] = {}
    """By session, the summaries that were made without their model."""


def examine(log: Log) -> Diagnosis:
    """Reads every byte of the log, and changes nothing."""
    found = Diagnosis()
    try:
        sessions = log.sessions()
    except DamagedLog as error:
        return Diagnosis(damage=[str(error)])
    found.damage += [f"{path} is damaged in every line" for path in log.unreadable]
    for name, index in log.segments.indexes.items():
        path = log.segments.path(name)
        if path.exists():  # if not, reading its sessions says so
            with path.open("rb") as file:
                if file_digest(file, "sha256").hexdigest() != index.sha256:
                    found.damage.append(f"{path} does not match its checksum")
    for session in sessions:
        examine_session(log, session, found)
    found.damage = list(dict.fromkeys(found.damage))
    return found


def examine_session(log: Log, session: str, found: Diagnosis | None = None) -> Diagnosis:
    found = found or Diagnosis()
    try:
        _examine_events(session, log.read(session), found)
    except DamagedLog as error:
        found.damage.append(str(error))
    return found


def _examine_events(session: str, events: list[Event], found: Diagnosis) -> None:
    found.sessions += 1
    found.events += len(events)
    summaries = {event.summary_id: event for event in events if isinstance(event, Summary)}
    if not summaries:
        return
    found.summaries += len(summaries)
    known = {
        message_id(session, event.id) for event in events if isinstance(event, Message)
    } | summaries.keys()
    for name, summary in summaries.items():
        if lost := [source for source in summary.sources if source not in known]:
            found.damage.append(f"{session}: summary {name} has lost its source {lost[0]}")
    if count := sum(summary.fallback for summary in summaries.values()):
        found.fell_back[session] = count
