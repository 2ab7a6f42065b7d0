"""What the live session tells the model before a request."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from evolve.events import Injection
from evolve.folds.timeline import Moment
from evolve.learning.experiences import Experience
from evolve.settings import Settings


class Coach(Struct):
    task: int = 0

    def add(self, moment: Moment, settings: Settings) -> None:
        self.task = moment.task

    def advise(self, settings: Settings, experiences: Callable[[], Sequence[Experience]]) -> list[Injection]:
        return []
