"""The live benchmark inside a host, for its tab and for the slash command."""

import csv
import io

from msgspec import structs

from evolve import config
from evolve.bench import runs
from evolve.bench.chart import chart
from evolve.bench.live import answers
from evolve.bench.live.arms import REDUCERS
from evolve.bench.live.fixtures import BUILT_IN
from evolve.bench.live.trials import run_live
from evolve.bench.report import LiveReport, Trial
from evolve.bench.watch import Cancelled, Watch
from evolve.cli.reports import column_of
from evolve.errors import EvolveError
from evolve.hosts.sidecar import protocol as p
from evolve.hosts.sidecar.host_client import PRUNER, HostClient
from evolve.hosts.sidecar.protocol import ITS_OWN
from evolve.session.session import LiveSession

_MOST_RUNS = 50
_LEDGER = ["Arm", "Before request", "What", "By", "Tokens before", "Tokens after"]


def measure(host: HostClient, session: LiveSession, asked: p.RunBench, repeat: int = 1) -> LiveReport:
    def progress(step: str) -> None:
        if host.cancels(step, watch.share):
            raise Cancelled("it was cancelled, and no report was kept")

    watch, settings = Watch(progress), config.override(session.settings, {"bench": asked.limits})
    report = run_live(
        session.log.home,
        asked.scenario,
        host,
        asked.model or ITS_OWN,
        settings,
        reducer=asked.reducer,
        against=asked.against,
        reducers=REDUCERS | {PRUNER: host.prune},
        repeat=repeat,
        with_text=asked.scenario in BUILT_IN,  # whose files hold nothing of the user's
        watch=watch,
    )
    runs.save(session.log.home, report)
    return report


def start(host: HostClient, session: LiveSession, asked: p.RunBench) -> p.Benched:
    if asked.scenario not in BUILT_IN:  # any other name would be read as a file's
        return p.Benched(None, f"The run did not start: there is no scenario {asked.scenario!r:.80}.")
    try:
        return p.Benched(measure(host, session, asked).id)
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
        structs.asdict(session.settings.bench),
    )


def _title(report: LiveReport) -> str:
    when = f"{report.created_at.astimezone():%Y-%m-%d %H:%M}"
    compared = f"{report.reducer} against {report.against}" if report.against else report.reducer
    return " · ".join([when, report.scenario, compared, report.model])


def _shown(report: LiveReport) -> p.ShownRun:
    off, on = column_of(report.arms["off"]), column_of(report.arms["on"])
    names = (f"off: {report.against or 'no compression'}", f"on: {report.reducer}")
    trials, drawn, ledger = [_trial(trial) for trial in report.trials], chart(report), io.StringIO()
    rows = [[number, *row] for number, trial in enumerate(trials, 1) for row in trial.ledger[1:]]
    csv.writer(ledger).writerows([["Trial", *_LEDGER], *rows])
    files = {"json": runs.encoded(report).decode(), "svg": drawn, "csv": ledger.getvalue()}
    return p.ShownRun(
        report.id,
        _title(report),
        report.verdict,
        report.warnings,
        [(name, off[name], on[name]) for name in off],
        drawn,
        names,
        trials,
        {f"{report.id}.{kind}": text for kind, text in files.items()},
    )


def _trial(trial: Trial) -> p.ShownTrial:
    off, on = trial.arms["off"], trial.arms["on"]
    answered = off.status == on.status == "completed"
    rows = [
        [name, str(made.request), made.what, made.by, str(made.tokens_before), str(made.tokens_after)]
        for name, arm in trial.arms.items()
        for made in arm.ledger
    ]
    diff = None if off.answer is None or on.answer is None else answers.whole_diff(off.answer, on.answer)
    return p.ShownTrial(trial.similarity if answered else None, diff, [_LEDGER, *rows])
