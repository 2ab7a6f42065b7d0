"""A running host's records as events. They go through the importers' parsers, so an import adds nothing."""

import logging
import sys
from collections.abc import Collection, Sequence

from msgspec import structs

from evolve.events import START, Event, Message, SessionStarted
from evolve.formats.transcripts import recognition
from evolve.formats.transcripts.transcript import HostRecord, Parser, Transcript
from evolve.importing import reconcile
from evolve.importing.forks import Forks
from evolve.log.log import Log
from evolve.store.projects import project_of


def parse(parser: Parser, records: Sequence[HostRecord]) -> list[Event]:
    def warn(_: int | None, reason: str) -> None:
        logging.getLogger("evolve").warning("a record of the host was skipped: %s", reason)

    events = recognition.fed(parser, enumerate(records), warn)
    return [placed(event) if isinstance(event, SessionStarted) else event for event in events]


def placed(start: SessionStarted) -> SessionStarted:
    """On this machine."""
    return structs.replace(start, project=start.cwd and project_of(start.cwd), platform=sys.platform)


def plan(
    log: Log, host: str, parser: Parser, events: list[Event], relatives: Collection[str] | None = None
) -> reconcile.ImportPlan:
    """Which session these opening events are, and which of them the log lacks.

    `relatives`, if the caller knows them, are the only sessions that the events may have been copied from.
    """
    from evolve.importing.stored import Stored  # slow to load, and most hooks never get here

    if not events:  # a fork, still among its parent's records
        return reconcile.ImportPlan(parser.session_id, SessionStarted(id=START, host=host), [])
    transcript = Transcript(parser.session_id, events)
    may_be_copy = transcript.start.relation == "fork" or any(isinstance(e, Message) for e in events)
    stored = Stored(log, dry_run=False, among=relatives if may_be_copy else ())
    found = stored.forgotten.plan(transcript, stored.read, Forks(stored))
    return found or reconcile.ImportPlan(parser.session_id, transcript.start, events)  # it runs on, unstored
