"""Skills: drafting them as proposals, and handing out the approved ones as files."""

from collections.abc import Sequence
from pathlib import Path

from evolve.errors import InvalidInput, NotFound
from evolve.events import DECISIONS
from evolve.learning.lessons.mutations import Mutation
from evolve.learning.lessons.skills import draft, is_settled
from evolve.projections.build.projector import Projector
from evolve.projections.connections import Connection
from evolve.projections.review import experiences, mutations, placing
from evolve.projections.review.evidence import only
from evolve.projections.sql import Row
from evolve.projections.views.browse import page

_LISTED = """
    select * exclude (type), (select count(*) from routings where mutation_id = m.mutation_id) as matched,
        (select count(*) from injections where list_contains(sources, m.mutation_id)) as shown
    from mutations m"""


def listed(
    connection: Connection,
    *,
    status: str | None = None,
    project: str | None = None,
    limit: int,
    offset: int = 0,
) -> list[Row]:
    filters = {"type = ?": "skill", "status = ?": status, "is_project(project, ?)": project}
    return page(connection, _LISTED, filters, "status != 'active', name, proposed_at desc", limit, offset)


def distill(
    projector: Projector, names: Sequence[str] = (), *, project: str | None = None, name: str | None = None
) -> list[Row]:
    """Propose one skill from the experiences named, or else one for each project from its active ones."""
    if not projector.settings.evolution.enabled:
        raise InvalidInput("evolution.enabled is off, so no skill is drafted")
    log = projector.log
    with projector.reading() as connection:
        if names:
            groups = [list(dict.fromkeys(experiences.named(connection, log, one) for one in names))]
        else:
            known = (
                experiences.merged(connection, log, [one])
                for one in experiences.projects(connection, project)
            )
            # A skill is for every audience, so a guest's lesson gets into one only by its name.
            owners = ([e for e in group if e.status == "active" and not e.audience.party] for group in known)
            groups = list(filter(None, (list(filter(is_settled, group)) for group in owners)))
    if name is not None and len(groups) > 1:
        raise InvalidInput(f"one name cannot serve {len(groups)} skills; name a project or experiences")
    for group in groups:
        if retracted := [e.experience_id for e in group if e.status == "retracted"]:
            raise InvalidInput(f"{retracted[0]} is retracted")
        if len({e.project for e in group}) > 1:
            raise InvalidInput("these experiences are of several projects, and a skill is of one")
    return mutations.propose(projector, [draft(group, name) for group in groups])


def export(projector: Projector, name: str, folder: Path) -> Path:
    """Write an active skill as `folder/NAME/SKILL.md`. It replaces only a version of itself."""
    log = projector.log
    skill = _active({id: m for id, m in mutations.stored(log).items() if m.proposal.type == "skill"}, name)
    path = folder / skill.proposal.name / "SKILL.md"
    if not placing.is_free(path, skill, log.read(DECISIONS)):
        raise InvalidInput(f"{path} exists and is not a version of this skill; move it away first")
    projector.catch_up()
    placing.settle(log, skill, [path])
    return path


def _active(skills: dict[str, Mutation], name: str) -> Mutation:
    """By its name or its mutation's id."""
    versions = [skill for skill in skills.values() if skill.proposal.name == name]
    versions = versions or [skills[only(name, skills, "skill", "skills list")]]
    active = [skill for skill in versions if skill.status == "active"]
    if not active:
        latest = versions[-1]
        raise NotFound(
            f"{name} is {latest.status}; `evolve mutations approve {latest.proposal.id}` activates it"
        )
    if len(active) > 1:
        ids = ", ".join(skill.proposal.id for skill in active)
        raise InvalidInput(f"several projects have a skill {name!r}; give one of {ids}")
    return active[0]
