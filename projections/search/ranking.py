"""Searching by words: the index finds the passages, and this chooses among them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from tantivy import DocAddress
from tantivy import Query as Match

from evolve.projections.search.analysis import indexed, terms_in
from evolve.projections.search.hits import Presenter
from evolve.projections.search.index import Snapshot
from evolve.projections.search.passages import Passage
from evolve.projections.search.questions import question_of, within
from evolve.projections.search.reach import chosen
from evolve.projections.search.topics import topics_of
from evolve.recall.history import Hits, Query, Reach

_CANDIDATES = 200
_SESSION_WEIGHT = 2.0
_RECENT_BONUS = {"relevance": 0.5, "hybrid": 1.0}
_SAME_SESSION = 0.6
_PASSAGES_A_HIT = 2
_FULL = 12
"""Of the best passages, those that are looked through for all the words."""


class _Candidate(NamedTuple):
    score: float
    address: DocAddress
    session: int
    at: int
    seq: int


def ranked(snapshot: Snapshot, query: Query, reach: Reach | None, ids: Sequence[str] | None) -> Hits:
    """`ids` are those of the only messages and summaries to search."""
    sessions = chosen(snapshot.sessions, reach, query.session, query.project)
    sessions = None if sessions is not None and len(sessions) == len(snapshot.sessions) else sessions
    question = question_of(query.pattern, snapshot.searcher)
    limits = partial(within, query=query, sessions=sessions, ids=ids)
    match, wanted = limits(question.match), max(_CANDIDATES, 4 * query.limit)
    while True:
        candidates, count = _candidates(snapshot, match, query, wanted)
        several = len({one.session for one in candidates}) > 1 and query.sort != "recency"
        topics = topics_of(snapshot, question.terms, limits) if several else {}
        ordered = _ordered(candidates, query, topics)
        if several:
            ordered = _fullest_first(snapshot, question.terms, candidates, ordered)
        found, complete = _messages(snapshot, ordered, query.limit)
        if len(found) >= query.limit or count <= wanted:
            break
        wanted *= 8  # they were copies, or all of a few huge results
    spoken = _passages(snapshot, candidates[:30])
    hits = Presenter(snapshot, question.terms, reach).hits(found, spoken, query.before)
    return Hits(hits, len(hits)) if complete and count <= wanted else Hits(hits, count, estimated=True)


def _candidates(snapshot: Snapshot, match: Match, query: Query, wanted: int) -> tuple[list[_Candidate], int]:
    """The best first, and of copies only the newest."""
    order: dict[str, Any] = (
        {"order_by_field": "at"} if query.sort == "recency" else {"weight_by_field": "weight"}
    )
    result: Any = snapshot.searcher.search(match, wanted, **order)
    addresses = [address for _, address in result.hits]
    columns: list[Any] = [
        snapshot.searcher.fast_field_values(name, addresses) for name in ("copy", "group", "at", "seq")
    ]
    distinct: dict[int, _Candidate] = {}
    for (score, address), copy, session, at, seq in zip(result.hits, *columns, strict=True):
        candidate = _Candidate(1.0 if query.sort == "recency" else score, address, session, at or 0, seq)
        if copy not in distinct or _rank(candidate) > _rank(distinct[copy]):
            distinct[copy] = candidate
    return sorted(distinct.values(), key=_rank, reverse=True), result.count


def _rank(candidate: _Candidate) -> tuple[float, int, int, int]:
    return round(candidate.score, 4), candidate.at, candidate.seq, candidate.session


def _ordered(candidates: list[_Candidate], query: Query, topics: Mapping[int, float]) -> list[_Candidate]:
    """The passage that matches best by itself leads. After it, no one session fills the list.

    A question rarely shares many words with one passage, but does with the session that holds its answer.
    """
    by_session = defaultdict[int, list[_Candidate]](list)
    for candidate in candidates:
        by_session[candidate.session].append(candidate)
    if not topics:
        return candidates
    times = sorted(by_session, key=lambda name: max(one.at for one in by_session[name]))
    recent = {name: n / len(times) for n, name in enumerate(times, 1)}
    places, scored = Counter[int](), []
    for candidate in candidates[1:]:
        score = candidate.score / candidates[0].score + _SESSION_WEIGHT * topics.get(candidate.session, 0)
        places[candidate.session] += 1
        crowding = _SAME_SESSION ** min(
            places[candidate.session] + (candidate.session == candidates[0].session), 4
        )
        scored.append(
            (score * (1 + _RECENT_BONUS[query.sort] * recent[candidate.session]) * crowding, candidate)
        )
    return [candidates[0], *(candidate for _, candidate in sorted(scored, key=lambda pair: -pair[0]))]


def _fullest_first(
    snapshot: Snapshot, terms: Sequence[str], best: list[_Candidate], ordered: list[_Candidate]
) -> list[_Candidate]:
    """What was said with every word of the question need not make way for other sessions."""
    if len(terms) < 2:
        return ordered
    spoken = ((one, passage) for one in best[1:_FULL] if (passage := snapshot.passage(one.address)).is_spoken)
    full = [one for one, passage in spoken if set(terms_in(indexed(passage.text))).issuperset(terms)]
    leading = {id(one) for one in (best[0], *full)}
    return [best[0], *full, *(one for one in ordered if id(one) not in leading)]


def _messages(
    snapshot: Snapshot, candidates: Sequence[_Candidate], limit: int
) -> tuple[list[list[Passage]], bool]:
    """The best passages of each of the best messages, and whether there are no others."""
    found: dict[tuple[str, str], list[Passage]] = {}
    for passage in _passages(snapshot, candidates):
        if (key := (passage.session_id, passage.id)) not in found:
            if len(found) == limit:
                return list(found.values()), False
            found[key] = [passage]
        elif passage.is_spoken and found[key][0].is_spoken and len(found[key]) < _PASSAGES_A_HIT:
            found[key].append(passage)
    return list(found.values()), True


def _passages(snapshot: Snapshot, candidates: Sequence[_Candidate]) -> Iterator[Passage]:
    return (snapshot.passage(candidate.address) for candidate in candidates)
