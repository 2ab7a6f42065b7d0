"""Noticing that the agent has fetched again what was hidden from it, so that it is not hidden again."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from zlib import crc32

from msgspec import Struct

from evolve import regex
from evolve.context.entries import Entry
from evolve.context.passages import delegated_change, file_of, is_at
from evolve.context.plans import is_planner
from evolve.context.quoting import inert, wrap
from evolve.context.reducers.kinds import NUMBERED
from evolve.events import Reread
from evolve.folds.results import unframed
from evolve.folds.shell import only_looks, programs_of, rewritten_by
from evolve.tokens import head, tokens

_WORD = regex.lazy(r"[A-Z]?[a-z]+")
_FETCHES = {"get", "list", "read", "fetch", "search", "find", "show", "view", "query", "describe"}
_ACTS = {"add", "create", "delete", "edit", "remove", "save", "send", "set", "submit", "update", "write"}
"""Words in a tool's name. One that acts gives the same receipt each time."""
_REMINDER = regex.lazy(r"(?ms)^<system-reminder>.*?(?:</system-reminder>|\Z)")
_SCANNED = 60_000
_LINES, _SOURCES = 6000, 400
_TELLING = 60
"""Characters. A shorter result, such as a host's note that there was no output, recurs by chance."""
_CUTS = 3
"""For how many cuts it is kept, unless it is fetched once more."""


class Wanted(Struct, array_like=True):
    file: str
    text: str
    program: str
    """That printed it, if it is no file's text."""
    cuts: int = _CUTS


class Hidden(Struct):
    """Results are known by some of their lines, so a part of a file counts, and a changed file does not."""

    lines: dict[int, str] = {}
    """By a line's hash, the result that had it."""
    hiders: dict[str, str] = {}
    """By message, the summary that hides it, or else the name of the reducer."""
    wanted: dict[str, Wanted] = {}
    """By the result that brought it back."""

    def hide(self, entries: Iterable[Entry], hider: str) -> None:
        for entry in entries:
            self.hiders[entry.id] = hider
            self.lines |= dict.fromkeys(_sample(entry.whole.text) if _looks(entry) else (), entry.id)
        if len(self.lines) > 1.5 * _LINES or len(self.hiders) > 1.5 * _SOURCES:
            self.hiders = dict(list(self.hiders.items())[-_SOURCES:])
            self.lines = {line: id for line, id in list(self.lines.items())[-_LINES:] if id in self.hiders}

    def show(self, text: str) -> None:
        """The model can see this."""
        for line in _sample(text) if self.lines else ():
            self.lines.pop(line, None)

    def fetched_by(self, result: Entry) -> Reread | None:
        if not (self.hiders and result.answer) or result.answer.failed:
            return None
        if "lcm_expand" in result.answer.tool:
            sources = [id for id in re.findall(r"msg_\w+", result.answer.arguments) if id in self.hiders][:1]
        else:
            sample = _sample(result.whole.text) if _looks(result) else set()
            found = Counter(self.lines[line] for line in sorted(sample & self.lines.keys()))
            sources = [id for id, _ in found.most_common(1) if 2 * found.total() > len(sample)]
        return next(
            (Reread(id="", message_id=result.id, source=id, hidden_by=self.hiders[id]) for id in sources),
            None,
        )

    def want(self, result: Entry) -> None:
        self.show(text := result.whole.text[:_SCANNED])
        self.wanted = {id: old for id, old in list(self.wanted.items())[-7:] if old.text != text}
        file, programs = file_of(result), _programs(result)
        self.wanted[result.id] = Wanted(file, text, programs[-1] if programs and not file else "")

    def outdate(self, result: Entry) -> None:
        if self.wanted and result.answer and not result.answer.failed:
            self.wanted = {id: old for id, old in self.wanted.items() if not _outdates(result, old)}

    def age(self, visible: Sequence[Entry]) -> None:
        """At a cut."""
        for id in self.wanted.keys() - {entry.id for entry in visible}:
            self.wanted[id].cuts -= 1
        self.wanted = {id: old for id, old in self.wanted.items() if old.cuts}

    def kept(self, visible: Sequence[Entry], limit: int) -> list[str]:
        """The latest first, and whole if they fit."""
        shown, ids = list[str](), {entry.id for entry in visible}
        for id, old in reversed(self.wanted.items()):
            if id not in ids and limit > 100 and (not shown or tokens(old.text) < limit - 30):
                start = head(old.text, limit - 30)
                text = start if start == old.text else start.rpartition("\n")[0] + "\n…"
                shown.append(
                    wrap("file", f"\n{inert(text)}\n", **({"path": old.file} if old.file else {}), id=id)
                )
                limit -= tokens(shown[-1])
        return shown


def _programs(result: Entry) -> list[str]:
    action = result.answer.action if result.answer else None
    return programs_of(action.command) if action and action.kind == "shell" else []


def _outdates(result: Entry, old: Wanted) -> bool:
    """An edit does so to its file and to a search's hits in it, as `git commit` does to `git status`."""
    assert result.answer
    if result.answer.action.kind == "edit":
        file = file_of(result)
        return old.file == file if old.file else bool(file) and f"{file}:" in old.text
    if result.answer.task:
        return bool(old.file) and delegated_change(result, old.file)
    if old.file and result.answer.action.kind == "shell":
        return any(is_at(old.file, place) for place, _ in rewritten_by(result.answer.action.command))
    return old.program in _programs(result) and not _looks(result)


def _looks(result: Entry) -> bool:
    """Running a test again is no sign of having forgotten its output."""
    if not (answer := result.answer) or answer.action.kind in ("edit", "recall"):
        return False
    if answer.action.kind == "shell":
        return only_looks(answer.action.command)
    words = set(map(str.lower, _WORD.findall(answer.tool)))
    return bool(words & _FETCHES) or not (words & _ACTS or answer.task or is_planner(answer.tool))


def _sample(text: str) -> set[int]:
    """A quarter of its telling lines, or all of a few."""
    if len(output := _REMINDER.sub("", unframed(text[:_SCANNED])[1])) < _TELLING:
        return set()
    lines = (NUMBERED.sub("", line).strip() for line in output.split("\n"))
    hashes = {crc32(line.encode()) for line in lines if len(line) >= 30}
    return {value for value in hashes if value % 4 == 0} or hashes
