"""Each project's experiences in a small file, so that assembling a context never opens DuckDB."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from evolve.files import write_atomically
from evolve.ids import digest
from evolve.learning.experiences import Experience


def folder(home: Path) -> Path:
    return home / "projections" / "lessons"


def _path(home: Path, project: str | None) -> Path:
    return folder(home) / f"{digest(project or '')}.json"


def publish(home: Path, project: str | None, experiences: Sequence[Experience]) -> None:
    write_atomically(_path(home, project), msgspec.json.encode(experiences), durable=False)


def published(home: Path, project: str | None) -> list[Experience]:
    try:
        return msgspec.json.decode(_path(home, project).read_bytes(), type=list[Experience])
    except (FileNotFoundError, ValueError):  # none yet, or from another release: projecting writes it anew
        return []
