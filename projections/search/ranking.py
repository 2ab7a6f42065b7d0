"""Ranked full text: BM25 computed as the text streams by, so there is no index to keep in step."""

import re
from collections.abc import Iterable, Iterator, Sequence
from math import log
from typing import Any

import polars as pl

from evolve.projections.connections import Connection
from evolve.projections.search.query_terms import Term
from evolve.projections.search.scope import PARTS, Document, Scope
from evolve.recall.history import Query

_K1, _B = 1.2, 0.75
_SESSION_WEIGHT = 2
_RECENT_BONUS = {"relevance": 0.25, "hybrid": 1.0}
_SAME_SESSION = 0.7
_BATCH_ROWS = 20_000


def _caseless(regex: str) -> str:
    """İ is the one capital that becomes two characters in lower case."""
    return "(?i)" + regex.replace("i\u0307", "(?:i\u0307|İ)")


def _count(term: Term) -> pl.Expr:
    """A word is also found as a part of snake_case, where twice in a row counts as once."""
    regex = term.regex.replace(r"\b", r"(?:(?-u:\b)|_)") if term.is_word else term.regex
    return pl.col("text").str.count_matches(_caseless(regex))


def _counted(documents: pl.DataFrame, terms: dict[str, Term]) -> pl.DataFrame:
    text = pl.col("text")
    # One quick pass tells which texts are worth counting in.
    loose = "|".join(term.regex.replace(r"\b", "") if term.is_word else term.regex for term in terms.values())
    return (
        documents.lazy()
        .filter(text != "")
        .with_columns(
            length=text.str.len_bytes().cast(pl.Int64),
            text=pl.when(text.str.contains(_caseless(loose))).then(text).otherwise(pl.lit("")),
        )
        .with_columns(**{name: _count(term) for name, term in terms.items()})
        .drop("text")
        .collect(engine="streaming")
    )


def streamed(connection: Connection, scope: Scope) -> Iterator[pl.DataFrame]:
    rows: Any = connection.sql(f"from {scope.documents()}", params=scope.values)
    return map(pl.DataFrame, rows.to_arrow_reader(_BATCH_ROWS))


def _bm25(frame: pl.DataFrame, names: list[str]) -> tuple[pl.Expr, list[float]]:
    """Each row's score as a share of the best one's, and each term's weight."""
    spreads = frame.select(pl.col(names).gt(0).sum()).row(0)
    weights = [log(1 + (len(frame) - spread + 0.5) / (spread + 0.5)) for spread in spreads]
    damping = _K1 * (1 - _B + _B * pl.col("length") / pl.col("length").mean())
    score = pl.sum_horizontal(
        weight * pl.col(name) / (pl.col(name) + damping) for name, weight in zip(names, weights, strict=True)
    )
    return score / score.max(), weights


def rank(
    batches: Iterable[pl.DataFrame], terms: Sequence[Term], query: Query
) -> tuple[list[Document], int, list[float]]:
    """The best documents, how many match at all, and each term's weight."""
    named = {f"term{index}": term for index, term in enumerate(terms)}
    names, counted = list(named), [_counted(batch, named) for batch in batches]
    if not any(map(len, counted)):
        return [], 0, []
    frame = pl.concat(counted)
    own, weights = _bm25(frame, names)

    # A question rarely shares many words with one message, but does with the session that holds its answer.
    sessions = frame.group_by("session_id").agg(pl.col(*names, "length").sum(), pl.col("created_at").max())
    recent = (pl.col("created_at").rank() / pl.len()).fill_null(0)
    sessions = sessions.select("session_id", topic=_bm25(sessions, names)[0], recent=recent)

    required = [pl.col(name) > 0 for name, term in named.items() if term.required]
    frame = (
        # A summary repeats its sources, so the originals come first.
        frame.with_columns(own=own * pl.when(origin="summary").then(0.5).otherwise(1))
        .filter(pl.sum_horizontal(names) > 0, *required)
        .drop(*names, "length")
    )
    total = frame["id"].n_unique()
    if query.sort != "recency":  # only a session's best can make the list, and sorting the rest is slow
        place = pl.col("own").rank("min", descending=True).over("session_id")
        frame = frame.filter(place <= len(PARTS) * query.limit)
    frame = (
        frame.sort("own", "part", descending=[True, False])
        .unique("id", keep="first")
        .join(sessions, on="session_id")
        .sort("created_at", "session_id", "seq", "id", descending=True, nulls_last=True)
    )
    if query.sort != "recency":
        frame = _by_relevance(frame, _RECENT_BONUS[query.sort])
    best = frame.head(query.limit).select(Document._fields).rows()
    return [Document(*row) for row in best], total, weights


def _by_relevance(frame: pl.DataFrame, recent_bonus: float) -> pl.DataFrame:
    """The message that matches best by itself leads. After it, no one session fills the list."""
    own = pl.col("own")
    score = (own + _SESSION_WEIGHT * pl.col("topic")) * (1 + recent_bonus * pl.col("recent"))
    place = own.rank("ordinal", descending=True).over("session_id").clip(upper_bound=4)
    leads = own.rank("ordinal", descending=True) == 1
    return frame.sort(leads, score * _SAME_SESSION**place, descending=True, maintain_order=True)


def best_window(text: str, terms: Sequence[Term], weights: Sequence[float], width: int) -> tuple[int, int]:
    """Where the stretch of about `width` characters with the weightiest terms starts and ends."""
    lower = "".join(c.lower()[0] for c in text) if len(text.lower()) != len(text) else text.lower()
    spaced, found = lower.replace("_", " "), []
    for index, term in enumerate(terms):
        matches = re.finditer(term.regex, spaced if term.is_word else lower, re.ASCII if term.is_word else 0)
        found += [(match.start(), match.end(), index) for _, match in zip(range(200), matches, strict=False)]
    found.sort()
    best, span = -1.0, (0, 0)
    for first, (start, _, _) in enumerate(found):
        inside = [hit for hit in found[first : first + 40] if hit[0] <= start + width]
        if (score := sum(weights[index] for index in {hit[2] for hit in inside})) > best:
            best, span = score, (start, max(hit[1] for hit in inside))
    return span
