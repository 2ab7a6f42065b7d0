"""What the adapters share: a framework's list goes in, and the session's context comes out."""

from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any, Generic

from evolve.adapters.following import Item, last_results, news
from evolve.events import Message, Text
from evolve.formats.dialects import Given, rejoined
from evolve.formats.extras import OURS, Wire, noted
from evolve.recall.parameters import schemas
from evolve.session.api import Session

_INSTRUCTIONS = f"{OURS}instructions"
"""Marks the system message that stands for the prompt which the framework sends by itself."""


class Relay(Generic[Item]):
    def __init__(self, session: Session, read: Callable[[Item], Given]) -> None:
        self._session, self._read, self._instructions = session, read, ""

    def context(
        self, instructions: str | None, history: Sequence[Item], model: str | None
    ) -> tuple[Sequence[Item], list[Message]]:
        """The system messages that the list opens with, and what to send in place of the rest."""
        opening = self._opening(history)
        self._instruct("\n\n".join(filter(None, [instructions, *opening])))
        self._session._bring_in(lambda synced: news(synced, history[len(opening) :], self._read))
        shown, _ = self._session._shown(model)
        return history[: len(opening)], rejoined(m for m in shown if not noted(m, _INSTRUCTIONS))

    def finish(self, history: Sequence[Item]) -> None:
        """A run may end with results that no model is sent, as with structured output or at a limit."""
        self._session._bring_in(lambda synced: last_results(synced, history, self._read))

    def record(self, given: Given) -> None:
        self._session._store(given, "")

    def _opening(self, history: Sequence[Item]) -> list[str]:
        read = (self._read(item).pieces for item in history)
        return [pieces[0].text for pieces in takewhile(lambda p: p and p[0].role == "system", read)]

    def _instruct(self, text: str) -> None:
        """The session must count them, and know when they change, since signed thinking is bound to them."""
        if text == self._instructions:
            return
        extra, live = {_INSTRUCTIONS: True}, self._session._open
        prompt = Message(id="", role="system", origin="harness", blocks=(Text(text),), extra=extra)
        with live.alone():
            if stored := next((m for m, _ in live.state().context() if noted(m, _INSTRUCTIONS)), None):
                live.reword(stored.id, prompt)
            else:
                self.record(Given([prompt]))
        self._instructions = text


def recall_tools() -> list[tuple[str, str, Wire]]:
    """The name, description and parameters of each."""
    return [(f["name"], f["description"], f["parameters"]) for f in (tool["function"] for tool in schemas())]


def reported(sent: int, written: int, cache_read: Any = 0, cache_write: Any = 0) -> Wire | None:
    """A framework's usage, in which `sent` includes the cached tokens. It gives zero for no report."""
    cached = {"cached_tokens": cache_read, "cache_write_tokens": cache_write}
    return {"input_tokens": sent, "output_tokens": written, "input_tokens_details": cached} if sent else None
