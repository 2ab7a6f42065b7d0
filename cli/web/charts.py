"""Figures as places on a chart, in percent of its width and height."""

from collections.abc import Mapping, Sequence
from math import ceil

from msgspec import Struct

from evolve.bench.svg import ticks
from evolve.projections.views.dag import SummarySpan

_SLOTS = 150
_MOST_BOXES = 200


class Plot(Struct, frozen=True):
    lines: dict[str, str]
    """The points of each series that has any."""
    ticks: list[tuple[int, float]]
    """Each a value and its distance from the top."""


def across(place: float, count: int) -> float:
    return round(100 * place / max(count - 1, 1), 2)


def plot(series: Mapping[str, Sequence[tuple[int, int]]], count: int) -> Plot:
    """`count` is how many places the horizontal axis has."""
    most = max([10, *(value for points in series.values() for _, value in points)])
    top = ceil(most * 1.04)
    lines = {
        name: " ".join(f"{across(place, count)},{100 - 100 * value / top:.2f}" for place, value in points)
        for name, points in series.items()
        if points
    }
    return Plot(lines, [(round(tick), 100 - 100 * tick / top) for tick in ticks(most) if tick <= top])


def lane(places: Sequence[int], count: int) -> list[tuple[int, float]]:
    """Of marks too close to tell apart, the first."""
    firsts = {place * _SLOTS // count: place for place in reversed(places)}
    return [(place, across(place, count)) for place in reversed(firsts.values())]


def tiers(
    spans: Sequence[SummarySpan], first: int, last: int
) -> list[tuple[int, int, list[tuple[SummarySpan, float, float]]]]:
    """Each depth from the top, with how many summaries it has and, unless too many, their left and width."""
    scale, rows = 100 / (last - first + 1), []
    for depth in sorted({span.depth for span in spans}, reverse=True):
        row = [span for span in spans if span.depth == depth]
        boxes = [(span, (span.first - first) * scale, (span.last - span.first + 1) * scale) for span in row]
        rows.append((depth, len(row), boxes if len(row) <= _MOST_BOXES else []))
    return rows
