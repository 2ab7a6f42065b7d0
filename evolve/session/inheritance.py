"""What a fork copied from its parent. The log has it with the parent alone, and the model still needs it."""

from collections.abc import Sequence

from msgspec import structs

from evolve.context.assembly import Shown
from evolve.context.reducers.reduce import keep_whole
from evolve.events import Boundary, Event, SessionStarted
from evolve.formats.transcripts.kinship import said_in
from evolve.session.state import fold
from evolve.settings import MIN_BUDGET, Settings


class Inheritance:
    def __init__(self, start: SessionStarted, transcript: Sequence[Event]) -> None:
        said = [at for at, event in enumerate(transcript) if said_in([event])]
        end = said[: start.inherited][-1] + 1 if start.inherited and said else 0
        self._parent, self._events = start.parent_id or "", transcript[:end]
        self._fitted: tuple[int, list[Shown]] | None = None
        self.note(transcript[end:])

    def note(self, events: Sequence[Event]) -> None:
        """The fork's own events, of which `/new` and `/reset` leave nothing inherited."""
        if any(isinstance(event, Boundary) and event.reason in ("new", "reset") for event in events):
            self._events, self._fitted = (), None

    def shown(self, settings: Settings, budget: int) -> list[Shown]:
        """In half the budget. It follows from the transcript alone, so its summaries are not logged."""
        if not self._events:
            return []
        if not self._fitted or self._fitted[0] > budget:
            half = structs.replace(settings, budget=max(budget // 2, MIN_BUDGET))
            state = fold(self._parent, self._events, half)
            for event in state.fit(half, reducer=keep_whole):
                state.add(event, half)
            self._fitted = budget, state.context()
        return self._fitted[1]
