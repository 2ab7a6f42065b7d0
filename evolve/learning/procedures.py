"""Learns how a project's changes are checked, and which commands carried out a request."""

import re

from msgspec import Struct

from evolve.ids import digest
from evolve.learning.commands import Command
from evolve.learning.corrections import own_words
from evolve.learning.findings import Lesson
from evolve.learning.secrets import discreet
from evolve.learning.steps import Step, is_safe, quote
from evolve.learning.terms import terms_of, topics_in, words_of

_STEPS = 5
_PURPOSES = {
    "#test": "run the tests",
    "#lint": "lint",
    "#format": "format",
    "#build": "build",
}
_NARROW = re.compile(r"\.\w+(?:::|$)|^(?:-run|-k|-t|--grep|--filter|--test\w*)\b|^/|\w/\w")
_EVERYDAY = frozenset("cp gh git kill ln mkdir mv pkill touch".split())
_LEANS = re.compile(r"(?i)\b(?:this|that|it|these|those|them|again|yes|yeah|continue)\b|[?？这那它\n]|继续")


class Procedures(Struct):
    """Follows one turn."""

    steps: list[tuple[Command, tuple[int, str]]] = []
    """The commands that have worked since the latest edit."""
    edited: bool = False
    failed: bool = False
    """The latest command failed, or the turn did too much to be one procedure."""

    def add(self, step: Step) -> None:
        if step.edited:
            self.steps, self.edited = [], True
        elif step.commands:
            self.failed = step.failure is not None
            others = [pair for pair in self.steps if pair[0] not in step.commands]
            self.steps = (
                others if self.failed else [*others, *((c, step.source) for c in step.commands)][-20:]
            )

    def close(self, seq: int, request: str) -> list[Lesson]:
        if self.failed or not self.steps:
            return []
        steps = [pair for pair in self.steps if pair[0].program not in _EVERYDAY]
        if not self.edited and (recipe := _recipe(seq, request, steps)):
            return recipe
        return [lesson for command, source in steps for lesson in _check(seq, command, source)]


def _check(seq: int, command: Command, source: tuple[int, str]) -> list[Lesson]:
    """A command that checks the whole project. One that names a file or a test was for that task only."""
    if any(map(_NARROW.search, command.words[1:])) or not is_safe(command):
        return []
    topics = topics_in(terms_of(command.head)) & _PURPOSES.keys()
    if len(topics) != 1 or {"install", "add"} & set(command.words):
        return []
    topic = topics.pop()
    return [
        Lesson(
            seq,
            "successful-procedure",
            digest(command.head),
            f"To {_PURPOSES[topic]} here, {quote(command)} worked.",
            (source,),
            weight=0.4,
            claims=(digest("works", command.gist),),
            terms=(topic,),
        )
    ]


def _recipe(seq: int, request: str, steps: list[tuple[Command, tuple[int, str]]]) -> list[Lesson]:
    """A short request that stands by itself, and the few commands that were all it took."""
    if not 2 <= len(steps) <= _STEPS or len(request) > 120 or _LEANS.search(request):
        return []
    request, commands = discreet(own_words(request), 120).rstrip(".!。"), [command for command, _ in steps]
    if (
        not words_of(request)
        or len({c.head for c in commands}) < len(commands)
        or not all(map(is_safe, commands))
    ):
        return []
    return [
        Lesson(
            seq,
            "successful-procedure",
            digest(*(command.head for command in commands)),
            f'For "{request}", this worked: {", then ".join(map(quote, commands))}.',
            tuple(dict.fromkeys(source for _, source in steps)),
            weight=0.45,
            claims=tuple(digest("works", command.gist) for command in commands),
            terms=terms_of(request),
        )
    ]
