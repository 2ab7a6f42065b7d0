"""Before a session's rows go, saves those of its events that the log no longer has."""

import os
from collections.abc import Collection

from evolve.errors import DamagedLog
from evolve.log import rescue
from evolve.log.log import Log
from evolve.log.records import Record
from evolve.log.stream import Cursor, Diverged
from evolve.projections.connections import Connection
from evolve.projections.sql import fetch

_ENDS = "select * exclude (state) from internal.checkpoints where session_id in (select unnest(?::varchar[]))"
_EVENTS = "select log_offset, data, blob from events where session_id = ? order by log_offset"


def shortened(connection: Connection, log: Log, sessions: Collection[str]) -> list[str]:
    """Those whose log does not go on from the last event in the tables, which may be an earlier release's."""
    found = []
    for row in fetch(connection, _ENDS, [list(sessions)]):
        offset, crc = map(int, row["sealed_stamp"].split(":"))
        try:
            next(log.stream(row["session_id"], Cursor(offset, crc, row.get("line", -1))).scan(), None)
        except Diverged:
            found.append(row["session_id"])
        except DamagedLog:
            continue  # its rows stay
    return [session for session in found if not log.tombstones.cover(session)]


def copies(connection: Connection, session: str) -> list[Record]:
    rows = connection.execute(_EVENTS, [session]).fetchall()
    return [Record(offset, 0, data.encode(), blob) for offset, data, blob in rows]


def rescue_from(connection: Connection, log: Log, sessions: Collection[str]) -> None:
    """While an erasing is unfinished, the rows have what it has erased."""
    if not log.tombstones.unfinished.exists() and os.access(log.store.log, os.W_OK):
        for session in sessions:
            if not log.tombstones.cover(session):
                rescue.keep(log, session, copies(connection, session))
