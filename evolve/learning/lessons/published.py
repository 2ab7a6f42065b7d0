"""Each project's experiences and skills in a small file, so that assembling a context never opens DuckDB."""

from pathlib import Path
from typing import TypeVar

import msgspec

from evolve.files import write_atomically
from evolve.folds.audience import Audiences, Chat
from evolve.ids import digest
from evolve.learning.findings import EVERY_PROJECT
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

    def on_offer(
        self, settings: Settings, session: str, chat: Chat, since: int | None = None
    ) -> list[Experience]:
        """Not those that the session has only just taught, from the `seq` on at which its task began."""
        audience = Audiences(self.chats).of(session, chat)

        def is_news(experience: Experience) -> bool:
            own = (
                s.session_id == session and since is not None and s.seq >= since for s in experience.evidence
            )
            return experience.stated_by == "user" or not (experience.evidence and all(own))

        learned = (e for e in self.experiences if settings.evolution.mining or e.stated_by)
        return [*(e for e in learned if e.audience.includes(audience) and is_news(e)), *self.capsules]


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
    """With those that hold in every project."""
    own, general = (_read(_path(store, name), Lessons) for name in (project, EVERY_PROJECT))
    own.experiences += general.experiences
    own.skills += general.skills
    own.chats |= general.chats
    return own


def withdrawn(store: Store, project: str | None) -> list[str]:
    """Asked before every request of a task that was shown something, so it decodes nothing else."""
    return [id for name in (project, EVERY_PROJECT) for id in _read(_path(store, name), _Withdrawn).withdrawn]


def all_published(store: Store) -> dict[Path, Lessons]:
    return {path: _read(path, Lessons) for path in sorted(store.lessons.glob("*.json"))}
