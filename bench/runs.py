"""The reports that a store keeps."""

import secrets
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

import msgspec

from evolve.bench.chart import chart
from evolve.bench.report import Report
from evolve.errors import InvalidInput, NotFound
from evolve.files import write_atomically
from evolve.store.layout import Store


def new_id(now: datetime) -> str:
    return f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


def logs_of(home: Path, id: str) -> Path:
    """Where a live run's logs are, if they were kept. It is a store."""
    return Store(home).runs / id


def encoded(report: Report) -> bytes:
    return msgspec.json.format(msgspec.json.encode(report)) + b"\n"


def save(home: Path, report: Report) -> Path:
    """Returns the JSON file's path. The chart is beside it."""
    path = Store(home).runs / f"{report.id}.json"
    write_atomically(path.with_suffix(".svg"), chart(report).encode())
    write_atomically(path, encoded(report))
    return path


def read(path: Path) -> Report:
    try:
        report: Report = msgspec.json.decode(path.read_bytes(), type=Report)
    except ValueError as error:
        raise InvalidInput(f"{path} is not a report that this release can read: {error}") from None
    if not {"off", "on"} <= report.arms.keys():
        raise InvalidInput(f"{path} is not a whole report: it lacks an arm")
    return report


def stored(home: Path, warn: Callable[[str], None]) -> list[Report]:
    """Newest first."""
    reports = []
    for path in Store(home).runs.glob("*.json"):
        try:
            reports.append(read(path))
        except InvalidInput as error:
            warn(str(error))
    return sorted(reports, key=lambda report: report.created_at.timestamp(), reverse=True)


def find(home: Path, part: str) -> Report:
    """By any unique part of its id."""
    paths = [path for path in Store(home).runs.glob("*.json") if part in path.stem]
    if not paths:
        raise NotFound(f"there is no report {part!r}; `evolve bench list` shows them")
    if len(paths) > 1:
        raise InvalidInput(f"{part!r} is part of {len(paths)} reports' ids")
    return read(paths[0])
