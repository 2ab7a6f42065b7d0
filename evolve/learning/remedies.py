"""Learns what got an agent past a failed command, and which failures nothing got it past."""

import re

from msgspec import Struct

from evolve.ids import digest
from evolve.learning.commands import Command
from evolve.learning.failures import Failure
from evolve.learning.findings import Lesson
from evolve.learning.secrets import discreet
from evolve.learning.steps import Step, is_safe, quote
from evolve.learning.terms import terms_of, topics_in

_PATIENCE = 10
"""Calls after a failure within which a success can be put down to what came between."""
_OPEN = 6
_STUBBORN = 3
"""An error that came this often is worth a record even if no rule can be drawn from it."""

_CHORES = frozenset("chmod cp git kill ln mkdir mv pkill rm tee touch".split())
_PREPARES = re.compile(
    r"\b(?:install|ci|sync|download|tidy|generate|codegen|build|migrate|init|setup|trust|up|start|fetch|chmod)\b"
)
_CODE = re.compile(
    r"\b(?:(?:[A-Z][a-z]{1,12}){1,4}(?:Error|Exception)|E(?!RROR)[A-Z]{4,20}|[A-Z]{1,3}\d{3,5})\b"
)


class _Trouble(Struct):
    """A command that has failed and not yet worked."""

    command: Command
    failure: Failure
    evidence: list[tuple[int, str]]
    times: int = 1
    age: int = 0
    since: list[Command] = []
    """What has worked since it last failed."""
    edited: list[str] = []


class Remedies(Struct):
    troubles: list[_Trouble] = []

    def add(self, step: Step) -> list[Lesson]:
        lessons = []
        for trouble in list(self.troubles):
            trouble.age += 1
            if step.edited:
                trouble.edited = list(dict.fromkeys([*trouble.edited, *step.edited]))[:4]
            elif step.commands and not step.failure and (ended := _ended(trouble, step)) is not None:
                self.troubles.remove(trouble)
                lessons += ended
                continue
            if trouble.age > _PATIENCE:
                self.troubles.remove(trouble)
                lessons += _dead_end(trouble, step.source[0])
        if step.failure and (command := _culprit(step.commands, step.failure)):
            self._failed(command, step.failure, step.source)
        return lessons

    def close(self, seq: int) -> list[Lesson]:
        troubles, self.troubles = self.troubles, []
        return [lesson for trouble in troubles for lesson in _dead_end(trouble, seq)]

    def _failed(self, command: Command, failure: Failure, source: tuple[int, str]) -> None:
        for trouble in self.troubles:
            if trouble.failure.key == failure.key and trouble.command.program == command.program:
                trouble.times += 1
                trouble.evidence = [*trouble.evidence[:2], source]
                trouble.age, trouble.since, trouble.edited = 0, [], []
                return
        self.troubles = [*self.troubles[1 - _OPEN :], _Trouble(command, failure, [source])]


def _culprit(commands: tuple[Command, ...], failure: Failure) -> Command | None:
    """Which of a line's commands failed, if that can be told."""
    named = [command for command in commands if command.program in failure.line] or commands
    return named[0] if len(named) == 1 else None


def _ended(trouble: _Trouble, step: Step) -> list[Lesson] | None:
    """What a success teaches about a trouble. None if the trouble goes on."""
    for command in step.commands:
        if command == trouble.command:
            return _retried(trouble, step)
        if _stands_in(command, trouble):
            clean = not trouble.edited and not trouble.since
            return _replaced(trouble, command, step) if clean else _retried(trouble, step, command)
        trouble.since = [*trouble.since[:3], command]
    return None


def _stands_in(fix: Command, trouble: _Trouble) -> bool:
    """Whether `fix` is another way of doing what the failed command was for."""
    failed = trouble.command
    if fix.program == failed.program:
        return fix.head == failed.head or fix.operands[-1:] == failed.operands[-1:] != []
    if failed.program in fix.words and fix.words[fix.words.index(failed.program) :] == failed.words:
        return not {"install", "add"} & set(fix.words[: -len(failed.words)])  # a wrapper, as in `uv run`
    if fix.program in _CHORES or (
        "install" in fix.words and not {"install", "add", "i", "ci"} & {*failed.words}
    ):
        return False
    if fix.words[1:] == failed.words[1:] != () or fix.operands[-1:] == failed.operands[-1:] != []:
        return True
    return bool(topics_in(terms_of(fix.head)) & topics_in(terms_of(failed.head)) - {"#python"})


def _replaced(trouble: _Trouble, fix: Command, step: Step) -> list[Lesson]:
    failed, failure = trouble.command, trouble.failure
    same_work = fix.program != failed.program or fix.operands[-1:] == failed.operands[-1:] or failure.cause
    if fix.gist == failed.gist or failure.of_the_code or not same_work or not is_safe(fix):
        return []
    if failure.transient and fix.program == failed.program:
        return []
    text = f"{quote(failed)} fails here{_reason(failure)}; {quote(fix)} worked."
    return [
        Lesson(
            step.source[0],
            "failure-pattern",
            digest(failed.head, fix.gist),
            text,
            (*trouble.evidence, step.source),
            weight=0.6 if failure.cause or fix.program != failed.program else 0.45,
            claims=(digest("fails", failed.gist), digest("works", fix.gist)),
            terms=terms_of(f"{failed.head} {fix.head}"),
            errors=(failure.key,),
        )
    ]


def _retried(trouble: _Trouble, step: Step, command: Command | None = None) -> list[Lesson]:
    """The command works now, thanks to what came between."""
    failed, failure = trouble.command, trouble.failure
    steps = [other for other in trouble.since if _PREPARES.search(other.head)]
    lasting = bool(steps) and not trouble.edited and not failure.of_the_code
    if not lasting:
        steps = trouble.since
    if not lasting and (trouble.times < _STUBBORN or not (steps or trouble.edited)):
        return []
    if len(steps) > 2 or not all(map(is_safe, [*steps, command or failed])):
        return []
    done = [quote(other) for other in steps]
    if trouble.edited:
        done.append("editing " + ", ".join(discreet(name, 60) for name in trouble.edited))
    works = quote(command) if command and command.gist != failed.gist else "it"
    return [
        Lesson(
            step.source[0],
            "successful-procedure",
            digest(failure.key, *(other.head for other in steps), *trouble.edited),
            f"When {quote(failed)} failed{_reason(failure)}, {works} worked after {' and '.join(done)}.",
            (*trouble.evidence, step.source),
            weight=0.5,
            # A one-off repair has no terms: it is shown only to an agent that is stuck on the same error.
            terms=terms_of(failed.head) if lasting else (),
            errors=(failure.key,),
        )
    ]


def _dead_end(trouble: _Trouble, seq: int) -> list[Lesson]:
    failed, failure = trouble.command, trouble.failure
    if trouble.times < _STUBBORN or failure.of_the_code or not (reason := _reason(failure)):
        return []
    return [
        Lesson(
            seq,
            "failure-pattern",
            digest(failed.program, failure.key),
            f"{quote(failed)} kept failing here{reason}; trying it again did not help.",
            tuple(trouble.evidence),
            weight=0.3,  # an outage looks the same, so it takes a second session
            claims=(digest("fails", failed.gist),),
            terms=terms_of(failed.head),
        )
    ]


def _reason(failure: Failure) -> str:
    """The error as a known phrase or a code. Other words of a tool's could be read as an order."""
    code = _CODE.search(failure.line)
    words = discreet(failure.cause or (code[0] if code else ""), 90).replace('"', "'").replace("`", "'")
    return words and (f" with {words}" if words.isidentifier() else f' with "{words}"')
