"""DeepSeek Harness's session logs, formats 0 to 4."""

from collections.abc import Sequence
from typing import Any

from msgspec import structs

from evolve import regex
from evolve.errors import InvalidInput
from evolve.events import START, Boundary, Event, Origin, SessionStarted
from evolve.folds.order import Node
from evolve.formats import content, fields
from evolve.formats.transcripts.chain import Chain
from evolve.formats.transcripts.transcript import LOST, Format, HostFolder, HostRecord, unknown

HOST = "dsh"

_LOG = regex.lazy(r"session(?:\.v(\d+))?\.jsonl(?:\.zstd)?")
_BOOKKEEPING = {
    *("agent", "agent-preset", "approval", "assistant", "command", "compaction", "feedback", "goal", "hook"),
    *("job", "llm", "model", "permission", "plan", "request", "sandbox", "schedule", "session", "step"),
    *("subagent", "team", "todo", "tool", "tool-workflow", "turn", "web"),
    *("deliverables", "developer", "image", "session-log-deepseek", "working-directory", "workspace"),
    *("reasoning-chunks", "text-chunks", "tool-call-chunks"),
}
"""Families of record types. What they say of the conversation, the messages say too."""


def _recognises(record: HostRecord) -> bool:
    return record.get("type") == "session" and "createdAt" in record


class Dsh:
    def __init__(self) -> None:
        self.session_id = ""
        self._chain = Chain()
        self._position = -1
        self._origin: Origin = "human"
        self._system: Any = None
        self._waiting: SessionStarted | None = None
        """A fork's start, held back until its parent's records have gone by and are counted."""
        self._seed_length: int | None = None

    def feed(self, record: HostRecord) -> list[Event]:
        if not self.session_id:
            return self._start(record)
        seq = fields.integer(record.get("seq"))
        self._position = self._position + 1 if seq is None else seq
        at, data = fields.moment(record.get("time")), fields.table(record.get("data"))
        events: list[Event] = []
        if start := self._waiting:
            if self._in_seed(record, start):
                self._waiting = structs.replace(start, inherited=start.inherited + _is_message(record))
                return []
            events, self._waiting = [start], None
        if record is LOST:
            return events + self._chain.gap(f"#{self._position}")
        message = fields.table(data.get("message", data))
        pieces = self._pieces(record, data, message)
        if (
            record.get("type") == "session/title"
            and fields.table(data.get("source")).get("kind") != "fallback"
        ):
            events += self._chain.title(f"#{self._position}", at, data.get("title"))
        if not pieces:
            return events
        # A message keeps its id when a log is migrated to a later format, and its `seq` does not.
        id = fields.entry(message.get("id"))
        if id is None or id in self._chain:
            id = f"#{self._position}"
        events += self._chain.add(id, at, pieces)
        if usage := fields.table(data.get("usage")):
            counts = map(usage.get, ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"))
            model = fields.table(message.get("source") or data.get("provenance")).get("model")
            events += self._chain.usage(id, at, id, model, *counts, cached_apart=True)
        return events

    def _start(self, header: HostRecord) -> list[Event]:
        if not (session := fields.name(header.get("id"))):
            raise InvalidInput("the session's header has no id")
        self.session_id = f"{HOST}:{session}"
        parent, subagent = fields.name(header.get("parentSession")), header.get("origin") == "subagent"
        self._origin = "harness" if subagent else "human"
        start = SessionStarted(
            id=START,
            at=fields.moment(header.get("createdAt")),
            host=HOST,
            cwd=fields.text(header.get("cwd")),
            parent_id=parent and f"{HOST}:{parent}",
            relation="subagent" if subagent else "fork" if parent else None,
        )
        self._seed_length = fields.integer(header.get("seedLength"))
        self._waiting = start if header.get("isSeeded") or self._seed_length else None
        return [] if self._waiting else [start]

    def _in_seed(self, record: HostRecord, start: SessionStarted) -> bool:
        ends = record.get("type") == "session/end-seed"
        if self._seed_length and "seq" in record:
            return self._position < self._seed_length
        if not self._seed_length:
            ends &= bool(fields.table(record.get("data")).get("inherited"))
        # A fork of a fork also copies its parent's marker, which is older than the fork.
        at = fields.moment(record.get("time"))
        return not ends or (at is not None and start.at is not None and at < start.at)

    def _pieces(self, record: HostRecord, data: HostRecord, message: HostRecord) -> Sequence[Node]:
        kind, body = fields.text(record.get("type")) or "", message.get("content")
        replaces = isinstance(record.get("surfaceOp"), dict)
        match kind, data:
            case "assistant/message", _:
                return content.reply(content.blocks_of(body))
            case "system/message", _:
                return content.notice("system", body)
            case "user/message", _:
                return self._user(body, fields.table(message.get("source")), replaces)
            case "tool/result", _ if not replaces:  # a pruned copy would double the original
                match body:
                    case [{"type": "tool-result"}]:
                        message = body[0]
                call_id = message.get("toolCallId") or message.get("callId")
                return [content.result(call_id, message.get("content"), message.get("isError"))]
            case _, {"subCallId": call_id, "content": _}:
                return content.nested(
                    call_id, data.get("name"), data.get("arguments"), body, data.get("isError")
                )
            case "request/header", {"header": {"system": system}} if system != self._system:
                self._system = system
                return content.notice("system", system, aside=True)
            case "command/run", {"name": str(command)}:
                return content.notice("user", f"/{command}{data.get('args') or ''}", aside=True)
            case "turn/end", {"reason": {"kind": "aborted"}}:
                return [Boundary(id="", reason="interrupt")]
            case "turn/end", {"reason": {"kind": "error", "error": {"message": str(error)}}}:
                return content.notice("assistant", error, aside=True)
        if kind.partition("/")[0] in _BOOKKEEPING:
            return ()
        raise unknown("record type", record.get("type"))

    def _user(self, body: Any, source: HostRecord, replaces: bool) -> Sequence[Node]:
        producer = str(source.get("plugin") or source.get("kind") or "user")
        if replaces:
            summary = content.notice("user", body, aside=True)
            return [Boundary(id="", reason="compaction"), *summary] if "compact" in producer else summary
        origin: Origin = (
            self._origin if producer == "user" else "evolve" if producer == "evolve" else "harness"
        )
        return content.prompt(content.blocks_of(body), origin)


def _is_message(record: HostRecord) -> bool:
    return record.get("surfaceOp") == "append"


def _migrated(names: Sequence[str]) -> list[str]:
    """DSH leaves the old log beside the one that it migrated it to."""
    versions = {name: int(found[1] or 0) for name in names if (found := _LOG.fullmatch(name))}
    return [name for name, version in versions.items() if version < max(versions.values())]


FOLDER = HostFolder("DSH_HOME", ".dsh", ("sessions",))
FORMAT = Format(
    host=HOST,
    recognises=_recognises,
    parser=lambda _: Dsh(),
    folders=(FOLDER,),
    branches=False,
    forks="marked",
    other_files=_migrated,
)
