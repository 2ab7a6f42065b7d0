"""Starting a benchmark, following it, and reading its report."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

import httpx
from msgspec import structs
from starlette.responses import JSONResponse, Response

from evolve import config
from evolve.bench import ledger, runs
from evolve.bench.chart import chart
from evolve.bench.live.arms import REDUCERS
from evolve.bench.live.fixtures import BUILT_IN
from evolve.bench.live.trials import client_at, run_live
from evolve.bench.replay import verdicts
from evolve.bench.replay.baselines import BASELINES
from evolve.bench.replay.recording import Recording, recording
from evolve.bench.replay.replaying import run_replay
from evolve.bench.replay.sources import from_store
from evolve.bench.report import Limits, LiveReport, ReplayReport, Report
from evolve.bench.watch import Watch
from evolve.cli.web import charts
from evolve.cli.web.jobs import RunningBenchmark
from evolve.cli.web.sessions import named
from evolve.cli.web.visit import Visit, go
from evolve.errors import InvalidInput, NotFound
from evolve.events import DECISIONS
from evolve.log.log import Log
from evolve.projections.views import browse
from evolve.settings import MIN_BUDGET, PRICE_PRESETS, Settings

LONGEST_LEDGER = 2000
"""Messages. The session is replayed while the page loads."""
_ARMS = ("off", "on")
_LIVE_FIELDS = (
    *("scenario", "model", "url", "api", "reducer", "budget", "repeat", "prices", "file", "with_text"),
    *Limits.__struct_fields__,
)


def overview(visit: Visit, refusal: str | None = None) -> Response:
    job = visit.jobs.latest
    if job and job.report and visit.text("follow"):
        return go("/bench/run", id=job.report)
    unreadable: list[str] = []
    return visit.show(
        "bench",
        400 if refusal else 200,
        refusal=refusal,
        job=job,
        page=visit.page(runs.stored(visit.log.home, unreadable.append)[visit.number("offset") :]),
        unreadable=unreadable,
        stored=len(visit.log.sessions().keys() - {DECISIONS}),
        endpoint=_host(visit.settings.endpoint.url),
        scenarios=list(BUILT_IN),
        reducers=list(REDUCERS),
        presets=list(PRICE_PRESETS),
        limits=Limits.of(visit.settings.bench),
        least_budget=MIN_BUDGET,
    )


def _host(url: str) -> str:
    """The rest of an address may hold a password or a key."""
    try:
        return httpx.URL(url).netloc.decode()
    except httpx.InvalidURL:
        return ""


def progress(visit: Visit) -> Response:
    if not (job := visit.jobs.latest) or not job.running:
        return JSONResponse({"running": False})
    step = "Cancelling" if job.cancelling else job.step
    return JSONResponse({"running": True, "step": f"{step} · {job.seconds:.0f} s", "share": job.watch.share})


def cancel(visit: Visit) -> Response:
    if visit.jobs.latest:
        visit.jobs.latest.cancel()
    return go("/bench", follow=1)


def _priced(visit: Visit, **more: Any) -> Settings:
    preset = visit.choice("prices", list(PRICE_PRESETS))
    return config.override(
        visit.settings, more | {"prices": preset and structs.asdict(PRICE_PRESETS[preset])}
    )


def start_replay(visit: Visit) -> Response:
    settings = _priced(visit)
    budgets = [config.parse("budget", word, "Budgets") for word in visit.text("budgets").split()]
    policies, least = list(BASELINES) if visit.text("baselines") else [], visit.number("min_requests", 1, 1)
    names = [name for name in visit.log.sessions() if name != DECISIONS]
    if part := visit.text("session"):
        with visit.projector.reading() as connection:
            names = [browse.session_named(connection, part)]

    def recordings(job: RunningBenchmark) -> Iterator[Recording]:
        for name in names:
            job.watch.check()
            yield from from_store(visit.log, job.warnings.append, [name])

    def work(job: RunningBenchmark) -> Report:
        return run_replay(
            recordings(job),
            settings,
            budgets=budgets,
            policies=policies,
            min_requests=least,
            with_text=bool(visit.text("with_text")),
            watch=job.watch,
            expected=len(names),
        )

    visit.jobs.start("Replay", work)
    visit.jobs.typed["budgets"] = visit.text("budgets")
    return go("/bench", follow=1)


def start_live(visit: Visit) -> Response:
    """A mistake leads back to the form as it was filled in."""
    is_private = {"@", "?"} & set(visit.text("url"))  # it may hold a password or a key
    visit.jobs.typed |= {name: visit.text(name) for name in _LIVE_FIELDS} | (
        {"url": ""} if is_private else {}
    )
    try:
        return _start_live(visit)
    except (InvalidInput, NotFound) as error:
        return overview(visit, str(error))


def _start_live(visit: Visit) -> Response:
    if not visit.text("billed"):
        raise InvalidInput("a live run is billed by the model's provider, and the form must accept that")
    if not (model := visit.text("model").strip()):
        raise InvalidInput("a live run needs the model's name at the endpoint")
    endpoint = {"url": visit.text("url").strip() or None, "api": visit.text("api") or None}
    settings, kept = _priced(visit, endpoint=endpoint), bool(visit.text("with_text"))
    watch, scenario = Watch(), visit.text("file").strip() or visit.text("scenario")
    client, usual = client_at(settings.endpoint, watch), structs.asdict(Limits.of(settings.bench))
    limits = {name: visit.number(name, int(value)) for name, value in usual.items()}
    options: dict[str, Any] = {
        "budget": visit.number("budget", least=MIN_BUDGET) or None,
        "reducer": visit.text("reducer") or "evolve",
        "repeat": visit.number("repeat", 1, 1, 100),
        "limits": Limits(**limits),
        "keep_logs": kept,
        "with_text": kept,
    }
    visit.jobs.start(
        f"Live: {scenario}",
        lambda job: run_live(visit.log.home, scenario, client, model, settings, watch=job.watch, **options),
        watch,
    )
    return go("/bench", follow=1)


def _report(visit: Visit, field: str = "id") -> Report:
    if not visit.text(field):
        raise NotFound("the address names no report")
    return runs.find(visit.log.home, visit.text(field))


def run(visit: Visit) -> Response:
    report, job = _report(visit), visit.jobs.latest
    warnings = [*(job.warnings if job and job.report == report.id else ()), *report.warnings]
    if isinstance(report, LiveReport):
        return visit.show("live", report=report, warnings=warnings, ledgers=_ledgers(visit, report))
    report = _at_budget(visit, report)
    largest = sorted(report.sessions, key=lambda session: -session.arms["off"].input_tokens)
    page, stored = visit.page(largest[visit.number("offset") :]), visit.log.sessions()
    return visit.show("replay", report=report, warnings=warnings, page=page, stored=stored)


def _at_budget(visit: Visit, report: ReplayReport) -> ReplayReport:
    """As if the chosen budget had been its first."""
    if (budget := visit.number("budget", report.budget)) == report.budget:
        return report
    if not (result := next((one for one in report.budgets if one.budget == budget and one.sessions), None)):
        raise NotFound(f"{report.id} has no sessions at a budget of {budget:,}")
    chosen = {name: getattr(result, name) for name in ("budget", "arms", "sessions", "misses")}
    return structs.replace(report, verdict=verdicts.of_replay(result, report.recorded), **chosen)


def _ledgers(visit: Visit, report: LiveReport) -> list[list[tuple[ledger.Request | None, ...]]] | None:
    """For each trial, both arms' requests side by side. None if the run's logs were not kept."""
    if not (folder := runs.logs_of(visit.log.home, report.id)).is_dir():
        return None
    log, settings = Log(folder), structs.replace(visit.settings, prices=report.prices)

    def requests(name: str, turns: int) -> Iterator[ledger.Request]:
        return ledger.of_live(name, log.read(name), turns, settings)

    return [
        list(zip_longest(*(requests(f"{arm}-{number}", trial.arms[arm].turns) for arm in _ARMS)))
        for number, trial in enumerate(report.trials, 1)
    ]


def replay_ledger(visit: Visit) -> Response:
    report = _report(visit, "run")
    report = _at_budget(visit, report) if isinstance(report, ReplayReport) else report
    with visit.projector.reading() as connection:
        session = named(visit, connection)
    name = session["session_id"]
    results = report.sessions if isinstance(report, ReplayReport) else []
    if not (result := next((result for result in results if result.session_id == name), None)):
        raise NotFound(f"{report.id} did not replay this session")
    if session["message_count"] > LONGEST_LEDGER:
        raise InvalidInput(
            f"a ledger by request is made for sessions of up to {LONGEST_LEDGER:,} messages, "
            f"and this one has {session['message_count']:,}"
        )
    recorded = recording(name, visit.log.read(name))
    settings = structs.replace(
        visit.settings,
        budget=report.budget,
        prices=report.prices,
        cache_minutes=getattr(report, "cache_minutes", 0),
    )
    arms = {arm: list(ledger.of_replay(recorded, arm, settings)) for arm in _ARMS}
    series = {arm: list(enumerate(request.tokens for request in arms[arm])) for arm in _ARMS}
    return visit.show(
        "ledger",
        report=report,
        session=session,
        rows=list(zip(*arms.values(), strict=True)),
        plot=charts.plot(series, len(arms["on"])),
        count=len(arms["on"]),
        same=all(sum(r.tokens for r in arms[arm]) == result.arms[arm].input_tokens for arm in _ARMS),
    )


def file(visit: Visit) -> Response:
    """The link's `download` attribute names it."""
    report = _report(visit)
    if visit.choice("type", ["json", "svg"]) == "svg":
        return Response(chart(report), media_type="image/svg+xml")
    return Response(runs.encoded(report), media_type="application/json")
