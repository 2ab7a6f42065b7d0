"""Figures as places on a chart, in percent of its width and height."""

from collections.abc import Mapping, Sequence
from datetime import date
from math import ceil

from msgspec import Struct

from evolve.bench.svg import ticks
from evolve.projections.views.dag import SummarySpan
from evolve.projections.views.spending import Spent

_SLOTS = 150
_MOST_BOXES = 200
_MOST_DAYS = 100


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


class Column(Struct, frozen=True):
    label: str
    spent: Spent
    left: float
    width: float
    parts: list[tuple[str, float, float]]
    """Each a class, its distance from the top and its height."""


class Columns(Struct, frozen=True):
    period: str
    columns: list[Column]
    ticks: list[tuple[float, float]]


def columns(days: Mapping[str | None, Spent], months: Mapping[str | None, Spent]) -> Columns | None:
    """Costs over time, by month if the days are too many. An idle period keeps its room."""
    if not (dated := {date.fromisoformat(day).toordinal(): day for day in days if day}):
        return None
    period, spent, places = "day", days, dated
    if max(dated) - min(dated) >= _MOST_DAYS:
        period, spent = "month", months
        places = {int(month[:-3]) * 12 + int(month[-2:]): month for month in months if month}
    if not (most := max(spent[label].cost or 0 for label in places.values())):
        return None
    marks, first = ticks(max(most, 0.05)), min(places)
    slot, top, drawn = 100 / (max(places) - first + 1), marks[-1], []
    width = min(slot * 0.8, 8)
    for place, label in places.items():
        one, y, parts = spent[label], 100.0, []
        for part in ("cache_read", "cache_write", "uncached", "output"):
            height = 100 * (getattr(one, f"{part}_cost") or 0) / top
            y -= height
            parts.append((part, round(y, 2), round(height, 2)))
        drawn.append(Column(label, one, (place - first + 0.5) * slot - width / 2, width, parts))
    return Columns(period, drawn, [(mark, 100 - 100 * mark / top) for mark in marks])
