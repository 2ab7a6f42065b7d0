"""A benchmark's report in the terminal, verdict first."""

from evolve.bench.report import KINDS, Arm, Ratio, ReplayReport, Report, Share
from evolve.bench.verdicts import NAMES, percent
from evolve.cli.output import Row, print_table, say

_SESSIONS = 15


def print_report(report: Report, *, brief: bool = False) -> None:
    """With `brief`, only the verdict, the totals and the warnings."""
    say(report.verdict)
    _replay(report, brief)
    say()
    for warning in report.warnings:
        say(warning)


def _share(share: Share) -> str:
    return f"{share.count:,} of {share.of:,}"


def _interval(ratio: Ratio) -> str:
    return f"{percent(ratio.low)} to {percent(ratio.high)}"


def _figures(arm: Arm) -> Row:
    return {
        "tokens": percent(arm.tokens_ratio.value),
        "cost": percent(arm.cost_ratio.value),
        **{NAMES[kind]: percent(arm.hidden[kind].rate) for kind in KINDS},
        "peak": arm.peak_context,
        "cuts": arm.compactions,
    }


def _replay(report: ReplayReport, brief: bool) -> None:
    recorded, off, on = report.recorded, report.arms["off"], report.arms["on"]
    say(
        f"\nSessions {len(report.sessions):,}, turns {recorded.turns:,}, requests {recorded.requests:,}, "
        f"successful tool calls {_share(recorded.tool_success)}."
    )
    say("Tokens and cost are shares of off's. Literals, lines and user words are the shares hidden.\n")
    print_table(
        [
            {"budget": result.budget, "arm": name, **_figures(arm), "over budget": arm.over_budget}
            for result in report.budgets
            for name, arm in result.arms.items()
        ]
    )
    say(f"\nInput tokens: {off.input_tokens:,} off, {on.input_tokens:,} on.")
    say(f"Cached cost: {off.cached_cost:,.0f} off, {on.cached_cost:,.0f} on.")
    if on.tokens_ratio.low is not None:
        say(
            f"95% interval over sessions: tokens {_interval(on.tokens_ratio)}, cost {_interval(on.cost_ratio)}."
        )
    if on.recovered:
        say(f"One search brought back {_share(on.recovered)} hidden items.")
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
