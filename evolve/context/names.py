"""The names that an agent must spell exactly, such as identifiers, files and hashes, and which are in use."""

import re
from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from evolve.context.entries import Entry
from evolve.context.passages import file_of
from evolve.context.quoting import inert
from evolve.folds.actions import plain_arguments
from evolve.folds.results import unframed
from evolve.tokens import quarters, shorten

_TOKEN = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{3,78}[A-Za-z0-9_]")
_SPECIFIC = re.compile(r"[_.]|[a-z][A-Z]|[A-Za-z][0-9]|[0-9][A-Za-z]|[A-Z]{2}-[0-9]{2}")
_MEASUREMENT = re.compile(r"\d+\.\d+[a-z]{0,2}|\d+[a-z]{1,2}|[\d-]+T\d+")
_SCANNED = 100_000
_KEPT = 4000
_HALF_LIFE = 20
"""Messages."""
_USED, _SAID, _SEEN = 4, 2, 1
"""How much a mention counts: in a call, in the conversation, in a result."""
_CROWD = 0.3
_CONVERSATION = "the conversation"


def names_in(text: str) -> list[str]:
    """In order of first appearance. Plain words are left out, since a model can guess those."""
    found = dict.fromkeys(_TOKEN.findall(text[:_SCANNED]))
    return [name for name in found if _SPECIFIC.search(name) and not _MEASUREMENT.fullmatch(name)]


class Use(Struct, array_like=True):
    weight: float
    seq: int
    owner: str
    """The file or command that the name belongs to."""

    def strength(self, now: int) -> float:
        return self.weight / (1 + abs(now - self.seq) / _HALF_LIFE)


class Names(Struct):
    uses: dict[str, Use] = {}

    def absorb(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            message = entry.whole
            if entry.answer:
                action = entry.answer.action
                owner = file_of(entry) or shorten(action.command or entry.answer.tool, 10)
                self._mention(unframed(message.text[:_SCANNED])[1], _SEEN, entry.seq, owner)
                for name in names_in(action.written):
                    if name in self.uses:
                        self.uses[name].owner = owner
            else:
                self._mention(message.text, _SAID, entry.seq, _CONVERSATION)
                for call in message.calls:
                    self._mention(plain_arguments(call.arguments), _USED, entry.seq, _CONVERSATION)
        if entries and len(self.uses) > 1.5 * _KEPT:
            self.uses = {name: self.uses[name] for name in self._ranked(entries[-1].seq)[:_KEPT]}

    def _mention(self, text: str, weight: float, seq: int, owner: str) -> None:
        names = names_in(text)
        weight /= max(1, len(names) / 10) ** _CROWD  # one name among thousands stands out less
        for name in names:
            if use := self.uses.get(name):
                use.weight, use.seq = use.strength(seq) + weight, seq
                use.owner = owner if use.owner == _CONVERSATION else use.owner
            else:
                self.uses[name] = Use(weight, seq, owner)

    def _ranked(self, now: int) -> list[str]:
        return sorted(self.uses, key=lambda name: -self.uses[name].strength(now) / (len(name) + 2))

    def show(self, text: str, now: int, limit: int) -> str:
        """The likeliest names that `text`, the rest of the context, lacks, under what they belong to."""
        seen = " ".join(dict.fromkeys(_TOKEN.findall(text)))
        groups, room = defaultdict[str, list[str]](list), 4 * limit
        for name in self._ranked(now):
            owner = self.uses[name].owner
            cost = len(name) + 1 + (0 if owner in groups else quarters(owner) + 4)
            if room < 10:
                break
            if cost <= room and name not in seen:
                room -= cost
                groups[owner].append(name)
        return "\n".join(inert(f"- {owner}: {' '.join(names)}") for owner, names in sorted(groups.items()))
