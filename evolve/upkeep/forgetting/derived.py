"""The files outside the log that can hold a session's text."""

import os
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import msgspec

from evolve.files import locked, sync, write_atomically
from evolve.log.log import Log
from evolve.upkeep.forgetting.quotations import named_in

_HELD = (PermissionError,) if os.name == "nt" else ()
"""Windows keeps a file that another program has open. The report lists it."""


def drop_projections(home: Path) -> None:
    """Every file, since a deleted row's bytes stay in a database. The caller holds the projections' lock."""
    folder = home / "projections"
    for lock in (home / "locks").glob("hook-*"):  # or a hook would write back the bookmark that it holds
        with locked(lock):
            for path in folder.glob(f"claude-code/{lock.name.removeprefix('hook-')}*"):
                path.unlink(missing_ok=True)
    paths = list(folder.rglob("*"))
    for path in paths:
        with suppress(*_HELD):
            if path.suffix == ".duckdb":
                # Its number stays taken, so that a program which holds it cannot write into its successor.
                write_atomically(path, b"", durable=False)
            elif not path.is_dir():
                path.unlink(missing_ok=True)
    for path in filter(Path.is_dir, (folder, *paths)):
        sync(path)
    for path in home.glob(".restoring-*"):
        shutil.rmtree(path, ignore_errors=True)


def clear_runs(log: Log, marks: Collection[str]) -> None:
    """The text in the benchmark's reports, and kept logs that hold or quote a forgotten session."""
    runs = log.home / "runs"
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
    for path in list(runs.glob("*/log")):
        kept = Log(path.parent)
        if any(
            log.tombstones.cover(session) or any(name in marks for name in named_by(kept, session))
            for session in kept.sessions()
        ):
            shutil.rmtree(kept.home)


def named_by(log: Log, session: str) -> set[str]:
    """The ids that occur anywhere in a session, found without decoding it."""
    stream = log.stream(session)
    return {name for record, _ in stream.scan() for name in named_in(stream.data(record))}
