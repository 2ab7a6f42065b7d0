"""The live session as a pure fold: what the model sees next. The API, `compact` and the replay all run it."""

from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct, field

from evolve.context.assembly import Shown, assemble
from evolve.context.compaction import Reducer, fit
from evolve.context.reducers.reduce import shrink
from evolve.context.window import Window
from evolve.events import Event, SessionStarted
from evolve.folds.order import Thread, arrange
from evolve.folds.timeline import Timeline
from evolve.learning.coach import Coach
from evolve.settings import Settings


class Live(Struct):
    window: Window
    thread: Thread = field(default_factory=Thread)
    timeline: Timeline = field(default_factory=Timeline)
    coach: Coach = field(default_factory=Coach)
    start: SessionStarted | None = None

    def add(self, event: Event, settings: Settings, *, abandoned: bool = False) -> None:
        """Takes an event that continues the thread. For any other, `fold` the session again."""
        if isinstance(event, SessionStarted):
            self.start = self.start or event
        self.thread.add(event)
        moment = self.timeline.add(event)
        self.coach.add(moment, settings)
        if not abandoned:
            self.window.add(moment, settings)

    def fit(
        self, settings: Settings, waiting: Callable[[], bool] = lambda: False, reducer: Reducer = shrink
    ) -> Iterator[Event]:
        """The events that bring the context within its budget. `add` each before taking the next."""
        return fit(self.window, settings, waiting, reducer)

    def context(self) -> list[Shown]:
        return assemble(self.window)


def fold(session: str, arrived: Sequence[Event], settings: Settings) -> Live:
    arranged = arrange(arrived)
    live = Live(Window(session), arranged.thread())
    for event in arranged.events:
        live.add(event, settings, abandoned=event.id in arranged.abandoned)
    return live
