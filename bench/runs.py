"""The reports that a store keeps."""

import secrets
from datetime import datetime
from pathlib import Path

import msgspec

from evolve.bench.report import Report
from evolve.files import write_atomically


def new_id(now: datetime) -> str:
    return f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


def save(home: Path, report: Report) -> Path:
    path = home / "runs" / f"{report.id}.json"
    write_atomically(path, msgspec.json.format(msgspec.json.encode(report)) + b"\n")
    return path
