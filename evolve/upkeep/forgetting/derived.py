"""The files outside the log that can hold a session's text."""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from evolve.errors import DamagedLog
from evolve.events import Injection
from evolve.files import locked, sync, write_atomically
from evolve.learning.coach import line_for, lines_in
from evolve.log.log import Log
from evolve.log.records import head_of
from evolve.store.layout import Store
from evolve.upkeep.catalogue import Catalogue
from evolve.upkeep.forgetting.traces import named_in, shown_key

_HELD = (PermissionError,) if os.name == "nt" else ()
"""Windows keeps a file that another program has open. The report lists it."""


def drop_projections(store: Store, kept: Collection[Path] = ()) -> None:
    """Every other file, since a deleted row's bytes stay in a database. The caller holds their lock."""
    folder = store.projections
    for start, lock in store.session_locks("hook").items():  # or a hook would write its bookmark back
        with locked(lock):
            for path in store.bookmarks.glob(f"{start}*"):
                path.unlink(missing_ok=True)
    paths = [path for path in folder.rglob("*") if path not in kept and path.parent not in kept]
    for path in paths:
        with suppress(*_HELD):
            if path.suffix == ".duckdb":
                # Its number stays taken, so that a program which holds it cannot write into its successor.
                write_atomically(path, b"", durable=False)
            elif not path.is_dir():
                path.unlink(missing_ok=True)
    for path in filter(Path.is_dir, (folder, *paths)):
        sync(path)


def clear_runs(log: Log, marks: Collection[str]) -> None:
    """The text in the benchmark's reports, and kept logs that hold or quote a forgotten session."""
    runs = log.store.runs
    for path in runs.glob(".*.tmp"):
        path.unlink(missing_ok=True)
    for path in runs.glob("*.json"):
        with suppress(msgspec.DecodeError, AttributeError, KeyError, TypeError):  # not a report
            report = msgspec.json.decode(path.read_bytes())
            quoting = [
                miss
                for miss in report["misses"]
                if miss.get("text")
                and (miss["message_id"] in marks or log.tombstones.cover(miss["session_id"]))
            ]
            for miss in quoting:
                miss["text"] = None
            if quoting:
                write_atomically(path, msgspec.json.format(msgspec.json.encode(report)) + b"\n")
    for kept in [Log(path) for path in runs.glob("*") if Store(path).log.exists()]:
        if any(
            log.tombstones.cover(session) or any(name in marks for name in _named_by(kept, session))
            for session in kept.sessions()
        ):
            shutil.rmtree(kept.home)


def _named_by(log: Log, session: str) -> set[str]:
    """The ids that occur anywhere in a session, found without decoding it."""
    stream = log.stream(session)
    return {name for record, _ in stream.scan() for name in named_in(stream.data(record))}


def shown_as(log: Log, catalogue: Catalogue, lessons: Collection[str]) -> Iterator[str]:
    """The ids under which sessions were shown these texts. An earlier release may have derived others."""
    lines = set(map(line_for, lessons))
    shown = catalogue.holding(map(shown_key, lines)).values()
    for stream in map(log.stream, {session for sessions in shown for session in sessions}):
        with suppress(DamagedLog):  # tracing reports it
            for record, _ in stream.scan():
                if head_of(record.data).kind == "injection" and isinstance(
                    told := stream.event(record), Injection
                ):
                    yield from (name for name, line in lines_in(told).items() if line in lines)
