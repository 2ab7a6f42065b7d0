"""The second step, across sessions: from the lessons and the user's decisions to what is offered."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache

import msgspec
from msgspec import structs

from evolve.errors import InvalidInput
from evolve.events import DECISIONS, ERASED, Event, Evidence, Proposal, Retraction, Teaching
from evolve.folds.audience import Audiences, Chat
from evolve.learning.findings import EVERY_PROJECT, Lesson
from evolve.learning.lessons import capsules
from evolve.learning.lessons.experiences import Experience, merge
from evolve.learning.lessons.mutations import Mutation, mutations_of
from evolve.learning.lessons.published import Lessons, publish
from evolve.learning.lessons.skills import Skill, without
from evolve.learning.lessons.teachings import lesson_of
from evolve.log.log import Log
from evolve.projections.build.rows import time
from evolve.projections.build.writing import insert, transaction
from evolve.projections.connections import Connection
from evolve.projections.tables import EvidenceRow, ExperienceRow, MutationRow, StaleProjectRow
from evolve.projections.views.chats import chats

_OF_PROJECT = "project is not distinct from ?"

_decode = msgspec.msgpack.Decoder(Lesson).decode


def lessons_of(
    connection: Connection, project: str | None, decisions: Iterable[Event]
) -> list[tuple[str, Lesson]]:
    """Those mined, and those stated outright."""
    query = f"select session_id, lesson from internal.lessons where {_OF_PROJECT}"
    rows = connection.execute(query, [project]).fetchall()
    audience = cache(Audiences(_chats(connection, project)).of)
    mined = [
        (session, structs.replace(_decode(lesson), audience=audience(session))) for session, lesson in rows
    ]
    return [*mined, *_stated(connection, [t for t in teachings_in(decisions) if t.project == project])]


def _stated(connection: Connection, teachings: Sequence[Teaching]) -> Iterator[tuple[str, Lesson]]:
    cited = [source for teaching in teachings for source in teaching.evidence]
    query = """
        select session_id, event_id, seq, epoch_ms(created_at)
        from (select session_id, unnest(event_ids) as event_id, seq, created_at from messages
            where session_id in (select unnest($sessions::varchar[])))
        where event_id in (select unnest($events::varchar[]))"""
    values = {"sessions": [one.session_id for one in cited], "events": [one.event_id for one in cited]}
    found = (
        {Evidence(*row[:2]): row[2:] for row in connection.execute(query, values).fetchall()} if cited else {}
    )
    for teaching in teachings:
        if source := next((one for one in teaching.evidence if one in found), None):
            seq, at = found[source]
            yield source.session_id, lesson_of(teaching, ((seq, source.event_id),), at)
        else:
            yield DECISIONS, lesson_of(teaching, (), None)


def _chats(connection: Connection, project: str | None) -> dict[str, Chat]:
    return chats(connection) if project == EVERY_PROJECT else chats(connection, project)


def teachings_in(decisions: Iterable[Event]) -> list[Teaching]:
    return [event for event in decisions if isinstance(event, Teaching) and event.text != ERASED]


def retractions_in(decisions: Iterable[Event]) -> list[Retraction]:
    return [event for event in decisions if isinstance(event, Retraction)]


def mark_all_stale(connection: Connection, log: Log) -> None:
    connection.execute(
        "insert into internal.stale_projects "
        "select project from internal.lessons union select project from mutations "
        "union select project from experiences"
    )
    projects = {event.project for event in log.read(DECISIONS) if isinstance(event, Proposal | Teaching)}
    insert(connection, map(StaleProjectRow, projects))


def refresh(connection: Connection, log: Log) -> None:
    """Merge again the projects that are stale, and hand the result to their live sessions."""
    stale = connection.execute("select distinct project from internal.stale_projects").fetchall()
    if not stale:
        return
    decisions = log.read(DECISIONS)
    retractions, mutations = retractions_in(decisions), list(mutations_of(decisions).values())
    # Whose a lesson for every project is can change with any project's sessions.
    stale += connection.execute(
        "select distinct project from experiences where project = ?", [EVERY_PROJECT]
    ).fetchall()
    with transaction(connection):
        for (project,) in dict.fromkeys(stale):
            merged = merge(lessons_of(connection, project, decisions), retractions)
            _replace(connection, project, merged)
            lessons = _lessons(merged, [m for m in mutations if m.proposal.project == project])
            lessons.chats = _chats(connection, project)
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
        retracted = [e for e in merged if e.status == "retracted" and e.experience_id in proposal.experiences]
        if mutation.status != "active":
            lessons.withdrawn += [proposal.id] if mutation.approval else []
        elif proposal.type == "skill":
            lessons.skills.append(Skill(proposal.id, without(mutation.text, retracted), proposal.experiences))
        elif proposal.type == "capsule":
            with suppress(InvalidInput):  # a later release's rules may refuse it; the audit says so
                capsule = capsules.parse(mutation.text.encode())
                lessons.capsules.append(capsules.as_experience(capsule, proposal.id, proposal.project))
    return lessons


def _row(mutation: Mutation) -> MutationRow:
    p, decided = mutation.proposal, mutation.verdicts[-1].at if mutation.verdicts else None
    named = p.id, p.type, p.name, p.project
    return MutationRow(*named, mutation.status, mutation.text, p.reason, time(p.at), time(decided))
