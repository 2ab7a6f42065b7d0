"""From each session's counts to a report's arms."""

from collections.abc import Mapping, Sequence
from random import Random
from typing import Any

import polars as pl

from evolve.bench.replay.money import Invoice
from evolve.bench.replay.playback import ReplayCounts
from evolve.bench.report import KINDS, Arm, Ratio, Share

Figures = dict[str, Any]

_RESAMPLINGS = 1000
_COMPARED = {"tokens": "off_tokens", "cost": "off_cost"}


def row_of(
    counts: ReplayCounts, off: ReplayCounts, invoice: Invoice, budget: int, recovered: Sequence[bool]
) -> Figures:
    """One arm of one session, as numbers that add up."""
    return {
        "tokens": sum(counts.sizes) + sum(counts.sizes[request] for request in counts.repeated),
        "rereads": counts.rereads,
        "off_tokens": sum(off.sizes),
        "cost": float(counts.cached_cost),
        "off_cost": float(off.cached_cost),
        "dollars": float(invoice.estimate(counts)),
        "priced": len(invoice),
        "peak": max(counts.sizes),
        "over_budget": sum(size > budget for size in counts.sizes),
        "compactions": counts.compactions,
        "reductions": counts.reductions,
        "recovered": sum(recovered),
        "searched": len(recovered),
        **{f"hidden_{kind}": counts.hidden[kind] for kind in KINDS},
        **{f"needed_{kind}": counts.needed[kind] for kind in KINDS},
    }


def total(rows: Sequence[Figures]) -> Arm:
    """The sessions together. Ratios are of sums, so a session weighs as much as it costs."""
    if len(rows) == 1:
        return _arm(rows[0], {})
    frame = pl.DataFrame(rows)
    sums = frame.select(pl.exclude("peak").sum(), pl.col("peak").max()).row(0, named=True)
    return _arm(sums, _intervals(frame))


def _intervals(frame: pl.DataFrame) -> dict[str, tuple[float, float]]:
    """A percentile bootstrap. The draws are Python's, whose seed gives the same in every release."""
    count = frame.height
    draws = Random(0).choices(range(count), k=count * _RESAMPLINGS)
    ratios = (
        frame.select(*_COMPARED, *_COMPARED.values())[draws]
        .group_by(draw=pl.int_range(pl.len()) // count)
        .agg((pl.col(on).sum() / pl.col(off).sum()).fill_nan(1) for on, off in _COMPARED.items())
    )
    low, high = (ratios.quantile(share).row(0, named=True) for share in (0.025, 0.975))
    return {name: (round(low[name], 4), round(high[name], 4)) for name in _COMPARED}


def _arm(row: Figures, intervals: Mapping[str, tuple[float, float]]) -> Arm:
    tokens, cost = (
        Ratio(round(row[on] / row[off], 4) if row[off] else 1.0, *intervals.get(on, (None, None)))
        for on, off in _COMPARED.items()
    )
    return Arm(
        input_tokens=row["tokens"],
        cached_cost=round(row["cost"], 2),
        tokens_ratio=tokens,
        cost_ratio=cost,
        peak_context=row["peak"],
        over_budget=row["over_budget"],
        compactions=row["compactions"],
        reductions=row["reductions"],
        hidden={kind: Share(row[f"hidden_{kind}"], row[f"needed_{kind}"]) for kind in KINDS},
        recovered=Share(row["recovered"], row["searched"]) if row["searched"] else None,
        rereads=row["rereads"],
        input_dollars=round(row["dollars"], 6) if row["priced"] else None,
    )
