"""Gathers the lessons of one session."""

from msgspec import Struct, field, structs

from evolve.events import Injection, Message, SessionStarted
from evolve.folds.secrets import discreet, whole
from evolve.folds.timeline import Moment
from evolve.ids import digest
from evolve.learning.corrections.wording import own_words
from evolve.learning.failures import failure_of
from evolve.learning.findings import Corrected, Lesson
from evolve.learning.lessons import rules
from evolve.learning.lessons.procedures import Procedures
from evolve.learning.lessons.remedies import Remedies
from evolve.learning.lessons.steps import Step, Steps
from evolve.learning.lessons.terms import terms_of, touched_by

_REQUEST = 700
_AROUND = 500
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
    proposed: str = ""
    """The end of what the agent last said in this task."""
    opening: str = ""
    """The start of the task's first message."""
    acted: bool = False
    taught: list[Lesson] = []
    """What the latest message teaches, until the agent's reply tells more of its subject."""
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

    def add(self, moment: Moment, corrected: Corrected | None) -> list[Lesson]:
        event = moment.event
        lessons: list[Lesson] = []
        self.seq = moment.seq
        if self.held:
            lessons, self.held = [] if corrected and corrected.explicit else self._stamped(self.held), []
        if moment.task != self.task:
            lessons += self.close()
            self.task, self.offered, self.request, self.corrects = moment.task, (), "", False
            self.proposed, self.opening, self.acted = "", "", False
        self.at = event.at or self.at
        if moment.result and not moment.result.only_wraps:
            lessons += self._stamped(
                self._step(self.steps.add(moment, moment.result, failure_of(moment.result)))
            )
        elif isinstance(event, Message):
            if event.origin == "human" and not event.aside:
                if not corrected:
                    self.held = self.procedures.close(self.seq, self.request)
                lessons += self._answered("")
                self.procedures, self.human = Procedures(), (moment.seq, event.id)
                self.earlier = self.earlier if self.corrects else self.request
                self.request, self.corrects = event.text[:_REQUEST], False
                self.opening = self.opening or event.text[:300]
                self._read(event.text, "correction" if corrected else "reply" if self.acted else "opening")
            elif event.origin == "model" and not event.aside:
                lessons += self._answered(event.text) if event.text and self.taught else []
                self.proposed, self.acted = event.text[-_AROUND:] or self.proposed, True
        elif isinstance(event, Injection):
            shown = [source for source in event.sources if source.startswith("exp_")]
            self.offered = tuple(dict.fromkeys([*self.offered, *shown]))[-50:]
        elif isinstance(event, SessionStarted):
            self.project, self.platform = event.project, event.platform
            self.parent_id = event.parent_id if event.relation != "rollover" else None
        if corrected:
            self.corrects = True
            if corrected.explicit:
                self._read(corrected.text, "declared")
            if self.offered:
                terms = terms_of(discreet(corrected.text, 300))
                letdown = Lesson(self.seq, "correction", "", "", (self.human,), "unhelpful", terms=terms)
                lessons += self._stamped([letdown])
        return lessons

    def close(self) -> list[Lesson]:
        """End the task."""
        lessons = self.held + self.procedures.close(self.seq, self.request) + self.remedies.close(self.seq)
        self.held, self.procedures = [], Procedures()
        return self._stamped(lessons) + self._answered("")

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

    def _read(self, text: str, occasion: rules.Occasion) -> None:
        self.taught = rules.lessons_of(text, self.human, occasion)
        if self.taught:
            about = _subject(self.request, self.earlier[:300], self.proposed, self.opening)
            answered = rules.answered(self.proposed, self.earlier, corrects=occasion != "reply")
            self.taught = self._stamped(
                [structs.replace(lesson, request=about, answered=answered) for lesson in self.taught]
            )

    def _answered(self, reply: str) -> list[Lesson]:
        taught, self.taught = self.taught, []
        more = _subject(reply[:_AROUND]) if taught else ()
        return [
            structs.replace(lesson, seq=self.seq, request=tuple(dict.fromkeys(lesson.request + more)))
            for lesson in taught
        ]

    def _stamped(self, lessons: list[Lesson]) -> list[Lesson]:
        return [
            structs.replace(
                lesson,
                seq=self.seq,
                offered=self.offered,
                touches=touched_by(lesson.text) if lesson.terms and lesson.text else (),
                at=self.at,
                project=lesson.project or self.project,
                platform=self.platform,
                parent_id=self.parent_id,
            )
            for lesson in lessons
        ]


def _subject(*texts: str) -> tuple[str, ...]:
    return terms_of(whole(" ".join(map(own_words, texts))))
