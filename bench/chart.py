"""A report as one picture."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from textwrap import shorten, wrap

from evolve.bench.replay.verdicts import percent
from evolve.bench.report import Arm, LiveReport, ReplayReport, Report, Share
from evolve.bench.svg import FAINT, HEIGHT, WIDTH, Canvas, ticks

_MARGIN, _TOP, _BOTTOM = 32, 138, 470
_COLOURS = {
    "off": "#8c959f",
    "on": "#0969da",
    "sliding": "#bc4c00",
    "stepped": "#1a7f37",
    "pruned": "#8250df",
    "masked": "#bf3989",
}

_Bar = tuple[str, float, str]
"""An arm, its value, and the value in words."""


def chart(report: Report) -> str:
    canvas = Canvas(report.verdict)
    # Lines are short enough for DejaVu Sans, the widest font that a viewer is likely to fall back on.
    title = wrap(report.verdict, 82, max_lines=3, placeholder=" …")
    if title[-1].endswith("…") and (sentences := " ".join(title).rpartition(". ")[0]):
        title = wrap(f"{sentences}.", 82)
    for row, line in enumerate(title, 1 - len(title)):
        canvas.text(_MARGIN, 70 + 21 * row, line, 16, font_weight="bold")
    about = _replay(canvas, report) if isinstance(report, ReplayReport) else _live(canvas, report)
    shared = f"budget {report.budget:,} · reducer {report.reducer} · {report.id}"
    canvas.text(_MARGIN, 92, shorten(f"{about} · {shared}", 125, placeholder=" …"), fill=FAINT)
    canvas.line(_MARGIN, 106, WIDTH - _MARGIN, 106)
    for row, line in enumerate(wrap(" ".join(report.warnings), 125, max_lines=2, placeholder=" …")):
        canvas.text(_MARGIN, HEIGHT - 34 + 16 * row, line, fill=FAINT)
    return str(canvas)


def _bars(
    canvas: Canvas, x: float, y: float, title: str, bars: Sequence[_Bar], step: float, most: float
) -> None:
    canvas.text(x, y, title, 13, font_weight="bold")
    most = max(most, *(value for _, value, _ in bars)) or 1
    for row, (arm, value, words) in enumerate(bars):
        top, length = y + 12 + step * row, max(230 * value / most, 1)
        canvas.text(x, top + step * 0.35 + 4, arm)
        canvas.add("rect", x=x + 56, y=top, width=length, height=step * 0.7, fill=_COLOURS.get(arm, FAINT))
        canvas.text(x + 62 + length, top + step * 0.35 + 4, words)


def _live(canvas: Canvas, report: LiveReport) -> str:
    for index, (title, name) in enumerate(
        {
            "Input tokens": "input_tokens",
            "Facts in the answer": "facts",
            "Cached cost": "cached_cost",
            "Successful tool calls": "tool_success",
            "Output tokens": "output_tokens",
            "Turns": "turns",
        }.items()
    ):
        bars: list[_Bar] = []
        for arm, figures in report.arms.items():
            value = getattr(figures, name)
            is_share = isinstance(value, Share)
            bars.append((arm, value.rate or 0, str(value)) if is_share else (arm, value, f"{value:,.0f}"))
        _bars(canvas, _MARGIN + 424 * (index % 2), _TOP + 126 * (index // 2), title, bars, 38, 1)
    return f"Live · {report.scenario} · model {report.model} · trials {len(report.trials)}"


def _replay(canvas: Canvas, report: ReplayReport) -> str:
    arms = report.arms.items()
    panels = {
        "Input tokens, against off": [(name, arm.tokens_ratio.value) for name, arm in arms],
        "Cached cost, against off": [(name, arm.cost_ratio.value) for name, arm in arms],
        "Hidden literals and lines": [(name, _hidden(arm)) for name, arm in arms],
    }
    for index, (title, values) in enumerate(panels.items()):
        bars = [(name, value, percent(value)) for name, value in values]
        _bars(canvas, _MARGIN, _TOP + 126 * index, title, bars, min(96 / len(bars), 38), 0.1)
    _frontier(canvas, report)
    return f"Replay · sessions {len(report.sessions):,} · requests {report.recorded.requests:,}"


def _hidden(arm: Arm) -> float:
    return Share.total([arm.hidden["literals"], arm.hidden["lines"]]).rate or 0


def _frontier(canvas: Canvas, report: ReplayReport) -> None:
    """Each policy's cost against what it hides, with a point for each budget."""
    left, right, top = 480, WIDTH - _MARGIN - 12, _TOP + 20
    results = sorted(report.budgets, key=lambda result: result.budget)
    arms = [arm for result in results for arm in result.arms.values()]
    xs = ticks(max(0.02, *(1.1 * _hidden(arm) for arm in arms)))
    ys = ticks(max(1, *(arm.cost_ratio.value for arm in arms)))

    def place(hidden: float, cost: float) -> tuple[float, float]:
        return left + (right - left) * hidden / xs[-1], _BOTTOM - (_BOTTOM - top) * cost / ys[-1]

    canvas.text(left - 40, _TOP, "Cached cost against what is hidden", 13, font_weight="bold")
    canvas.text((left + right) / 2, _BOTTOM + 34, "hidden literals and lines", 11, FAINT, "middle")
    for tick in ys:
        _, y = place(0, tick)
        canvas.line(left, y, right, y)
        canvas.text(left - 8, y + 4, percent(tick), 11, FAINT, "end")
    for tick in xs:
        canvas.text(place(tick, 0)[0], _BOTTOM + 18, percent(tick), 11, FAINT, "middle")

    for name in reversed(report.arms):
        colour = _COLOURS.get(name, FAINT)
        points = [place(_hidden(r.arms[name]), r.arms[name].cost_ratio.value) for r in results]
        for start, end in pairwise(points):
            canvas.line(*start, *end, stroke=colour)
        for x, y in points:
            canvas.add("circle", cx=x, cy=y, r=4, fill=colour)

    ours = {r.budget: place(_hidden(r.arms["on"]), r.arms["on"].cost_ratio.value) for r in results}
    _label(canvas, ours, report.recommended_budget)


def _label(canvas: Canvas, points: Mapping[int, tuple[float, float]], recommended: int | None) -> None:
    """Each budget above its point, moved up where it would cover another, and inward at the edge."""
    floor_y = float(_BOTTOM)
    for budget, (x, y) in sorted(points.items(), key=lambda item: -item[1][1]):
        floor_y = min(y - 8, floor_y - 13)
        words = f"{budget:,}{', recommended' if budget == recommended else ''}"
        fits = x + 7 * len(words) < WIDTH - _MARGIN
        canvas.text(x + (5 if fits else -5), floor_y, words, 11, _COLOURS["on"], "start" if fits else "end")
