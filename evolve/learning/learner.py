"""The fold that draws the corrections and lessons from one session."""

from collections.abc import Sequence

from msgspec import Struct, field

from evolve.events import Correction, Event, Message
from evolve.folds.timeline import Moment, moments
from evolve.learning.corrections.listener import Listener
from evolve.learning.findings import Corrected, Finding, Lesson
from evolve.learning.lessons.miner import Miner
from evolve.learning.stuck.detector import Detector
from evolve.settings import Settings

_HELD = 8000
"""Characters of the human's latest message that are held, in case it is declared a correction."""


class Learner(Struct):
    listener: Listener = field(default_factory=Listener)
    miner: Miner = field(default_factory=Miner)
    human: tuple[int, str] | None = None

    def add(self, moment: Moment, settings: Settings) -> list[Corrected | Lesson]:
        corrected = self._corrected(moment)
        findings: list[Corrected | Lesson] = [corrected] if corrected else []
        if settings.mines:
            findings += self.miner.add(moment, corrected)
        return findings

    def finish(self, settings: Settings) -> list[Lesson]:
        """What is pending at the end of the log. The learner is of no further use."""
        return self.miner.close() if settings.mines else []

    def _corrected(self, moment: Moment) -> Corrected | None:
        event, cue = moment.event, self.listener.add(moment)
        if isinstance(event, Message) and event.origin == "human" and not event.aside:
            self.human = moment.seq, event.text[:_HELD]
            return Corrected(moment.seq, event.text, False, cue) if cue else None
        if isinstance(event, Correction) and self.human:
            seq, text = self.human
            return Corrected(seq, event.text if event.text.startswith(text) else text, True, "explicit")
        return None


def findings_in(events: Sequence[Event], settings: Settings) -> list[Finding]:
    """Of a whole session, with its stuck signals."""
    detector, learner, found = Detector(), Learner(), list[Finding]()
    for moment in moments(events):
        found += filter(None, [detector.add(moment, settings.stuck), *learner.add(moment, settings)])
    return [*found, *learner.finish(settings)]
