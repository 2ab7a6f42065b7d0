"""Gives a session's messages their ids, and links each to the one that it follows."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct, structs

from evolve.events import START, Boundary, Event, Message, Text, Title, Usage
from evolve.folds.actions import is_question
from evolve.folds.order import Node
from evolve.formats import authors, fields


class Chain(Struct):
    head: str | None = None
    """What the next record follows, unless it names another."""
    _ends: dict[str, str | None] = {}
    """For each record, the last message or boundary at or before it."""
    _spoken: bool = False
    _usage: tuple[Any, ...] = ()
    _questions: set[str] = set()
    """The calls that ask the user, and have no result yet."""
    _typed: dict[str, list[str]] = {}
    _title: str | None = None

    def __contains__(self, record_id: str) -> bool:
        return record_id in self._ends

    def resolve(self, parent: str | None) -> str | None:
        """What a record that names this parent follows. One that has not come keeps its name."""
        # A host may also start a root after a few records that it carried over, which undoes nothing.
        root = START if self._spoken else self.head
        return (parent and self._ends.get(parent, parent)) or root

    def add(self, record_id: str, at: int | None, pieces: Sequence[Node]) -> list[Event]:
        """The next record of a host that cannot branch."""
        return self._link(record_id, at, pieces, self.head)

    def branch(
        self, record_id: str, at: int | None, pieces: Sequence[Node], parent: str | None
    ) -> list[Event]:
        """A record that names its parent. Bookkeeping has no pieces, and hands its parent on."""
        head, after = self.head, self.resolve(parent)
        if head is not None and parent is not None and parent not in self:
            # The parent may be written later, and must not then be made to follow its child.
            events = self._link(record_id, at, pieces, after)
            self.head = head
            return events
        if pieces and head is not None and _goes_on(pieces[0], after):
            after = head
        return self._link(record_id, at, pieces, after)

    def back_to(self, record_id: str, at: int | None, target: str | None) -> list[Event]:
        """A record that only says where the conversation goes on. With no target, from the beginning."""
        after = self._ends.get(target, self.head) if target else START
        if self.head is None or after == self.head:
            return self._link(record_id, at, (), self.head)
        self._ends[target or record_id] = record_id
        return self._link(record_id, at, [Boundary(id="", reason="rewind")], after or START)

    def gap(self, record_id: str) -> list[Event]:
        """A lost record. The next one names it all the same, so a whole copy can fill it in later."""
        self.head = record_id
        return []

    def alias(self, record_id: str, original: str) -> None:
        self._ends[record_id] = self._ends[original]

    def asks(self, call_id: str) -> bool:
        return call_id in self._questions

    def typed(self, call_id: str, words: list[str]) -> None:
        """What the user typed into the call's result, where the host has that as data."""
        self._typed[call_id] = words

    def usage(
        self, record_id: str, at: int | None, response: Any, model: Any, *counts: Any, cached_apart: bool
    ) -> list[Event]:
        """A report that says something new. `counts`: input, output, cache reads and cache writes."""
        prompt, output, read, written = map(fields.count, counts)
        prompt += read + written if cached_apart else 0
        report = (response, prompt, output, read, written)
        if not prompt or report == self._usage:
            return []
        self._usage = report
        usage = Usage(
            id=f"{record_id}/usage",
            at=at,
            model=fields.text(model),
            input_tokens=prompt,
            output_tokens=output,
            cache_read_tokens=read,
            cache_write_tokens=written,
        )
        return [usage]

    def title(self, record_id: str, at: int | None, title: Any) -> list[Event]:
        """If it is a new one."""
        if not (text := (fields.text(title) or "").strip()) or text == self._title:
            return []
        self._title = text
        return [Title(id=f"{record_id}/title", at=at, text=text)]

    def _link(self, record_id: str, at: int | None, pieces: Sequence[Node], after: str | None) -> list[Event]:
        events: list[Event] = []
        owner = _owner(pieces)
        for index, piece in enumerate(pieces):
            id = record_id if index == owner else f"{record_id}/{index}"
            events.append(structs.replace(piece, id=id, at=at, after=after))
            self._spoken |= isinstance(piece, Message) and piece.origin == "human"
            self.head = after = id
            if isinstance(piece, Message) and (typed := self._typed_into(piece)):
                self.head = after = f"{id}/typed"
                words = Message(id=after, at=at, after=id, role="user", origin="human", blocks=typed)
                events.append(structs.replace(words, aside=piece.aside, interjected=True))
        self._ends[record_id] = after
        return events

    def _typed_into(self, message: Message) -> tuple[Text, ...]:
        if message.call_id is None:
            self._questions |= {call.call_id for call in message.calls if is_question(call.tool)}
            return ()
        asked = message.call_id in self._questions and not message.is_error
        self._questions.discard(message.call_id)
        if (typed := self._typed.pop(message.call_id, None)) is None:
            typed = authors.answers_in(message) if asked else authors.reason_in(message)
        return tuple([Text(words) for words in typed if words.strip()])


def _goes_on(node: Node, after: str | None) -> bool:
    """The result of a parallel call names its call, and only a new prompt can go back to the beginning."""
    if isinstance(node, Message) and node.role == "tool":
        return True
    return after == START and not (isinstance(node, Message) and node.role == "user" and not node.aside)


def _owner(pieces: Sequence[Node]) -> int:
    """The piece that keeps the record's id: its last message in the context, which every copy of it has."""
    for index in reversed(range(len(pieces))):
        if isinstance(piece := pieces[index], Message) and not piece.aside:
            return index
    return len(pieces) - 1
