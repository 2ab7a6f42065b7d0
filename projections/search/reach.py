"""Which sessions a caller may see, and which ones a project's name means."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from evolve.errors import NotFound
from evolve.folds.audience import Audiences, Chat
from evolve.recall.history import Reach


class Searchable(Struct, frozen=True, array_like=True):
    """A session, as far as searching goes."""

    project: str | None = None
    key: str | None = None
    parent_id: str | None = None
    relation: str | None = None
    title: str | None = None
    chat: Chat = Chat()


def reached(sessions: Mapping[str, Searchable], reach: Reach) -> list[str]:
    lineage, own = [reach.session], sessions.get(reach.session, Searchable())
    while (last := sessions.get(lineage[-1])) and last.relation in ("fork", "rollover") and last.parent_id:
        if last.parent_id in lineage:
            break
        lineage.append(last.parent_id)
    audiences = Audiences({name: session.chat for name, session in sessions.items()})
    ours = audiences.of(reach.session, reach.chat)

    def may_see(name: str, session: Searchable) -> bool:
        in_project = reach.other_projects or (reach.project and session.project == reach.project)
        if not (
            name in lineage
            or (own.key and session.key == own.key)
            or (reach.beyond_conversation and in_project)
        ):
            return False
        theirs = audiences.of(name)
        return theirs.party == ours.party and (
            name in lineage or reach.other_agents or theirs.agent == ours.agent
        )

    found = [name for name, session in sessions.items() if name == reach.session or may_see(name, session)]
    if reach.only is None:
        return found
    if reach.only not in found:
        raise NotFound(f"there is no conversation {reach.only!r} within reach")
    return [reach.only]


def projects_named(part: str, projects: Iterable[str | None]) -> list[str]:
    """The one of that name, or else those whose folder has it, or else those whose names hold it."""
    found = sorted({project for project in projects if project and part in project})
    if not found:
        raise NotFound(f"there is no project {part!r}; `evolve sessions list --json` shows each session's")
    folder = "/" + part.replace("\\", "/")
    in_folder = [project for project in found if project.replace("\\", "/").endswith(folder)]
    return [part] if part in found else in_folder or found


def chosen(
    sessions: Mapping[str, Searchable], reach: Reach | None, session: str | None, project: str | None
) -> list[str] | None:
    """Those that a search covers. None for all."""
    found = reached(sessions, reach) if reach else list(sessions)
    if project is not None:
        projects = projects_named(project, (listed.project for listed in sessions.values()))
        found = [name for name in found if sessions[name].project in projects]
    found = [name for name in found if session in (None, name)]
    return None if reach is None and len(found) == len(sessions) else found
