"""The ways of choosing a context that a replay compares."""

from collections import Counter
from collections.abc import Sequence
from typing import Protocol

from msgspec import structs

from evolve.context.assembly import shown_entries
from evolve.context.window import Window
from evolve.events import Event, Message
from evolve.session.state import SessionState
from evolve.settings import Settings


class Policy(Protocol):
    made: Counter[str]
    """How many events of each kind it has caused."""

    def add(self, event: Event) -> None: ...

    def context(self) -> Sequence[Message]: ...


class Uncompressed:
    """The live session with nothing ever reduced or cut. It only grows, so it is assembled in pieces."""

    def __init__(self, session: str, settings: Settings) -> None:
        self._state, self._settings = SessionState(Window(session)), settings
        self._shown: list[Message] = []
        self._pieces = [(0, 0)]
        """Where each request's new messages start, in the window's tail and in `_shown`."""
        self.made = Counter[str]()

    def add(self, event: Event) -> None:
        self._state.add(event, self._settings)
        tail = self._state.window.tail
        if not tail:  # as after /new or /reset
            self._shown = [message for message, _ in self._state.context()]
            self._pieces = [(0, len(self._shown))]
        elif isinstance(event, Message) and (answer := tail[-1].answer):
            # A late result goes behind its call, so all from there on is assembled again.
            while len(self._pieces) > 1 and tail[self._pieces[-1][0]].seq > answer.seq:
                self._pieces.pop()

    def context(self) -> Sequence[Message]:
        tail, (start, kept) = self._state.window.tail, self._pieces[-1]
        self._shown[kept:] = [message for message, _ in shown_entries(tail[start:])]
        self._pieces.append((len(tail), len(self._shown)))
        return self._shown


class Compressed:
    """The same live session, fitted to its budget before each request."""

    def __init__(self, session: str, settings: Settings) -> None:
        self._state, self._settings = (
            SessionState(Window(session)),
            structs.replace(settings, summary_model=""),
        )
        self._added = 0
        self.made = Counter[str]()
        self.decisions: list[tuple[int, Event]] = []
        """Each with the place in the recording of the response that it came before."""

    def add(self, event: Event) -> None:
        self._state.add(event, self._settings)
        self._added += 1

    def context(self) -> Sequence[Message]:
        for event in self._state.fit(self._settings):
            self.made[type(event).__name__] += 1
            self.decisions.append((self._added, event))
            self._state.add(event, self._settings)
        return [message for message, _ in self._state.context()]
