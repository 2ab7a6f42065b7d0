"""The simple policies that evolve is compared with. Each keeps system messages and whole steps."""

from collections import Counter
from collections.abc import Callable, Sequence

from msgspec import structs

from evolve.bench.replay.policies import Policy
from evolve.events import Event, Message, Text
from evolve.tokens import size


class Windowed:
    """When the budget is full, drops the oldest messages until `keep` of it is used."""

    def __init__(self, budget: int, keep: float, *, prune: bool = False) -> None:
        self._budget, self._keep, self._prune = budget, keep, prune
        self._system: list[Message] = []
        self._rest: list[tuple[Message, int]] = []
        self.made = Counter[str]()

    def add(self, event: Event) -> None:
        if isinstance(event, Message):
            if event.role == "system":
                self._system.append(event)
            else:
                message = _pruned(event) if self._prune else event
                self.made["Reduction"] += message is not event
                self._rest.append((message, size(message)))

    def context(self) -> Sequence[Message]:
        used = sum(map(size, self._system)) + sum(count for _, count in self._rest)
        if used > self._budget:
            self.made["Cut"] += 1
            start = 0
            for index, (message, count) in enumerate(self._rest):
                if message.role != "tool":
                    start = index
                    if used <= self._keep * self._budget:
                        break
                used -= count
            del self._rest[:start]
        return [*self._system, *(message for message, _ in self._rest)]


def head_and_tail(text: str) -> str | None:
    """DeepSeek Harness's rule: a result over 8,192 characters keeps its first 4,096 and last 1,024."""
    return f"{text[:4096]}\n[…]\n{text[-1024:]}" if len(text) > 8192 else None


def _pruned(message: Message) -> Message:
    text = head_and_tail(message.text) if message.role == "tool" else None
    return structs.replace(message, blocks=(Text(text),)) if text else message


class Masked:
    """Replaces the results that are more than ten requests old with a placeholder. It has no budget."""

    def __init__(self) -> None:
        self._messages: list[Message] = []
        self._requests: list[int] = [0]
        """How many messages there were at each request."""
        self.made = Counter[str]()

    def add(self, event: Event) -> None:
        if isinstance(event, Message):
            self._messages.append(event)

    def context(self) -> Sequence[Message]:
        self._requests.append(len(self._messages))
        for index in range(*self._requests[-12:-10]) if len(self._requests) >= 12 else ():
            if self._messages[index].role == "tool":
                self._messages[index] = structs.replace(self._messages[index], blocks=(Text("[omitted]"),))
                self.made["Reduction"] += 1
        return self._messages


BASELINES: dict[str, Callable[[int], Policy]] = {
    "sliding": lambda budget: Windowed(budget, 1),
    "stepped": lambda budget: Windowed(budget, 0.5),
    "pruned": lambda budget: Windowed(budget, 0.5, prune=True),
    "masked": lambda budget: Masked(),
}
"""Each is made from a budget."""
