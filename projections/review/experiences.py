"""Experiences: listing, finding, stating and retracting them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from evolve.errors import InvalidInput
from evolve.events import DECISIONS, Evidence, Retraction, Teaching
from evolve.folds.audience import OWNER, Audience
from evolve.folds.secrets import discreet
from evolve.learning.lessons.experiences import Experience, Source, merge
from evolve.learning.lessons.mutations import mutations_of
from evolve.learning.lessons.retrieval import RELEVANT, asked_in, relevance
from evolve.learning.lessons.teachings import experience_of, worded
from evolve.log.decisions import deciding, teach
from evolve.log.log import Log
from evolve.projections.build.merging import lessons_of, retractions_in, teachings_in
from evolve.projections.build.projector import Projector
from evolve.projections.connections import Connection
from evolve.projections.review import placing
from evolve.projections.review.evidence import cited, only
from evolve.projections.sql import Row, fetch
from evolve.projections.views.browse import page
from evolve.store.projects import project_of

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
    decisions = log.read(DECISIONS)
    retractions = retractions_in(decisions)
    return [e for project in chosen for e in merge(lessons_of(connection, project, decisions), retractions)]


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
            "in_brief": experience.standing and experience.status == "active",
            "stated_by": experience.stated_by,
            "quotation": experience.quotation or None,
            "answered": experience.answered or None,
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
    row = shown(projector, found)
    placing.settle(projector.log)
    return row


def add(projector: Projector, text: str, project: str | None, audience: Audience = OWNER) -> Row:
    stated = Teaching(
        id="", text=worded(text), by="user", project=project, agent=audience.agent, party=audience.party
    )
    return shown(projector, experience_of(teach(projector.log, stated)))


def edit(projector: Projector, name: str, text: str | None) -> Row:
    """The user's wording takes its place, under a new id. With no `text`, they accept it as it is."""
    with projector.reading() as connection:
        old = named(connection, projector.log, name)
    if old.status == "retracted":
        raise InvalidInput(f"{old.experience_id} is retracted; `evolve experience add` states a lesson anew")
    # The latest evidence of each session is enough for `forget` to follow.
    cited = {source.session_id: source for source in old.evidence}.values()
    teachings = teachings_in(projector.log.read(DECISIONS))
    places = [place for one in teachings if experience_of(one) == old.experience_id for place in one.evidence]
    stated = Teaching(
        id="",
        text=worded(old.advice if text is None else text),
        by="user",
        project=old.project,
        agent=old.audience.agent,
        party=old.audience.party,
        quotation=old.quotation if text is None else "",
        evidence=tuple(dict.fromkeys([*evidence_in(cited), *places])),
    )
    found = experience_of(teach(projector.log, stated))
    retract(projector, old.experience_id, f"{found} has taken its place")
    return shown(projector, found)


def project_meant(projector: Projector, name: str) -> str:
    """For a new lesson: a stored project by its name or its folder's, else a folder's, else a new one."""
    with projector.reading() as connection:
        known = [project for (project,) in connection.execute("from internal.projects").fetchall() if project]
    if name in known:
        return name
    if Path(name).is_dir() and (name in (".", "..") or Path(name).name != name):
        return project_of(str(Path(name).resolve()))
    found: list[str] = [project for project in known if Path(project).name == name] or [name]
    if len(found) > 1:
        raise InvalidInput(f"several projects are called {name!r}: {', '.join(sorted(found)[:5])}")
    return found[0]
