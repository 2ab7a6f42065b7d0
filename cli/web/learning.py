"""Experiences and proposals, and the user's decisions about them."""

from typing import Any, get_args

from starlette.responses import Response

from evolve import config
from evolve.cli.web.visit import Visit, go
from evolve.errors import InvalidInput, NotFound
from evolve.learning.findings import EVERY_PROJECT, LessonKind
from evolve.learning.lessons import experiences as learned
from evolve.learning.lessons import mutations as proposed
from evolve.learning.lessons.skills import name_for
from evolve.projections.review import experiences, mutations, skills

_DECISIONS = {"approve": mutations.approve, "reject": mutations.reject, "rollback": mutations.roll_back}


def experience_list(visit: Visit) -> Response:
    choices = {"kind": get_args(LessonKind), "status": get_args(learned.ExperienceStatus)}
    filters: dict[str, Any] = {name: visit.choice(name, allowed) for name, allowed in choices.items()}
    filters |= visit.paging() | {"project": visit.text("project") or None}
    with visit.projector.reading() as connection:
        projects = experiences.projects(connection)
        rows = experiences.listed(connection, **filters)
        known = connection.execute("from internal.projects where project <> ? order by 1", [EVERY_PROJECT])
        places = [project for (project,) in known.fetchall()]
    if words := visit.text("q").strip():
        rows = experiences.search(visit.projector, words, **filters)
    return visit.show("experiences", page=visit.page(rows), projects=projects, places=places, choices=choices)


def experience(visit: Visit) -> Response:
    return visit.show("experience", experience=experiences.shown(visit.projector, visit.text("id")))


def add(visit: Visit) -> Response:
    row = experiences.add(visit.projector, visit.text("text"), visit.text("project") or EVERY_PROJECT)
    return go("/experience", id=row["experience_id"])


def edit(visit: Visit) -> Response:
    row = experiences.edit(visit.projector, visit.text("id"), visit.text("text"))
    return go("/experience", id=row["experience_id"])


def accept(visit: Visit) -> Response:
    return go("/experience", id=experiences.edit(visit.projector, visit.text("id"), None)["experience_id"])


def retract(visit: Visit) -> Response:
    row = experiences.retract(visit.projector, visit.text("id"), visit.text("reason"))
    return go("/experience", id=row["experience_id"])


def proposal_list(visit: Visit) -> Response:
    statuses = get_args(proposed.MutationStatus)
    with visit.projector.reading() as connection:
        rows = mutations.listed(connection, status=visit.choice("status", statuses), **visit.paging())
    return visit.show("proposals", page=visit.page(rows), statuses=statuses)


def draft(visit: Visit) -> Response:
    if name := visit.text("id"):
        with visit.projector.reading() as connection:
            one = experiences.named(connection, visit.log, name)
        (row,) = skills.distill(visit.projector, [one.experience_id], name=name_for(one))
        return go("/proposal", id=row["mutation_id"])
    if not (rows := skills.distill(visit.projector)):
        raise NotFound("there is no active experience to draft a skill from")
    return go("/proposals", drafted=sum(row["new"] for row in rows))


def proposal(visit: Visit) -> Response:
    row = mutations.shown(visit.projector, visit.text("id"))
    try:
        mutations.check_approvable(visit.log, row["mutation_id"])
        approvable = True
    except InvalidInput:
        approvable = False
    chosen = config.chosen(visit.log.home).get(row["name"]) if row["type"] == "setting" else None
    return visit.show("proposal", proposal=row, approvable=approvable, chosen=chosen)


def decide(visit: Visit) -> Response:
    if not (decision := visit.choice("decision", list(_DECISIONS))):
        raise InvalidInput("the form names no decision")
    return go("/proposal", id=_DECISIONS[decision](visit.projector, visit.text("id"))["mutation_id"])
