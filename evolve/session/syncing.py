"""Compares a caller's own list of messages with the session, and says what that adds or takes back."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from msgspec import Struct, json

from evolve.events import ERASED, START, Boundary, Correction, Event, Image, Message, Opaque
from evolve.folds.actions import parse_arguments
from evolve.folds.timeline import moments
from evolve.formats.dialects import Given
from evolve.ids import digest


class Outline(NamedTuple):
    """Of a stored message."""

    id: str
    gist: str | None
    """None if it has lost a quotation, and can no longer be compared."""
    role: str
    call_id: str | None
    opens_step: bool
    optional: bool
    """A caller need not list it: a system prompt, a correction, or where a conversation was ended."""


class Difference(Struct):
    back_to: str | None = None
    """What follows this id is no longer part of the conversation."""
    added: list[Given] = []
    prompts: dict[str, Message] = {}
    """By id, the opening system messages that now say something else."""


class Mirror:
    """The conversation as it is stored, and the part of the caller's list that is known to be in it."""

    def __init__(self, events: Sequence[Event]) -> None:
        self.said: list[Outline] = []
        self._fresh = 0
        """Where the messages since the latest `/new` or `/reset` begin."""
        self._items: list[Any] = []
        self._ends: list[int] = []
        """For each item, how much of the conversation it takes to get there."""
        self._response: str | None = None
        for moment in (moment for moment in moments(events) if not moment.abandoned):
            match moment.event:
                case Message(aside=False) as message:
                    self.note([message])
                case Correction() if self.said:
                    self.said[-1] = self.said[-1]._replace(optional=True)
                case Boundary(id=id, reason="new" | "reset"):
                    self.said.append(Outline(id, "", "", None, opens_step=True, optional=True))
                    self._fresh = len(self.said)

    def note(self, stored: Iterable[Message]) -> None:
        for message in stored:
            goes_on = message.response is not None and message.response == self._response
            opens, self._response = message.origin in ("human", "model") and not goes_on, message.response
            gist = None if ERASED in message.text else gist_of(message)
            self.said.append(
                Outline(message.id, gist, message.role, message.call_id, opens, message.role == "system")
            )

    def stands_for(self, sent: Sequence[Any], last: str | None, history: Sequence[Any]) -> None:
        """A caller may go on from the context that it was `sent`, which ended with the message `last`."""
        if sent and len(sent) <= len(history) and list(history[: len(sent)]) == sent:
            end = next((n for n in range(len(self.said), 0, -1) if self.said[n - 1].id == last), 0)
            if end and not (self._items and self._known(history) == len(self._items)):
                self._items, self._ends = list(map(_copy, sent)), [0] * (len(sent) - 1) + [end]

    def compare(self, history: Sequence[Any], read: Callable[[Any], Given]) -> Difference:
        """`note` the added messages once they are stored. If they are not, this is of no further use."""
        known = self._known(history)
        known = known if known and self._ends[known - 1] else 0
        del self._items[known:], self._ends[known:]
        rest, found = [read(item) for item in history[known:]], Difference()
        at = self._match(rest, self._ends[-1] if known else 0, found)
        if not known and at < self._fresh and not all(said.optional for said in self.said[at : self._fresh]):
            self._ends, found = [], Difference()  # the list began anew with the conversation
            at = self._match(rest, self._fresh, found)
        if not all(said.optional for said in self.said[at:]):
            # A branch leaves from the end of a step, so the rest of this one is said again.
            while self._ends and not (self.said[at].opens_step or all(s.optional for s in self.said[:at])):
                self._ends.pop()
                at = self._ends[-1] if self._ends else min(at, self._fresh)
            while not self._ends and self.said[at].optional:
                at += 1
            found.back_to = self.cut_back(at)
        first = len(self._ends)
        found.added = [read(item) for item in history[first:known]] + rest[max(first - known, 0) :]
        end = len(self.said)
        self._ends += [end := end + len(given.pieces) for given in found.added]
        self._items += map(_copy, history[len(self._items) :])
        return found

    def cut_back(self, length: int) -> str:
        """Give up all but that much of the conversation, and return the id that it now ends with."""
        kept = bisect_right(self._ends, length)
        del self.said[length:], self._ends[kept:], self._items[kept:]
        self._fresh, self._response = min(self._fresh, length), None
        return self.said[-1].id if length else START

    def _known(self, history: Sequence[Any]) -> int:
        """Nearly all of the copies' texts are the very same objects, so this takes next to no time."""
        if history[: len(self._items)] == self._items:
            return len(self._items)
        pairs = enumerate(zip(history, self._items, strict=False))
        return next(
            (index for index, (item, copy) in pairs if item != copy), min(len(history), len(self._items))
        )

    def _match(self, items: Sequence[Given], at: int, found: Difference) -> int:
        """Takes in those that are stored from `at` on, and returns where they end."""
        said = self.said
        for given in items:
            end = at
            for piece in given.pieces:
                gist = gist_of(piece)
                if (
                    piece.role == "system"
                    and end < len(said)
                    and all(said[n].role == "system" for n in range(end + 1))
                ):
                    found.prompts[said[end].id] = piece  # its date alone must not repeat all that follows
                else:
                    while end < len(said) and said[end].optional and said[end].gist != gist:
                        end += 1
                    if end == len(said) or said[end].role != piece.role or said[end].gist not in (gist, None):
                        return at
                end += 1
            self._ends.append(at := end)
        return at


def gist_of(message: Message) -> str:
    """Frameworks keep a reply in their own form, with its reasoning, marks, spacing and key order changed."""
    calls = [(call.call_id, call.tool, parse_arguments(call.arguments)) for call in message.calls]
    media = [
        b.url if isinstance(b, Image) else _essence(b.data)
        for b in message.blocks
        if isinstance(b, Image | Opaque)
    ]
    return digest(json.encode((message.call_id, message.text, calls, media), order="sorted").decode())


def _essence(value: Any) -> Any:
    """The same for an SDK's object, for its dump, and wherever the cache marks have moved."""
    if isinstance(value, dict):
        return {k: _essence(v) for k, v in value.items() if v is not None and k != "cache_control"}
    return [_essence(item) for item in value] if isinstance(value, list) else value


def _copy(value: Any) -> Any:
    """Of the containers alone. An SDK's object stands for itself."""
    if isinstance(value, dict):
        return {key: _copy(item) for key, item in value.items()}
    return [_copy(item) for item in value] if isinstance(value, list) else value
