"""Codex's rollouts. What the model saw is in `response_item` records; the display log repeats it."""

from typing import Any

from msgspec import structs

from evolve.errors import InvalidInput
from evolve.events import START, Boundary, Event, Origin, SessionStarted
from evolve.formats import content, fields, responses
from evolve.formats.transcripts.chain import Chain
from evolve.formats.transcripts.transcript import LOST, Format, HostFolder, HostRecord, unknown

HOST = "codex"

_BOOKKEEPING = ("session_meta", "world_state", "token_usage_record", "inter_agent_communication")


def _recognises(record: HostRecord) -> bool:
    """Early releases wrote the header and the items bare, with no `payload` around them."""
    return record.get("type") == "session_meta" or record.keys() >= {"id", "timestamp", "instructions"}


class Codex:
    def __init__(self) -> None:
        self.session_id = ""
        self._chain = Chain()
        self._position = -1
        self._origin: Origin = "human"
        self._model: Any = None
        self._response: str | None = None
        self._turns: list[str] = []
        """What each of the user's turns follows, which is where a rollback goes."""
        self._endings: dict[str, dict[str, Any]] = {}
        """What the display log said of the calls whose output is still to come."""

    def feed(self, record: HostRecord) -> list[Event]:
        self._position += 1
        id, at = f"#{self._position}", fields.moment(record.get("timestamp"))
        kind, payload = record.get("type"), fields.table(record.get("payload", record))
        if not self.session_id:
            return self._start(id, at, payload)
        if record is LOST:
            return self._chain.gap(id)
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
            self._origin = "harness"
            spawn = fields.table(fields.table(subagent).get("thread_spawn"))
            parent = fields.name(spawn.get("parent_thread_id") or meta.get("parent_thread_id"))
            start = structs.replace(start, parent_id=parent and f"{HOST}:{parent}", relation="subagent")
        if parent := fields.name(meta.get("forked_from_id")):
            start = structs.replace(start, parent_id=f"{HOST}:{parent}", relation="fork")
        instructions = fields.table(meta.get("base_instructions")).get("text") or meta.get("instructions")
        return [start, *self._chain.add(id, at, content.notice("system", instructions, aside=True))]

    def _item(self, id: str, at: int | None, item: HostRecord) -> list[Event]:
        pieces = responses.pieces_of(item, self._response or id, self._origin)
        if not pieces:
            return []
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
            case {"type": "exec_command_end", "call_id": str(call_id)}:
                self._endings[call_id] = {"exit_code": fields.integer(shown.get("exit_code"))}
            case {"type": "patch_apply_end", "call_id": str(call_id), "success": bool(success)}:
                self._endings[call_id] = {"is_error": not success}
            case {"type": "mcp_tool_call_end", "call_id": str(call_id), "result": {**result}}:
                failed = "Err" in result or fields.table(result.get("Ok")).get("isError")
                self._endings[call_id] = {"is_error": bool(failed)}
            case {"type": "task_started" | "task_complete"}:
                self._response = None
            case {"type": "turn_aborted"} if shown.get("reason", "interrupted") == "interrupted":
                self._response = None
                return self._chain.add(id, at, [Boundary(id="", reason="interrupt")])
            case {"type": "thread_rolled_back", "num_turns": int(turns)} if turns > 0 and self._turns:
                self._chain.head, self._response = self._turns[-turns:][0], None
                del self._turns[-turns:]
        return []


FOLDER = HostFolder("CODEX_HOME", ".codex", ("sessions", "archived_sessions"))
FORMAT = Format(
    host=HOST,
    recognises=_recognises,
    parser=lambda _: Codex(),
    folders=(FOLDER,),
    branches=False,
    forks="same words",
)
