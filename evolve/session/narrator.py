"""Has a model reword a session's summaries, off the turn's path."""

import logging
from collections.abc import Iterator, Sequence
from threading import Lock

from evolve.context.compaction import Reducer
from evolve.context.narrative import NarrativeRequest, narrate, request_for
from evolve.errors import EvolveError
from evolve.events import Event, Summary
from evolve.models import Guarded
from evolve.session.journal import Journal
from evolve.session.state import SessionState
from evolve.settings import Settings

_MOST_NARRATED = 8
"""Of the summaries made at one time, as on opening a long import. `evolve doctor --repair` does the rest."""


def reword(
    journal: Journal, requests: Sequence[NarrativeRequest], model: Guarded, name: str
) -> tuple[int, str | None]:
    """Logs each summary as the model gives it. Returns how many, and why it stopped if it did."""
    count = 0
    try:
        for summary in narrate(requests, model, name):
            with journal.turn():
                journal.append(summary)
            count += 1
    except EvolveError as error:
        return count, str(error)
    return count, None


class Narrator:
    def __init__(self, journal: Journal, model: Guarded | None, name: str) -> None:
        self._journal, self._model, self._name = journal, model if name else None, name
        self._waiting: list[NarrativeRequest] = []
        self._busy = Lock()

    @property
    def due(self) -> bool:
        return bool(self._waiting) and not self._busy.locked()

    def fit(
        self, state: SessionState, settings: Settings, reducer: Reducer, *, patient: bool, now: int | None
    ) -> Iterator[Event]:
        """As `state.fit`, noting the new summaries. If `patient`, a cut waits for them while it can."""
        wanted, new = self._model and self._model.available and not self._waiting, list[NarrativeRequest]()
        for event in state.fit(settings, lambda: patient and bool(self._waiting or new), reducer, now):
            if wanted and isinstance(event, Summary):
                new.append(request_for(event, state.window, settings.budget))
            yield event
        if new:
            self._waiting = new

    def narrate(self) -> int:
        """Waits for the model, and returns how many summaries it reworded."""
        if not (self._waiting and self._model and self._busy.acquire(blocking=False)):
            return 0
        try:
            count, problem = reword(self._journal, self._waiting[-_MOST_NARRATED:], self._model, self._name)
        finally:
            self._waiting = []
            self._busy.release()
        if problem:
            logging.getLogger("evolve").warning("evolve is using its built-in summaries: %s", problem)
        return count
