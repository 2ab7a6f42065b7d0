"""A session as a pure fold: what the model sees next. Live sessions and the replay both run it."""

from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct, field

from evolve.context.assembly import Shown, assemble
from evolve.context.compaction import Reducer, fit
from evolve.context.reducers.reduce import shrink
from evolve.context.window import Window
from evolve.events import Event, SessionStarted
from evolve.folds.audience import Chat
from evolve.folds.order import arrange
from evolve.folds.timeline import Moment, Timeline
from evolve.learning.coach import Coach
from evolve.settings import Settings


class SessionState(Struct):
    window: Window
    timeline: Timeline = field(default_factory=Timeline)
    coach: Coach = field(default_factory=Coach)
    start: SessionStarted | None = None
    chat: Chat = Chat()

    def add(self, event: Event, settings: Settings) -> None:
        """Takes an event that continues the timeline. For any other, `fold` the session again."""
        self.apply(self.timeline.add(event), settings)

    def apply(self, moment: Moment, settings: Settings) -> None:
        if isinstance(moment.event, SessionStarted):
            self.start = self.start or moment.event
        self.chat = self.chat.after(moment.event)
        self.coach.add(moment, settings)
        self.window.add(moment, settings)

    def fit(
        self,
        settings: Settings,
        waiting: Callable[[], bool] = lambda: False,
        reducer: Reducer = shrink,
        now: int | None = None,
    ) -> Iterator[Event]:
        """The events that bring the context within its budget. `add` each before taking the next."""
        hosted = self.start is not None and self.start.host != "api"
        return fit(self.window, settings, waiting, reducer, hosted=hosted, now=now)

    def context(self) -> list[Shown]:
        return assemble(self.window)


def fold(session: str, arrived: Sequence[Event], settings: Settings) -> SessionState:
    state = SessionState(Window(session))
    for moment in state.timeline.walk(arrange(arrived)):
        state.apply(moment, settings)
    return state
