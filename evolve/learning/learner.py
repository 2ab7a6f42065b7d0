"""The fold that draws every finding from one session."""

from msgspec import Struct

from evolve.events import Correction, Message
from evolve.folds.timeline import Moment
from evolve.learning.findings import Corrected, Finding, Lesson, Signal
from evolve.settings import Settings

__all__ = ["Corrected", "Finding", "Learner", "Lesson", "Signal"]


class Learner(Struct):
    human_seq: int = -1

    def add(self, moment: Moment, settings: Settings) -> list[Finding]:
        event = moment.event
        if isinstance(event, Message) and event.origin == "human":
            self.human_seq = moment.seq
        elif isinstance(event, Correction):
            return [Corrected(self.human_seq, event.text, True, "explicit")]
        return []

    def finish(self, settings: Settings) -> list[Finding]:
        return []
