"""The log as an import sees it."""

from collections.abc import Collection, Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from evolve.errors import EvolveError
from evolve.events import Event, SessionStarted
from evolve.folds.matching import nodes_of
from evolve.folds.order import Node
from evolve.formats.transcripts.kinship import as_said
from evolve.log.log import Log
from evolve.upkeep.catalogue import Catalogue

if TYPE_CHECKING:
    from evolve.importing.forgotten import ForgottenFilter


class Stored:
    """A dry run keeps what it would have added in memory."""

    def __init__(self, log: Log, dry_run: bool, among: Collection[str] | None = None) -> None:
        """Relatives are looked for `among` these sessions, or else among all."""
        self.log, self._among, self._dry_run = log, among, dry_run
        self._pending: dict[str, list[Event]] = {}

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.log, saving=not self._dry_run)

    @cached_property
    def forgotten(self) -> "ForgottenFilter":
        from evolve.importing.forgotten import ForgottenFilter  # which no unchanged file needs

        return ForgottenFilter(self.log)

    def read(self, session: str) -> list[Event]:
        return self.log.read(session) + self._pending.get(session, [])

    def append(self, session: str, events: list[Event]) -> int:
        if not self._dry_run:
            return self.log.append(session, events)
        self._pending.setdefault(session, []).extend(events)
        return len(events)

    # A damaged relative must not fail another session. At worst, their common history is stored twice.

    def starts(self, host: str) -> dict[str, SessionStarted]:
        among = self._among
        if among is not None and not among:
            return {}
        found = self.catalogue.catch_up(lambda s: s.startswith(f"{host}:") and (among is None or s in among))
        return {session: start for session, start in found.items() if start}

    def holding(self, keys: Iterable[str]) -> dict[str, list[str]]:
        return self.catalogue.holding(keys) if self._among is None or self._among else {}

    def lost(
        self, session: str, start: SessionStarted, nodes: list[Node], family: Iterable[str]
    ) -> list[Node]:
        return self.forgotten.copied(session, start, nodes, family)

    def nodes(self, session: str) -> list[Node]:
        try:
            return nodes_of(as_said(self.read(session)))
        except EvolveError:
            return []
