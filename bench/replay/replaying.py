"""A whole replay: every recording under every policy and budget, into one report."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from functools import cache
from pathlib import PureWindowsPath

from msgspec import structs

from evolve import config
from evolve.bench.replay import recovery, verdicts
from evolve.bench.replay.baselines import BASELINES
from evolve.bench.replay.misses import misses_in, worst
from evolve.bench.replay.money import Invoice
from evolve.bench.replay.playback import ReplayCounts, replay
from evolve.bench.replay.policies import Compressed, Uncompressed
from evolve.bench.replay.recording import Need, Recording
from evolve.bench.replay.totals import Figures, row_of, total
from evolve.bench.report import Bill, BudgetResult, Miss, Recorded, ReplayReport, SessionResult, Share
from evolve.bench.runs import new_id
from evolve.bench.watch import Watch
from evolve.errors import InvalidInput, NotFound
from evolve.ids import digest
from evolve.settings import Settings
from evolve.workers.local import Local, Workers

_MOST_SEARCHES = 100
"""For one session and budget. Past it, the hidden items are sampled evenly."""

_ByArm = dict[tuple[int, str], Figures]
"""By budget and arm."""
_Replayed = tuple[Recorded, str, _ByArm]
"""With the recording's fingerprint."""
_ReplayJob = tuple[Recording, Sequence[Settings], Sequence[str], Watch]
"""With the settings for each budget, and the baselines."""


def run_replay(
    recordings: Iterable[Recording],
    settings: Settings,
    *,
    budgets: Sequence[int] = (),
    policies: Sequence[str] = (),
    min_requests: int = 1,
    with_text: bool = False,
    watch: Watch | None = None,
    workers: Workers | None = None,
    expected: int = 0,
) -> ReplayReport:
    """Holds a few recordings at a time, and stores nothing. `runs.save` keeps the report.

    With the number of recordings that are `expected`, the watch has the share that is done.
    """
    started, watch = time.monotonic(), watch or Watch()
    if unknown := set(policies) - set(BASELINES):
        raise InvalidInput(f"there is no policy {min(unknown)!r}; the baselines are {', '.join(BASELINES)}")
    budgets = list(dict.fromkeys(budgets or [settings.budget]))
    each = [config.override(settings, {"budget": budget}) for budget in budgets]
    policies = [name for name in BASELINES if name in policies]

    results: dict[str, _Replayed] = {}
    misses: dict[int, list[Miss]] = {budget: [] for budget in budgets}

    read = begun = 0

    def long_enough() -> Iterator[Recording]:
        nonlocal read
        for recorded in recordings:
            read += 1
            if recorded.recorded.requests >= max(min_requests, 1):
                yield recorded

    def jobs() -> Iterator[_ReplayJob]:
        nonlocal begun
        for recorded in _distinct(long_enough()):
            begun += 1
            watch.progress(f"Replaying session {begun}: {recorded.recorded.requests:,} requests")
            yield recorded, each, policies, watch

    with closing((workers or Local()).map(_replayed, jobs(), watch.check)) as replayed:
        for session, result, missed in replayed:
            results[session] = result
            # The workers read ahead, so what is read is done only if it was passed over.
            watch.share = (read - begun + len(results)) / expected if expected else None
            misses = {budget: worst([*misses[budget], *missed[budget]]) for budget in budgets}
    if not results:
        enough = f"{min_requests} or more model requests" if min_requests > 1 else "a model request"
        raise NotFound(f"there is nothing to replay: no session has {enough}")

    arms, sessions = ["off", "on", *policies], defaultdict[int, list[SessionResult]](list)
    by_arm = defaultdict[tuple[int, str], list[Figures]](list)
    for session, (facts, _, rows) in sorted(results.items()):
        for b in budgets:
            sessions[b].append(SessionResult(session, facts, {arm: total([rows[b, arm]]) for arm in arms}))
        for key, row in rows.items():
            by_arm[key].append(row)
    if not with_text:
        misses = {b: [structs.replace(miss, text=None) for miss in misses[b]] for b in budgets}
    totals = [BudgetResult(b, {arm: total(by_arm[b, arm]) for arm in arms}) for b in budgets]
    totals[1:] = [
        structs.replace(t, sessions=sessions[t.budget], misses=misses[t.budget]) for t in totals[1:]
    ]
    recorded = _together([session.recorded for session in sessions[budgets[0]]])
    now = datetime.now(UTC)
    return ReplayReport(
        id=new_id(now),
        created_at=now,
        seconds=round(time.monotonic() - started, 2),
        verdict=verdicts.of_replay(totals[0], recorded),
        warnings=verdicts.replay_warnings(totals[0], results),
        reducer="evolve",
        fingerprint=digest(*sorted(fingerprint for _, fingerprint, _ in results.values()), size=8),
        budget=budgets[0],
        prices=settings.prices,
        cache_minutes=settings.cache_minutes,
        recorded=recorded,
        arms=totals[0].arms,
        budgets=totals,
        recommended_budget=verdicts.recommended(totals),
        sessions=sessions[budgets[0]],
        misses=misses[budgets[0]],
    )


def _distinct(recordings: Iterable[Recording]) -> Iterator[Recording]:
    """A copy counts once. A session whose id is taken, or is a path, gets another."""
    seen: dict[str, set[str]] = defaultdict(set)
    for recorded in recordings:
        name, fingerprint = recorded.session_id, recorded.fingerprint
        if PureWindowsPath(name).root:
            name = digest(name, size=8)
        if fingerprint not in seen[name]:
            yield structs.replace(recorded, session_id=f"{name}~{fingerprint[:8]}" if seen[name] else name)
            seen[name].add(fingerprint)


def _replayed(job: _ReplayJob) -> Iterator[tuple[str, _Replayed, dict[int, list[Miss]]]]:
    recorded, each, policies, watch = job
    session = recorded.session_id
    off = replay(recorded, Uncompressed(session, each[0]), each[0], watch.check)
    invoice = Invoice(recorded, off, each[0].model_prices)
    rows: _ByArm = {}
    misses: dict[int, list[Miss]] = {}
    with ExitStack() as stack:
        scratch = cache(lambda: stack.enter_context(recovery.searching(recorded)))
        for settings in each:
            budget, policy = settings.budget, Compressed(session, settings)
            on = replay(recorded, policy, each[0], watch.check)
            found: dict[Need, bool] = {}
            for need in _sampled(on):
                watch.check()
                found[need] = scratch()(need.text, on.first_missed[need], settings)
            rows[budget, "off"] = row_of(off, off, invoice, budget, ())
            rows[budget, "on"] = row_of(on, off, invoice, budget, list(found.values()))
            for name in policies:
                counts = replay(recorded, BASELINES[name](budget), each[0], watch.check)
                rows[budget, name] = row_of(counts, off, invoice, budget, ())
            misses[budget] = misses_in(recorded, on, policy.decisions, found)
    facts = structs.replace(recorded.recorded, bill=invoice.bill())
    yield session, (facts, recorded.fingerprint, rows), misses


def _sampled(counts: ReplayCounts) -> list[Need]:
    hidden = sorted(counts.first_missed, key=lambda need: (counts.first_missed[need], need))
    count = min(len(hidden), _MOST_SEARCHES)
    return [hidden[index * len(hidden) // count] for index in range(count)]


def _together(parts: Sequence[Recorded]) -> Recorded:
    success = Share.total([part.tool_success for part in parts])
    bills = [part.bill for part in parts if part.bill]
    bill = Bill.total(bills) if bills else None
    return Recorded(sum(p.requests for p in parts), sum(p.turns for p in parts), success, bill)
