"""What OpenClaw keeps around its records: the SQLite store, and `sessions.json` before it."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from evolve.errors import InvalidInput
from evolve.formats import fields
from evolve.formats.transcripts import recognition
from evolve.formats.transcripts.openclaw import OpenClaw
from evolve.formats.transcripts.transcript import Listing, Transcript, Warn
from evolve.importing import json_values
from evolve.importing.databases.sqlite import SqliteFile

TABLE = "transcript_events"


def transcripts(database: SqliteFile, warn: Warn) -> Iterator[Transcript]:
    listings = _listed(database)
    for row in list(database.query(f"select distinct session_id from {TABLE} order by 1")):
        session = row["session_id"]
        warn_here = partial(_warn_of_row, warn, session)
        records = _records(database, session, warn_here)
        yield from recognition.parsed(OpenClaw(listings.get(session)), records, warn_here)


def _warn_of_row(warn: Warn, session: str, seq: int | None, reason: str) -> None:
    warn(None, f"session {session}, row {seq}: {reason}")


def _records(database: SqliteFile, session: str, warn: Warn) -> recognition.Values:
    opened = False
    for row in database.rows(TABLE, "where session_id = ? order by seq", session):
        seq, text = row["seq"], row.get("event_json")
        try:
            packed = row.get("event_zstd") or b""
            text = text or b"".join(json_values.unpack(packed, partial(warn, seq), json_values.MAX_VALUE))
        except InvalidInput as error:
            warn(seq, str(error))
            continue
        for record in json_values.value_in(text, seq, warn):
            if not opened and fields.table(record).get("type") != "session":
                yield seq, {"type": "session", "id": session}
            opened = True
            yield seq, record


def _listed(database: SqliteFile) -> dict[str, Listing]:
    current = {
        row.get("session_key"): row.get("current_session_id") for row in database.rows("session_nodes")
    }
    listings = {str(session): Listing(fields.text(key)) for key, session in current.items()}
    for row in database.rows("session_windows"):
        parent, previous = current.get(row.get("parent_session_key")), row.get("previous_session_id")
        listing = Listing(fields.text(row.get("session_key")), fields.text(parent), fields.text(previous))
        listings[str(row.get("session_id"))] = listing
    return listings


def listed_in(folder: Path) -> dict[str, Listing]:
    """The sessions that the folder's `sessions.json` names, by id. They can be read without it."""
    try:
        index = fields.table(json.loads((folder / "sessions.json").read_bytes()))
    except (OSError, ValueError, RecursionError):
        return {}

    def session_of(key: Any) -> str | None:
        return fields.text(fields.table(index.get(fields.text(key) or "")).get("sessionId"))

    return {
        session: Listing(key, session_of(fields.table(entry).get("spawnedBy")))
        for key, entry in index.items()
        if (session := session_of(key))
    }
