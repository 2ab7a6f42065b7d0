"""Codex's rollouts. What the model saw is in `response_item` records; the display log repeats it."""

import re
from typing import Any

from msgspec import Struct, field, structs

from evolve import regex
from evolve.errors import InvalidInput
from evolve.events import START, Amendment, Boundary, Event, Origin, SessionStarted
from evolve.formats import authors, content, fields, responses
from evolve.formats.transcripts import codex_calls
from evolve.formats.transcripts.chain import Chain
from evolve.formats.transcripts.transcript import LOST, Format, HostFolder, HostRecord, unknown

HOST = "codex"

_BOOKKEEPING = (
    *("session_meta", "world_state", "token_usage_record"),
    *("inter_agent_communication", "inter_agent_communication_metadata"),
)
_CIPHER = regex.lazy(r"[\w+/=.-]{64,}", re.A)
_TIMED_ID = regex.lazy(r"([0-9a-f]{8}-[0-9a-f]{4})-7")
"""A UUID of version 7 opens with its time."""


def _recognises(record: HostRecord) -> bool:
    """Early releases wrote the header and the items bare, with no `payload` around them."""
    return record.get("type") == "session_meta" or record.keys() >= {"id", "timestamp", "instructions"}


def _readable(part: Any) -> Any:
    """Codex calls a subagent's task encrypted also where the provider has left it plain."""
    text = fields.text(fields.table(part).get("encrypted_content"))
    return text if text and not _CIPHER.fullmatch(text) else part


class _Copy(Struct):
    """Tells the copy of its parent's history with which a subagent's rollout may open."""

    _id: str
    _at: int | None
    _own_from: int | None
    _begun: bool = False
    _older_turn: bool = False
    _over: bool = False

    def has(self, record: HostRecord, payload: HostRecord, at: int | None) -> bool:
        if self._own_from is not None and (ordinal := fields.integer(record.get("ordinal"))) is not None:
            return ordinal < self._own_from
        # Earlier releases mark nothing, but what they copy is older than the subagent.
        self._begun |= record.get("type") == "session_meta" and payload.get("id") != self._id
        if payload.get("type") == "task_started" and not self._over:
            turn, own = (_TIMED_ID.match(str(id)) for id in (payload.get("turn_id"), self._id))
            self._older_turn = bool(turn and own and turn[1] < own[1])
            self._over = bool(turn and own) and not self._older_turn
        return self._older_turn or bool(self._begun and not self._over and at and self._at and at < self._at)


class Codex(Struct):
    """Plain data, so that one hook's process can hand it to the next."""

    session_id: str = ""
    _chain: Chain = field(default_factory=Chain)
    _position: int = -1
    _origin: Origin = "human"
    _model: Any = None
    _response: str | None = None
    _turns: list[str] = []
    """What each of the user's turns follows, which is where a rollback goes."""
    _endings: dict[str, dict[str, Any]] = {}
    """What the display log said of the calls whose output is still to come."""
    _copy: _Copy | None = None

    def feed(self, record: HostRecord) -> list[Event]:
        self._position += 1
        id, at = f"#{self._position}", fields.moment(record.get("timestamp"))
        kind, payload = record.get("type"), fields.table(record.get("payload", record))
        if not self.session_id:
            return self._start(id, at, payload)
        if record is LOST:
            return self._chain.gap(id)
        if self._copy and self._copy.has(record, payload, at) and kind != "turn_context":
            if payload.get("type") == "token_count":  # so that it is known when it is repeated
                self._display(id, at, payload)
            return [Amendment(id=f"{id}/void", target=id, void=True)]  # an earlier release stored it
        if kind in _BOOKKEEPING or "record_type" in record:
            return []
        if kind == "response_item" or "payload" not in record:
            return self._item(id, at, payload)
        if kind == "event_msg":
            return self._display(id, at, payload)
        if kind == "turn_context":
            self._model = payload.get("model")
            return []
        if kind == "compacted":
            self._response = None
            summary = content.notice("user", payload.get("message"), aside=True)
            return self._chain.add(id, at, [Boundary(id="", reason="compaction"), *summary])
        raise unknown("record type", kind)

    def _start(self, id: str, at: int | None, meta: HostRecord) -> list[Event]:
        if not (session := fields.name(meta.get("id"))):
            raise InvalidInput("the session's header has no id")
        self.session_id = f"{HOST}:{session}"
        start = SessionStarted(id=START, at=at, host=HOST, cwd=fields.text(meta.get("cwd")))
        if subagent := fields.table(meta.get("source")).get("subagent"):
            own_from = fields.integer(meta.get("subagent_history_start_ordinal"))
            self._origin, self._copy = "harness", _Copy(session, at, own_from)
            spawn = fields.table(fields.table(subagent).get("thread_spawn"))
            parent = fields.name(spawn.get("parent_thread_id") or meta.get("parent_thread_id"))
            parent = parent or fields.name(meta.get("forked_from_id"))
            start = structs.replace(start, parent_id=parent and f"{HOST}:{parent}", relation="subagent")
        elif parent := fields.name(meta.get("forked_from_id")):
            start = structs.replace(start, parent_id=f"{HOST}:{parent}", relation="fork")
        instructions = fields.table(meta.get("base_instructions")).get("text") or meta.get("instructions")
        return [start, *self._chain.add(id, at, content.notice("system", instructions, aside=True))]

    def _item(self, id: str, at: int | None, item: HostRecord) -> list[Event]:
        if item.get("type") == "agent_message":  # a subagent's task, or its answer
            self._response = None
            return self._chain.add(
                id, at, content.notice("user", [*map(_readable, content.parts_of(item.get("content")))])
            )
        pieces = responses.pieces_of(item, self._response or id, self._origin)
        if not pieces or (pieces[0].role == "system" and authors.is_ours(pieces[0].text)):
            return []  # what a hook of evolve's said is in the log already, as an injection
        last = pieces[-1]
        self._response = last.response
        if ending := self._endings.pop(last.call_id or "", None):
            pieces[-1] = structs.replace(last, **ending)
        if any(piece.role == "user" and piece.origin == self._origin for piece in pieces):
            self._turns.append(self._chain.head or START)
        return self._chain.add(id, at, pieces)

    def _display(self, id: str, at: int | None, shown: HostRecord) -> list[Event]:
        match shown:
            case {"type": "token_count", "info": {"last_token_usage": {**last}, **info}}:
                counts = (
                    last.get("input_tokens"),
                    last.get("output_tokens"),
                    last.get("cached_input_tokens"),
                    0,
                )
                # The report is repeated until the next response, which moves the total.
                total = info.get("total_token_usage")
                return self._chain.usage(id, at, total, self._model, *counts, cached_apart=False)
            case {"type": "item_completed", "item": {"id": str(call_id)} as item}:
                return self._ended(id, at, call_id, item)
            case {"call_id": str(call_id)}:
                return self._ended(id, at, call_id, shown)
            case {"type": "thread_name_updated"}:
                return self._chain.title(id, at, shown.get("thread_name"))
            case {"type": "task_started" | "task_complete"}:
                self._response = None
            case {"type": "turn_aborted"} if shown.get("reason", "interrupted") == "interrupted":
                self._response = None
                return self._chain.add(id, at, [Boundary(id="", reason="interrupt")])
            case {"type": "thread_rolled_back", "num_turns": int(turns)} if turns > 0 and self._turns:
                self._chain.head, self._response = self._turns[-turns:][0], None
                del self._turns[-turns:]
        return []

    def _ended(self, id: str, at: int | None, call_id: str, report: HostRecord) -> list[Event]:
        if not (call := codex_calls.ended(report)):
            return []
        if not call_id.startswith("exec-"):
            self._endings[call_id] = call.ending
            return []
        # A script made it, so the model's items have nothing of it.
        made, result = content.nested(call_id, call.tool, call.arguments, call.output, None)
        return self._chain.add(id, at, [made, structs.replace(result, **call.ending)])


FOLDER = HostFolder("CODEX_HOME", ".codex", ("sessions", "archived_sessions"))
FORMAT = Format(
    host=HOST,
    recognises=_recognises,
    parser=lambda _: Codex(),
    folders=(FOLDER,),
    branches=False,
    forks="same words",
    subagents_copy=True,
)
