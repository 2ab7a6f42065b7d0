"""opencode's sessions. It rewrites a message's parts in place, so one record holds a whole session.

That is the form of `opencode export`, which its database and its JSON storage are put into.
"""

from collections.abc import Iterator, Sequence
from itertools import filterfalse
from typing import Any

from msgspec import structs

from evolve.errors import InvalidInput
from evolve.events import (
    START,
    Block,
    Boundary,
    Event,
    Image,
    Message,
    Opaque,
    Origin,
    SessionStarted,
    Text,
    Thinking,
)
from evolve.formats import content, fields
from evolve.formats.transcripts.chain import Chain
from evolve.formats.transcripts.transcript import Format, HostFolder, HostRecord

HOST = "opencode"

_BOOKKEEPING = ("step-start", "step-finish", "snapshot", "patch", "retry", "agent", "compaction")
_SIGNATURES = (
    "signature",
    "thoughtSignature",
    "reasoningEncryptedContent",
    "reasoningOpaque",
    "redactedData",
)
"""What the providers call theirs, in a part's metadata."""
_USERS_COMMAND = "The following tool was executed by the user"


def _recognises(record: HostRecord) -> bool:
    return "messages" in record and str(fields.table(record.get("info")).get("id")).startswith("ses")


class Opencode:
    def __init__(self) -> None:
        self.session_id = ""
        self._chain = Chain()
        self._origin: Origin = "human"
        self._commanded = False
        """The latest prompt is a shell command that the user ran."""
        self._before: dict[str, str] = {}
        """What each message and part follows, which is where an undo goes."""

    def feed(self, record: HostRecord) -> list[Event]:
        if self.session_id or not _recognises(record):
            raise InvalidInput("an export holds one session, and nothing after it")
        session = record["info"]
        messages = [fields.table(message) for message in fields.items(record["messages"])]
        events: list[Event] = [self._start(session, messages)]
        last_reply = next((m for m in reversed(messages) if _info(m).get("role") == "assistant"), None)
        for message in messages:
            events += self._message(message, is_last_reply=message is last_reply)
            if not (_info(message) and all(fields.items(message.get("parts")))):
                self._chain.head = None  # it is damaged, so what the next one follows is unknown
        return events + self._undone(session)

    def _start(self, session: HostRecord, messages: list[HostRecord]) -> SessionStarted:
        self.session_id, at = f"{HOST}:{session['id']}", _time(session, "created")
        folders = (fields.table(_info(message).get("path")).get("cwd") for message in messages)
        cwd = fields.text(session.get("directory")) or next(filter(fields.text, folders), None)
        start = SessionStarted(id=START, at=at, host=HOST, cwd=cwd)
        if parent := fields.name(session.get("parentID")):
            self._origin = "harness"
            return structs.replace(start, parent_id=f"{HOST}:{parent}", relation="subagent")
        # A fork does not name its original, but its copies keep their times.
        first = _time(_info(messages[0]), "created") if messages else None
        return structs.replace(start, relation="fork") if first and at and first < at else start

    def _message(self, message: HostRecord, *, is_last_reply: bool) -> list[Event]:
        info = _info(message)
        if not (id := fields.entry(info.get("id"))):
            return []
        self._before[id], at = self._chain.head or START, _time(info, "created")
        given = enumerate(map(fields.table, fields.items(message.get("parts"))))
        parts = [part | {"id": fields.entry(part.get("id")) or f"{id}-{n}"} for n, part in given if part]
        if info.get("role") == "user":
            return list(self._prompt(at, parts))
        running = is_last_reply and not (_time(info, "completed") or info.get("error"))
        if info.get("summary") is True:
            events = [] if running else self._summary(id, at, parts)
        else:
            events = list(self._reply(id, at, info, parts, running=running))
        if running:  # a prompt that waits behind it does not follow what is here so far
            self._chain.head = None
        return events + self._chain.add(f"{id}/error", at, _failure(fields.table(info.get("error"))))

    def _add(self, part: HostRecord, at: int | None, pieces: Sequence[Message]) -> list[Event]:
        self._before[part["id"]] = self._chain.head or START
        return self._chain.add(part["id"], at, pieces)

    def _prompt(self, at: int | None, parts: list[HostRecord]) -> Iterator[Event]:
        """The harness may add a part later, so each of its own is a message."""
        self._commanded = any(part.get("synthetic") and part.get("text") == _USERS_COMMAND for part in parts)
        if typed := list(filter(_is_typed, parts)):
            yield from self._add(typed[0], at, content.prompt(_blocks(typed), self._origin))
        for part in filterfalse(_is_typed, parts):
            unsent = bool(part.get("ignored")) or part.get("type") not in ("text", "file", "subtask")
            pieces = content.prompt(_blocks([part]), "harness")
            yield from self._add(part, at, [structs.replace(piece, aside=unsent) for piece in pieces])

    def _summary(self, id: str, at: int | None, parts: list[HostRecord]) -> list[Event]:
        summary = Message(id="", role="user", origin="harness", blocks=_blocks(parts), aside=True)
        return self._chain.add(
            id, at, [Boundary(id="", reason="compaction"), summary] if summary.text else []
        )

    def _reply(
        self, id: str, at: int | None, info: HostRecord, parts: list[HostRecord], *, running: bool
    ) -> Iterator[Event]:
        """Its parts have the message's time, which keeps them in front of a prompt typed meanwhile."""
        steps = _steps(parts)
        for number, step in enumerate(steps):
            response, spoke = f"{id}/{number}", False
            for part in step:
                if running and not _is_settled(part):
                    return
                pieces = content.reply(_blocks([part]), response)
                if self._commanded:
                    pieces = [structs.replace(piece, origin="harness") for piece in pieces]
                spoke |= bool(pieces)
                yield from self._add(part, at, pieces)
            for part in step:
                ended = _time(fields.table(part.get("state")), "end")
                yield from self._chain.add(f"{part['id']}/result", ended or at, _result(part))
            tokens = step[-1].get("tokens") or (info.get("tokens") if len(steps) == 1 else None)
            if spoke:  # else it would count for the response before
                counts = _counts(fields.table(tokens))
                yield from self._chain.usage(
                    response, at, response, info.get("modelID"), *counts, cached_apart=True
                )
        self._commanded = False

    def _undone(self, session: HostRecord) -> list[Event]:
        """`/undo` only marks where. The next prompt deletes the rest, and then follows an earlier message."""
        revert, head = fields.table(session.get("revert")), self._chain.head
        places = (self._before.get(fields.text(revert.get(key)) or "") for key in ("partID", "messageID"))
        if (target := next(filter(None, places), head)) == head:
            return []
        self._chain.head = target
        undo = [Boundary(id="", reason="rewind")]
        return self._chain.add(f"{head}/undo/{target}", _time(session, "updated"), undo)


def _info(message: HostRecord) -> HostRecord:
    return fields.table(message.get("info"))


def _time(record: HostRecord, name: str) -> int | None:
    return fields.moment(fields.table(record.get("time")).get(name))


def _is_typed(part: HostRecord) -> bool:
    return part.get("type") in ("text", "file", "agent") and not (
        part.get("synthetic") or part.get("ignored")
    )


def _is_settled(part: HostRecord) -> bool:
    if part.get("type") == "tool":
        return fields.table(part.get("state")).get("status") != "pending"
    return part.get("type") not in ("text", "reasoning") or bool(_time(part, "end"))


def _steps(parts: list[HostRecord]) -> list[list[HostRecord]]:
    """Each response of the model. Early releases kept all those of a turn in one message."""
    steps: list[list[HostRecord]] = [[]]
    for part in parts:
        if part.get("type") == "step-finish":
            steps[-1].append(part)
            steps.append([])
        elif part.get("type") not in _BOOKKEEPING:
            steps[-1].append(part)
    return list(filter(None, steps))


def _blocks(parts: list[HostRecord]) -> tuple[Block, ...]:
    return tuple([block for part in parts for block in _blocks_of(part)])


def _blocks_of(part: HostRecord) -> Iterator[Block]:
    signatures = list(dict.fromkeys(_signatures(part.get("metadata"))))
    if part.get("type") == "reasoning":
        thought = content.thinking(fields.text(part.get("text")) or "", signatures and signatures.pop(0))
        yield from [thought] if thought else []
    yield from (Thinking("", signature) for signature in signatures)
    match part:
        case {"type": "text", "text": str(text)} | {"type": "subtask", "prompt": str(text)}:
            yield from [Text(text)] if text else []
        case {"type": "tool", "tool": str(tool), "state": {**state}}:
            yield content.call(_call_id(part), tool, state.get("input") or state.get("raw") or None)
        case {"type": "file", "mime": str(mime), "url": str(url)} if mime.startswith("image/"):
            yield Image(url)
        case {"type": "file", "mime": "text/plain" | "application/x-directory"}:
            pass  # the model is sent the text that the harness put beside it
        case {"type": kind} if kind == "reasoning" or kind in _BOOKKEEPING:
            pass
        case _:  # without its ids, which differ in a fork
            yield Opaque({key: part[key] for key in sorted(part.keys() - {"id", "sessionID", "messageID"})})


def _signatures(metadata: Any) -> Iterator[str]:
    if fields.table(metadata).get("type") == "reasoning.encrypted":  # OpenRouter's
        metadata = {"signature": metadata.get("data")}
    for key, value in metadata.items() if isinstance(metadata, dict) else enumerate(fields.items(metadata)):
        yield from [value] if key in _SIGNATURES and fields.text(value) else _signatures(value)


def _call_id(part: HostRecord) -> Any:
    return fields.name(part.get("callID")) or part["id"]


def _result(part: HostRecord) -> list[Message]:
    state = fields.table(part.get("state"))
    if part.get("type") != "tool" or state.get("status") not in ("completed", "error"):
        return []
    failed, metadata = state["status"] == "error", fields.table(state.get("metadata"))
    # A command that was stopped has what it had printed only in its metadata.
    said = [state.get("error"), metadata.get("output")] if failed else [state.get("output", "")]
    result = content.result(_call_id(part), list(filter(fields.text, said)), failed, metadata.get("exit"))
    attached = _blocks([fields.table(file) for file in fields.items(state.get("attachments"))])
    return [structs.replace(result, blocks=result.blocks + attached)]


def _failure(error: HostRecord) -> Sequence[Message | Boundary]:
    """Only its message: the rest has the request's address and the response's headers."""
    if error.get("name") == "MessageAbortedError":
        return [Boundary(id="", reason="interrupt")]
    words = fields.text(fields.table(error.get("data")).get("message")) or fields.text(error.get("name"))
    return content.notice("assistant", words, aside=True)


def _counts(tokens: HostRecord) -> tuple[int, int, int, int]:
    """Whether `output` includes the reasoning depends on the release and the provider. The total tells."""
    keys = ("input", "output", "reasoning", "total")
    prompt, output, reasoning, total = (fields.count(tokens.get(key)) for key in keys)
    read, written = (fields.count(fields.table(tokens.get("cache")).get(key)) for key in ("read", "write"))
    apart = total >= prompt + read + written + output + reasoning if total else reasoning > output
    return prompt, output + reasoning * apart, read, written


def _other_files(names: Sequence[str]) -> list[str]:
    """Messages and parts are read with their session."""
    found = set(names)
    if {"message", "part"} <= found and found & {"session", "info"}:
        return list(found - {"session", "info"})
    if "opencode.db" in found or {"log", "storage"} <= found or {"auth.json", "log"} <= found:
        return ["auth.json", "mcp-auth.json", "bin", "log", "repos", "snapshot", "tool-output", "worktree"]
    return []


_PLACES = ("opencode*.db", "storage/session", "project/*/storage/session/info")
FOLDER = HostFolder("XDG_DATA_HOME", ".local/share", tuple(f"opencode/{place}" for place in _PLACES))
FORMAT = Format(
    host=HOST,
    recognises=_recognises,
    parser=lambda _: Opencode(),
    folders=(FOLDER,),
    branches=True,
    forks="same words",
    other_files=_other_files,
)
