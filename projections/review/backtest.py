"""Where each experience would have been offered in the stored history, and what came of it."""

from collections import Counter
from typing import get_args

from msgspec import Struct

from evolve.events import DECISIONS
from evolve.folds.audience import Audiences
from evolve.learning.lessons.backtest import Offer, OfferOutcome, Past, offers
from evolve.projections.build.merging import lessons_of, retractions_in
from evolve.projections.build.projector import Projector
from evolve.projections.review import experiences
from evolve.projections.review.evidence import moments_unless_damaged
from evolve.projections.views.chats import chats


class Backtest(Struct):
    """The totals cover every offer, whatever the page."""

    sessions: int
    """Those of the projects that have experiences."""
    undated: int
    """How many of them were left out because their messages have no times."""
    experiences: int
    offered: int
    """How many of the experiences would have been offered at least once."""
    outcomes: dict[str, int]
    offers: list[Offer]


def backtest(
    projector: Projector,
    name: str | None = None,
    *,
    project: str | None = None,
    outcome: str | None = None,
    limit: int,
    offset: int = 0,
) -> Backtest:
    log, settings = projector.log, projector.settings
    retractions = retractions_in(log.read(DECISIONS))
    with projector.reading() as connection:
        one = experiences.named(connection, log, name) if name is not None else None
        projects = [one.project] if one else experiences.projects(connection, project)
        pasts = {
            project: Past(lessons_of(connection, project, log.read(DECISIONS)), retractions)
            for project in projects
        }
        audiences = Audiences(chats(connection))
        query = (
            "select session_id, project, ended_at is not null from sessions order by started_at, session_id"
        )
        sessions = [row for row in connection.execute(query).fetchall() if row[1] in pasts]
    made = [
        offer
        for session_id, project, dated in sessions
        if dated
        for offer in offers(
            session_id,
            audiences.of(session_id),
            moments_unless_damaged(projector, session_id),
            pasts[project],
            settings,
        )
        if not one or offer.experience_id == one.experience_id
    ]
    outcomes = Counter(offer.outcome for offer in made)
    return Backtest(
        sessions=len(sessions),
        undated=sum(not dated for _, _, dated in sessions),
        experiences=1 if one else sum(len(past.claims) for past in pasts.values()),
        offered=len({offer.experience_id for offer in made}),
        outcomes={kind: outcomes[kind] for kind in get_args(OfferOutcome)},
        offers=[offer for offer in made if outcome in (None, offer.outcome)][offset : offset + limit],
    )
