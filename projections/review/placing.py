"""Puts approved skills where the hosts read them, and keeps those files in step with what is in force."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from evolve.events import DECISIONS, Event
from evolve.learning.findings import EVERY_PROJECT
from evolve.learning.lessons import published
from evolve.learning.lessons.mutations import Mutation, mutations_of
from evolve.log.decisions import deciding
from evolve.log.log import Log
from evolve.projections.build.projector import Projector
from evolve.upkeep import skill_files

_FOLDERS = {"claude-code": ".claude", **dict.fromkeys(["codex", "dsh", "openclaw"], ".agents")}
"""Each has a folder `skills`, in a project and in the user's home."""


def places(projector: Projector, skill: Mutation) -> list[Path]:
    """For the hosts that have worked in its project, if that is a folder here."""
    project, everywhere = skill.proposal.project, skill.proposal.project == EVERY_PROJECT
    root = Path.home() if everywhere else Path(project or "")
    if skill.proposal.type != "skill" or not (root.is_absolute() and root.is_dir()):
        return []
    with projector.reading() as connection:
        query = "select distinct host from sessions where ? or project = ?"
        hosts = [host for (host,) in connection.execute(query, [everywhere, project]).fetchall()]
    folders = sorted({_FOLDERS[host] for host in hosts if host in _FOLDERS})
    paths = (root / folder / "skills" / skill.proposal.name / "SKILL.md" for folder in folders)
    return [path for path in paths if is_free(path, skill, projector.log.read(DECISIONS))]


def is_free(path: Path, skill: Mutation, decisions: Sequence[Event]) -> bool:
    """It is not there, or is a version of that skill."""
    if path.is_symlink() or not path.exists():
        return not path.is_symlink() and path.parent.name == skill.proposal.name
    versions = {name: m for name, m in mutations_of(decisions).items() if m.slot == skill.slot and m.approval}
    ours = {known for known, record in skill_files.untouched(decisions) if record.mutation_id in versions}
    return path.absolute() in ours or path.read_bytes() in {m.text.encode() for m in versions.values()}


@contextmanager
def refilling(log: Log) -> Iterator[None]:
    """An erasing removes the files of the versions that it withdraws. They get the one in force after it."""
    decisions = log.read(DECISIONS)
    known, files = mutations_of(decisions), list(skill_files.untouched(decisions))
    yield
    for path, record in files:
        if not path.exists() and record.mutation_id in known:
            settle(log, known[record.mutation_id], [path])


def settle(log: Log, skill: Mutation | None = None, paths: Sequence[Path] = ()) -> None:
    """Each file gets the version in force, or goes. `paths` are further ones for `skill`.

    The caller has read the tables since the last decision, so what is published is current.
    """
    with deciding(log) as decisions:
        known = mutations_of(decisions)
        files = {
            path: known[r.mutation_id]
            for path, r in skill_files.untouched(decisions)
            if r.mutation_id in known
        }
        for path, version in (files | (dict.fromkeys(paths, skill) if skill else {})).items():
            offered = published.lessons_for(log.store, version.proposal.project).skills
            active = next((s for s in offered if known[s.mutation_id].slot == version.slot), None)
            if not active:
                skill_files.remove(path)
            elif path in paths or path.read_bytes() != active.text.encode():
                decisions.append(skill_files.write(path, active.mutation_id, active.text))
