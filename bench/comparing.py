"""Two reports side by side, and whether the second is worse."""

from collections.abc import Iterator

from msgspec import Struct

from evolve.bench.report import LiveReport, ReplayReport, Report
from evolve.errors import InvalidInput

TOLERANCE = 0.01
"""By how much of itself a figure may worsen before that is a regression."""


class Change(Struct, frozen=True):
    """One of the on arm's figures."""

    measure: str
    before: float
    after: float
    regressed: bool


class Comparison(Struct, frozen=True):
    before: str
    after: str
    warnings: list[str]
    changes: list[Change]


def compare(before: Report, after: Report) -> Comparison:
    if type(before) is not type(after):
        raise InvalidInput("a replay and a live run cannot be compared")
    old, new = _figures(before), _figures(after)
    if isinstance(before, ReplayReport) and not old.keys() & new.keys():  # no budget in common
        old, new = _figures(before, first=True), _figures(after, first=True)
    changes = [
        Change(name, old[name], new[name], new[name] > old[name] * (1 + TOLERANCE))
        for name in old
        if name in new
    ]
    return Comparison(before.id, after.id, list(_differences(before, after)), changes)


def regressions(baseline: ReplayReport, report: ReplayReport) -> list[Change]:
    """Refuses a baseline that measured something else, since passing against it would mean nothing."""
    if baseline.fingerprint != report.fingerprint:
        raise InvalidInput("the baseline is of other recordings; make a new one with --json")
    if baseline.prices != report.prices:
        raise InvalidInput("the baseline has other prices")
    if missing := {result.budget for result in baseline.budgets} - {r.budget for r in report.budgets}:
        raise InvalidInput(f"the baseline has a budget that this run lacks: {min(missing)}")
    return [change for change in compare(baseline, report).changes if change.regressed]


def _figures(report: Report, *, first: bool = False) -> dict[str, float]:
    """Less is better for each. A live run's are for one trial, on average."""
    if isinstance(report, LiveReport):
        arm = report.arms["on"]
        sums = {
            "input tokens": arm.input_tokens,
            "cached cost": arm.cached_cost,
            "output tokens": arm.output_tokens,
            "turns": arm.turns,
            "failed tool calls": arm.tool_success.of - arm.tool_success.count,
            "missing facts": arm.facts.of - arm.facts.count,
        }
        return {name: round(value / len(report.trials), 2) for name, value in sums.items()}
    figures: dict[str, float] = {}
    for result in report.budgets[: 1 if first else None]:
        on, at = result.arms["on"], "" if first else f" at {result.budget}"
        found = {
            "input tokens": on.input_tokens,
            "cached cost": on.cached_cost,
            **{
                f"hidden {kind.replace('_', ' ')}": share.count
                for kind, share in on.hidden.items()
                if share.of
            },
            "unrecovered items": on.recovered.of - on.recovered.count if on.recovered else 0,
            "requests over budget": on.over_budget,
        }
        figures |= {name + at: value for name, value in found.items()}
    return figures


def _differences(before: Report, after: Report) -> Iterator[str]:
    if before.reducer != after.reducer:
        yield f"The reducers differ: {before.reducer} and {after.reducer}."
    if before.fingerprint != after.fingerprint:
        yield "The inputs differ: the reports are of other recordings or fixtures."
    if before.budget != after.budget:
        yield f"The budgets differ: {before.budget:,} and {after.budget:,}."
    if before.prices != after.prices:
        yield "The prices differ."
    if isinstance(before, LiveReport) and isinstance(after, LiveReport):
        if before.model != after.model:
            yield f"The models differ: {before.model} and {after.model}."
        yield from (f"{report.id} is incomplete." for report in (before, after) if not report.complete)
