"""The built-in summariser: facts as text that a model can read, within a size."""

import posixpath
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from evolve.context.facts import Facts, Remark
from evolve.context.quoting import inert, wrap
from evolve.tokens import head, quarters

_SHORT = 400
"""Characters. A human message up to this long is kept word for word ahead of everything else."""


class _Room:
    """Hands out a summary's tokens, to the most important lines first."""

    def __init__(self, limit: int) -> None:
        self.left = 4 * limit

    def take(self, line: str) -> bool:
        fits = (cost := quarters(line) + 1) <= self.left
        self.left -= cost * fits
        return fits

    def section(self, title: str, lines: Iterable[str], share: float) -> list[str]:
        """As many of the lines as `share` of the room allows. Given best first, returned best last."""
        own = _Room(int(self.left * share) // 4)
        kept = [line for line in map(inert, lines) if own.take(line)] if own.take(title) else []
        section = [title, *reversed(kept)] if kept else []
        self.left -= sum(quarters(line) + 1 for line in section)
        return section


def _line(remark: Remark, limit: int | None = None) -> str:
    text = remark.text if limit is None or len(remark.text) <= _SHORT else head(remark.text, limit)
    if remark.speaker != "user":
        return inert(f"{remark.speaker} ({remark.id}): {text}")
    if remark.whole and text == remark.text:
        return wrap("user", inert(text))
    return wrap("user", inert(text) + " […]", rest=remark.id)


def _span(facts: Facts) -> str:
    def when(at: int) -> str:
        return f"{datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=at):%Y-%m-%d %H:%M}"

    times = [when(at) for at in (facts.first_at, facts.last_at) if at and 0 < at < 10**14]
    return f"{facts.messages} messages" + (f", {times[0]} to {times[-1]} UTC." if times else ".")


def summarise(facts: Facts, *, words_limit: int, rest_limit: int) -> str:
    """The human's words get `words_limit` tokens, short messages as much again, and all else `rest_limit`."""
    numbered = list(enumerate(facts.remarks))
    asked = [(index, remark) for index, remark in numbered if remark.speaker != "agent"]
    # The latest request and the first are the task. Of the others the newest count most.
    between = sorted(asked[1:-1], key=lambda pair: (len(pair[1].text) > _SHORT, -pair[0]))
    asked = asked[-1:] + asked[:1] + between
    room, dialogue, seen = _Room(2 * words_limit), dict[int, str](), set[str]()
    for rank, (index, remark) in enumerate(asked):
        line = _line(remark, words_limit // (2 if rank == 0 else 8) if rank < 2 else 60)
        has_room = len(remark.text) <= _SHORT or room.left - quarters(line) >= 4 * words_limit
        if remark.text not in seen and has_room and room.take(line):
            dialogue[index] = line
            seen.add(remark.text)
    left_out = len({remark.text for _, remark in asked} - seen)

    room = _Room(rest_limit)
    opening = _span(facts) + (f" {left_out} more user messages are under this summary." if left_out else "")
    room.take(opening)
    runs = list(reversed(facts.runs.items()))
    failed = (f"- {command} -> {run.outcome} ({run.id})" for command, run in runs if run.failed)
    errors = room.section("Failed when last tried:", failed, 0.3)
    said = (f"- {line} ({id})" for line, id in reversed(facts.highlights.items()))
    highlights = room.section("Concluded or reported:", said, 0.25)
    files = _files(facts, room)
    replies = _Room(room.left // 3)
    for index, remark in reversed(numbered):
        if remark.speaker == "agent" and replies.take(line := _line(remark)) and room.take(line):
            dialogue[index] = line
    ranked = sorted(runs, key=lambda pair: pair[1].only_looked)
    worked = (f"- {command} -> {run.outcome} ({run.id})" for command, run in ranked if not run.failed)
    commands = room.section("Commands that worked:", worked, 1)
    spoken = [dialogue[index] for index in sorted(dialogue)]
    return "\n".join([opening, *spoken, *highlights, *files, *commands, *errors])


def _files(facts: Facts, room: _Room) -> list[str]:
    absolute = [path for path in facts.files if path.startswith("/")]
    root = posixpath.commonpath(absolute).rstrip("/") if len(absolute) > 1 else ""
    under = inert(f" (under {root})") if root else ""
    changed, read = list[str](), list[str]()
    edited = [path for path in absolute if facts.files[path].changed]
    endings = {"/".join(path.split("/")[-depth:]) for path in edited for depth in range(1, 10)}
    for path, file in reversed(facts.files.items()):
        if path in endings and not file.changed:  # a shell read the same file by its relative path
            continue
        line = f"- {_shown(path, root)} ({file.id})"
        (changed if file.changed else read).append(
            line + (f": {', '.join(file.names)}" if file.names else "")
        )
    return room.section(f"Files changed{under}:", changed, 0.45) + room.section(
        f"Files read{under}:", read, 0.3
    )


def _shown(path: str, root: str) -> str:
    """A relative path starts from the working folder, which need not be the root."""
    if not root or path.startswith(("~", "./", "../")):
        return path
    return path.removeprefix(root + "/") if path.startswith("/") else f"./{path}"
