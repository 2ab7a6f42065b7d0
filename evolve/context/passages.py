"""The pieces of files that the agent has read or written, ranked by how likely it is to quote them again."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from heapq import heappop, heappush
from itertools import chain, groupby
from operator import attrgetter

from msgspec import Struct, structs

from evolve import regex
from evolve.context.entries import Answer, Entry
from evolve.context.names import names_in
from evolve.context.quoting import inert, wrap
from evolve.context.reducers.kinds import NUMBERED
from evolve.folds.actions import Action, parse_arguments
from evolve.folds.results import unframed
from evolve.folds.shell import rewritten_by
from evolve.tokens import quarters

_FILE = regex.lazy(r"(?<![^\s'\"=])(?!\S*\w\.\.)[\w./@~-]{1,300}\.[A-Za-z]{1,6}(?![^\s'\";|])")
_PRINTS = regex.lazy(
    r"(?:^|[;&|] *)(?:cat|sed(?! -i)|head|tail|nl|bat|type|Get-Content) (?!>|<<)((?:'[^']*'|[^;&|>])*)"
)
_CHANGES = regex.lazy(r"(?i)\b(?:fix|refactor|implement|rewrite|update|remove|rename|edit|migrate|apply)\b")
_PRINTS_ALL = regex.lazy(r"(?:cd \S+ && )?(?:cat(?: -n)?|nl(?: -ba)?) [^\s|;&]+")
_OVERWRITES = regex.lazy(r"(?i)write|create|save")
_REMINDER = "\n<system-reminder>"
_SCANNED = 60_000
_LINES = 4
_KEPT = 3000
_QUOTABLE = 20
"""Characters. Shorter lines, such as a closing brace, say nothing about where they are from."""
_FRAGMENT = 4
"""Characters. Less of a line is part of too many others."""
_HALF_LIFE = 20
"""Messages."""
_IN_PLAY = 200
"""A file that was not touched for so many messages is no longer being worked on."""
_NAMES = 12
"""Characters of a passage that one such name is worth."""
_WRITTEN = 2
"""An agent returns to its own edits more than to what it read."""


class FilePiece(Struct, array_like=True, gc=False):
    id: str
    seq: int
    file: str
    written: bool
    lines: list[str]
    path: str
    """Enough of it to tell the file from its namesake in another project."""


def _short(path: str, parts: int = 2) -> str:
    """By default, the same for a file's absolute and relative paths."""
    return "/".join(path[-200:].replace("\\", "/").removeprefix("./").split("/")[-parts:])


def printed_file(action: Action) -> str:
    """The file that a shell command prints, which is how some agents read."""
    command = action.command[:2000] if action.kind == "shell" else ""
    return next((found[0] for words in _PRINTS.findall(command) if (found := _FILE.search(words))), "")


def file_of(entry: Entry) -> str:
    """The file that a result is the text of, or that its call changed."""
    return _short(_path_of(entry))


def _path_of(entry: Entry) -> str:
    if not entry.answer or entry.answer.failed:
        return ""
    action = entry.answer.action
    return action.paths[0] if action.kind in ("read", "edit") else printed_file(action)


def delegated_change(entry: Entry, path: str) -> bool:
    """Whether it is the report of a subagent that was to change things, and names the file."""
    answer = entry.answer
    return bool(answer and _CHANGES.search(answer.task) and _short(path) in entry.whole.text[:_SCANNED])


def is_at(file: str, place: str) -> bool:
    """Whether a command's path names it or its folder, from whichever folder it starts."""
    return place == "." or f"/{_short(place)}/" in f"/{file}/" or place.endswith(f"/{file}")


def _is_whole(answer: Answer) -> bool:
    """Whether the call asked for all of a file."""
    if answer.action.kind == "shell":
        return bool(_PRINTS_ALL.fullmatch(answer.action.command))
    given = parse_arguments(answer.arguments).values()
    return all(isinstance(value, str) and not value[:1].isdigit() for value in given)


def _texts(entry: Entry) -> Iterator[tuple[str, str, bool]]:
    if not entry.answer or not (file := _path_of(entry)):
        return
    action = entry.answer.action
    if action.kind == "edit":
        for path, text in zip(action.paths, action.writes, strict=True):
            yield path, text[:_SCANNED], True
        return
    text = entry.whole.text[:_SCANNED].partition(_REMINDER)[0]
    text = unframed(text)[1] if action.kind == "shell" else text
    yield (
        file,
        "\n".join(NUMBERED.sub("", line) for line in text.split("\n")) if NUMBERED.match(text) else text,
        False,
    )


def _quotable(lines: Sequence[str]) -> list[str]:
    return [line for line in map(str.strip, lines) if len(line) >= _QUOTABLE]


def _stripped(text: str) -> set[str]:
    """Its lines, but for those that are only brackets."""
    return {line for line in map(str.strip, text.split("\n")) if line.strip("()[]{},;…")}


class Passages(Struct):
    files: dict[str, list[FilePiece]] = {}

    def absorb(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            self._outdate(entry, texts := list(_texts(entry)))
            for path, text, written in texts:
                source, place = (entry.id, entry.seq, _short(path), written), _short(path, 4)
                lines = [line for line in text.split("\n") if len(line) <= 400]
                self.files.setdefault(_short(path), []).extend(
                    FilePiece(*source, lines[start : start + _LINES], place)
                    for start in range(0, len(lines), _LINES)
                )
        if sum(map(len, self.files.values())) > 2 * _KEPT:
            self.files = _by_file(self._latest())

    def _latest(self) -> list[FilePiece]:
        return sorted(chain(*self.files.values()), key=attrgetter("seq"))[-_KEPT:]

    def _outdate(self, entry: Entry, texts: Iterable[tuple[str, str, bool]]) -> None:
        """What a file no longer has must not be shown as if it did."""
        if not (answer := entry.answer):
            return
        action = answer.action
        if answer.task:
            self.files = {file: old for file, old in self.files.items() if not delegated_change(entry, file)}
        elif action.kind == "shell":
            for place, clue in rewritten_by(action.command):
                self._rewrite(place, clue)
        for path, text, written in texts:
            pieces = self._of(path)
            if written and action.quoted:
                _edit(pieces, action.quoted, text, "*** Begin Patch" in answer.arguments)
            elif written and _OVERWRITES.search(answer.tool):
                gone = {piece.path for piece in pieces}
                self.files[_short(path)] = [p for p in self.files.get(_short(path), ()) if p.path not in gone]
            elif not written and _is_whole(answer):
                known, now = _lines(pieces), _stripped(text)
                if known & now:  # else it is a host's note, such as that the file has not changed
                    _forget(pieces, known - now)

    def _of(self, path: str) -> list[FilePiece]:
        """Not those of its namesake in another folder."""
        ours = f"/{_short(path, 4)}"
        pieces = self.files.get(_short(path), ())
        return [p for p in pieces if ours.endswith(f"/{p.path}") or f"/{p.path}".endswith(ours)]

    def _rewrite(self, place: str, clue: str) -> None:
        paths = {old.path for old in chain(*self.files.values()) if old.written or place != "."}
        for pieces in (self._of(path) for path in paths if is_at(path, place)):
            _forget(pieces, {line for line in _lines(pieces) if clue.strip() in line})

    def show(self, visible: Sequence[Entry], text: str, limit: int) -> str:
        """The likeliest passages that `text`, the rest of the context, lacks."""
        current = Passages(_by_file(map(structs.replace, self._latest())))
        for entry in visible:
            current._outdate(entry, _texts(entry))
        kept = current._latest()
        by_path, shown = defaultdict[str, list[int]](list), []
        for index in sorted(_chosen(kept, _likelihoods(kept, visible), text, limit)):
            by_path[kept[index].path].append(index)
        for path, run in by_path.items():
            lines, previous = list[str](), None
            for index in run:
                lines += ["…"] * (previous not in (None, (kept[index].id, index - 1))) + kept[index].lines
                previous = kept[index].id, index
            body = "\n".join(
                line for line, repeats in groupby(lines) for _ in (repeats if line != "…" else [0])
            )
            shown.append(wrap("file", f"\n{inert(body)}\n", path=path, latest=kept[run[-1]].id))
        return "\n".join(shown)


def _edit(pieces: Sequence[FilePiece], old: str, new: str, is_patch: bool) -> None:
    """A patch quotes whole lines. Another edit may quote a part of one."""
    known, gone = _lines(pieces), _stripped(old) - _stripped(new)
    if "\n" not in old + new and not is_patch and sum(old.strip() in line for line in known) == 1:
        for piece in pieces:
            piece.lines = [line.replace(old, new) for line in piece.lines]
    parts = [part for part in gone - known if len(part) >= _FRAGMENT and not is_patch]
    _forget(pieces, gone | {line for line in known for part in parts if part in line})


def _lines(pieces: Sequence[FilePiece]) -> set[str]:
    return _stripped("\n".join(line for piece in pieces for line in piece.lines))


def _forget(pieces: Sequence[FilePiece], gone: set[str]) -> None:
    for piece in pieces if gone else ():
        piece.lines = ["…" if line.strip() in gone else line for line in piece.lines]


def _by_file(pieces: Iterable[FilePiece]) -> dict[str, list[FilePiece]]:
    files: dict[str, list[FilePiece]] = {}
    for piece in pieces:
        files.setdefault(piece.file, []).append(piece)
    return files


def _likelihoods(kept: Sequence[FilePiece], visible: Sequence[Entry]) -> dict[int, float]:
    """By index, for the passages of the files that are still in use."""
    touched = {passage.file: passage.seq for passage in kept} | {file_of(e): e.seq for e in visible}
    now = max(touched.values(), default=0)
    return {
        index: (_WRITTEN if passage.written else 1)
        * (1 + 3 / (1 + idle / _HALF_LIFE))
        / (1 + (now - passage.seq) / _HALF_LIFE)
        for index, passage in enumerate(kept)
        if (idle := now - touched[passage.file]) <= _IN_PLAY
    }


def _chosen(kept: Sequence[FilePiece], likely: dict[int, float], text: str, limit: int) -> Iterator[int]:
    """A passage counts for more if it shows a name that those files use much, and that the context lacks."""
    names, weights = (
        {index: names_in("\n".join(kept[index].lines)) for index in likely},
        defaultdict[str, float](float),
    )
    for index, likelihood in likely.items():
        for name in names[index]:
            weights[name] += likelihood
    for name in names_in(text, len(text)):
        weights.pop(name, None)
    costs = {index: sum(quarters(line) + 1 for line in kept[index].lines) + 2 for index in likely}

    def rank(index: int) -> tuple[float, int]:
        return -likely[index] - _NAMES * sum(weights.get(name, 0) for name in names[index]) / costs[
            index
        ], index

    seen = {NUMBERED.sub("", line).strip() for line in text.split("\n")}
    room, labelled, waiting = 4 * limit, set[str](), sorted(map(rank, likely))
    while waiting and room > _QUOTABLE:
        _, index = ranked = heappop(waiting)
        if (now := rank(index)) != ranked:
            heappush(waiting, now)
            continue
        quotable, label = _quotable(kept[index].lines), kept[index].path
        cost = costs[index] + (0 if label in labelled else 59 + quarters(label))
        if cost <= room and 2 * sum(line not in seen for line in quotable) > len(quotable):
            room -= cost
            labelled.add(label)
            seen.update(quotable)
            for name in names[index]:
                weights.pop(name, None)
            yield index
