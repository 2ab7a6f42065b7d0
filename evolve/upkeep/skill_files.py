"""The SKILL.md files that evolve has written outside the store. An edited one is left alone."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from evolve.events import Event, SkillFile
from evolve.ids import digest


def untouched(decisions: Iterable[Event]) -> Iterator[tuple[Path, SkillFile]]:
    """Those that are as evolve last wrote them."""
    for record in {event.path: event for event in decisions if isinstance(event, SkillFile)}.values():
        path = Path(record.path)
        with suppress(OSError, UnicodeError):
            if not path.is_symlink() and digest(path.read_bytes().decode()) == record.digest:
                yield path, record


def write(path: Path, mutation_id: str, text: str) -> SkillFile:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return SkillFile(id="", mutation_id=mutation_id, path=str(path.absolute()), digest=digest(text))


def remove(path: Path) -> None:
    path.unlink(missing_ok=True)
    with suppress(OSError):  # somebody has put more into the skill's folder
        path.parent.rmdir()
