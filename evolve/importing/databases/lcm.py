"""lossless-claw's `lcm.db`. Its rows are made into OpenClaw's records again, so both give one session."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from msgspec import structs

from evolve import ids
from evolve.errors import InvalidInput
from evolve.events import Cut, Event, Message, Summary
from evolve.folds.matching import STAND_IN
from evolve.folds.order import Node
from evolve.formats import fields
from evolve.formats.transcripts.openclaw import UNRANKED, OpenClaw
from evolve.formats.transcripts.transcript import HostRecord, Listing, Transcript, Warn
from evolve.importing import json_values
from evolve.importing.databases.lcm_files import LargeFiles
from evolve.importing.databases.sqlite import SqliteFile

TABLES = {"conversations", "messages", "message_parts", "summaries"}


def transcripts(database: SqliteFile, folder: Path, warn: Warn) -> Iterator[Transcript]:
    files = LargeFiles(database.rows("large_files"), folder, warn)
    conversations = database.rows("conversations", "order by session_id, conversation_id")
    # `/reset` opens another conversation in the same session.
    for _, group in groupby(list(conversations), lambda row: row["session_id"]):
        yield _Conversations(database, files, warn).read(list(group))


class _Conversations:
    def __init__(self, database: SqliteFile, files: LargeFiles, warn: Warn) -> None:
        self._database = database
        self._files = files
        self._warn = warn
        self._events: list[Event] = []
        self._at: int | None = None
        self._sources: dict[Any, tuple[str, ...]] = {}
        """What each of the database's messages and summaries is called in the log."""

    def read(self, conversations: list[HostRecord]) -> Transcript:
        parser = OpenClaw(Listing(fields.text(conversations[-1].get("session_key"))))
        self._events += parser.feed({"id": conversations[0]["session_id"]})
        for index, conversation in enumerate(row["conversation_id"] for row in conversations):
            if index:
                self._add(parser, {"type": "reset", "id": f"{STAND_IN}reset-{conversation}"})
            self._messages(parser, conversation)
        first = next((event.at for event in self._events if event.at), None)
        self._events[0] = structs.replace(self._events[0], at=first)
        for row in conversations:
            self._summaries(parser.session_id, row["conversation_id"])
        self._cut(conversations[-1]["conversation_id"])
        return Transcript(parser.session_id, self._events)

    def _add(self, parser: OpenClaw, record: HostRecord) -> list[Event]:
        # The database leaves out some of the host's messages, so a row's neighbour may not be what it
        # follows. Times give the order instead, and are kept from running backwards.
        fed = parser.feed(record | {"timestamp": self._at})
        events: list[Event] = [structs.replace(node, after=None) for node in fed if isinstance(node, Node)]
        self._events += events
        return events

    def _messages(self, parser: OpenClaw, conversation: int) -> None:
        entries: dict[str, tuple[str, ...]] = {}
        for row in self._database.rows("messages", "where conversation_id = ? order by seq", conversation):
            number = row["message_id"]
            id = fields.entry(row.get("transcript_entry_id")) or f"{STAND_IN}{number}"
            self._at = max(self._at or 0, fields.moment(row.get("created_at")) or 0) or None
            parts = list(
                self._database.rows("message_parts", "where message_id = ? order by ordinal", number)
            )
            try:
                events = self._add(
                    parser, {"type": "message", "id": id, "message": self._message(row, parts)}
                )
            except InvalidInput as error:
                self._warn(None, f"message {number}: {error}")
                continue
            named = tuple(ids.message_id(parser.session_id, e.id) for e in events if isinstance(e, Message))
            self._sources[number] = entries.setdefault(id, named)

    def _message(self, row: HostRecord, parts: list[HostRecord]) -> HostRecord:
        message: HostRecord = {"role": "toolResult" if row["role"] == "tool" else row["role"]}
        if sender := fields.table(self._json(row.get("openclaw_sender_metadata"))):
            message["__openclaw"] = sender | {UNRANKED: True}
        body = []
        for part in parts:
            metadata = fields.table(self._json(part.get("metadata")))
            raw = fields.table(metadata.get("raw"))
            if row["role"] == "tool":
                message.setdefault("toolCallId", metadata.get("toolCallId") or part.get("tool_call_id"))
                message.setdefault("isError", metadata.get("isError"))
            body += self._content(row["role"], part, raw)
        if not parts:
            body = [{"type": "text", "text": row["content"]}]
        if row["role"] == "tool" and not message.get("toolCallId"):
            message["toolCallId"] = f"{STAND_IN}{row['message_id']}"
        return message | {"content": [restored for part in body for restored in self._files.restore(part)]}

    def _content(self, role: str, part: HostRecord, raw: HostRecord) -> list[Any]:
        text = part.get("text_content")
        if raw.get("type") in ("tool_result", "toolResult", "function_call_output"):
            inner = raw.get("content") or raw.get("output") or raw.get("text") or text or ""
            return inner if isinstance(inner, list) else [{"type": "text", "text": inner}]
        if part["part_type"] == "tool" and role == "assistant":
            arguments = raw.get("arguments", raw.get("input", part.get("tool_input")))
            call = {"id": part.get("tool_call_id"), "name": part.get("tool_name"), "arguments": arguments}
            return [{"type": "toolCall", **call}]
        if raw:
            return [raw]
        text = text or part.get("tool_output")
        return (
            [{"type": "reasoning" if part["part_type"] == "reasoning" else "text", "text": text}]
            if text
            else []
        )

    def _json(self, cell: Any) -> Any:
        found = json_values.value_in(
            fields.text(cell) or "null", 0, lambda _, reason: self._warn(None, reason)
        )
        return found[0] if found else None

    def _summaries(self, session_id: str, conversation: int) -> None:
        rows = {row["summary_id"]: row for row in self._of("summaries", "created_at, rowid", conversation)}
        children: dict[Any, list[Any]] = defaultdict(list)
        for id in rows:
            for table, column in (
                ("summary_messages", "message_id"),
                ("summary_parents", "parent_summary_id"),
            ):
                links = self._database.rows(table, "where summary_id = ? order by ordinal", id)
                children[id] += [link[column] for link in links]
        # Early releases have no column for the depth, so it is found by placing children first.
        depths: dict[Any, int] = {}
        while ready := [id for id in rows if not any(child in rows for child in children[id])]:
            for id in ready:
                row, summary_id = rows.pop(id), ids.summary_id(session_id, str(id))
                found = (source for child in children[id] for source in self._sources.get(child, ()))
                if sources := tuple(dict.fromkeys(found)):
                    depths[id] = max(depths.get(child, -1) for child in children[id]) + 1
                    self._sources[id] = (summary_id,)
                    summary = Summary(
                        id=summary_id,
                        at=fields.moment(row.get("created_at")),
                        summary_id=summary_id,
                        depth=depths[id],
                        sources=sources,
                        text=str(row["content"]),
                        model=fields.text(row.get("model")),
                    )
                    self._events.append(summary)
        for id in rows:
            self._warn(None, f"summary {id} is among its own sources")

    def _cut(self, conversation: int) -> None:
        items = self._of("context_items", "ordinal", conversation)
        if summaries := tuple(s for item in items for s in self._sources.get(item.get("summary_id"), ())):
            self._events.append(Cut(id=f"cut_{ids.digest(*summaries)}", at=self._at, summaries=summaries))

    def _of(self, table: str, order: str, conversation: int) -> Iterator[HostRecord]:
        return self._database.rows(table, f"where conversation_id = ? order by {order}", conversation)
