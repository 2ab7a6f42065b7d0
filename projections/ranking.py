"""Ranked full text: BM25 computed as the text streams by, so there is no index to keep in step."""

import re
from collections.abc import Sequence
from math import log
from typing import Any

import polars as pl

from evolve.projections.database import Connection
from evolve.projections.terms import Term
from evolve.recall.history import Query

_K1, _B = 1.2, 0.75
_BATCH_ROWS = 20_000


def _count(term: Term) -> pl.Expr:
    # A word is also found as a part of snake_case, so words are counted where `_` has become a space.
    if term.regex.startswith(r"\b"):
        return pl.col("spaced").str.count_matches(term.regex.replace(r"\b", r"(?-u:\b)"))
    return pl.col("text").str.count_matches(term.regex)


def rank(
    connection: Connection, documents: str, values: dict[str, Any], terms: Sequence[Term], query: Query
) -> tuple[list[tuple[str, int]], int, list[float]]:
    """The best (id, part), how many documents match at all, and each term's weight."""
    names = [f"term{index}" for index in range(len(terms))]
    matching, count, length = [], 0, 0
    result = connection.execute(f"from {documents} where text <> ''", values)
    batches: Any = result.to_arrow_reader(_BATCH_ROWS)
    for batch in batches:
        frame = pl.DataFrame(batch).with_columns(pl.col("text").str.to_lowercase())
        frame = frame.with_columns(spaced=pl.col("text").str.replace_all("_", " ", literal=True))
        frame = frame.with_columns(
            *(_count(term).alias(name) for term, name in zip(terms, names, strict=True)),
            length=pl.col("text").str.len_bytes(),
        ).drop("text", "spaced")
        count, length = count + len(frame), length + int(frame["length"].cast(pl.Int64).sum())
        matching.append(frame.filter(pl.sum_horizontal(names) > 0))
    if not count:
        return [], 0, []

    frame = pl.concat(matching)
    spreads = frame.select(pl.col(names).gt(0).sum()).row(0)
    weights = [log(1 + (count - spread + 0.5) / (spread + 0.5)) for spread in spreads]
    damping = _K1 * (1 - _B + _B * pl.col("length") / (length / count))
    score = pl.sum_horizontal(
        weight * pl.col(name) / (pl.col(name) + damping) for name, weight in zip(names, weights, strict=True)
    )
    required = [pl.col(name) > 0 for term, name in zip(terms, names, strict=True) if term.required]
    # A summary repeats its sources, so the originals come first.
    frame = frame.filter(*required, True).with_columns(
        score=score * pl.when(origin="summary").then(0.5).otherwise(1)
    )
    frame = frame.sort("created_at", "session_id", "seq", "id", "part", descending=True, nulls_last=True)
    if query.sort == "hybrid":
        frame = frame.with_columns(pl.col("score") * (1 - 0.5 * pl.int_range(pl.len()) / pl.len()))
    if query.sort != "recency":
        frame = frame.sort("score", descending=True, maintain_order=True)
    frame = frame.unique("id", keep="first", maintain_order=True)
    return frame.head(query.limit).select("id", "part").rows(), len(frame), weights


def best_window(text: str, terms: Sequence[Term], weights: Sequence[float], width: int) -> tuple[int, int]:
    """Where the stretch of about `width` characters with the weightiest terms starts and ends."""
    lower = "".join(c.lower()[0] for c in text) if len(text.lower()) != len(text) else text.lower()
    spaced, found = lower.replace("_", " "), []
    for index, term in enumerate(terms):
        is_word = term.regex.startswith(r"\b")
        matches = re.finditer(term.regex, spaced if is_word else lower, re.ASCII if is_word else 0)
        found += [(match.start(), match.end(), index) for _, match in zip(range(200), matches, strict=False)]
    found.sort()
    best, span = -1.0, (0, 0)
    for first, (start, _, _) in enumerate(found):
        inside = [hit for hit in found[first : first + 40] if hit[0] <= start + width]
        if (score := sum(weights[index] for index in {hit[2] for hit in inside})) > best:
            best, span = score, (start, max(hit[1] for hit in inside))
    return span
