"""From the arms' logs to their figures."""

from collections import Counter
from collections.abc import Mapping, Sequence
from difflib import unified_diff

from msgspec import structs

from evolve.bench import ledger
from evolve.bench.live import answers
from evolve.bench.live.arms import Ending, Stopped
from evolve.bench.live.scenarios import Scenario
from evolve.bench.report import LiveArm, ProviderUsage, Ratio, Share, Trial
from evolve.events import Event, Message, Usage
from evolve.settings import Settings
from evolve.tokens import size


def score(
    session: str, events: Sequence[Event], ending: Ending, scenario: Scenario, settings: Settings
) -> LiveArm:
    given = len(scenario.history) + 2  # with the system text and the task
    messages = [event for event in events if isinstance(event, Message)]
    responses = [message for message in messages[given:] if message.role == "assistant"]
    requests = list(ledger.of_live(session, events, len(responses), settings))
    results = [not message.is_error for message in messages[given:] if message.role == "tool"]
    answer = responses[-1].text if ending is None else ""
    missing = [label for label, value in scenario.facts.items() if not answers.states(answer, str(value))]
    made = Counter(type(event).__name__ for event in events)
    return LiveArm(
        status="budget-stopped" if isinstance(ending, Stopped) else "failed" if ending else "completed",
        reason=ending.reason if ending else None,
        input_tokens=sum(request.tokens for request in requests),
        cached_cost=round(sum(request.cost for request in requests), 2),
        output_tokens=sum(map(size, responses)),
        turns=len(responses),
        tool_success=Share(sum(results), len(results)),
        facts=Share(len(scenario.facts) - len(missing), len(scenario.facts)),
        missing_facts=missing,
        peak_context=max((request.tokens for request in requests), default=0),
        compactions=made["Cut"],
        reductions=made["Reduction"],
        usage=_usage([event for event in events if isinstance(event, Usage)]),
        answer=answer,
        ledger=list(ledger.compressions(session, events, given, settings)),
    )


def trial(arms: Mapping[str, LiveArm], *, with_text: bool) -> Trial:
    """`arms` are in the order in which they ran."""
    off, on = (arms[name].answer or "" for name in ("off", "on"))
    diff = list(
        unified_diff(off.splitlines(), on.splitlines(), "off", "on", n=len(off) + len(on), lineterm="")
    )
    return Trial(
        order=list(arms),
        arms={
            name: arms[name] if with_text else structs.replace(arms[name], answer=None)
            for name in sorted(arms)
        },
        similarity=answers.similarity(off, on) if off and on else 0,
        lines_only_in={"off": len(answers.lines_only_in(off, on)), "on": len(answers.lines_only_in(on, off))},
        diff=diff if with_text else None,
    )


def together(arms: Sequence[LiveArm]) -> LiveArm:
    """One arm's trials added up. It has the status of the worst."""
    worst = max(arms, key=lambda arm: (arm.status == "failed", arm.status != "completed"))
    return LiveArm(
        status=worst.status,
        reason=worst.reason,
        input_tokens=sum(arm.input_tokens for arm in arms),
        cached_cost=round(sum(arm.cached_cost for arm in arms), 2),
        output_tokens=sum(arm.output_tokens for arm in arms),
        turns=sum(arm.turns for arm in arms),
        tool_success=Share.total([arm.tool_success for arm in arms]),
        facts=Share.total([arm.facts for arm in arms]),
        missing_facts=list(dict.fromkeys(label for arm in arms for label in arm.missing_facts)),
        peak_context=max(arm.peak_context for arm in arms),
        compactions=sum(arm.compactions for arm in arms),
        reductions=sum(arm.reductions for arm in arms),
        usage=_usage([arm.usage for arm in arms if arm.usage]),
    )


def spread(pairs: Sequence[tuple[float, float]]) -> Ratio | None:
    """On over off, from each trial's (on, off). None if the off arm sent nothing."""
    if not (each := [round(on / off, 4) for on, off in pairs if off]):
        return None
    value = round(sum(on for on, _ in pairs) / sum(off for _, off in pairs), 4)
    return Ratio(value, min(each), max(each)) if len(each) > 1 else Ratio(value)


def _usage(reports: Sequence[Usage | ProviderUsage]) -> ProviderUsage | None:
    counts = [(usage.input_tokens, usage.output_tokens, usage.cache_read_tokens) for usage in reports]
    return ProviderUsage(*map(sum, zip(*counts, strict=True))) if counts else None
