"""Learns how a project's changes are checked, and which commands carried out a request."""

import re
from itertools import dropwhile, takewhile

from msgspec import Struct

from evolve.folds.secrets import discreet
from evolve.folds.shell import Command
from evolve.ids import digest
from evolve.learning.findings import Lesson
from evolve.learning.lessons.steps import Step, is_safe, quote
from evolve.learning.lessons.terms import terms_of, words_of

_STEPS = 5
_CHECKS = {
    "#test": (
        "run the tests",
        re.compile(r"\b(?:tests?|pytest|jest|vitest|mocha|unittest|rspec|tox|ctest)\b"),
    ),
    "#format": ("format", re.compile(r"\b(?:fmt|format|prettier|black)\b")),
    "#lint": (
        "check the code",
        re.compile(r"\b(?:lint|eslint|ruff|flake8|clippy|vet|typecheck|mypy|tsc|run check)\b"),
    ),
    "#build": ("build", re.compile(r"\b(?:build|compile)\b")),
}
_NARROW = re.compile(r"\.\w+(?:::|$)|^(?:-run|-k|-t|--grep|--filter|--test\w*|install|add)\b|^/|\w/\w")
_PART = re.compile(r":(?!(?:all|ci|unit)\b)")  # as in `lint:docs`
_WHOLE = re.compile(r"all|check|ci|discover|run|src|unit|[./]+|\w+=.*")
_EVERYDAY = frozenset({"cp", "gh", "git", "kill", "ln", "mkdir", "mv", "pkill", "rm", "touch"})
_JOB = re.compile(
    r"(?i)(?:(?:ok|now|please|can you|could you|let's)\W+)*"
    r"(?:(?:re-?)?(?:build|deploy|generate|install|run|start|create|set)"
    r"|bump|cut|export|import|migrate|package|prepare|publish|refresh|release|seed|ship|sync|update"
    r"|upgrade)\b|.{0,8}(?:部署|发布|构建|打包|生成|安装|运行|启动|迁移|更新|升级|同步|导出|导入|初始化)"
)
_LEANS = re.compile(r"(?i)\b(?:this|that|it|these|those|them)\b(?! (?:project|repo))|[这那它\n]")


class Procedures(Struct):
    """Follows one turn."""

    steps: list[tuple[Command, tuple[int, str]]] = []
    """The commands that have worked since the latest edit."""
    edited: bool = False
    failed: bool = False
    """The latest command did."""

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
        if not self.edited and (recipe := _recipe(seq, request, self.steps)):
            return recipe
        checks: dict[str, Lesson] = {}
        for command, source in sorted(self.steps, key=lambda pair: len(pair[0].head)):
            if lesson := _check(seq, command, source):
                checks.setdefault(lesson.terms[0], lesson)  # `make lint` says more than `make lint-docs`
        return list(checks.values())


def _check(seq: int, command: Command, source: tuple[int, str]) -> Lesson | None:
    """A command that checks the whole project. One that names a file or a test was for that task only."""
    head = command.head
    topic = next((topic for topic, (_, pattern) in _CHECKS.items() if pattern.search(head)), None)
    if not topic or command.program in _EVERYDAY or any(map(_NARROW.search, command.words[1:])):
        return None
    if not is_safe(command) or _PART.search(head) or _is_filtered(command):
        return None
    return Lesson(
        seq,
        "successful-procedure",
        digest(head),
        f"To {_CHECKS[topic][0]} here, {quote(command)} worked.",
        (source,),
        weight=0.3 if ":" in head else 0.4,  # the plain name, if there is one, should win
        claims=(digest("works", command.gist),),
        terms=(topic,),
    )


def _is_check(word: str) -> bool:
    return word == "check" or any(pattern.search(word) for _, pattern in _CHECKS.values())


def _is_filtered(command: Command) -> bool:
    """Whether a name follows the check, as in `pnpm test billing`."""
    rest = dropwhile(lambda word: not _is_check(word), (word for word in command.words if word != "--"))
    names = takewhile(lambda word: word[0] != "-", rest)
    return not all(_is_check(name) or _WHOLE.fullmatch(name) for name in names)


def _recipe(seq: int, request: str, steps: list[tuple[Command, tuple[int, str]]]) -> list[Lesson]:
    """A short request that stands by itself, and the few commands that were all it took."""
    if (
        not 2 <= len(steps) <= _STEPS
        or len(request) > 120
        or _LEANS.search(request)
        or not _JOB.match(request)
    ):
        return []
    request, commands = discreet(request, 120).rstrip(".!?。"), [command for command, _ in steps]
    routine = all(command.program in _EVERYDAY for command in commands)
    fumbled = len({command.head for command in commands}) < len(commands)
    if routine or fumbled or not words_of(request) or not all(map(is_safe, commands)):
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
