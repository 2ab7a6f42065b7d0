"""What a replay's figures come to, in words."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import get_args

from evolve.bench.report import KINDS, BudgetResult, NeedKind, Recorded
from evolve.formats.transcripts.hosts import FORMATS
from evolve.hosts.sidecar.protocol import HostName
from evolve.projections.prices import dollars

NAMES: dict[NeedKind, str] = {
    "literals": "literals",
    "lines": "lines",
    "user_words": "user words",
    "dialogue": "dialogue",
    "plan": "plan",
}
MEANINGS = {
    "tokens": "the input of all requests, as a share of that with compression off",
    "cost": "the same at the prices of cached and uncached input, with a cache that lapses when idle",
    "literals": "of the earlier names that the agent's next call uses, the share that is hidden",
    "lines": "of the lines that its next edit quotes, the share that is hidden",
    "user words": "of the user's short messages so far, the share that is not there word for word",
    "dialogue": "of the sentences that the user and the agent said to each other, the share that is hidden",
    "plan": "of the open to-dos and the latest approved plan, the share that is hidden",
}
CAVEAT = "A replay keeps the agent's actions as recorded. It cannot tell how a model would have behaved."
TOLERABLE = 0.05
"""The share of literals, and of lines, that a recommended budget may hide."""
_KEEP_CONTROL = FORMATS.keys() - set(get_args(HostName))
"""The hosts that hand their context to no plugin."""


def percent(rate: float | None) -> str:
    """Never rounded to none or to all."""
    if rate is None:
        return "-"
    if 0 < rate < 0.001:
        return "<0.1%"
    return f"{min(rate, 0.999) if rate < 1 else rate:.1%}".replace(".0%", "%")


def of_replay(result: BudgetResult, recorded: Recorded) -> str:
    on = result.arms["on"]
    opening = f"At a budget of {result.budget:,}, compression"
    if not on.compactions and not on.reductions:
        return f"{opening} changes nothing: every context fits as it is."
    kinds = [kind for kind in KINDS if kind != "dialogue" and on.hidden[kind].count]
    hidden = [f"{percent(on.hidden[kind].rate)} of the {NAMES[kind]}" for kind in kinds]
    said = on.hidden["dialogue"].rate
    listed = " and ".join(filter(None, [", ".join(hidden[:-1]), *hidden[-1:]])) or "nothing"
    return (
        f"{opening} sends {percent(on.tokens_ratio.value)} of the tokens at {percent(on.cost_ratio.value)} "
        f"of the cached cost, and hides {listed} that requests needed."
        + (f" {percent(1 - said)} of the dialogue is still there." if said is not None else "")
        + _in_money(on.input_dollars, recorded)
    )


def _in_money(estimate: float | None, recorded: Recorded) -> str:
    """Against the bill, and not the off arm: what the host's own compaction saved is not saved again."""
    if estimate is None or not (bill := recorded.bill):
        return ""
    which = "these requests"
    if bill.requests < recorded.requests:
        which = f"the {bill.requests:,} of {recorded.requests:,} requests that can be priced"
    saved = bill.input_dollars - estimate
    outcome = f"saved about {dollars(saved)}" if saved >= 0 else f"added about {dollars(-saved)}"
    return (
        f" As recorded, {which} cost {dollars(bill.input_dollars + bill.output_dollars)} at list prices, "
        f"and compression would have {outcome}."
    )


def replay_warnings(result: BudgetResult, sessions: Collection[str]) -> list[str]:
    on, warnings = result.arms["on"], []
    hosts = Counter(host for name in sessions if (host := name.partition(":")[0]) in _KEEP_CONTROL)
    if hosts and on.compactions:
        warnings.append(
            f"evolve cannot compact in {' or '.join(sorted(hosts))}, which ran {hosts.total():,} of these "
            f"{len(sessions):,} sessions. The saving needs DeepSeek Harness, OpenClaw or the Python API."
        )
    if on.cost_ratio.value > 1:
        warnings.append("Compression costs more than it saves here, because each cut loses the cache.")
    if on.over_budget:
        warnings.append(f"Requests over the budget with compression on: {on.over_budget:,}.")
    if on.recovered and (lost := on.recovered.of - on.recovered.count):
        warnings.append(f"Hidden items that one search did not bring back: {lost:,}.")
    return [*warnings, CAVEAT]


def recommended(results: Sequence[BudgetResult]) -> int | None:
    """The cheapest budget that hides little, or else the one that hides least."""

    def rank(result: BudgetResult) -> tuple[float, float, int]:
        on = result.arms["on"]
        hidden = max(on.hidden["literals"].rate or 0, on.hidden["lines"].rate or 0, TOLERABLE)
        return hidden, on.cached_cost, result.budget

    return min(results, key=rank).budget if len(results) > 1 else None
