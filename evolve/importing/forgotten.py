"""Keeps what was forgotten from coming back in a transcript."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from evolve.events import Event, SessionStarted
from evolve.folds.order import Node
from evolve.formats.transcripts.kinship import LIST_HOSTS
from evolve.formats.transcripts.message_lists import keys_at
from evolve.formats.transcripts.transcript import Transcript
from evolve.ids import digest
from evolve.importing import reconcile
from evolve.importing.forks import Forks
from evolve.log.log import Log
from evolve.log.tombstones import hashed
from evolve.upkeep.forgetting import marks, quotations

_MOVED = 256
"""How many lines above a forgotten list may have been deleted."""


class ForgottenFilter:
    """A store's tombstones, as of their first use."""

    def __init__(self, log: Log) -> None:
        self._log = log

    @cached_property
    def _identities(self) -> set[str]:
        return {stone.identity for stone in self._log.tombstones.stones()}

    def copied(
        self, session: str, start: SessionStarted, nodes: list[Node], family: Iterable[str]
    ) -> list[Node]:
        if not (known := self._log.tombstones.marks()):
            return []
        found, opening = marks.copied(known, session, start, marks.Strand(start.inherited, nodes), family)
        return [*nodes[:opening], *found]

    def has_list(self, transcript: Transcript) -> bool:
        """At whichever place it stood. An earlier release kept only its name, which tells the place."""
        if transcript.place is None or not self._identities:
            return False
        known, places = self._log.tombstones.marks(), range(transcript.place, transcript.place + _MOVED)
        names = (f"{host}:{key}" for key in keys_at(places, transcript.events) for host in LIST_HOSTS)
        closed = self._log.tombstones.names()
        return marks.lists_forgotten(known, transcript.events) or any(
            hashed(name) in closed and digest("listed", name) not in known for name in names
        )

    def has(self, session: str, events: Sequence[Event]) -> bool:
        """Of a session that is not stored. A subagent goes with its parent."""
        if not self._identities:
            return False
        start, cover = events[0], self._log.tombstones.cover
        orphan = isinstance(start, SessionStarted) and start.relation == "subagent" and cover(start.parent_id)
        return orphan or cover(session) or self.recognises(session, events)

    def recognises(self, session: str, events: Sequence[Event]) -> bool:
        """As the very conversation that was forgotten, and not just one with its id."""
        return bool(self._identities and self._identities & marks.identities(session, events))

    def plan(
        self, transcript: Transcript, read: Callable[[str], list[Event]], forks: Forks
    ) -> reconcile.ImportPlan | None:
        """As `reconcile.plan`, less the quotations. None if the transcript is of a forgotten session."""
        if not self._identities:
            return reconcile.plan(transcript, read, forks)
        session, cover = transcript.session_id, self._log.tombstones.cover
        edits = quotations.erased(session, transcript.events, self._log.tombstones.marks())
        transcript.events = [edits.get(event.id, event) for event in transcript.events]
        if cover(session):  # another conversation that had the same id may be stored, and can still grow
            for namesake in self._log.sessions():
                if marks.base_name(namesake) == session:
                    grown = reconcile.onto(transcript, namesake, read(namesake), forks)
                    if isinstance(grown, reconcile.ImportPlan):
                        return grown
            return None
        plan = reconcile.plan(transcript, read, forks)
        gone = cover(transcript.former_id) or self.has(plan.session_id, transcript.events)
        return None if plan.is_new and (gone or self.has_list(transcript)) else plan
