"""What an arm has been billed for, and what its next request would add."""

from collections.abc import Sequence
from math import ceil

import msgspec

from evolve.events import Message
from evolve.folds.actions import readable
from evolve.formats.openai import Chat
from evolve.tokens import size, surplus, tokens


class Spending:
    """In input tokens with the tools' schemas, by our estimate or the provider's count if that is higher."""

    def __init__(self, tools: Sequence[Chat]) -> None:
        self._tools = tokens(msgspec.json.encode(tools).decode())
        self._spent, self._rate = 0, 1.0

    def estimate(self, context: Sequence[Message]) -> int:
        return self._tools + sum(size(message) + surplus(readable(message)) for message in context)

    def after(self, estimate: int) -> int:
        """If the provider counts this request at the rate of the one before."""
        return self._spent + ceil(self._rate * estimate)

    def add(self, estimate: int, reported: int) -> None:
        self._spent += max(estimate, reported)
        self._rate = max(reported / estimate, 1)
