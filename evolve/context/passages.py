"""The pieces of files that the agent has read or written, ranked by how likely it is to quote them again."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from msgspec import Struct

from evolve.context.entries import Entry
from evolve.context.quoting import inert, wrap
from evolve.context.reducers.kinds import NUMBERED
from evolve.folds.actions import Action
from evolve.folds.results import unframed
from evolve.tokens import quarters

_FILE = re.compile(r"(?<![^\s'\"=])[\w./@~-]{1,300}\.[A-Za-z]{1,6}(?![^\s'\";|])")
_PRINTS = re.compile(r"(?:^|[;&|] *)(?:cat|sed|head|tail|nl|bat|type|Get-Content) ")
_SCANNED = 60_000
_LINES = 8
_KEPT = 1500
_QUOTABLE = 20
"""Characters. Shorter lines, such as a closing brace, say nothing about where they are from."""
_HALF_LIFE = 20
"""Messages."""
_WRITTEN = 2.5
"""An agent returns to its own edits more than to what it read."""


class Passage(Struct, array_like=True):
    id: str
    seq: int
    file: str
    written: bool
    lines: list[str]


def _short(path: str) -> str:
    """The same for a file's absolute and relative paths."""
    return "/".join(path[-200:].replace("\\", "/").removeprefix("./").split("/")[-2:])


def printed_file(action: Action) -> str:
    """The file that a shell command prints, which is how some agents read."""
    command = action.command[:2000] if action.kind == "shell" else ""
    found = _FILE.search(command) if _PRINTS.search(command) else None
    return found[0] if found else ""


def file_of(entry: Entry) -> str:
    """The file that a result is the text of, or that its call changed."""
    if not entry.answer or entry.answer.failed:
        return ""
    action = entry.answer.action
    return _short(action.paths[0] if action.kind in ("read", "edit") else printed_file(action))


def _texts(entry: Entry) -> Iterator[tuple[str, str, bool]]:
    if not entry.answer or not (file := file_of(entry)):
        return
    action = entry.answer.action
    if action.kind == "edit":
        for path, text in zip(action.paths, action.writes, strict=True):
            yield _short(path), text[:_SCANNED], True
        return
    text = entry.whole.text[:_SCANNED]
    text = unframed(text)[1] if action.kind == "shell" else text
    yield (
        file,
        "\n".join(NUMBERED.sub("", line) for line in text.split("\n")) if NUMBERED.match(text) else text,
        False,
    )


def _quotable(lines: Sequence[str]) -> list[str]:
    return [line for line in map(str.strip, lines) if len(line) >= _QUOTABLE]


class Passages(Struct):
    kept: list[Passage] = []

    def absorb(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            for file, text, written in _texts(entry):
                if written and entry.answer:
                    self._forget(file, entry.answer.action.quoted, text)
                lines = [line for line in text.split("\n") if len(line) <= 400]
                for start in range(0, len(lines), _LINES):
                    self.kept.append(
                        Passage(entry.id, entry.seq, file, written, lines[start : start + _LINES])
                    )
        del self.kept[:-_KEPT]

    def _forget(self, file: str, old: str, new: str) -> None:
        """Lines that an edit removed must not be shown as if the file still had them."""
        gone = set(_quotable(old.split("\n"))) - set(_quotable(new.split("\n")))
        for passage in self.kept if gone else ():
            if passage.file == file:
                passage.lines = ["…" if line.strip() in gone else line for line in passage.lines]

    def show(self, visible: Sequence[Entry], text: str, now: int, limit: int) -> str:
        """The likeliest passages that `text`, the rest of the context, lacks."""
        touched = {passage.file: passage.seq for passage in self.kept}
        touched |= {file_of(entry): entry.seq for entry in visible}

        def likelihood(index: int) -> float:
            passage = self.kept[index]
            in_use = 1 + 3 / (1 + abs(now - touched[passage.file]) / _HALF_LIFE)
            return (_WRITTEN if passage.written else 1) * in_use / (1 + abs(now - passage.seq) / _HALF_LIFE)

        seen = {NUMBERED.sub("", line).strip() for line in text.split("\n")}
        room, chosen, labelled = 4 * limit, [], set[tuple[str, str]]()
        for index in sorted(range(len(self.kept)), key=likelihood, reverse=True):
            passage = self.kept[index]
            quotable, label = _quotable(passage.lines), (passage.id, passage.file)
            cost = sum(quarters(line) + 1 for line in passage.lines) + 2
            cost += 0 if label in labelled else 55 + quarters(passage.file)
            if cost <= room and 2 * sum(line not in seen for line in quotable) > len(quotable):
                room -= cost
                chosen.append(index)
                labelled.add(label)
                seen.update(quotable)

        shown = []
        for (id, file), run in groupby(
            sorted(chosen), lambda index: (self.kept[index].id, self.kept[index].file)
        ):
            lines, previous = list[str](), None
            for index in run:
                lines += ["…"] * (previous not in (None, index - 1)) + self.kept[index].lines
                previous = index
            body = "\n".join(
                line for line, repeats in groupby(lines) for _ in (repeats if line != "…" else [0])
            )
            shown.append(wrap("file", f"\n{inert(body)}\n", path=file, id=id))
        return "\n".join(shown)
