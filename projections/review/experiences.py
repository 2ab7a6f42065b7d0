"""Experiences: listing, finding and retracting them."""

from collections.abc import Iterable
from typing import Any

from evolve.events import DECISIONS, Evidence, Retraction
from evolve.folds.secrets import discreet
from evolve.learning.lessons.experiences import Experience, Source, merge
from evolve.learning.lessons.mutations import mutations_of
from evolve.learning.lessons.retrieval import RELEVANT, asked_in, relevance
from evolve.log.log import Log
from evolve.projections.build.merging import lessons_of, retractions_in
from evolve.projections.build.projector import Projector
from evolve.projections.connections import Connection
from evolve.projections.review.evidence import cited, deciding, only
from evolve.projections.sql import Row, fetch
from evolve.projections.views.browse import page

_CITED = 50
_REASON = 500

_LISTED = """
    from (
        select *,
            (select count(distinct session_id) from experience_evidence where experience_id = e.experience_id)
                as sessions,
            (select count(*) from injections where list_contains(sources, e.experience_id)) as offers
        from experiences e
    )"""


def listed(
    connection: Connection,
    *,
    project: str | None = None,
    kind: str | None = None,
    status: str | None = None,
    limit: int,
    offset: int = 0,
) -> list[Row]:
    """The most trusted first, and the retracted ones last."""
    filters = {"is_project(project, ?)": project, "kind = ?": kind, "status = ?": status}
    return page(
        connection, _LISTED, filters, "status = 'retracted', confidence desc, experience_id", limit, offset
    )


def projects(connection: Connection, part: str | None = None) -> list[str | None]:
    """Those that have experiences, and a name that holds `part`."""
    query = """select distinct project from experiences
        where $part is null or is_project(project, $part) order by 1"""
    return [project for (project,) in connection.execute(query, {"part": part}).fetchall()]


def merged(connection: Connection, log: Log, chosen: Iterable[str | None]) -> list[Experience]:
    """The experiences of these projects, with all that the tables leave out."""
    retractions = retractions_in(log.read(DECISIONS))
    return [e for project in chosen for e in merge(lessons_of(connection, project), retractions)]


def named(connection: Connection, log: Log, name: str) -> Experience:
    known = dict(connection.execute("select experience_id, project from experiences").fetchall())
    found = only(name, known, "experience", "experience list")
    return next(e for e in merged(connection, log, [known[found]]) if e.experience_id == found)


def evidence_in(sources: Iterable[Source]) -> tuple[Evidence, ...]:
    return tuple(Evidence(source.session_id, source.event_id) for source in sources)


def shown(projector: Projector, name: str) -> Row:
    with projector.reading() as connection:
        experience = named(connection, projector.log, name)
        found, decisions = experience.experience_id, projector.log.read(DECISIONS)
        reasons = [r.reason for r in retractions_in(decisions) if r.experience_id == found]
        active = [m.proposal for m in mutations_of(decisions).values() if m.status == "active"]
        return fetch(connection, f"{_LISTED} where experience_id = ?", [found])[0] | {
            "platforms": experience.platforms,
            "retracted_because": next(filter(None, reasons), None),
            "skills": [proposal.id for proposal in active if found in proposal.experiences],
            "evidence": cited(connection, evidence_in(experience.evidence[:_CITED])),
            "against": cited(connection, evidence_in(experience.against[:_CITED])),
        }


def search(projector: Projector, query: str, *, limit: int, offset: int = 0, **filters: Any) -> list[Row]:
    """Those that retrieval finds relevant to `query` as a request, and those that hold all its words."""
    asked, words = asked_in(query), query.casefold().split()
    with projector.reading() as connection:
        candidates = merged(connection, projector.log, projects(connection, filters.get("project")))
        rows = listed(connection, **filters, limit=len(candidates))
    scores = {e.experience_id: round(relevance(asked, e.terms, e.request), 2) for e in candidates}
    hits = [
        row | {"relevance": score}
        for row in rows
        if (score := scores[row["experience_id"]]) >= RELEVANT
        or (words and all(word in row["text"].casefold() for word in words))
    ]
    hits.sort(key=lambda row: (row["status"] == "retracted", -row["relevance"] * row["confidence"]))
    return hits[offset : offset + limit]


def retract(projector: Projector, name: str, reason: str = "") -> Row:
    """For good. Retracting it again changes nothing."""
    with projector.reading() as connection:
        experience = named(connection, projector.log, name)
    found, evidence = experience.experience_id, evidence_in(experience.evidence)
    with deciding(projector.log) as decisions:
        if all(retraction.experience_id != found for retraction in retractions_in(decisions)):
            reason = discreet(reason, _REASON)
            decisions.append(Retraction(id="", experience_id=found, evidence=evidence, reason=reason))
    return shown(projector, found)
