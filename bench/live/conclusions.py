"""What a live run's figures come to, in words."""

from collections.abc import Iterator, Sequence

from evolve.bench.replay.verdicts import percent
from evolve.bench.report import LiveArm, Trial

_MUCH_MORE = 1.5


def verdict(off: LiveArm, on: LiveArm, trials: Sequence[Trial], against: str | None) -> str:
    endings = [
        f"the {name} arm {'failed' if arm.status == 'failed' else 'was budget-stopped'} ({arm.reason})"
        for name, arm in (("off", off), ("on", on))
        if arm.status != "completed"
    ]
    if endings:
        return f"The comparison is incomplete: {' and '.join(endings)}."
    facts = f"{on.facts.count} of {on.facts.of} facts"
    lost = ", ".join(_lost(trials))
    if not any(arm.compactions or arm.reductions for arm in (off, on)):
        but = f", and missed {lost}, which the off arm gave" if lost else ""
        return f"Compression changed nothing, since everything fitted. The on arm gave {facts}{but}."
    saved = 1 - on.input_tokens / off.input_tokens
    tokens = f"saved {percent(saved)} of the" if saved >= 0 else f"took {percent(-saved)} more"
    subject = f"Against {against}, the on arm" if against else "Compression"
    if lost:
        return f"{subject} lost facts: {lost}. It {tokens} input tokens, with {facts}."
    return f"{subject} {tokens} input tokens, with {facts}; the off arm gave {off.facts.count}."


def warnings(off: LiveArm, on: LiveArm, trials: Sequence[Trial], against: str | None) -> Iterator[str]:
    if against:
        yield f"The off arm is compressed too: it has the same budget, and {against} shortens its results."
    if off.status != "completed" or on.status != "completed":
        yield "An arm that did not finish has spent less than the task takes, and has given no facts."
        return
    if off.missing_facts:
        opening = f"With {against}" if against else "Even without compression"
        yield f"{opening} the model missed: {', '.join(off.missing_facts)}."
    if _failures(on) > _failures(off):
        yield "Tool success was lower with compression on."
    if on.turns > off.turns:
        yield f"The on arm took more turns: {on.turns} against {off.turns}."
    if on.output_tokens > _MUCH_MORE * off.output_tokens:
        yield f"The on arm wrote much more: {on.output_tokens:,} tokens against {off.output_tokens:,}."
    for name in ("off", "on"):
        if lines := sum(trial.lines_only_in[name] for trial in trials):
            yield f"Lines that only the {name} arm's answer has: {lines}."


def _lost(trials: Sequence[Trial]) -> list[str]:
    """The facts that, in some trial, the off arm gave and the on arm did not."""
    pairs = [(trial.arms["off"].missing_facts, trial.arms["on"].missing_facts) for trial in trials]
    return list(dict.fromkeys(label for off, on in pairs for label in on if label not in off))


def _failures(arm: LiveArm) -> float:
    return 1 - arm.tool_success.count / arm.tool_success.of if arm.tool_success.of else 0
