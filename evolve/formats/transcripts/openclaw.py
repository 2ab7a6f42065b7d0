"""The records of OpenClaw and of pi, which are the same in files and in OpenClaw's database."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from evolve import regex
from evolve.errors import InvalidInput
from evolve.events import START, Block, Boundary, Event, Message, Origin, Sender, SessionStarted, Text
from evolve.folds.actions import parse_arguments
from evolve.folds.order import Node
from evolve.formats import content, fields
from evolve.formats.transcripts.chain import Chain
from evolve.formats.transcripts.transcript import LOST, Format, HostFolder, HostRecord, Listing, unknown

HOST = "openclaw"
PI = "pi"
UNRANKED = "evolve:unranked"
"""Marks the sender of a record that was made again from a copy, which has lost who is the owner."""

_BOOKKEEPING = ("custom", "label", "leaf", "model_change", "session", "session_info", "thinking_level_change")
_OTHER_FILES = regex.lazy(r"\.trajectory\.jsonl|\.checkpoint\..*\.jsonl|^sessions\.json$|^lcm-files$")
_UUID = regex.lazy(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_PI_FILE = regex.lazy(r"[\\/]\.pi[\\/]|[\\/]--[^\\/]*--[\\/][^\\/]+$|\dZ_[\w-]+\.jsonl[^\\/]*$")
_SENDER = regex.lazy(r"^Sender \(untrusted metadata\):\n```json\n(.*?)\n```", re.S | re.M)


def program_of(start: SessionStarted) -> str | None:
    """Only pi's early headers differ from OpenClaw's. After that, it shows in how it names its files."""
    if start.host != HOST or start.agent or start.key:
        return None
    return PI if _PI_FILE.search(start.source or "") else start.program


def _recognises(record: HostRecord) -> bool:
    return record.get("type") == "session" and "id" in record


class OpenClaw:
    def __init__(self, listing: Listing | None = None) -> None:
        self.session_id = ""
        self._listing = listing or Listing()
        self._subagent = ":subagent:" in (self._listing.key or "")
        self._chain = Chain()
        self._position = -1
        self._children: dict[str | None, Event] = {}
        """The first message to follow each one."""

    def feed(self, record: HostRecord) -> list[Event]:
        self._position += 1
        if not self.session_id:
            return [self._start(record)]
        id = fields.entry(record.get("id")) or f"#{self._position}"
        if record is LOST:
            return self._chain.gap(id)
        if id in self._chain:
            return []
        message, parent = fields.table(record.get("message")), fields.name(record.get("parentId"))
        # The message's own time is the one that survives when the host rewrites its entry.
        at = fields.moment(message.get("timestamp")) or fields.moment(record.get("timestamp"))
        if record.get("type") == "leaf" and "targetId" in record:
            return self._chain.back_to(id, at, fields.name(record["targetId"]))
        try:
            pieces = self._pieces(record, message)
        except InvalidInput:
            self._chain.branch(id, at, (), parent)
            raise
        if "parentId" not in record:
            events = self._chain.add(id, at, pieces)
        elif len(pieces) == 1 and (original := self._original(pieces[0], at, parent)):
            self._chain.alias(id, original)
            return []
        else:
            events = self._chain.branch(id, at, pieces, parent)
            if len(pieces) == 1:
                self._children.setdefault(self._chain.resolve(parent), events[0])
        if events and (usage := fields.table(message.get("usage"))):
            counts = map(usage.get, ("input", "output", "cacheRead", "cacheWrite"))
            events += self._chain.usage(id, at, id, message.get("model"), *counts, cached_apart=True)
        if record.get("type") == "session_info":
            events += self._chain.title(id, at, record.get("name"))
        return events

    def _start(self, header: HostRecord) -> SessionStarted:
        if not (session := fields.name(header.get("id"))):
            raise InvalidInput("the session's header has no id")
        self.session_id = f"{HOST}:{session}"
        listing, owner = self._listing, re.match(r"agent:([^:]+):", self._listing.key or "")
        forked = _session_in(fields.text(header.get("parentSession") or header.get("branchedFrom")))
        parent = forked or listing.spawned_by or listing.previous
        return SessionStarted(
            id=START,
            at=fields.moment(header.get("timestamp")),
            host=HOST,
            program=PI if not listing.key and header.keys() & {"modelId", "thinkingLevel"} else None,
            cwd=fields.text(header.get("cwd")),
            key=listing.key,
            agent=owner[1] if owner else None,
            parent_id=parent and f"{HOST}:{parent}",
            relation="fork" if forked else "subagent" if self._subagent else "rollover" if parent else None,
        )

    def _original(self, piece: Node, at: int | None, parent: str | None) -> str | None:
        """To shorten an old result, the host appends it and all that followed again, under new ids."""
        first = self._children.get(self._chain.resolve(parent))
        if isinstance(first, Message) and isinstance(piece, Message) and at is not None and first.at == at:
            same = piece.call_id == first.call_id if piece.role == "tool" else piece.blocks == first.blocks
            return first.id if same else None
        return None

    def _pieces(self, record: HostRecord, message: HostRecord) -> Sequence[Node]:
        match kind := record.get("type"):
            case "message":
                return self._message(message)
            case "custom_message":
                return content.notice("user", record.get("content"))
            case "branch_summary":
                return content.notice("user", record.get("summary"))
            case "compaction":
                summary = content.notice("user", record.get("summary"), aside=True)
                return [Boundary(id="", reason="compaction"), *summary]
            case "reset":
                return [Boundary(id="", reason="new" if record.get("reason") == "new" else "reset")]
        if kind in _BOOKKEEPING:
            return ()
        raise unknown("record type", kind)

    def _message(self, message: HostRecord) -> Sequence[Node]:
        body, details = message.get("content"), fields.table(message.get("details"))
        match role := message.get("role"):
            case "assistant":
                return _assistant(message, body)
            case "toolResult":
                call_id = message.get("toolCallId")
                return [content.result(call_id, body, message.get("isError"), details.get("exitCode"))]
            case "user":
                source = fields.table(message.get("provenance")).get("kind", "external_user")
                origin: Origin = "human" if source == "external_user" and not self._subagent else "harness"
                blocks = content.blocks_of(body)
                return content.prompt(blocks, origin, sender_of(message) or _sender_in(blocks))
            case "custom" if "toolCallId" in details and "result" in details:
                call = details["toolCallId"], details.get("toolName"), details.get("input")
                return content.nested(
                    *call, fields.table(details["result"]).get("content"), details.get("isError")
                )
            case "custom" | "hookMessage":
                return content.notice("user", body, aside=bool(message.get("excludeFromContext")))
            case "bashExecution":
                return content.notice("user", _shell(message), aside=bool(message.get("excludeFromContext")))
            case "system":
                return content.notice("system", body)
        raise unknown("role", role)


def sender_of(message: HostRecord) -> Sender | None:
    about = fields.table(message.get("__openclaw"))
    name = fields.text(about.get("senderName") or about.get("senderUsername")) or ""
    id, owner = fields.name(about.get("senderId")) or name, about.get("senderIsOwner") is True
    return Sender(id, name, owner, unranked=UNRANKED in about) if id or owner else None


def _sender_in(blocks: Sequence[Block]) -> Sender | None:
    """Earlier releases name the sender only in the text that they put in front of a prompt."""
    if not (blocks and isinstance(blocks[0], Text) and "Sender (" in blocks[0].text):
        return None
    framing = takewhile(lambda piece: piece.origin == "harness", content.prompt(blocks[:1]))
    if not (found := _SENDER.search("".join(piece.text for piece in framing))):
        return None
    about = parse_arguments(found[1])
    name = fields.text(about.get("name") or about.get("username") or about.get("label")) or ""
    id = fields.name(about.get("id")) or name
    return Sender(id, name, unranked=True) if id else None


def _assistant(message: HostRecord, body: Any) -> Sequence[Node]:
    if message.get("provider") == "openclaw":  # the gateway's own replies, and echoes of what it delivered
        return content.notice("assistant", body, aside=True)
    reply = content.reply(content.blocks_of(body))
    if message.get("stopReason") == "aborted":
        return [*reply, Boundary(id="", reason="interrupt")]
    return reply + content.notice("assistant", message.get("errorMessage"), aside=True)


def _shell(message: HostRecord) -> str:
    """A command that the user ran, which the model is shown."""
    code = fields.integer(message.get("exitCode"))
    status = f"\n\nCommand exited with code {code}" if code else ""
    return f"$ {message.get('command', '')}\n{message.get('output') or ''}{status}"


def _session_in(path: str | None) -> str | None:
    """The id of a session that is named by its file, on whatever system, or by its place in the database."""
    if path is None:
        return None
    if stored := re.match(r"sqlite:[^:]+:([^:]+):", path):
        return stored[1]
    name = re.split(r"[\\/]", path)[-1].partition(".jsonl")[0]
    found = _UUID.search(name)
    return found[0] if found else name.rpartition("Z_")[2]


FOLDER = HostFolder(
    "OPENCLAW_STATE_DIR",
    ".openclaw",
    (
        "agents/*/agent/openclaw-agent.sqlite",
        "agents/*/sessions",
        "agents/*/session-sqlite-import-archive",
        "lcm.db",
    ),
)
FORMAT = Format(
    host=HOST,
    recognises=_recognises,
    parser=OpenClaw,
    folders=(HostFolder("PI_CODING_AGENT_DIR", ".pi/agent", ("sessions",)), FOLDER),
    branches=True,
    forks="same words",
    other_files=lambda names: filter(_OTHER_FILES.search, names),
)
