"""How much each session is about a question: BM25 with sessions for documents, and passages for words.

A question rarely shares many words with one passage, but does with the session that holds its answer.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from math import log

from tantivy import Query as Match

from evolve.projections.search.index import Snapshot, term

_K1, _B = 1.2, 0.75
_TERMS = 24
"""The rarest tell enough."""


def topics_of(snapshot: Snapshot, terms: Sequence[str], within: Callable[[Match], Match]) -> dict[int, float]:
    """By each session's `group`, as a share of the best one's score."""
    sizes, scores = snapshot.sizes, defaultdict[int, float](float)
    usual = sum(sizes.values()) / len(sizes)
    for word in terms[:_TERMS]:
        counts = snapshot.by_session(within(term("text", word)))
        weight = log(1 + (len(sizes) - len(counts) + 0.5) / (len(counts) + 0.5))
        for session, count in counts.items():
            scores[session] += weight * count / (count + _K1 * (1 - _B + _B * sizes[session] / usual))
    best = max(scores.values(), default=1)
    return {session: score / best for session, score in scores.items()}
