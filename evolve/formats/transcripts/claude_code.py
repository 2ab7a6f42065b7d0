"""Claude Code's transcripts: a tree of records, with each block of a response in a record of its own."""

from collections.abc import Sequence

from msgspec import Struct, field, structs

from evolve.errors import InvalidInput
from evolve.events import START, Boundary, Event, Message, Origin, SessionStarted
from evolve.folds.order import Node
from evolve.formats import anthropic, content, fields
from evolve.formats.transcripts.chain import Chain
from evolve.formats.transcripts.transcript import LOST, Format, HostFolder, HostRecord, unknown

HOST = "claude-code"

_BOOKKEEPING = {
    *("agent-color", "agent-name", "agent-setting", "ai-title", "attribution-snapshot", "custom-title"),
    *("content-replacement", "file-history-snapshot", "last-prompt", "mode", "permission-mode", "pr-link"),
    *("progress", "queue-operation", "summary", "tag", "worktree-state"),
}


def _recognises(record: HostRecord) -> bool:
    marks = ("sessionId", "leafUuid", "messageId")
    return "parentUuid" in record or (
        any(mark in record for mark in marks) and ("uuid" in record or _is_bookkeeping(record))
    )


def _is_bookkeeping(record: HostRecord) -> bool:
    return fields.text(record.get("type")) in _BOOKKEEPING


class ClaudeCode(Struct):
    """Plain data, so that one hook's process can hand it to the next."""

    session_id: str = ""
    _chain: Chain = field(default_factory=Chain)
    _agent: str | None = None
    _position: int = -1

    def feed(self, record: HostRecord) -> list[Event]:
        self._position += 1
        if record is LOST or ("uuid" not in record and _is_bookkeeping(record)):
            return []
        id = fields.entry(record.get("uuid")) or f"#{self._position}"
        if id in self._chain:  # resuming and compacting write earlier records again
            return []
        at, parent = fields.moment(record.get("timestamp")), fields.name(record.get("parentUuid"))
        try:
            pieces = self._pieces(record)
        except InvalidInput:
            self._chain.branch(id, at, (), parent)
            raise
        events = self._identify(record, at) if pieces else []
        if record.get("isSidechain") and not self._agent:  # early releases kept subagents in the main file
            asides = [structs.replace(piece, aside=True) for piece in pieces if isinstance(piece, Message)]
            return events + self._chain.add(id, at, asides)
        if "parentUuid" in record:
            events += self._chain.branch(id, at, pieces, parent)
        else:
            events += self._chain.add(id, at, pieces)
        message = fields.table(record.get("message"))
        if pieces and (usage := fields.table(message.get("usage"))):
            keys = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
            response, model = message.get("id", id), message.get("model")
            events += self._chain.usage(id, at, response, model, *map(usage.get, keys), cached_apart=True)
        return events

    def _identify(self, record: HostRecord, at: int | None) -> list[Event]:
        """A resumed file opens with its parent's records, so the latest id is the file's own."""
        started, session = bool(self.session_id), fields.name(record.get("sessionId"))
        if not started and record.get("isSidechain"):
            self._agent = fields.name(record.get("agentId"))
        if session or not started:
            session = f"{HOST}:{session or record.get('uuid')}"
            self.session_id = f"{session}:{self._agent}" if self._agent else session
        if started:
            return []
        start = SessionStarted(id=START, at=at, host=HOST, cwd=fields.text(record.get("cwd")))
        if self._agent:
            return [structs.replace(start, parent_id=session, relation="subagent")]
        original = fields.name(fields.table(record.get("forkedFrom")).get("sessionId"))
        return [
            structs.replace(start, parent_id=f"{HOST}:{original}", relation="fork") if original else start
        ]

    def _pieces(self, record: HostRecord) -> Sequence[Node]:
        match record:
            case {"type": "assistant", "message": {"content": body, **message}}:
                if record.get("isApiErrorMessage") or message.get("model") == "<synthetic>":
                    return content.notice("assistant", body, aside=True)
                return content.reply(content.blocks_of(body), fields.name(message.get("id")))
            case {"type": "user", "message": {"content": body}, "isCompactSummary": True}:
                return content.notice("user", body, aside=True)
            case {"type": "user", "message": {"content": body}}:
                # Claude Code flags every call that failed, and writes no flag on most others.
                pieces = anthropic.from_user(body, _origin(record), unflagged=False)
                return [*pieces, Boundary(id="", reason="interrupt")] if _interrupts(pieces) else pieces
            case {"type": "user" | "assistant" as kind}:
                raise InvalidInput(f"the {kind} record has no message with content")
            case {"type": "system", "subtype": "compact_boundary"}:
                return [Boundary(id="", reason="compaction")]
            case {"type": "attachment", "attachment": {"type": "queued_command", "prompt": body}}:
                queued = record["attachment"]
                typed = queued.get("commandMode", "prompt") == "prompt"
                return content.prompt(
                    content.blocks_of(body), _origin(record | queued) if typed else "harness"
                )
            case {"type": "system" | "attachment"}:
                return ()
        if _is_bookkeeping(record):
            return ()
        raise unknown("record type", record.get("type"))


def _origin(record: HostRecord) -> Origin:
    made = record.get("isMeta") or record.get("isSidechain") or record.get("planContent")
    return (
        "harness" if made or fields.table(record.get("origin")).get("kind", "human") != "human" else "human"
    )


def _interrupts(pieces: list[Message]) -> bool:
    return any(p.role == "user" and p.text.startswith("[Request interrupted by user") for p in pieces)


FOLDER = HostFolder("CLAUDE_CONFIG_DIR", ".claude", ("projects",))
FORMAT = Format(
    host=HOST,
    recognises=_recognises,
    parser=lambda _: ClaudeCode(),
    folders=(FOLDER,),
    branches=True,
    forks="same ids",
    other_files=lambda _: ["tool-results"],
)
