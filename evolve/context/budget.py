"""The budget is in the provider's tokens, and compaction counts by the ruler. This converts."""

from functools import lru_cache

from evolve.context.window import Window
from evolve.folds.actions import readable
from evolve.settings import MIN_BUDGET
from evolve.tokens import surplus

_MOST_RATE = 4
_summary_surplus = lru_cache(maxsize=32)(surplus)


def surplus_in(window: Window) -> int:
    """What the context's dense text adds to its size by the ruler."""
    total = sum(map(_summary_surplus, [window.notes, *(node.summary.text for node in window.front)]))
    for entry in (*window.system, *window.offers, *window.tail):
        if entry.surplus is None:
            entry.surplus = surplus(readable(entry.message))
        total += entry.surplus
    return total


def corrected(window: Window, budget: int, *, hosted: bool) -> int:
    """The budget by our estimate, given that the provider counted the latest prompt higher than that.

    A plugin has charged its host's prompt and tools already, so only a little more of them can be unknown.
    """
    first, latest = window.reported or ((1, 1), (1, 1))
    estimate, reported = latest
    if reported <= estimate:
        return budget
    # Tool schemas add the same to every prompt, so the rate shows in growth, or else in a long prompt.
    if (growth := estimate - first[0]) >= budget // 16:
        rate = (reported - first[1]) / growth
    else:
        rate = reported / estimate if estimate >= budget // 8 and not hosted else 1
    rate = min(max(rate, 1), _MOST_RATE)
    fixed = reported - rate * estimate
    fixed = min(fixed, budget / 10) if hosted else fixed
    return min(max(int((budget - fixed) / rate), budget // 5, MIN_BUDGET), budget)
