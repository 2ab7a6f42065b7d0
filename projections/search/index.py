"""The search index: a projection of the log, on tantivy, that holds its own checkpoints.

They are committed with the passages, so a crash leaves it behind the log and never wrong. One process writes
at a time, and readers take no lock. It has the passages' text, so a search need not open the tables.
"""

import os
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from zlib import crc32

import msgspec
import tantivy
from msgspec import Struct
from tantivy import Document, FieldType, Occur, Query

from evolve.errors import Busy, DamagedLog, EvolveError
from evolve.files import private_dir
from evolve.folds.audience import Chat
from evolve.log.log import Log
from evolve.projections.search import analysis, passages
from evolve.projections.search.passages import Passage
from evolve.projections.search.reach import Searchable
from evolve.store.versions import code_version

_WEIGHTS = {"asks": 1.0, "answers": 1.0, "passing": 1.0, "other": 0.3, "summary": 0.2}
"""What was said outranks what tools printed, and an original its summary."""
_WRITER_BYTES = 48_000_000
_COMMIT_PASSAGES = 50_000

_encode = msgspec.msgpack.encode
_decode = msgspec.msgpack.Decoder(Passage).decode


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_text_field("text", tokenizer_name="words")
    for name in ("id", "session", "origin", "place", "note"):
        builder.add_text_field(name, tokenizer_name="raw", index_option="basic")
    for name in ("seq", "at", "group", "copy"):
        builder.add_integer_field(name, fast=True)
    builder.add_float_field("weight", fast=True)
    builder.add_bytes_field("data", stored=True)
    return builder.build()


SCHEMA = _schema()


def term(field: str, value: str) -> Query:
    return Query.term_query(SCHEMA, field, value, "freq" if field == "text" else "basic")


def place_of(session: str, turn: int, kind: str) -> str:
    return f"{turn} {kind} {session}"


class _Indexed(Struct, array_like=True):
    name: str
    stamps: tuple[str, str]
    """As its files were, and as they are if they have only been sealed since."""
    about: Searchable


class Snapshot:
    """The index as it was at one commit."""

    def __init__(self, folder: Path, commit: object) -> None:
        self.commit, self.index = commit, tantivy.Index(SCHEMA, str(folder))
        self.index.register_tokenizer("words", analysis.analyser())
        self.index.config_reader("manual")
        self.searcher = self.index.searcher()
        found = [msgspec.msgpack.decode(data, type=_Indexed) for data in self.all(term("note", "session"))]
        self.stamps = {session.name: session.stamps for session in found}
        self.sessions = {session.name: session.about for session in found}

    def passage(self, address: tantivy.DocAddress) -> Passage:
        return _decode(self.searcher.doc(address)["data"][0])

    def all(self, query: Query) -> Iterator[bytes]:
        count = self.searcher.search(query, 1).count  # type: ignore[attr-defined]
        hits = self.searcher.search(query, count, count=False).hits if count else ()
        return (self.searcher.doc(address)["data"][0] for _, address in hits)

    def by_session(self, query: Query) -> dict[int, int]:
        """How many passages match, by `group`."""
        asked = {"field": "group", "size": len(self.sessions) + 1}
        buckets = self.searcher.aggregate(query, {"found": {"terms": asked}})["found"]["buckets"]
        return {int(bucket["key"]): bucket["doc_count"] for bucket in buckets}

    @cached_property
    def sizes(self) -> dict[int, int]:
        return self.by_session(Query.all_query())

    def behind(self, stamps: Mapping[str, str]) -> list[str]:
        changed = [name for name, stamp in stamps.items() if stamp not in self.stamps.get(name, ())]
        return [*changed, *(self.stamps.keys() - stamps.keys())]


_open: dict[Path, Snapshot] = {}
"""The latest one, since a process mostly searches one store, again and again."""
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_open.clear)


class SearchIndex:
    def __init__(self, log: Log, warn: Callable[[str], None] = lambda _: None) -> None:
        self._log, self._warn = log, warn
        self.folder = log.store.search / code_version(__name__)

    def current(self, wait_seconds: float | None = None) -> Snapshot:
        """With everything appended so far. Past `wait_seconds` it keeps what it has done, and is `Busy`."""
        deadline = time.monotonic() + wait_seconds if wait_seconds else float("inf")
        if (snapshot := self.as_it_is()) and not snapshot.behind(self._log.sessions()):
            return snapshot
        with self._log.store.lock("search", wait_seconds):
            try:
                return self._catch_up(deadline)
            except ValueError:  # all that tantivy raises, so it may be damage or a full disk
                shutil.rmtree(self._log.store.search, ignore_errors=True)
            try:
                return self._catch_up(deadline)
            except ValueError as error:
                raise EvolveError(
                    f"the search index cannot be written: {error}. The log is not affected"
                ) from None

    def as_it_is(self) -> Snapshot | None:
        """None if it is missing or cannot be opened."""
        with suppress(OSError, ValueError):
            stat = (self.folder / "meta.json").stat()
            snapshot, commit = _open.get(self.folder), (stat.st_ino, stat.st_mtime_ns, stat.st_size)
            if not snapshot or snapshot.commit != commit:
                _open.clear()
                _open[self.folder] = snapshot = Snapshot(self.folder, commit)
            return snapshot
        return None

    def drop(self) -> None:
        with self._log.store.lock("search"):
            _open.clear()
            shutil.rmtree(self._log.store.search, ignore_errors=True)

    def _catch_up(self, deadline: float) -> Snapshot:
        if not (snapshot := self.as_it_is()):
            shutil.rmtree(self._log.store.search, ignore_errors=True)  # with those of other versions
            snapshot = Snapshot(private_dir(self.folder), None)
        stamps = self._log.sessions()
        if changed := snapshot.behind(stamps):
            writer, added = snapshot.index.writer(_WRITER_BYTES, 1), 0
            try:
                for done, session in enumerate(changed):
                    if done and time.monotonic() > deadline:
                        writer.commit()
                        raise Busy(
                            f"the search index still lacks {len(changed) - done:,} sessions. Search again, "
                            "or by "
                            "regex; `evolve project` finishes it"
                        )
                    try:
                        added += self._write(writer, snapshot, session, stamps.get(session))
                    except DamagedLog as error:  # it keeps the passages that it has
                        self._warn(str(error))
                    if added > _COMMIT_PASSAGES:
                        writer.commit()
                        added = 0
                writer.commit()
            finally:
                writer.wait_merging_threads()
                for path in self.folder.iterdir():
                    path.chmod(0o600)
        return self.as_it_is() or Snapshot(self.folder, None)

    def _write(self, writer: tantivy.IndexWriter, before: Snapshot, session: str, stamp: str | None) -> int:
        from evolve.projections import tables
        from evolve.projections.build.checkpoints import updates

        own, notes = term("session", session), f"of {session}"
        if stamp is None:
            writer.delete_documents_by_query(own)
            writer.delete_documents_by_term("note", notes)
            return 0
        saved, count = next(before.all(term("note", f"state {session}")), None), 0
        about, chat = Searchable(), Chat()
        for update in updates(self._log, session, stamp, saved, None):
            if update.replaces and session in before.stamps:
                unsettled = Query.range_query(SCHEMA, "seq", FieldType.Integer, update.replaces[0], 2**62)
                outdated = Query.boolean_query([(Occur.Must, own), (Occur.Must, unsettled)])
                writer.delete_documents_by_query(outdated if update.replaces[1] else own)
                writer.delete_documents_by_term("note", notes)
            for row in update.rows:
                found: Iterator[Passage] = iter(())
                match row:
                    case tables.MessageRow():
                        found = passages.of_message(row)
                    case tables.SummaryRow():
                        if saved:  # it may reword one that is settled
                            same = [(Occur.Must, own), (Occur.Must, term("id", row.summary_id))]
                            writer.delete_documents_by_query(Query.boolean_query(same))
                        found = passages.of_summary(row)
                    case tables.ChatRow():
                        chat = msgspec.msgpack.decode(row.chat, type=Chat)
                    case tables.SessionRow():
                        about = Searchable(row.project, row.key, row.parent_id, row.relation, row.title, chat)
                    case tables.CheckpointRow():
                        indexed = _Indexed(session, (row.stamp, row.sealed_stamp), about)
                        writer.add_document(_note(["session", notes], _encode(indexed)))
                        if row.state:
                            writer.add_document(_note([f"state {session}", notes], row.state))
                for passage in found:
                    writer.add_document(_document(passage))
                    count += 1
        return count


def _note(names: list[str], data: bytes) -> Document:
    document = Document(note=names)
    document.add_bytes("data", data)
    return document


def _document(passage: Passage) -> Document:
    document, session = Document(), passage.session_id
    document.add_text("text", analysis.indexed(passage.text))
    document.add_text("id", passage.id)
    document.add_text("session", session)
    document.add_text("origin", passage.origin)
    if passage.is_spoken and (passage.start == 0 or passage.is_last):
        document.add_text("place", place_of(session, passage.turn, passage.kind))
    document.add_integer("seq", passage.seq)
    if passage.at is not None:
        document.add_integer("at", passage.at)
    document.add_integer("group", crc32(session.encode()))
    said = f"{passage.sender} {passage.text.strip()}".encode()
    document.add_integer("copy", crc32(said) << 16 | len(said) & 0xFFFF)
    weight = (_WEIGHTS.get(passage.origin) or _WEIGHTS[passage.kind]) / min(_WEIGHTS.values())
    document.add_float("weight", 2**weight - 2)  # tantivy multiplies a score by log2(2 + this)
    document.add_bytes("data", _encode(passage))
    return document
