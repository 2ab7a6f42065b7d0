"""The ways of choosing a context that a replay compares."""

from collections import Counter
from collections.abc import Sequence
from typing import Protocol

from msgspec import structs

from evolve.context.window import Window
from evolve.events import Event, Message
from evolve.live import Live
from evolve.settings import Settings


class Policy(Protocol):
    made: Counter[str]
    """How many events of each kind it has caused."""

    def add(self, event: Event) -> None: ...

    def context(self) -> Sequence[Message]: ...


class Uncompressed:
    """The live session with nothing ever reduced or cut."""

    def __init__(self, session: str, settings: Settings) -> None:
        self.live, self.settings = Live(Window(session)), settings
        self.made = Counter[str]()

    def add(self, event: Event) -> None:
        self.live.add(event, self.settings)

    def context(self) -> Sequence[Message]:
        return [message for message, _ in self.live.context()]


class Compressed:
    """The same live session, fitted to its budget before each request."""

    def __init__(self, session: str, settings: Settings) -> None:
        self.live, self.settings = Live(Window(session)), structs.replace(settings, summary_model="")
        self.made = Counter[str]()

    def add(self, event: Event) -> None:
        self.live.add(event, self.settings)

    def context(self) -> Sequence[Message]:
        for event in self.live.fit(self.settings):
            self.made[type(event).__name__] += 1
            self.add(event)
        return [message for message, _ in self.live.context()]
