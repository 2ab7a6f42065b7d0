"""Gathers the lessons of one session."""

from msgspec import Struct, field, structs

from evolve.events import Injection, Message, SessionStarted
from evolve.folds.secrets import discreet
from evolve.folds.timeline import Moment
from evolve.ids import digest
from evolve.learning.failures import Failure
from evolve.learning.findings import Corrected, Lesson
from evolve.learning.lessons import rules
from evolve.learning.lessons.procedures import Procedures
from evolve.learning.lessons.remedies import Remedies
from evolve.learning.lessons.steps import Step, Steps
from evolve.learning.lessons.terms import terms_of

_REQUEST = 700
_REMEMBERED = 200


class Miner(Struct):
    project: str | None = None
    platform: str | None = None
    parent_id: str | None = None
    task: int = 0
    seq: int = -1
    at: int | None = None
    request: str = ""
    """The start of the human's latest message."""
    earlier: str = ""
    """And of the request before it, to which a correction, or a run of them, belongs."""
    corrects: bool = False
    """The latest message is a correction."""
    human: tuple[int, str] = (-1, "")
    held: list[Lesson] = []
    """The last turn's procedures, until it is clear that the human's reply is no correction."""
    offered: tuple[str, ...] = ()
    outcomes: dict[str, bool] = {}
    """Whether each way of running a command last worked. Only a change is worth an observation."""
    steps: Steps = field(default_factory=Steps)
    remedies: Remedies = field(default_factory=Remedies)
    procedures: Procedures = field(default_factory=Procedures)

    def add(self, moment: Moment, failure: Failure | None, corrected: Corrected | None) -> list[Lesson]:
        event = moment.event
        lessons: list[Lesson] = []
        self.seq = moment.seq
        if self.held:
            lessons, self.held = [] if corrected and corrected.explicit else self._stamped(self.held), []
        if moment.task != self.task:
            lessons += self.close()
            self.task, self.offered, self.request, self.corrects = moment.task, (), "", False
        self.at = event.at or self.at
        if moment.result and not moment.result.only_wraps:
            lessons += self._stamped(self._step(self.steps.add(moment, moment.result, failure)))
        elif isinstance(event, Message):
            if event.origin == "human" and not event.aside:
                if not corrected:
                    self.held = self.procedures.close(self.seq, self.request)
                self.procedures, self.human = Procedures(), (moment.seq, event.id)
                self.earlier = self.earlier if self.corrects else self.request
                self.request, self.corrects = event.text[:_REQUEST], False
        elif isinstance(event, Injection):
            shown = [source for source in event.sources if source.startswith("exp_")]
            self.offered = tuple(dict.fromkeys([*self.offered, *shown]))[-20:]
        elif isinstance(event, SessionStarted):
            self.project, self.platform = event.project, event.platform
            self.parent_id = event.parent_id if event.relation != "rollover" else None
        if corrected:
            self.corrects = True
            lessons += self._stamped(self._corrected(corrected))
        return lessons

    def close(self) -> list[Lesson]:
        """End the task."""
        lessons = self.held + self.procedures.close(self.seq, self.request) + self.remedies.close(self.seq)
        self.held, self.procedures = [], Procedures()
        return self._stamped(lessons)

    def _step(self, step: Step) -> list[Lesson]:
        self.procedures.add(step)
        lessons, failure = self.remedies.add(step), step.failure
        if failure and self.offered and step.commands:
            lessons.append(
                Lesson(
                    self.seq, "failure-pattern", "", "", (step.source,), "unhelpful", errors=(failure.key,)
                )
            )
        if failure and (not failure.cause or len(step.commands) > 1):
            return lessons  # a test that fails is no fault of the command that ran it
        worked = failure is None
        programs = [command.program for command in step.commands if worked]
        for gist in [*programs, *(command.gist for command in step.commands)]:
            if self.outcomes.pop(gist, None) != worked:
                claim = digest("fails" if worked else "works", gist)
                lessons.append(Lesson(self.seq, "failure-pattern", claim, "", (step.source,), "contradicts"))
            self.outcomes[gist] = worked
            if len(self.outcomes) > _REMEMBERED:
                del self.outcomes[next(iter(self.outcomes))]
        return lessons

    def _corrected(self, corrected: Corrected) -> list[Lesson]:
        lessons = rules.lessons_of(corrected.text, self.human, self.earlier, explicit=corrected.explicit)
        if self.offered:
            terms = terms_of(discreet(corrected.text, 300))
            lessons.append(Lesson(self.seq, "correction", "", "", (self.human,), "unhelpful", terms=terms))
        return lessons

    def _stamped(self, lessons: list[Lesson]) -> list[Lesson]:
        return [
            structs.replace(
                lesson,
                seq=self.seq,
                offered=self.offered,
                at=self.at,
                project=self.project,
                platform=self.platform,
                parent_id=self.parent_id,
            )
            for lesson in lessons
        ]
