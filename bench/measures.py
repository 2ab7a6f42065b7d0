"""What a context costs, and how much of what the agent goes on to use is missing from it."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from evolve.chat import size
from evolve.events import Message
from evolve.folds.actions import action_of, plain_arguments, readable
from evolve.settings import Prices

_WORD = re.compile(r"[A-Za-z0-9_.-]{6,}")
_DISTINCTIVE = re.compile(r"[_.]|[a-z][A-Z]|[A-Za-z][0-9]|[0-9][A-Za-z]")


def literals(text: str) -> set[str]:
    words = {word.strip(".-") for word in _WORD.findall(text)}
    return {word for word in words if len(word) >= 6 and _DISTINCTIVE.search(word)}


def quoted_lines(response: Message) -> set[str]:
    quoted = (action_of(call.tool, call.arguments).quoted for call in response.calls)
    return {line for text in quoted for line in map(str.strip, text.split("\n")) if len(line) >= 20}


class Need(Struct, frozen=True):
    """Something from earlier in the session that a request should still hold."""

    kind: str
    text: str


class Past:
    """The recording so far, as the source of each request's needs."""

    def __init__(self) -> None:
        self._texts: list[str] = []
        self._literals: set[str] = set()
        self._said: list[str] = []

    def add(self, message: Message) -> None:
        text = readable(message)
        self._texts.append(text)
        self._literals |= literals(text)
        if message.origin == "human" and 20 <= len(said := message.text.strip()) <= 400:
            self._said.append(said)

    def needs(self, response: Message) -> Iterator[Need]:
        used = literals("\n".join(plain_arguments(call.arguments) for call in response.calls))
        yield from (Need("literal", word) for word in sorted(used & self._literals))
        for line in sorted(quoted_lines(response)):
            if any(line in text for text in reversed(self._texts)):
                yield Need("line", line)
        yield from (Need("user_words", said) for said in self._said)


class Meter:
    """Prices a series of contexts. It measures each message itself, and takes no policy's word for it."""

    def __init__(self, prices: Prices) -> None:
        self._prices = prices
        self._messages: list[Message] = []
        self._sizes: list[int] = []
        self._texts: list[str] = []

    def send(self, context: Sequence[Message]) -> tuple[int, float]:
        """The request's tokens and cost."""
        same = 0
        for old, new in zip(self._messages, context, strict=False):
            if old is not new and old != new:
                break
            same += 1
        self._messages[same:] = context[same:]
        self._sizes[same:] = map(size, context[same:])
        self._texts[same:] = map(readable, context[same:])
        cached, total = sum(self._sizes[:same]), sum(self._sizes)
        return total, cached * self._prices.cached + (total - cached) * self._prices.uncached

    def hidden(self, needs: Sequence[Need]) -> list[Need]:
        """The needs that the latest context lacks."""
        text = "\0".join(self._texts) if needs else ""
        return [need for need in needs if need.text not in text]
