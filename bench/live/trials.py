"""A whole live run: both arms, as often as asked, into one report."""

import logging
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

from evolve import config
from evolve.bench import runs
from evolve.bench.live import conclusions, scoring
from evolve.bench.live.arms import REDUCERS, Setup, only_compression, run_arm
from evolve.bench.live.fixtures import prepare
from evolve.bench.report import Limits, LiveArm, LiveReport
from evolve.bench.watch import Watch
from evolve.context.compaction import Reducer
from evolve.errors import Busy, InvalidInput
from evolve.files import private_dir
from evolve.log.log import Log
from evolve.models import ChatClient, HttpClient, ModelFailed
from evolve.settings import Endpoint, Settings
from evolve.store.layout import Store


def client_at(endpoint: Endpoint, watch: Watch) -> ChatClient:
    """Once the run is cancelled, it repeats no request."""
    if not endpoint.url.startswith(("http://", "https://")):
        raise InvalidInput("a live run needs a model's http or https address: --url, or endpoint.url")
    return HttpClient(endpoint, watch.sleep)


def run_live(
    home: Path,
    scenario: str,
    client: ChatClient,
    model: str,
    settings: Settings,
    *,
    budget: int | None = None,
    reducer: str = "evolve",
    against: str | None = None,
    reducers: Mapping[str, Reducer] = REDUCERS,
    limits: Limits | None = None,
    repeat: int = 1,
    seed: int = 1,
    keep_logs: bool = False,
    with_text: bool = False,
    watch: Watch | None = None,
) -> LiveReport:
    """`scenario` is a built-in's name or a file. Only kept logs go to `home`; see `runs.save`."""
    for name in (reducer, against or reducer):
        if name not in reducers:
            raise InvalidInput(f"there is no reducer {name!r}; there are {', '.join(reducers)}")
    by_arm = {"off": reducers[against] if against else None, "on": reducers[reducer]}
    if repeat < 1:
        raise InvalidInput("a run is repeated at least once")
    started, now = time.monotonic(), datetime.now(UTC)
    id = runs.new_id(now)
    with _alone(home), TemporaryDirectory(prefix="evolve-bench-") as scratch:
        task = prepare(scenario, seed, Path(scratch, "fixture"))
        settings = only_compression(config.override(settings, {"budget": budget or task.budget}))
        log = Log(Path(scratch, "store"))
        setup = Setup(
            log, task, client, model, settings, limits or Limits.of(settings.bench), watch or Watch()
        )
        fingerprint = task.fingerprint()
        trials = [
            scoring.trial(_mirrored(setup, number, repeat, by_arm), with_text=with_text)
            for number in range(1, repeat + 1)
        ]
        if keep_logs:
            shutil.copytree(log.store.log, Store(private_dir(runs.logs_of(home, id))).log)

    pairs = [(trial.arms["on"], trial.arms["off"]) for trial in trials]
    on, off = (scoring.together(arms) for arms in zip(*pairs, strict=True))
    # A local server often names its model by the file's path.
    path = PureWindowsPath(model)
    return LiveReport(
        id=id,
        created_at=now,
        seconds=round(time.monotonic() - started, 2),
        verdict=conclusions.verdict(off, on, trials, against),
        warnings=list(conclusions.warnings(off, on, trials, against)),
        reducer=reducer,
        fingerprint=fingerprint,
        budget=settings.budget,
        prices=settings.prices,
        scenario=task.name,
        seed=seed,
        model=path.name if path.anchor else model,
        limits=setup.limits,
        complete=off.status == on.status == "completed",
        arms={"off": off, "on": on},
        tokens_ratio=scoring.spread([(a.input_tokens, b.input_tokens) for a, b in pairs]),
        cost_ratio=scoring.spread([(a.cached_cost, b.cached_cost) for a, b in pairs]),
        trials=trials,
        against=against,
    )


@contextmanager
def _alone(home: Path) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            stack.enter_context(Store(home).lock("bench-live"))
        except Busy:
            raise Busy("another live benchmark is running on this store") from None
        yield


def _mirrored(
    setup: Setup, number: int, repeat: int, reducers: Mapping[str, Reducer | None]
) -> dict[str, LiveArm]:
    """Off runs first in odd trials, and on in even ones."""
    arms: dict[str, LiveArm] = {}
    failures: list[ModelFailed] = []
    for arm in ("off", "on") if number % 2 else ("on", "off"):
        session = f"{arm}-{number}"
        setup.watch.share = (2 * (number - 1) + len(arms)) / (2 * repeat)
        ending = run_arm(setup, session, reducers[arm])
        arms[arm] = scoring.score(session, setup.log.read(session), ending, setup.scenario, setup.settings)
        failures += [ending] if isinstance(ending, ModelFailed) else []
    if number == 1 and failures and not any(arm.turns for arm in arms.values()):
        raise failures[-1]  # the model never answered, so there is nothing to report
    for failure in failures:
        logging.getLogger("evolve").warning("%s", failure)
    return arms
