"""Claude Code's transcripts: a tree of records, with each block of a response in a record of its own."""

from collections.abc import Sequence

from msgspec import Struct, field, structs

from evolve.errors import InvalidInput
from evolve.events import START, Boundary, Event, Message, Origin, SessionStarted, Usage
from evolve.folds.order import Node
from evolve.formats import anthropic, authors, content, fields
from evolve.formats.transcripts.chain import Chain
from evolve.formats.transcripts.prompt_queue import PromptQueue
from evolve.formats.transcripts.transcript import LOST, Format, HostFolder, HostRecord, unknown
from evolve.formats.usage import with_surcharges

HOST = "claude-code"

_BOOKKEEPING = {
    *("agent-color", "agent-name", "agent-setting", "ai-title", "attribution-snapshot", "custom-title"),
    *("content-replacement", "file-history-snapshot", "last-prompt", "mode", "permission-mode", "pr-link"),
    *("progress", "queue-operation", "summary", "tag", "worktree-state"),
    *("api-request", "api-request-blob", "api-request-route", "api-request-shape", "atis-latch"),
    *("call-started", "cost-state", "declined-call", "tools-used"),
}
_TITLES = {"summary": "summary", "ai-title": "aiTitle", "custom-title": "customTitle"}
"""The records that name a session, and their field. Each kind outranks those before it."""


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
    _queue: PromptQueue = field(default_factory=PromptQueue)
    _response: str | None = None
    _titles: dict[str, str] = {}
    """By the kind of record. A summary may be another session's, so it waits under its leaf's id."""

    def feed(self, record: HostRecord) -> list[Event]:
        self._position += 1
        if record is LOST:
            return []
        if "uuid" not in record and _is_bookkeeping(record):
            return self._bookkeeping(record) + self._titled()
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
        message = fields.table(record.get("message"))
        if record.get("isSidechain") and not self._agent:  # early releases kept subagents in the main file
            asides = [structs.replace(piece, aside=True) for piece in pieces if isinstance(piece, Message)]
            events += self._chain.add(id, at, asides)
            response, used = (
                fields.name(message.get("id")) or id,
                self._usage(id, at, message) if pieces else [],
            )
            return events + [
                structs.replace(one, response=response) for one in used if isinstance(one, Usage)
            ]
        events += self._follow_queue(record, pieces)
        for name, typed_at, prompt in (
            self._queue.seen_by(at) if self._opens_step(record, pieces, parent) else ()
        ):
            events += self._place(name, typed_at, prompt, record, parent)
            parent = name
        events += self._place(id, at, pieces, record, parent)
        if id in self._titles:
            self._titles["summary"] = self._titles.pop(id)
        return events + self._usage(id, at, message) + self._titled() if pieces else events

    def _place(
        self, id: str, at: int | None, pieces: Sequence[Node], record: HostRecord, parent: str | None
    ) -> list[Event]:
        if "parentUuid" in record:
            return self._chain.branch(id, at, pieces, parent)
        return self._chain.add(id, at, pieces)

    def _usage(self, id: str, at: int | None, message: HostRecord) -> list[Event]:
        keys = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        counts = map(fields.table(message.get("usage")).get, keys)
        reports = self._chain.usage(
            id, at, message.get("id", id), message.get("model"), *counts, cached_apart=True
        )
        return [with_surcharges(usage, message["usage"]) for usage in reports if isinstance(usage, Usage)]

    def _bookkeeping(self, record: HostRecord) -> list[Event]:
        kind = record["type"]
        if kind == "queue-operation":
            return self._queue.operate(record, self._position)
        if kind in _TITLES and (title := fields.text(record.get(_TITLES[kind]))):
            leaf = fields.name(record.get("leafUuid")) if kind == "summary" else None
            self._titles[kind if leaf is None or leaf in self._chain else leaf] = title
        return []

    def _titled(self) -> list[Event]:
        if not (self._titles and self.session_id):
            return []
        best = next((self._titles[kind] for kind in reversed(_TITLES) if kind in self._titles), None)
        return self._chain.title(f"#{self._position}", None, best)

    def _follow_queue(self, record: HostRecord, pieces: Sequence[Node]) -> list[Event]:
        if not pieces:
            return []
        if record["type"] == "attachment":
            return self._queue.attached(record["attachment"]["prompt"])
        if any(isinstance(piece, Message) and piece.call_id for piece in pieces):
            self._queue.result_came()
        spoken = any(isinstance(piece, Message) and piece.origin == "human" for piece in pieces)
        return self._queue.prompted(record["message"]["content"]) if spoken else []

    def _opens_step(self, record: HostRecord, pieces: Sequence[Node], parent: str | None) -> bool:
        """As a response or the next turn does. Nothing comes between a response's parts and results."""
        if not (pieces and isinstance(first := pieces[0], Message)):
            return False
        if first.role != "assistant":
            prompt = record["type"] == "user" and first.origin == "human"
            return prompt and self._chain.resolve(parent) == self._chain.head
        before, self._response = self._response, first.response
        return first.response is None or first.response != before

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
                if len(results := [piece for piece in pieces if piece.call_id]) == 1:
                    pieces[pieces.index(results[0])] = self._decided(results[0], record)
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

    def _decided(self, result: Message, record: HostRecord) -> Message:
        """A result, with what the record says of the user's part in it."""
        data, decision = (
            fields.table(record.get("toolUseResult")),
            fields.table(record.get("permissionDecision")),
        )
        if result.call_id and "answers" in data and self._chain.asks(result.call_id):
            self._chain.typed(result.call_id, _answers(data))
        by_user = decision.get("decision") == "reject" and str(decision.get("source")).startswith("user_")
        if result.call_id and decision.get("decision") == "accept" and result.is_error:
            self._chain.typed(result.call_id, [])  # the tool ran, so any such words are its own
        elif result.call_id and by_user and record.get("holdsPersonsWords"):
            self._chain.typed(result.call_id, authors.reason_in(result, framed=False))
        return structs.replace(result, rejected=True) if by_user else result


def _answers(data: HostRecord) -> list[str]:
    """Of a dialog that timed out, the user said nothing."""
    said = [data.get("response")]
    for question, answer in fields.table(data["answers"]).items():
        about = fields.table(fields.table(data.get("annotations")).get(question))
        skipped = about.get("unanswered") or answer == "[No preference]"
        said += [None if skipped else answer, about.get("notes")]
    return [] if "afkTimeoutMs" in data else [words for words in said if isinstance(words, str)]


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
    other_files=lambda _: ["tool-results", "model-calls"],
)
