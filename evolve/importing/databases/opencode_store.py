"""opencode's database, and the JSON files before it. Each session is put into the form of its export."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from evolve.formats import fields
from evolve.formats.transcripts import recognition
from evolve.formats.transcripts.opencode import Opencode
from evolve.formats.transcripts.transcript import HostRecord, Transcript, Warn
from evolve.importing import json_values
from evolve.importing.databases.sqlite import SqliteFile

TABLES = {"session", "message", "part"}
"""Others hold credentials."""


def transcripts(database: SqliteFile, warn: Warn) -> Iterator[Transcript]:
    for row in list(database.rows("session", "order by time_created, id")):
        id = row["id"]
        warn_here = partial(_warn_of, warn, f"session {id}")
        session = {
            "id": id,
            "parentID": row.get("parent_id"),
            "directory": row.get("directory"),
            "time": {"created": row["time_created"], "updated": row.get("time_updated")},
            "revert": _value(row.get("revert") or "null", warn_here),
        }
        parts = defaultdict(list)
        for part in database.rows("part", "where session_id = ? order by id", id):
            parts[part.get("message_id")].append(_record(part, warn_here))
        messages = [
            {"info": _record(message, warn_here), "parts": parts[message["id"]]}
            for message in database.rows("message", "where session_id = ? order by time_created, id", id)
        ]
        if not messages and any(
            database.rows("session_message", "where session_id = ? and type = 'user'", id)
        ):
            warn_here(None, "its messages are in the table session_message, which evolve cannot read")
        yield from _parsed(session, messages, warn_here)


def _record(row: HostRecord, warn: Warn) -> HostRecord:
    data = _value(row.get("data"), partial(_warn_of, warn, f"row {row['id']}"))
    return data and data | {"id": row["id"]}


def is_session_file(path: Path) -> bool:
    folders = _storage(path)
    return folders is not None and folders[0].is_dir()


def stored_in_files(path: Path, warn: Warn) -> Iterator[Transcript]:
    def read(file: Path) -> HostRecord:
        return _value(file.read_bytes(), partial(_warn_of, warn, file.name))

    messages = [{"info": read(file), "parts": list(map(read, parts))} for file, parts in _files(path)]
    # The clock in an id wraps around, so times give the order. A damaged message stays behind its neighbour.
    times = [0]
    for message in messages:
        created = fields.table(fields.table(message["info"]).get("time")).get("created")
        times.append(fields.moment(created) or times[-1])
    ordered = [
        message for _, message in sorted(zip(times[1:], messages, strict=True), key=lambda pair: pair[0])
    ]
    yield from _parsed(read(path) | {"id": path.stem}, ordered, warn)


def state_of_messages(path: Path) -> tuple[int, ...]:
    """A session grows without its own file changing. Empty for any other file."""
    times = [each.stat().st_mtime_ns for file, parts in _files(path) for each in (file, *parts)]
    return (len(times), max(times)) if times else ()


def _storage(path: Path) -> tuple[Path, Path] | None:
    """The folders of the session's messages and of their parts, in either layout."""
    if path.name.startswith("ses_") and path.suffix == ".json":
        with suppress(IndexError):
            folder, sessions, storage = (path.resolve().parents[n] for n in range(3))
            if sessions.name == "session" and folder.name == "info":
                return sessions / "message" / path.stem, sessions / "part" / path.stem
            if sessions.name == "session":
                return storage / "message" / path.stem, storage / "part"
    return None


def _files(path: Path) -> Iterator[tuple[Path, list[Path]]]:
    if folders := _storage(path):
        messages, parts = folders
        for file in sorted(messages.glob("*.json")):
            yield file, sorted((parts / file.stem).glob("*.json"))


def _value(text: Any, warn: Warn) -> HostRecord:
    found = json_values.value_in(text, 0, warn) if isinstance(text, str | bytes) else []
    if not found:
        warn(None, "it holds no JSON")
    return fields.table(found[0]) if len(found) == 1 else {}


def _warn_of(warn: Warn, what: str, _: int | None, reason: str) -> None:
    warn(None, f"{what}: {reason}")


def _parsed(session: HostRecord, messages: list[Any], warn: Warn) -> Iterator[Transcript]:
    return recognition.parsed(Opencode(), [(1, {"info": session, "messages": messages})], warn)
