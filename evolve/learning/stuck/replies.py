"""Notices when the model's words go round in circles, within one reply or from one to the next."""

from zlib import crc32

from msgspec import Struct

from evolve import regex
from evolve.events import Message
from evolve.folds.secrets import discreet
from evolve.folds.timeline import Moment
from evolve.learning.findings import Signal
from evolve.learning.stuck.prompts import asks_anew
from evolve.settings import Stuck

_END = 600
"""Characters at a reply's end that must all have come before."""
_PROBE = 30
_TIMES, _FEWEST = 8, 3
"""How often most stretches of it must have come, and each. Shuffled sentences meet in many ways."""
_SEARCHED = 50_000
_REMEMBERED = 4
"""Distinct replies, so that a round of them is seen too."""
_AGAIN = 50
_READ = 300
"""Characters of a prompt or a reply that tell what it is."""
_NUDGE = 60
"""Characters. A longer prompt is a scheduled one if it comes again, or material to be acknowledged."""

_DATA = regex.lazy(r"(?ms)\n(?: {0,8}```.*?^ {0,8}```| {0,8}\|[^\n]*|\d{1,5}[.)] )")
"""Code and tables repeat themselves by nature, and a list's numbers hide that its items do."""
_LETTER = regex.lazy(r"[^\W\d]")
_SENTENCE = regex.lazy(r"(?:\S+ ){3}\S|[\u3040-\u9fff]{6}")
"""Less, such as "Done." or `HEARTBEAT_OK`, is rightly said again and again."""


class Replies(Struct):
    task: int = 0
    times: dict[int, int] = {}
    """How often each reply has come since the latest new one or result, by its checksum."""
    prompt: int = 0
    """The checksum of the latest that was no nudge."""
    asked: int = 0
    """The length of the latest prompt."""
    prompts: list[int] = []
    """The checksums of the latest ones."""
    request: str = ""
    """How the prompt that awaits a reply opens, unless it is one of those again."""
    ids: list[str] = []
    reported: int = 0
    """Replies since a run of them was reported, that one included."""
    loop: Signal | None = None
    """Set from a reply that is part of a loop until the next response."""

    def add(self, moment: Moment, limits: Stuck) -> Signal | None:
        event = moment.event
        if moment.task != self.task:
            self.task, self.times, self.loop = moment.task, {}, None
        if not isinstance(event, Message) or event.aside:
            return None
        if moment.result or moment.calls:
            self.times = {}
        elif event.origin == "human":
            self._asked(event.text)
        if event.origin != "model":
            return None
        if not moment.continues:
            self.loop = None
        elif self.loop:
            return None
        if circle := _circle(event.text) or _circle(event.thinking):
            self.loop = Signal(moment.seq, "looping-text", circle, (event.id,))
            return self.loop
        return None if moment.calls or not event.text else self._repeated(moment.seq, event, limits)

    def _asked(self, text: str) -> None:
        self.asked, checksum = len(text), _checksum(text)
        self.request = "" if checksum in self.prompts else text[:_READ]
        self.prompts = [*self.prompts[1 - _REMEMBERED :], checksum]
        if self.asked > _NUDGE:
            before, self.prompt = self.prompt, checksum
            if before == self.prompt:
                self.times = {}

    def _repeated(self, seq: int, reply: Message, limits: Stuck) -> Signal | None:
        key, request, self.request = _checksum(reply.text), self.request, ""
        if key in self.times and asks_anew(request, reply.text[:_READ]):
            del self.times[key]
        if key not in self.times:
            self.times, self.reported = dict.fromkeys([*self.times][1 - _REMEMBERED :], 1), 0
        times = self.times[key] = self.times.get(key, 0) + 1
        self.ids = [*self.ids[-4:], reply.id]
        acknowledges = self.asked > max(_NUDGE, 2 * len(reply.text))
        if times < limits.repeats or acknowledges or not _SENTENCE.search(reply.text, 0, _READ):
            return None
        evidence = f"the same reply came {times} times, with no call in between: {quote(reply.text)}"
        self.loop = Signal(seq, "repeated-reply", evidence, tuple(self.ids[-times:]))
        self.reported += 1
        return self.loop if self.reported % _AGAIN == 1 else None


def quote(text: str) -> str:
    return "`" + discreet(text, 100).replace("`", "'") + "`"


def _checksum(text: str) -> int:
    return crc32(text.encode(errors="replace").translate(None, b" \t\r\n"))


def _circle(text: str) -> str | None:
    """The evidence, if the text ends in words that it has said many times."""
    if len(text) < _END:
        return None
    prose = " ".join(_DATA.sub("\n", f"\n{text}")[-_SEARCHED:].split())
    end = prose[-_END:]
    if len(end) < _END or not _LETTER.search(end):
        return None
    # The last stretch is left out, for a loop may be followed by a closing word.
    counts = []
    for start in range(0, _END - 2 * _PROBE, _PROBE):
        counts.append(prose.count(end[start : start + _PROBE]))
        if counts[-1] < _FEWEST:
            return None
    if (times := sorted(counts)[len(counts) // 2]) < _TIMES:
        return None
    return f"one reply said the same about {times} times: {quote(end.partition(' ')[2] or end)}"
