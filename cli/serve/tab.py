"""The live benchmark inside a host, for its tab and for the slash command."""

from evolve.bench import runs
from evolve.bench.chart import chart
from evolve.bench.live.arms import REDUCERS
from evolve.bench.live.fixtures import BUILT_IN
from evolve.bench.live.trials import run_live
from evolve.bench.report import LiveReport
from evolve.bench.watch import Cancelled, Watch
from evolve.cli.reports import column_of
from evolve.errors import EvolveError
from evolve.hosts.sidecar import protocol as p
from evolve.hosts.sidecar.host_client import PRUNER, HostClient
from evolve.hosts.sidecar.protocol import ITS_OWN
from evolve.session.session import LiveSession

_MOST_RUNS = 50


def measure(
    host: HostClient, session: LiveSession, model: str | None, scenario: str, reducer: str, repeat: int = 1
) -> LiveReport:
    def progress(step: str) -> None:
        if host.cancels(step):
            raise Cancelled("it was cancelled, and no report was kept")

    given = session.log.home, scenario, host, model or ITS_OWN, session.settings
    reducers = REDUCERS | {PRUNER: host.prune}
    report = run_live(*given, reducer=reducer, reducers=reducers, repeat=repeat, watch=Watch(progress))
    runs.save(session.log.home, report)
    return report


def start(host: HostClient, session: LiveSession, asked: p.RunBench) -> p.Benched:
    if asked.scenario not in BUILT_IN:  # any other name would be read as a file's
        return p.Benched(None, f"The run did not start: there is no scenario {asked.scenario!r:.80}.")
    try:
        return p.Benched(measure(host, session, asked.model, asked.scenario, asked.reducer).id)
    except (EvolveError, OSError) as error:
        return p.Benched(None, f"The run stopped: {error}.")


def listed(session: LiveSession, asked: p.Runs) -> p.Listed:
    stored = runs.stored(session.log.home, lambda _: None)
    live = [report for report in stored if isinstance(report, LiveReport)]
    return p.Listed(
        list(BUILT_IN),
        [*REDUCERS, PRUNER],
        [p.ListedRun(report.id, _title(report), report.verdict) for report in live[:_MOST_RUNS]],
        next((_shown(report) for report in live if asked.run in (None, report.id)), None),
    )


def _title(report: LiveReport) -> str:
    when = f"{report.created_at.astimezone():%Y-%m-%d %H:%M}"
    return " · ".join([when, report.scenario, report.reducer, report.model])


def _shown(report: LiveReport) -> p.ShownRun:
    off, on = column_of(report.arms["off"]), column_of(report.arms["on"])
    measures = [(name, off[name], on[name]) for name in off]
    return p.ShownRun(report.id, _title(report), report.verdict, report.warnings, measures, chart(report))
