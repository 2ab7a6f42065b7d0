"""A running host's records as events. They go through the importers' parsers, so an import adds nothing."""

import logging
import sys
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from msgspec import structs

from evolve.events import START, Event, Message, SessionStarted
from evolve.formats.transcripts.transcript import HostRecord, Parser, Transcript, fed
from evolve.log.log import Log
from evolve.store.projects import project_of

if TYPE_CHECKING:
    from evolve.importing.reconcile import ImportPlan


def parse(parser: Parser, records: Sequence[HostRecord]) -> list[Event]:
    def warn(_: int | None, reason: str) -> None:
        logging.getLogger("evolve").warning("a record of the host was skipped: %s", reason)

    events = fed(parser, enumerate(records), warn)
    return [placed(event) if isinstance(event, SessionStarted) else event for event in events]


def placed(start: SessionStarted) -> SessionStarted:
    """On this machine."""
    return structs.replace(start, project=start.cwd and project_of(start.cwd), platform=sys.platform)


def plan(
    log: Log, host: str, parser: Parser, events: list[Event], relatives: Collection[str] | None = None
) -> "ImportPlan":
    """Which session these opening events are, and which of them the log lacks.

    `relatives`, if the caller knows them, are the only sessions that the events may have been copied from.
    """
    # Slow to load, and most hooks never get here.
    from evolve.importing.forks import Forks
    from evolve.importing.reconcile import ImportPlan
    from evolve.importing.stored import Stored

    if not events:  # a fork, still among its parent's records
        return ImportPlan(parser.session_id, SessionStarted(id=START, host=host), [])
    transcript = Transcript(parser.session_id, events)
    may_be_copy = transcript.start.relation == "fork" or any(isinstance(e, Message) for e in events)
    stored = Stored(log, dry_run=False, among=relatives if may_be_copy else ())
    found = stored.forgotten.plan(transcript, stored.read, Forks(stored))
    return found or ImportPlan(parser.session_id, transcript.start, events)  # it runs on, unstored
