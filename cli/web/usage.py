"""The page of what was spent."""

from datetime import date, datetime, timedelta

from starlette.responses import Response

from evolve.cli.web import charts
from evolve.cli.web.visit import Visit
from evolve.errors import InvalidInput
from evolve.projections.prices import LIST_PRICES
from evolve.projections.views import browse
from evolve.projections.views.spending import GROUPINGS, PERIODS, gaps, spending, titles

_MOST_LOOPS = 5


def overview(visit: Visit) -> Response:
    by, project = visit.choice("by", GROUPINGS) or "model", visit.text("project") or None
    since, before = _day(visit, "since"), _day(visit, "before")
    with visit.projector.reading() as connection:
        spent = spending(
            connection,
            visit.settings.model_prices,
            [by, "day", "month", "session"],
            since=since,
            before=before,
            project=project,
            host=visit.text("host") or None,
        )
        hosts, titled = browse.hosts(connection), titles(connection)
        projects = connection.execute("select distinct project from sessions order by 1").fetchall()
    rows = list(spent.groups[by].items())
    if by in PERIODS:
        rows.sort(key=lambda row: row[0] or "", reverse=True)
    looping = [row for row in spent.groups["session"].items() if row[1].loop_responses]
    today = date.today()
    month = today.replace(day=1)
    periods = {
        "All time": (None, None),
        "Last 30 days": (today - timedelta(29), None),
        "This month": (month, None),
        "Last month": ((month - timedelta(1)).replace(day=1), month),
    }
    return visit.show(
        "usage",
        by=by,
        groupings={name.capitalize(): visit.changed(by=name, offset=None) for name in GROUPINGS},
        periods={name: visit.changed(since=a, before=b, offset=None) for name, (a, b) in periods.items()},
        total=spent.total,
        page=visit.page(rows[visit.number("offset") :]),
        chart=charts.columns(spent.groups["day"], spent.groups["month"]),
        looping=sorted(looping, key=lambda row: -(row[1].loop_cost or 0))[:_MOST_LOOPS],
        gaps=gaps(spent),
        list_prices=LIST_PRICES,
        titles=titled,
        hosts=hosts,
        projects=[name for (name,) in projects],
    )


def _day(visit: Visit, name: str) -> datetime | None:
    try:
        return datetime.fromisoformat(visit.text(name)).astimezone() if visit.text(name) else None
    except (ValueError, OverflowError):
        raise InvalidInput(f"{name} is a date such as 2026-03-01, not {visit.text(name)!r:.40}") from None
