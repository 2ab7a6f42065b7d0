"""The second step, across sessions: from the lessons and the user's decisions to what is offered."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache

import msgspec
from msgspec import structs

from evolve.errors import InvalidInput
from evolve.events import DECISIONS, Event, Retraction
from evolve.folds.audience import Audiences
from evolve.learning.findings import Lesson
from evolve.learning.lessons import capsules
from evolve.learning.lessons.experiences import Experience, merge
from evolve.learning.lessons.mutations import Mutation, mutations_of
from evolve.learning.lessons.published import Lessons, publish
from evolve.learning.lessons.skills import Skill
from evolve.log.log import Log
from evolve.projections.build.rows import time
from evolve.projections.build.writing import insert, transaction
from evolve.projections.connections import Connection
from evolve.projections.tables import EvidenceRow, ExperienceRow, MutationRow, StaleProjectRow
from evolve.projections.views.chats import chats

_OF_PROJECT = "project is not distinct from ?"

_decode = msgspec.msgpack.Decoder(Lesson).decode


def lessons_of(connection: Connection, project: str | None) -> list[tuple[str, Lesson]]:
    query = f"select session_id, lesson from internal.lessons where {_OF_PROJECT}"
    rows, audience = (
        connection.execute(query, [project]).fetchall(),
        cache(Audiences(chats(connection, project)).of),
    )
    return [
        (session, structs.replace(_decode(lesson), audience=audience(session))) for session, lesson in rows
    ]


def retractions_in(decisions: Iterable[Event]) -> list[Retraction]:
    return [event for event in decisions if isinstance(event, Retraction)]


def mark_all_stale(connection: Connection, log: Log) -> None:
    connection.execute(
        "insert into internal.stale_projects "
        "select project from internal.lessons union select project from mutations"
    )
    projects = {mutation.proposal.project for mutation in mutations_of(log.read(DECISIONS)).values()}
    insert(connection, map(StaleProjectRow, projects))


def refresh(connection: Connection, log: Log) -> None:
    """Merge again the projects that are stale, and hand the result to their live sessions."""
    stale = connection.execute("select distinct project from internal.stale_projects").fetchall()
    if not stale:
        return
    decisions = log.read(DECISIONS)
    retractions, mutations = retractions_in(decisions), list(mutations_of(decisions).values())
    with transaction(connection):
        for (project,) in stale:
            merged = merge(lessons_of(connection, project), retractions)
            _replace(connection, project, merged)
            lessons = _lessons(merged, [m for m in mutations if m.proposal.project == project])
            lessons.chats = chats(connection, project) if lessons.experiences else {}
            publish(log.store, project, lessons)
        connection.execute("delete from mutations")
        insert(connection, map(_row, mutations))
        connection.execute("delete from internal.stale_projects")


def _replace(connection: Connection, project: str | None, merged: Sequence[Experience]) -> None:
    connection.execute(
        "delete from experience_evidence where experience_id in"
        f" (select experience_id from experiences where {_OF_PROJECT})",
        [project],
    )
    connection.execute(f"delete from experiences where {_OF_PROJECT}", [project])
    rows = [
        ExperienceRow(
            e.experience_id, e.kind, project, e.text, e.confidence, e.status, *structs.astuple(e.audience)
        )
        for e in merged
    ]
    evidence = {(e.experience_id, link.session_id, link.seq) for e in merged for link in e.evidence}
    insert(connection, [*rows, *(EvidenceRow(*link) for link in sorted(evidence))])


def _lessons(merged: Sequence[Experience], mutations: Iterable[Mutation]) -> Lessons:
    lessons = Lessons(
        withdrawn=[e.experience_id for e in merged if e.status == "retracted"],
        experiences=[e for e in merged if e.status != "retracted"],
    )
    for mutation in mutations:
        proposal = mutation.proposal
        if mutation.status != "active":
            lessons.withdrawn += [proposal.id] if mutation.approval else []
        elif proposal.type == "skill":
            lessons.skills.append(Skill(proposal.id, mutation.text, proposal.experiences))
        elif proposal.type == "capsule":
            with suppress(InvalidInput):  # a later release's rules may refuse it; the audit says so
                capsule = capsules.parse(mutation.text.encode())
                lessons.capsules.append(capsules.as_experience(capsule, proposal.id, proposal.project))
    return lessons


def _row(mutation: Mutation) -> MutationRow:
    p, decided = mutation.proposal, mutation.verdicts[-1].at if mutation.verdicts else None
    named = p.id, p.type, p.name, p.project
    return MutationRow(*named, mutation.status, mutation.text, p.reason, time(p.at), time(decided))
