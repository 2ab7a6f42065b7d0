"""What a context costs, and which of the things that the agent goes on to use it holds."""

from collections.abc import Collection, Sequence

from evolve.bench.replay.recording import Finder
from evolve.events import Message
from evolve.folds.actions import readable
from evolve.settings import Prices
from evolve.tokens import size


class Meter:
    """Prices a series of contexts. It measures each message itself, and takes no policy's word for it."""

    def __init__(self, prices: Prices, finder: Finder, dialogue: Collection[str] = ()) -> None:
        self._prices, self._finder, self._dialogue = prices, finder, dialogue
        self._messages: list[Message] = []
        self._measured: list[tuple[int, set[str]]] = []
        self._total = 0
        self.held: dict[str, int] = {}
        """The finder's texts that the latest context has, each with how many of its messages do."""
        self.dialogue = 0
        """How many of those are sentences of the dialogue."""
        self.changed = 0
        """The latest context's tokens after the part that it shares with the one before."""

    def send(self, context: Sequence[Message], *, cold: bool = False) -> tuple[int, float]:
        """The request's tokens and cost. The work is in proportion to what changed."""
        context = list(context)
        same = _shared(self._messages, context)
        gone = self._measured[same:]
        moved = dict(zip(map(id, self._messages[same:]), gone, strict=True))
        new = [moved.get(id(m)) or (size(m), self._finder.within(readable(m))) for m in context[same:]]
        self._messages, self._measured[same:] = context, new
        self._count(gone, -1)
        cached = 0 if cold else self._total
        self._count(new, 1)
        self.changed = sum(tokens for tokens, _ in new)
        return self._total, cached * self._prices.cached + (self._total - cached) * self._prices.uncached

    def _count(self, measured: Sequence[tuple[int, set[str]]], sign: int) -> None:
        for tokens, texts in measured:
            self._total += sign * tokens
            for text in texts:
                if holders := self.held.pop(text, 0) + sign:
                    self.held[text] = holders
                self.dialogue += sign * (text in self._dialogue and holders == (sign > 0))


def _shared(old: list[Message], new: list[Message]) -> int:
    """How many leading messages are the same. Slices compare far faster than a loop over them would."""
    same, most = 0, min(len(old), len(new))
    for step in (1024, 32, 1):
        while same + step <= most and old[same : same + step] == new[same : same + step]:
            same += step
    return same
