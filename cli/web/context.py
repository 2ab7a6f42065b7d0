"""What the model sees now, and the way down from there to the original messages."""

import os
import shlex
import subprocess
from pathlib import Path

from starlette.responses import Response

from evolve.cli.web import charts
from evolve.cli.web.marking import Marker
from evolve.cli.web.rendering import arguments
from evolve.cli.web.sessions import named
from evolve.cli.web.visit import PAGE, Visit
from evolve.projections.views import browse, dag, stretches
from evolve.projections.views.explorer import context_of
from evolve.recall.history import MAX_PATTERN
from evolve.store.layout import find_home

SHEET = 30_000
"""Characters of a text on one page."""


def explorer(visit: Visit) -> Response:
    with visit.projector.reading() as connection:
        session = named(visit, connection)
        name = session["session_id"]
        spans = list(dag.spans(connection, name).values())
        reductions = stretches.reductions(connection, name, **visit.paging("reductions"))
    context = context_of(visit.log, name, visit.settings)
    return visit.show(
        "context",
        session=session,
        context=context,
        page=visit.page(context.parts[visit.number("offset") :]),
        tiers=charts.tiers(spans, 0, max(session["message_count"] - 1, 0)),
        reductions=visit.page(reductions, "reductions"),
        command=_compacting(visit.log.home, name, context.budget),
    )


def _compacting(home: Path, session: str, budget: int) -> str:
    words = ["evolve", "compact", "--budget", str(budget)]
    words += ["--home", str(home)] if home != find_home() else []
    words += ["--", session] if session.startswith("-") else [session]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def summary(visit: Visit) -> Response:
    with visit.projector.reading() as connection:
        row = browse.summary(connection, visit.text("id"))
        name, names = row["session_id"], row["sources"][visit.number("offset") :][: PAGE + 1]
        session, spans = browse.session(connection, name), dag.spans(connection, name)
        span = spans.get(row["summary_id"])
        # Only a leaf has messages among its sources.
        within = (span.first, span.last + 1) if span and not span.children else (0, 0)
        sources = stretches.previews(connection, name, names, within)
    return visit.show(
        "summary",
        session=session,
        summary=row,
        span=span,
        spans=spans,
        tiers=charts.tiers(dag.below(spans, span.summary_id), span.first, span.last) if span else [],
        page=visit.page(sources),
        sheet=SHEET,
    )


def message(visit: Visit) -> Response:
    with visit.projector.reading() as connection:
        row = stretches.message(connection, visit.text("id"))
        session = browse.session(connection, row["session_id"])
        around = stretches.neighbours(connection, row["session_id"], row["seq"])
    calls = "\n\n".join(f"[{call['tool']}]\n{arguments(call['arguments'])}" for call in row["calls"])
    marker, near = Marker(visit.text("q")[:MAX_PATTERN], bool(visit.text("regex"))), visit.text("near")
    texts = {"text": row["text"], "calls": calls, "thinking": row["thinking"] or ""}
    landings = ((name, marker.landing(text, near)) for name, text in texts.items())
    # A hit shows calls in another form, so its opening may be in none.
    fallback = ("calls", marker.landing(calls, calls[:1])) if near else ("", None)
    found = dict([next((pair for pair in landings if pair[1] is not None), fallback)])
    return visit.show(
        "message",
        session=session,
        message=row,
        calls=calls,
        around=around,
        sheet=SHEET,
        marker=marker,
        found=found,
    )
