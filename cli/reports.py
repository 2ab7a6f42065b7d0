"""A benchmark's report in the terminal, verdict first."""

from evolve.bench.comparing import Comparison
from evolve.bench.replay.verdicts import MEANINGS, NAMES, percent
from evolve.bench.report import KINDS, Arm, LiveArm, LiveReport, Ratio, ReplayReport, Report
from evolve.cli.output import Fields, print_table, say
from evolve.projections.prices import dollars

_SESSIONS = 15


def print_report(report: Report, *, brief: bool = False) -> None:
    """With `brief`, only the verdict, the totals and the warnings."""
    say(report.verdict)
    if isinstance(report, ReplayReport):
        _replay(report, brief)
    else:
        _live(report, brief)
    if report.warnings:
        say("\n" + "\n".join(report.warnings))


def print_comparison(comparison: Comparison) -> None:
    worse = [change.measure for change in comparison.changes if change.regressed]
    finding = f"is worse than {comparison.before} in: {', '.join(worse)}" if worse else ""
    say(f"{comparison.after} {finding or f'is no worse than {comparison.before}'}.")
    for warning in comparison.warnings:
        say(f"Warning: {warning}")
    say()
    print_table(
        [
            {
                "on arm": change.measure,
                "before": change.before,
                "after": change.after,
                "change": f"{change.after / change.before - 1:+.1%}" if change.before else "",
            }
            for change in comparison.changes
        ]
    )


def _intervals(tokens: Ratio, cost: Ratio) -> str:
    ratios = {"tokens": tokens, "cost": cost}
    return ", ".join(f"{name} {percent(r.low)} to {percent(r.high)}" for name, r in ratios.items())


def _figures(arm: Arm) -> Fields:
    return {
        "tokens": percent(arm.tokens_ratio.value),
        "cost": percent(arm.cost_ratio.value),
        **{NAMES[kind]: percent(arm.hidden[kind].rate) for kind in KINDS},
        "peak": arm.peak_context,
        "cuts": arm.compactions,
    }


def _money(report: ReplayReport, arm: Arm) -> Fields:
    return {"input": dollars(arm.input_dollars)} if report.recorded.bill else {}


def _replay(report: ReplayReport, brief: bool) -> None:
    recorded, off, on = report.recorded, report.arms["off"], report.arms["on"]
    say(
        f"\nSessions {len(report.sessions):,}, turns {recorded.turns:,}, requests {recorded.requests:,}, "
        f"successful tool calls {recorded.tool_success}."
    )
    say()
    print_table(
        [
            {
                "budget": result.budget,
                "arm": name,
                **_figures(arm),
                "over budget": arm.over_budget,
                **_money(report, arm),
            }
            for result in report.budgets
            for name, arm in result.arms.items()
        ],
        right=["input"],
    )
    say("\n" + "\n".join(f"{name}: {meaning}." for name, meaning in MEANINGS.items()))
    say(f"\nInput tokens: {off.input_tokens:,} off, {on.input_tokens:,} on.")
    say(f"Cached cost: {off.cached_cost:,.0f} off, {on.cached_cost:,.0f} on.")
    if bill := recorded.bill:
        say(
            f"As recorded, at list prices: {dollars(bill.input_dollars)} for input and "
            f"{dollars(bill.output_dollars)} for output. Each arm's input is estimated from that."
        )
    if on.tokens_ratio.low is not None:
        say(f"95% interval over sessions: {_intervals(on.tokens_ratio, on.cost_ratio)}.")
    if on.rereads:
        say(f"Results that fetched again what was hidden: {on.rereads:,}. Their requests are counted twice.")
    if on.recovered:
        say(f"One search brought back {on.recovered} hidden items.")
    if report.recommended_budget:
        say(f"Recommended budget: {report.recommended_budget:,}.")
    if not brief:
        _sessions(report)
        _misses(report)


def _sessions(report: ReplayReport) -> None:
    if len(report.sessions) > 1:
        largest = sorted(report.sessions, key=lambda session: -session.arms["off"].input_tokens)[:_SESSIONS]
        some = "The largest sessions" if len(largest) < len(report.sessions) else "By session"
        say(f"\n{some}, at {report.budget:,}:")
        rows = [
            {"session": s.session_id, "requests": s.recorded.requests, **_figures(s.arms["on"])}
            for s in largest
        ]
        print_table(rows, width=28)


def _misses(report: ReplayReport) -> None:
    if report.misses:
        say(
            "\nThe worst misses:"
            if report.misses[0].text
            else "\nThe worst misses (--with-text quotes them):"
        )
        rows = [
            {
                "session": miss.session_id[:20],
                "request": miss.request,
                "times": miss.times,
                "kind": NAMES[miss.kind],
                "hidden by": miss.hidden_by,
                "search": {True: "found", False: "not found", None: ""}[miss.recovered],
                **({"text": miss.text} if miss.text else {"message": miss.message_id}),
            }
            for miss in report.misses
        ]
        print_table(rows, width=48)


def column_of(arm: LiveArm) -> dict[str, str]:
    return {
        "status": arm.status,
        "input tokens": f"{arm.input_tokens:,}",
        "cached cost": f"{arm.cached_cost:,.0f}",
        "output tokens": f"{arm.output_tokens:,}",
        "turns": str(arm.turns),
        "successful tool calls": str(arm.tool_success),
        "facts": str(arm.facts),
        "peak context": f"{arm.peak_context:,}",
        "reductions, cuts": f"{arm.reductions}, {arm.compactions}",
        "provider's input, output": f"{u.input_tokens:,}, {u.output_tokens:,}" if (u := arm.usage) else "-",
    }


def _live(report: LiveReport, brief: bool) -> None:
    say(
        f"\nScenario {report.scenario}, model {report.model}, reducer {report.reducer}, "
        f"budget {report.budget:,}, trials {len(report.trials)}.\n"
    )
    off, on = column_of(report.arms["off"]), column_of(report.arms["on"])
    print_table([{"": name, "off": off[name], "on": on[name]} for name in off])
    if report.complete:
        say(f"\nSimilarity of the answers: {', '.join(percent(t.similarity) for t in report.trials)}.")
    if (tokens := report.tokens_ratio) and (cost := report.cost_ratio) and tokens.low is not None:
        say(f"On against off, over the trials: {_intervals(tokens, cost)}.")
    for number, trial in enumerate([] if brief else report.trials, 1):
        if trial.diff is not None:
            say(f"\nTrial {number}, {'the answers differ' if trial.diff else 'both answers'}:")
            say("\n".join(trial.diff) or trial.arms["on"].answer or "(none)")
