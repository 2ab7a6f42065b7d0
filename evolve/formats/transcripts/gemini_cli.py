"""Gemini CLI's chats: one JSON document, or a journal of messages and of changes to them.

A message is written again as its calls come and end, and patched when the host shortens its history. So each
text, call and result is an event of its own, made when it first shows, and later forms of it are passed over.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from itertools import islice
from typing import Any

from msgspec import structs

from evolve import regex
from evolve.errors import InvalidInput
from evolve.events import START, Boundary, Event, Message, Origin, SessionStarted, Thinking
from evolve.folds.actions import values
from evolve.folds.order import Node
from evolve.formats import content, fields
from evolve.formats.fields import arguments_text
from evolve.formats.transcripts import gemini_parts
from evolve.formats.transcripts.chain import Chain
from evolve.formats.transcripts.gemini_parts import CONTEXT, blocks_in, calls_in, parts_in, text_in
from evolve.formats.transcripts.transcript import LOST, Format, HostFolder, HostRecord, Listing, unknown
from evolve.ids import digest

HOST = "gemini-cli"

_SUMMARY = "<state_snapshot>"
_ACKNOWLEDGED = "Got it. Thanks for the additional context!"
_PLACEHOLDERS = (_ACKNOWLEDGED, "Got it. Thanks for the context!", "[The previous response was interrupted")
_BATCH_MS = 5
"""The calls of one response are stamped together."""
_PATH = regex.lazy(r"(?<![\w/+])(?:/|[A-Za-z]:\\)[^\n\"<>|*?]{1,300}")
_PATH_END = regex.lazy(r"[/\\\s',:;)]|\.?\Z")
_MOST_PATHS = 2000


def _recognises(record: HostRecord) -> bool:
    return record.keys() >= {"sessionId", "projectHash"}


def project_hash(root: str) -> str:
    return sha256(root.encode(errors="replace")).hexdigest()


def _root_in(records: Any, hashed: Any) -> str | None:
    """A chat has only a hash of its project's folder, but most mention a path in it."""
    paths = (found[0] for text in values(records) for found in _PATH.finditer(text))
    folders = (path[: end.start()] for path in islice(paths, _MOST_PATHS) for end in _PATH_END.finditer(path))
    return next((folder for folder in folders if project_hash(folder) == hashed), None)


class GeminiCli:
    def __init__(self, listing: Listing) -> None:
        self.session_id = ""
        self._listing = listing
        self._header: HostRecord = {}
        self._context: list[HostRecord] = []
        self._messages: _Messages | None = None
        self._before: dict[str, str] = {}
        """What each message follows, which is where a rewind goes."""
        self._history: dict[str, str] = {}
        """The messages that the host has in its history now, with a hash of their words."""
        self._said: set[str] = set()
        self._rewritten: dict[str, HostRecord] = {}
        """What has come since the host began to write its history again, under new ids."""

    def feed(self, record: HostRecord) -> list[Event]:
        if record is LOST:
            if self._messages:  # what the next one follows is unknown
                self._messages.chain.head = None
            return []
        if not self.session_id:
            self._identify(record)
        if self._messages:
            return list(self._record(self._messages, record))
        # The host opens a chat at each start. One in which nothing is said is no session.
        self._context.append(record)
        if all(_text(message).startswith(CONTEXT) for message in _listed(record)):
            return []
        self._messages = _Messages("harness" if self._header.get("kind") == "subagent" else "human")
        return [self._start(), *(e for held in self._context for e in self._record(self._messages, held))]

    def _identify(self, header: HostRecord) -> None:
        if not (session := fields.name(header.get("sessionId"))):
            raise InvalidInput("the session's header has no id")
        # Early subagents have their parent's id.
        self.session_id = f"{HOST}:{session}" + (":subagent" if header.get("kind") == "subagent" else "")
        self._header = header

    def _start(self) -> SessionStarted:
        header, listing = self._header, self._listing
        cwd = _root_in(self._context, header.get("projectHash")) or listing.cwd
        start = SessionStarted(id=START, at=fields.moment(header.get("startTime")), host=HOST, cwd=cwd)
        if header.get("kind") != "subagent":
            return start
        parent = listing.spawned_by or header["sessionId"]
        return structs.replace(start, parent_id=f"{HOST}:{parent}", relation="subagent")

    def _record(self, messages: "_Messages", record: HostRecord) -> Iterator[Event]:
        match record:
            case {"$rewindTo": str(id)}:
                yield from self._settle(messages)
                yield from self._rewind(messages, id)
            case {"$patch": {**patch}}:
                removed = set(filter(fields.text, fields.items(patch.get("removeIds"))))
                yield from self._replaced(messages, removed, [patch, *fields.items(patch.get("updates"))])
            case {"$set": {"messages": list()}}:
                listed = {message["id"]: message for message in _listed(record)}
                self._rewritten |= {id: message for id, message in listed.items() if id not in self._history}
                removed = (self._history.keys() | self._rewritten.keys()) - listed.keys()
                yield from self._replaced(messages, removed, listed.values())
            case _ if (listed_here := _listed(record)) or "$set" in record or _recognises(record):
                for message in listed_here:
                    if self._rewrites(message):
                        self._rewritten[message["id"]] = message
                    else:
                        yield from self._settle(messages)
                        yield from self._take(messages, message)
                if "messages" in record:  # a document is whole
                    yield from self._settle(messages)
            case _:
                raise unknown("record", next(iter(record), None))

    def _rewrites(self, message: HostRecord) -> bool:
        """Whether it may be a copy. Those begin where a history does, and no response of the model is one."""
        if not self._history or message["id"] in self._history or not _may_be_copy(message):
            return False
        text, first = _text(message), next(iter(self._history.values()))
        return (
            bool(self._rewritten) or text.startswith(CONTEXT) or _SUMMARY in text or _words(message) == first
        )

    def _settle(self, messages: "_Messages") -> Iterator[Event]:
        """The history was not replaced after all, so what looked like its copy was said."""
        rewritten, self._rewritten = self._rewritten, {}
        for message in rewritten.values():
            yield from self._take(messages, message)

    def _replaced(self, messages: "_Messages", removed: set[str], updates: Iterable[Any]) -> Iterator[Event]:
        rewritten, self._rewritten = list(self._rewritten.values()), {}
        originals = defaultdict(list)
        for id, words in self._history.items() if rewritten else ():
            originals[words].append(id)
        copies: dict[str, str | None] = {}
        for message in reversed(rewritten):  # what a compaction keeps is the end
            if message["id"] not in removed and {_words(message), *_call_words(message)} <= self._said:
                twins = originals[_words(message)]
                copies[message["id"]] = self._before.get(twins.pop()) if twins else None
        for message, following in zip(rewritten, [*rewritten[1:], {}], strict=False):
            if (id := message["id"]) in copies:
                self._history[id] = _words(message)
                self._before[id] = copies[id] or messages.chain.head or START
                yield from messages.signatures(message)
            else:
                yield from self._take(messages, message, is_summary=_text(following) == _ACKNOWLEDGED)
        for id in removed:
            self._history.pop(id, None)
        for update in updates:
            yield from messages.signatures(fields.table(update))

    def _take(
        self, messages: "_Messages", message: HostRecord, *, is_summary: bool = False
    ) -> Iterator[Event]:
        id = message["id"]
        self._history.setdefault(id, _words(message))
        self._before.setdefault(id, messages.chain.head or START)
        self._said.update([_words(message), *_call_words(message)])
        return messages.read(message, is_summary=is_summary)

    def _rewind(self, messages: "_Messages", id: str) -> list[Event]:
        if id not in self._history:
            return []
        while self._history.popitem()[0] != id:
            pass
        messages.chain.head = self._before[id]
        return messages.add(f"{id}/rewind", [Boundary(id="", reason="rewind")])


class _Messages:
    """Makes the events that a message has gained since it was last written."""

    def __init__(self, origin: Origin) -> None:
        self.chain = Chain()
        self._origin = origin
        self._at: int | None = None
        self._calls: dict[str, str] = {}
        """By a call's id, that of its event."""
        self._signatures: set[str] = set()
        self._spoke: set[str] = set()
        self._counted: set[str] = set()

    def add(self, id: str, pieces: Sequence[Node], at: int | None = None) -> list[Event]:
        if id in self.chain or not pieces:
            return []
        self._at = max(self._at or 0, at or 0) or None
        return self.chain.add(id, at or self._at, pieces)

    def read(self, message: HostRecord, *, is_summary: bool) -> Iterator[Event]:
        id, at, kind = message["id"], fields.moment(message.get("timestamp")), message.get("type")
        parts = parts_in(message.get("content"))
        if kind == "gemini" and (message.get("model") or not text_in(parts).startswith(_PLACEHOLDERS)):
            yield from self._reply(id, at, message, parts)
        elif kind == "user" and not is_summary:
            opening, responses = gemini_parts.responses_in(parts)
            for number, (response, attached) in enumerate(responses):
                call_id = fields.name(response.get("id")) or f"{id}-{number}"
                yield from self._result(call_id, at, gemini_parts.result_of(call_id, response, attached))
            shown = parts_in(message.get("displayContent"))
            yield from self.add(id, gemini_parts.prompt_of(opening, shown, self._origin), at)
        elif text_in(parts) == "Request cancelled.":
            yield from self.add(id, [Boundary(id="", reason="interrupt")], at)
        elif blocks := blocks_in(parts):
            note = Message(
                id="", role="user" if is_summary else "assistant", origin="harness", blocks=blocks, aside=True
            )
            yield from self.add(
                id, [Boundary(id="", reason="compaction"), note] if is_summary else [note], at
            )

    def signatures(self, message: HostRecord) -> Iterator[Event]:
        """The host writes them only when it writes its history again, long after their message."""
        for part in parts_in(message.get("content")):
            if (signature := gemini_parts.signature_of(part)) and signature not in self._signatures:
                self._signatures.add(signature)
                pieces = content.reply((Thinking("", signature),), aside=True)
                yield from self.add(f"{message.get('id')}/signature-{digest(signature)}", pieces)

    def _reply(
        self, id: str, at: int | None, message: HostRecord, parts: list[HostRecord]
    ) -> Iterator[Event]:
        thoughts = () if any(part.get("thought") for part in parts) else gemini_parts.thoughts_in(message)
        said = self.add(id, content.reply(thoughts + blocks_in(parts), id), at)
        if said:
            self._signatures.update(map(gemini_parts.signature_of, parts))
        calls = [fields.table(call) for call in fields.items(message.get("toolCalls"))] or calls_in(parts)
        named = [call | {"id": fields.name(call.get("id")) or f"{id}-{n}"} for n, call in enumerate(calls)]
        for number, batch in enumerate(_batches(named)):
            for call in batch:
                made = content.call(call["id"], fields.text(call.get("name")) or "", call.get("args"))
                self._calls[call["id"]] = event_id = f"{id}/{call['id']}"
                said += self.add(event_id, content.reply((made,), f"{id}/{number}" if number else id), at)
            if said:
                self._spoke.add(id)
            yield from said
            yield from self._usage(id, at, message)
            said = []
            for call in batch:
                at = fields.moment(call.get("timestamp")) or at
                yield from self._recorded_result(call, at)

    def _recorded_result(self, call: HostRecord, at: int | None) -> list[Event]:
        """A result may have been replaced with all those of its response."""
        opening, responses = gemini_parts.responses_in(parts_in(call.get("result")))
        own = (found for found in responses if found[0].get("id", call["id"]) == call["id"])
        response, attached = next(own, responses[0] if len(responses) == 1 else ({}, opening))
        if not (response or attached):
            return []
        return self._result(
            call["id"], at, gemini_parts.result_of(call["id"], response, attached, call.get("status"))
        )

    def _result(self, call_id: str, at: int | None, result: Message) -> list[Event]:
        return self.add(f"{self._calls.get(call_id, call_id)}/result", [result], at)

    def _usage(self, id: str, at: int | None, message: HostRecord) -> list[Event]:
        """It waits for the response's first text or call, or it would count for the response before."""
        if (
            id in self._counted
            or id not in self._spoke
            or not (tokens := fields.table(message.get("tokens")))
        ):
            return []
        self._counted.add(id)
        keys = ("input", "tool", "output", "thoughts", "cached")
        prompt, tool, output, thoughts, cached = (fields.count(tokens.get(key)) for key in keys)
        counts = prompt + tool, output + thoughts, cached, 0
        return self.chain.usage(id, at, id, message.get("model"), *counts, cached_apart=False)


def _batches(calls: list[HostRecord]) -> list[list[HostRecord]]:
    """The calls of each response. Early releases add those of one with no text to the message before it."""
    batches: list[list[HostRecord]] = [[]]
    previous = None
    for call in calls:
        at = fields.moment(call.get("timestamp"))
        if at and previous and at - previous > _BATCH_MS:
            batches.append([])
        batches[-1].append(call)
        previous = at
    return batches


def _listed(record: HostRecord) -> list[HostRecord]:
    """The messages in a record."""
    listed = [record] if "id" in record else fields.table(record.get("$set", record)).get("messages")
    return [it for it in map(fields.table, fields.items(listed)) if fields.entry(fields.text(it.get("id")))]


def _text(message: HostRecord) -> str:
    return text_in(parts_in(message.get("content")))


def _may_be_copy(message: HostRecord) -> bool:
    if message.get("type") == "gemini":
        return isinstance(message.get("content"), list) and not message.get("model")
    return message.get("type") == "user"


def _words(message: HostRecord) -> str:
    return digest(str(message.get("type")), _text(message))


def _call_words(message: HostRecord) -> Iterator[str]:
    for call in (
        *map(fields.table, fields.items(message.get("toolCalls"))),
        *calls_in(parts_in(message.get("content"))),
    ):
        yield digest(str(call.get("name")), arguments_text(call.get("args")))


def _other_files(names: Sequence[str]) -> list[str]:
    secrets = [
        "oauth_creds.json",
        "google_accounts.json",
        "mcp-oauth-tokens.json",
        "a2a-oauth-tokens.json",
        "gemini-credentials.json",
    ]
    is_project = "chats" in names and (".project_root" in names or "logs.json" in names)
    return [name for name in names if name != "chats"] if is_project else secrets


FOLDER = HostFolder("GEMINI_CLI_HOME", "", (".gemini/tmp/*/chats",))
FORMAT = Format(
    host=HOST,
    recognises=_recognises,
    parser=GeminiCli,
    folders=(FOLDER,),
    branches=True,
    forks="same words",
    other_files=_other_files,
)
