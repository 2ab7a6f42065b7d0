"""Lists of OpenAI or Anthropic messages, fed a message at a time."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import structs

from evolve.events import START, Event, Message, SessionStarted
from evolve.folds.matching import fingerprint
from evolve.formats import anthropic, content, fields, responses
from evolve.formats.fields import arguments_text
from evolve.formats.openai import from_chat
from evolve.formats.transcripts.chain import Chain
from evolve.formats.transcripts.transcript import LOST, HostRecord, Transcript
from evolve.ids import digest


def is_message(value: Any) -> bool:
    return isinstance(value, dict) and "role" in value and bool(value.keys() & {"content", "tool_calls"})


def conversation_in(value: Any) -> HostRecord | None:
    """The value as `{"messages": [...]}`, if it is a conversation."""
    wrapped = value if isinstance(value, dict) else {"messages": value}
    return wrapped if any(map(is_message, fields.items(wrapped.get("messages"))[:20])) else None


def _block_types(message: Any) -> list[Any]:
    return [fields.table(part).get("type") for part in fields.items(fields.table(message).get("content"))]


class MessageList:
    def __init__(self, conversation: HostRecord) -> None:
        messages = conversation["messages"]
        is_anthropic = "system" in conversation or any(
            kind in anthropic.BLOCK_TYPES for message in messages for kind in _block_types(message)
        )
        self.session_id = ""
        self._host = "anthropic" if is_anthropic else "openai"
        self._name = next(filter(None, map(conversation.get, ("id", "session_id", "conversation_id"))), None)
        self._chain = Chain()
        self._position = -1
        self._response: str | None = None
        self._opening = self._chain.add("#system", None, content.notice("system", conversation.get("system")))

    def feed(self, record: HostRecord) -> list[Event]:
        self._position += 1
        id = f"#{self._position}"
        if record is LOST:
            return self._chain.gap(id)
        pieces = self._pieces(id, record)
        self._response = pieces[-1].response if pieces else self._response
        return self._chain.add(id, None, pieces)

    def transcript(self, events: list[Event], index: int) -> Transcript:
        """`index` is the list's place in its file, which keeps apart the lists that open alike."""
        events = [SessionStarted(id=START, host=self._host), *self._opening, *events]
        name = fields.name(self._name)
        key = name or next(keys_at([index], events))
        # Only tool calls and the like tell the two formats apart, and a list may not have had any yet.
        former = f"openai:{key}" if self._host == "anthropic" else None
        return Transcript(f"{self._host}:{key}", events, None if name else index, former_id=former)

    def _pieces(self, id: str, record: HostRecord) -> list[Message]:
        kinds, role = _block_types(record), record.get("role")
        if ("type" in record and role is None) or any(str(kind).endswith("put_text") for kind in kinds):
            return responses.pieces_of(record, self._response or id)
        if role == "user" and any(kind in anthropic.BLOCK_TYPES for kind in kinds):
            return anthropic.from_user(record["content"])
        if (
            role == "assistant"
            and any(kind in anthropic.BLOCK_TYPES for kind in kinds)
            and "tool_calls" not in record
        ):
            return content.reply(content.blocks_of(record["content"]))
        if role in ("tool", "function") and isinstance(record.get("content"), dict | int | float):
            record = {**record, "content": arguments_text(record["content"])}
        message = from_chat(record)
        if role == "user":
            return [structs.replace(piece, extra=message.extra) for piece in content.prompt(message.blocks)]
        is_error, exit_code = fields.flag(message.is_error), fields.integer(message.exit_code)
        return [structs.replace(message, is_error=is_error, exit_code=exit_code)]


def keys_at(places: Iterable[int], events: list[Event]) -> Iterator[str]:
    """What a list without an id is called at each of these places in a file."""
    opening = _opening(events)
    return (digest(str(place), *opening) for place in places)


def _opening(events: list[Event]) -> list[str]:
    prints = []
    for event in events:
        if isinstance(event, Message):
            prints.append(fingerprint(event))
            if event.role == "user":
                break
    return prints
