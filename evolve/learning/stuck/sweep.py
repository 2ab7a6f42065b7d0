"""What the stuck detector would have said of a session under other thresholds."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product

from evolve import config
from evolve.errors import InvalidInput
from evolve.folds.timeline import Moment
from evolve.learning.findings import Signal
from evolve.learning.stuck.detector import Detector
from evolve.settings import Settings, Stuck

THRESHOLDS = ("repeats", "errors", "stale_calls", "waits")
_MOST_TRIALS = 32


def trials(settings: Settings, asked: Mapping[str, Sequence[int]]) -> list[Stuck]:
    """The present thresholds, and then every combination asked for, or else each a third down and up."""
    changes: list[dict[str, int]] = []
    if asked := {name: values for name, values in asked.items() if values}:
        changes = [dict(zip(asked, values, strict=True)) for values in product(*asked.values())]
        if len(changes) > _MOST_TRIALS:
            raise InvalidInput(f"that is {len(changes)} combinations, and a sweep takes {_MOST_TRIALS}")
    else:
        for name in THRESHOLDS:
            now = getattr(settings.stuck, name)
            changes += [{name: now + sign * round(now / 3)} for sign in (-1, 1)]
    found = [settings.stuck]
    for change in changes:
        try:
            found.append(config.override(settings, {"stuck": change}).stuck)
        except InvalidInput:
            if asked:  # a step past the end of a range is only left out
                raise
    return list(dict.fromkeys(found))


def signals_by_turn(moments: Iterable[Moment], limits: Sequence[Stuck]) -> list[dict[int, list[Signal]]]:
    """One mapping for each of `limits`. A threshold moves a signal within its turn, so turns are compared."""
    runs = [(Detector(), stuck, dict[int, list[Signal]]()) for stuck in limits]
    for moment in moments:
        for detector, stuck, found in runs:
            if signal := detector.add(moment, stuck):
                found.setdefault(moment.turn, []).append(signal)
    return [found for _, _, found in runs]
