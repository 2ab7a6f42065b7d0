"""The files outside the log that can hold a session's text."""

import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from evolve.errors import DamagedLog
from evolve.events import Event, Injection, Message
from evolve.files import locked, sync, write_atomically
from evolve.folds.actions import plain_arguments
from evolve.folds.statements import sentences
from evolve.learning.corrections.wording import READ, squeezed
from evolve.learning.findings import SPEAKER
from evolve.learning.lessons.notes import line_for, lines_in
from evolve.learning.lessons.published import all_published
from evolve.log.log import Log
from evolve.log.records import head_of
from evolve.store.layout import Store
from evolve.upkeep.catalogue import Catalogue
from evolve.upkeep.forgetting.traces import SHOWN_EARLIER, named_in, shown_key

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
                for part in (report, *report.get("budgets", ()))
                for miss in part.get("misses", ())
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
    return (name for name, line in _shown(log, catalogue, map(shown_key, lines)) if line in lines)


def shown_earlier(log: Log, catalogue: Catalogue, events: Sequence[Event]) -> Iterator[str]:
    """The ids of lessons that are no longer mined, and whose words or commands these events have."""
    if not (shown := set(_shown(log, catalogue, [SHOWN_EARLIER]))):
        return
    mined = {e.experience_id for project in all_published(log.store).values() for e in project.experiences}
    messages = [event for event in events if isinstance(event, Message)]
    said = squeezed(" ".join(message.text[:READ] for message in messages if message.origin == "human"))
    run = squeezed(
        " ".join(plain_arguments(call.arguments) for message in messages for call in message.calls)
    )
    for name, line in shown:
        rule = line.partition(SPEAKER)[2]
        parts = [one.text for one in sentences(rule)] if rule else re.findall(r"`([^`]+)`", line)
        pieces = [squeezed(piece) for part in parts for piece in re.split(r"\[secret\]|\S*…|~", part)]
        if name not in mined and pieces and all(piece in (said if rule else run) for piece in pieces):
            yield name


def _shown(log: Log, catalogue: Catalogue, keys: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each experience's id and line, in the injections of the sessions that have these keys."""
    for stream in map(log.stream, {one for sessions in catalogue.holding(keys).values() for one in sessions}):
        with suppress(DamagedLog):  # tracing reports it
            for record, _ in stream.scan():
                told = stream.event(record) if head_of(record.data).kind == "injection" else None
                if isinstance(told, Injection):
                    yield from lines_in(told).items()
