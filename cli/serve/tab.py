"""The live benchmark inside a host, for its tab and for the slash command."""

from collections.abc import Sequence
from typing import Any

from evolve.bench import runs
from evolve.bench.chart import chart
from evolve.bench.live.clients import ChatFailed, HostChat, Reply
from evolve.bench.live.fixtures import BUILT_IN
from evolve.bench.live.reducers import REDUCERS
from evolve.bench.live.trials import run_live
from evolve.bench.report import LiveReport
from evolve.bench.watch import Cancelled, Watch
from evolve.cli.reports import column_of
from evolve.errors import EvolveError
from evolve.formats.openai import Chat
from evolve.hosts.sidecar import protocol as p
from evolve.hosts.sidecar.host_client import PRUNER, Lent
from evolve.hosts.sidecar.protocol import ITS_OWN
from evolve.session.session import HostSession

_MOST_RUNS = 50


class _Cancellable:
    """The host's model. A cancel breaks off its request, which must not count as the model's failure."""

    def __init__(self, lent: Lent, model: str) -> None:
        self.model, self._lent, self._chat = model, lent, HostChat(lent, model)

    def progress(self, step: str) -> None:
        if self._lent.cancels(step):
            raise Cancelled("it was cancelled, and no report was kept")

    def __call__(self, messages: Sequence[Chat], tools: Sequence[dict[str, Any]]) -> Reply:
        try:
            return self._chat(messages, tools)
        except ChatFailed:
            self.progress("a request failed")
            raise


def measure(
    lent: Lent, session: HostSession, model: str | None, scenario: str, reducer: str, repeat: int = 1
) -> LiveReport:
    home, client = session.driver.store.log.home, _Cancellable(lent, model or ITS_OWN)
    report = run_live(
        home,
        scenario,
        client,
        session.driver.settings,
        reducer=reducer,
        reducers=REDUCERS | {PRUNER: lent.prune},
        repeat=repeat,
        watch=Watch(client.progress),
    )
    runs.save(home, report)
    return report


def start(lent: Lent, session: HostSession, asked: p.Bench) -> p.Benched:
    if asked.scenario not in BUILT_IN:  # any other name would be read as a file's
        return p.Benched(None, f"The run did not start: there is no scenario {asked.scenario!r:.80}.")
    try:
        return p.Benched(measure(lent, session, asked.model, asked.scenario, asked.reducer).id)
    except (EvolveError, OSError) as error:
        return p.Benched(None, f"The run stopped: {error}.")


def listed(session: HostSession, asked: p.Runs) -> p.Listed:
    stored = runs.stored(session.driver.store.log.home, lambda _: None)
    live = [report for report in stored if isinstance(report, LiveReport)]
    return p.Listed(
        list(BUILT_IN),
        [*REDUCERS, PRUNER],
        [p.Run(report.id, _title(report), report.verdict) for report in live[:_MOST_RUNS]],
        next((_shown(report) for report in live if asked.run in (None, report.id)), None),
    )


def _title(report: LiveReport) -> str:
    when = f"{report.created_at.astimezone():%Y-%m-%d %H:%M}"
    return " · ".join([when, report.scenario, report.reducer, report.model])


def _shown(report: LiveReport) -> p.ShownRun:
    off, on = column_of(report.arms["off"]), column_of(report.arms["on"])
    measures = [(name, off[name], on[name]) for name in off]
    return p.ShownRun(report.id, _title(report), report.verdict, report.warnings, measures, chart(report))
