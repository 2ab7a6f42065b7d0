"""Which sessions hold or mention what, so that importing and forgetting read only those that matter.

It is derived from the log, and has hashes and the sessions' starts, but no text.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from hashlib import blake2b

import msgspec
from msgspec import Struct

from evolve.errors import DamagedLog, EvolveError
from evolve.events import SessionStarted
from evolve.files import private_dir
from evolve.log.log import Log
from evolve.log.stream import Cursor, Diverged
from evolve.store.versions import code_version
from evolve.upkeep.forgetting.traces import Traces

_TABLES = """
create table if not exists sessions (number integer primary key, name text unique, entry blob);
create table if not exists keys (key integer, session integer, primary key (key, session)) without rowid;
"""
_KEYS_A_WRITE = 200_000


class _Entry(Struct):
    stamp: str = ""
    cursor: Cursor = Cursor()
    traces: Traces = msgspec.field(default_factory=Traces)


class Catalogue:
    def __init__(self, log: Log, *, saving: bool = True) -> None:
        """Unless it is `saving`, it works on a copy in memory."""
        self._log, self._path = log, log.store.catalogue / f"{code_version(__name__)}.sqlite"
        self._copy = None if saving else sqlite3.connect(":memory:")
        if self._copy and self._path.exists():
            with suppress(sqlite3.Error), closing(sqlite3.connect(self._path)) as saved:
                saved.backup(self._copy)
        self._entries: dict[str, _Entry] = {}
        self.damaged: dict[str, str] = {}
        """Why some sessions are only listed as far as they could be read."""

    def catch_up(self, wanted: Callable[[str], bool] = lambda _: True) -> dict[str, SessionStarted | None]:
        """With the `wanted` sessions, whose starts it returns."""
        stamps = self._log.sessions()
        try:
            self._catch_up(stamps, wanted)
        except sqlite3.DatabaseError as error:
            if isinstance(error, sqlite3.OperationalError):
                raise EvolveError(f"{self._path} cannot be used: {error}") from None
            self._start_afresh()
            self._catch_up(stamps, wanted)
        return {session: self._entries[session].traces.start for session in stamps if wanted(session)}

    def end(self, session: str) -> tuple[int, int]:
        """How many events it has, and the checksum of the last."""
        cursor = self._entries.get(session, _Entry()).cursor
        return cursor.offset, cursor.crc

    def holding(self, keys: Iterable[str]) -> dict[str, list[str]]:
        """For those of the keys that any session has, the sessions."""
        numbers, found = {_number(key): key for key in keys}, defaultdict(list)
        query = """select keys.key, name from json_each(?) cross join keys on keys.key = value
                   cross join sessions on number = session order by session"""
        with self._open() as database:
            for number, session in database.execute(query, [json.dumps(list(numbers))]):
                found[numbers[number]].append(session)
        return dict(found)

    def drop(self, sessions: Collection[str]) -> None:
        """Those that are gone or were rewritten."""
        named = "name in (select value from json_each(?))"
        with self._open() as database:
            names = [json.dumps(list(sessions))]
            database.execute(
                f"delete from keys where session in (select number from sessions where {named})", names
            )
            database.execute(f"delete from sessions where {named}", names)
        for session in sessions:
            self._entries.pop(session, None)

    def _catch_up(self, stamps: dict[str, str], wanted: Callable[[str], bool]) -> None:
        with self._open() as database:
            rows = database.execute("select name, entry from sessions").fetchall()
        self._entries = {name: msgspec.msgpack.decode(entry, type=_Entry) for name, entry in rows}
        if gone := self._entries.keys() - stamps.keys():
            self.drop(gone)
        read: dict[str, set[str]] = {}
        for session, stamp in stamps.items():
            if wanted(session) and self._entries.setdefault(session, _Entry()).stamp != stamp:
                read[session] = self._read(session, stamp)
                if len(read) % 256 == 0 or sum(map(len, read.values())) > _KEYS_A_WRITE:
                    self._write(read)
                    read = {}
        self._write(read)

    def _read(self, session: str, stamp: str) -> set[str]:
        entry, keys = self._entries[session], set[str]()
        stream = self._log.stream(session, entry.cursor)
        self.damaged.pop(session, None)
        try:
            for record, _ in stream.scan():
                keys.update(entry.traces.keys(record, stream.data(record)))
        except Diverged:
            self.drop([session])
            self._entries[session] = _Entry()
            return self._read(session, stamp)
        except DamagedLog as error:
            self.damaged[session] = str(error)
            entry.stamp, entry.cursor, entry.traces = "", Cursor(), Traces(entry.traces.start)
        else:
            entry.stamp, entry.cursor = stamp, stream.cursor
        return keys | set(entry.traces.latest())

    def _write(self, read: dict[str, set[str]]) -> None:
        save = "insert into sessions values (null, ?, ?) on conflict (name) do update set entry = ?2"
        add = "insert or ignore into keys select value, number from sessions, json_each(?) where name = ?"
        with self._open() as database:
            for session, keys in read.items():
                database.execute(save, [session, msgspec.msgpack.encode(self._entries[session])])
                database.execute(add, [json.dumps(sorted(map(_number, keys))), session])

    def _start_afresh(self) -> None:
        if self._copy:
            self._copy = sqlite3.connect(":memory:")
        else:
            for path in self._path.parent.glob("*"):
                path.unlink(missing_ok=True)

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        if not (self._copy or self._path.exists()):
            self._start_afresh()  # other versions' files
            (private_dir(self._path.parent) / self._path.name).touch(0o600)
        database = self._copy or sqlite3.connect(self._path, timeout=60)
        try:
            database.executescript(f"pragma secure_delete = on; pragma synchronous = normal; {_TABLES}")
            with database:
                yield database
        finally:
            if not self._copy:
                database.close()


def _number(key: str) -> int:
    return int.from_bytes(blake2b(key.encode(), digest_size=8).digest(), signed=True)
