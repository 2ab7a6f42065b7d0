"""The list of sessions, search, and one session's timeline."""

from bisect import bisect_left, bisect_right

from msgspec import structs
from starlette.responses import Response

from evolve.cli.web import charts
from evolve.cli.web.marking import Marker
from evolve.cli.web.visit import PAGE, Visit
from evolve.errors import InvalidInput, NotFound
from evolve.projections.connections import Connection
from evolve.projections.search.stored_history import StoredHistory
from evolve.projections.sql import Row
from evolve.projections.views import browse, stretches
from evolve.projections.views.dag import spans
from evolve.projections.views.milestones import milestones
from evolve.projections.views.sizes import sizes
from evolve.recall.history import INSTEAD, Hits, Query

STRETCH = 100
"""Messages on one page of a timeline."""
_MOST_HITS = 1000


def named(visit: Visit, connection: Connection) -> Row:
    if not visit.text("id"):
        raise NotFound("the address names no session")
    try:
        return browse.session(connection, browse.session_named(connection, visit.text("id")))
    except NotFound as error:  # one that is damaged from the start has no row
        raise NotFound(". ".join([str(error), *visit.problems])) from None


def listing(visit: Visit) -> Response:
    folds = not any(visit.text(name).strip() for name in ("q", "parent", "having", "all"))
    with visit.projector.reading() as connection:
        folded = browse.folded(connection, host=visit.text("host") or None) if folds else 0
        rows = browse.sessions(
            connection,
            folded=folds,
            containing=visit.text("q").split() or None,
            host=visit.text("host") or None,
            parent=visit.text("parent") or None,
            having=visit.choice("having", browse.MARKS),
            **visit.paging(),
        )
        marked = browse.marked(connection, [row["session_id"] for row in rows])
        hosts = browse.hosts(connection)
    return visit.show(
        "sessions", page=visit.page(rows), marked=marked, kinds=browse.MARKS, hosts=hosts, folded=folded
    )


def search(visit: Visit) -> Response:
    offset, hits, refusal = visit.number("offset", most=_MOST_HITS), Hits([], 0), None
    within = None
    if visit.text("id"):
        with visit.projector.reading() as connection:
            within = named(visit, connection)
    if pattern := visit.text("q"):
        query = Query(
            pattern,
            "regex" if visit.text("regex") else "full_text",
            limit=offset + PAGE + 1,
            session=within["session_id"] if within else None,
        )
        try:
            hits = StoredHistory(visit.projector).search(query, None)
        except InvalidInput as error:
            refusal = str(error)
    page = visit.page(hits.best[offset:_MOST_HITS])
    marker = Marker(pattern if not refusal else "", bool(visit.text("regex")) and not hits.instead)
    status = 400 if refusal else 200
    return visit.show(
        "search", status, page=page, hits=hits, instead=INSTEAD, refusal=refusal, within=within, marker=marker
    )


def session(visit: Visit) -> Response:
    with visit.projector.reading() as connection:
        row = named(visit, connection)
        name, count = row["session_id"], row["message_count"]
        at = min(visit.number("at"), max(count - 1, 0))
        start = at - at % STRETCH
        passed = milestones(connection, name)
        marks = stretches.marks(connection, name, passed)
        messages = stretches.stretch(connection, name, passed, start, start + STRETCH)
        sized = sizes(connection, name, passed, spans(connection, name), visit.settings)
    # Without a chosen message, the next mark may be the very first message.
    chosen = at if visit.text("at") else -1
    return visit.show(
        "session",
        session=row,
        messages=messages,
        start=start,
        stretch=STRETCH,
        chosen=chosen,
        plot=charts.plot(structs.asdict(sized), count),
        shown=[charts.across(place, count) for place in (start, min(start + STRETCH, count) - 1)],
        marks={kind: _mark(places, chosen, max(count, 1)) for kind, places in marks.items()},
    )


def _mark(places: list[int], chosen: int, count: int) -> Row:
    before, after = bisect_left(places, chosen), bisect_right(places, chosen)
    return {
        "count": len(places),
        "here": after if after > before else None,
        "previous": places[before - 1] if before else None,
        "next": places[after] if after < len(places) else None,
        "lane": charts.lane(places, count),
    }
