"""Each project's experiences and skills in a small file, so that assembling a context never opens DuckDB."""

from pathlib import Path
from typing import TypeVar

import msgspec

from evolve.files import write_atomically
from evolve.ids import digest
from evolve.learning.lessons.experiences import Experience
from evolve.learning.lessons.skills import Skill
from evolve.settings import Settings


class _Withdrawn(msgspec.Struct):
    withdrawn: list[str] = []
    """The ids of the experiences that were retracted, and of the mutations that are no longer active."""


class Lessons(_Withdrawn):
    experiences: list[Experience] = []
    capsules: list[Experience] = []
    skills: list[Skill] = []

    def on_offer(self, settings: Settings) -> list[Experience]:
        return [*(self.experiences if settings.evolution.mining else ()), *self.capsules]


_Part = TypeVar("_Part", bound=_Withdrawn)


def folder(home: Path) -> Path:
    return home / "projections" / "lessons"


def _path(home: Path, project: str | None) -> Path:
    return folder(home) / f"{digest(project or '')}.json"


def _read(path: Path, part: type[_Part]) -> _Part:
    try:
        return msgspec.json.decode(path.read_bytes(), type=part)
    except (FileNotFoundError, ValueError):  # none yet, or from another release: projecting writes it anew
        return part()


def publish(home: Path, project: str | None, lessons: Lessons) -> None:
    write_atomically(_path(home, project), msgspec.json.encode(lessons), durable=False)


def published(home: Path, project: str | None) -> Lessons:
    return _read(_path(home, project), Lessons)


def withdrawn(home: Path, project: str | None) -> list[str]:
    """Asked before every request of a task that was shown something, so it decodes nothing else."""
    return _read(_path(home, project), _Withdrawn).withdrawn


def all_published(home: Path) -> dict[Path, Lessons]:
    return {path: _read(path, Lessons) for path in sorted(folder(home).glob("*.json"))}
