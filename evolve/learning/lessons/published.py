"""Each project's experiences and skills in a small file, so that assembling a context never opens DuckDB."""

from pathlib import Path
from typing import TypeVar

import msgspec

from evolve.files import write_atomically
from evolve.folds.audience import Audiences, Chat
from evolve.ids import digest
from evolve.learning.lessons.experiences import Experience
from evolve.learning.lessons.skills import Skill
from evolve.settings import Settings
from evolve.store.layout import Store


class _Withdrawn(msgspec.Struct):
    withdrawn: list[str] = []
    """The ids of the experiences that were retracted, and of the mutations that are no longer active."""


class Lessons(_Withdrawn):
    experiences: list[Experience] = []
    capsules: list[Experience] = []
    skills: list[Skill] = []
    """Those two are for every audience, since the owner approved them."""
    chats: dict[str, Chat] = {}

    def on_offer(self, settings: Settings, session: str, chat: Chat) -> list[Experience]:
        audience = Audiences(self.chats).of(session, chat)
        mined = self.experiences if settings.evolution.mining else ()
        return [*(experience for experience in mined if experience.audience == audience), *self.capsules]


_Part = TypeVar("_Part", bound=_Withdrawn)


def _path(store: Store, project: str | None) -> Path:
    return store.lessons / f"{digest(project or '')}.json"


def _read(path: Path, part: type[_Part]) -> _Part:
    try:
        return msgspec.json.decode(path.read_bytes(), type=part)
    except (FileNotFoundError, ValueError):  # none yet, or from another release: projecting writes it anew
        return part()


def publish(store: Store, project: str | None, lessons: Lessons) -> None:
    write_atomically(_path(store, project), msgspec.json.encode(lessons), durable=False)


def lessons_for(store: Store, project: str | None) -> Lessons:
    return _read(_path(store, project), Lessons)


def withdrawn(store: Store, project: str | None) -> list[str]:
    """Asked before every request of a task that was shown something, so it decodes nothing else."""
    return _read(_path(store, project), _Withdrawn).withdrawn


def all_published(store: Store) -> dict[Path, Lessons]:
    return {path: _read(path, Lessons) for path in sorted(store.lessons.glob("*.json"))}
