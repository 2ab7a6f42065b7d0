"""Learns what got an agent past a failed command, and which failures nothing got it past."""

import re

from msgspec import Struct

from evolve.folds.secrets import discreet
from evolve.folds.shell import Command, programs_of
from evolve.ids import digest
from evolve.learning.failures import Failure
from evolve.learning.findings import Lesson
from evolve.learning.lessons.steps import Step, is_safe, quote
from evolve.learning.lessons.terms import terms_of, topics_in

_WITHIN_CALLS = 10
"""Calls after a failure within which a success can be put down to what came between."""
_OPEN = 6
_STUBBORN = 3
"""An error that came this often is worth a record even if no rule can be drawn from it."""

_CHORES = frozenset({"chmod", "cp", "git", "kill", "ln", "mkdir", "mv", "pkill", "rm", "tee", "touch"})
_INSTALLS = frozenset({"install", "add", "i", "ci", "sync"})
_PREPARES = re.compile(
    r"\b(?:install|ci|sync|download|tidy|generate|codegen|build|migrate|seed|init|setup|bootstrap|trust|enable"
    r"|up|start|login|pull|fetch|fmt|format|chmod)\b"
)
_WORD = re.compile(r"[\w-]+")
_CODE = re.compile(
    r"\b(?:(?:[A-Z][a-z]{1,12}){1,4}(?:Error|Exception)|E(?!RROR)[A-Z]{4,20}|[A-Z]{1,3}\d{3,5}"
    r"|(?:Test[A-Z_]|test_)\w{1,80})\b(?!\.)"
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
            if trouble.age > _WITHIN_CALLS:
                self.troubles.remove(trouble)
                lessons += _dead_end(trouble, step.source[0])
        if step.failure and (command := _culprit(step, step.failure)):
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


def _culprit(step: Step, failure: Failure) -> Command | None:
    """Which of a line's commands failed, if that can be told."""
    commands = step.commands
    unparsed = failure.missing and all(failure.missing != command.words[0] for command in commands)
    if unparsed and failure.missing in programs_of(step.line):
        return Command((failure.missing,))
    words = set(_WORD.findall(failure.line))
    named = (
        [command for command in commands if words & set(command.head.split()[1:])]
        or [command for command in commands if command.program in words]
        or commands
    )
    return named[0] if len(named) == 1 else None


def _ended(trouble: _Trouble, step: Step) -> list[Lesson] | None:
    """What a success teaches about a trouble. None if the trouble goes on."""
    for command in step.commands:
        same = command.gist == trouble.command.gist and trouble.failure.cause
        if command == trouble.command or (same and not _drops_fault(command, trouble)):
            return _retried(trouble, step, command)
        if not trouble.failure.of_the_code and _stands_in(command, trouble):
            clean = not trouble.edited and not trouble.since
            return _replaced(trouble, step, command) if clean else _retried(trouble, step, command)
        trouble.since = [*trouble.since[:3], command]
    return None


def _drops_fault(fix: Command, trouble: _Trouble) -> bool:
    """Whether the error names a word of the failed command that `fix` does without."""
    named = set(_WORD.findall(trouble.failure.cause)[-1:])
    return bool(named & set(_WORD.findall(str(trouble.command))) - set(_WORD.findall(str(fix))))


def _stands_in(fix: Command, trouble: _Trouble) -> bool:
    """Whether `fix` is another way of doing what the failed command was for."""
    failed = trouble.command
    if fix.program == failed.program:
        same_target = bool(trouble.failure.cause) and fix.operands[-1:] == failed.operands[-1:] != []
        return fix.head == failed.head or same_target or trouble.failure.missing == failed.program
    if not _INSTALLS.isdisjoint(fix.words[1:]) and _INSTALLS.isdisjoint(failed.words[1:]):
        return False  # it installs what was missing
    if fix.program in _CHORES:
        return False
    if fix.words[-len(failed.words) :] == failed.words:  # a wrapper, as in `uv run`
        return True
    if fix.words[1:] == failed.words[1:] != () or fix.operands[-1:] == failed.operands[-1:] != []:
        return True
    bare = all(command.operands == command.head.split()[1:] for command in (fix, failed))
    return bare and bool(topics_in(terms_of(fix.head)) & topics_in(terms_of(failed.head)) - {"#python"})


def _replaced(trouble: _Trouble, step: Step, fix: Command) -> list[Lesson]:
    failed, failure = trouble.command, trouble.failure
    alike = fix.gist == failed.gist
    if (alike and not _drops_fault(fix, trouble)) or not is_safe(fix):
        return []
    # With no known cause, only something added to the very same command explains why it works.
    added = {*failed.settings, *failed.words} < {*fix.settings, *fix.words} and not failure.transient
    if fix.program == failed.program and not (failure.cause or added):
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
            claims=() if alike else (digest("fails", failed.gist), digest("works", fix.gist)),
            terms=terms_of(f"{failed.head} {fix.head}"),
            errors=(failure.key,),
        )
    ]


def _retried(trouble: _Trouble, step: Step, command: Command) -> list[Lesson]:
    """The command works now, thanks to what came between."""
    failed, failure = trouble.command, trouble.failure
    prepared = [other for other in trouble.since if _PREPARES.search(other.head)]
    steps = prepared or [
        other for other in trouble.since if not trouble.edited and _may_repair(other, trouble)
    ]
    if len(steps) > 2 or not all(map(is_safe, [*steps, command])) or "" in trouble.edited:
        return []
    if trouble.edited and trouble.times < _STUBBORN and not failure.cause:
        return []
    done = [quote(other) for other in steps]
    if trouble.edited:
        done.append("editing " + ", ".join(discreet(name, 60) for name in trouble.edited))
    if not done:
        return []
    works = quote(command) if command.gist != failed.gist else "it"
    return [
        Lesson(
            step.source[0],
            "successful-procedure",
            digest(failure.key, *(other.head for other in steps), *trouble.edited),
            f"When {quote(failed)} failed{_reason(failure)}, {works} worked after {' and '.join(done)}.",
            (*trouble.evidence, step.source),
            # A one-off repair is shown only to an agent that is stuck on the same error.
            weight=0.3 if trouble.edited else 0.5,
            terms=terms_of(failed.head) if prepared and not trouble.edited else (),
            errors=(failure.key,),
        )
    ]


def _may_repair(command: Command, trouble: _Trouble) -> bool:
    """Between a failure and a retry, most commands only probe or keep house."""
    if command.program in (trouble.command.program, "git"):
        return False
    return bool(trouble.failure.cause) or not (trouble.failure.transient or command.program == "rm")


def _dead_end(trouble: _Trouble, seq: int) -> list[Lesson]:
    failed, failure = trouble.command, trouble.failure
    if failure.missing == failed.program and len(failed.program) > 1:
        text, weight = f"`{failed.program}` was not on the PATH here.", 0.4
        claim, terms = failed.program, terms_of(failed.program)
    elif trouble.times >= _STUBBORN and not failure.of_the_code and (reason := _reason(failure)):
        # An outage looks the same, so this takes a second session.
        text, weight = f"{quote(failed)} kept failing here{reason}; trying it again did not help.", 0.3
        claim, terms = failed.gist, terms_of(failed.head)
    else:
        return []
    key, claims = digest(failed.program, failure.missing or failure.key), (digest("fails", claim),)
    evidence = tuple(trouble.evidence)
    return [Lesson(seq, "failure-pattern", key, text, evidence, weight=weight, claims=claims, terms=terms)]


def _reason(failure: Failure) -> str:
    """The error as a known phrase or a code. Other words of a tool's could be read as an order."""
    code = _CODE.search(failure.line)
    words = discreet(failure.cause or (code[0] if code else ""), 90).replace('"', "'").replace("`", "'")
    return words and (f" with {words}" if words.isidentifier() else f' with "{words}"')
