"""From a question in plain words to a query of the index."""

import re
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from itertools import pairwise

from msgspec import Struct
from tantivy import FieldType, Occur, Searcher
from tantivy import Query as Match

from evolve.errors import InvalidInput
from evolve.folds.words import STOP_WORDS, humps
from evolve.projections.search.analysis import terms_in
from evolve.projections.search.index import SCHEMA, term
from evolve.recall.history import Query

_MOST_TERMS = 48
_QUOTED = re.compile(r'["“”„«»「」]([^"“”„«»「」]+)["“”„«»「」]')
_COMPOUND = re.compile(r"[A-Za-z0-9]+(?:[_./:-]+[A-Za-z0-9]+)+")
_EXACT, _PAIR = 2.0, 0.25
"""What the whole wording counts on top of its words, and what two of them side by side do."""


class Question(Struct, frozen=True):
    match: Match
    terms: list[str]
    """The telling ones that the index has, the rarest first."""


@cache
def _plain() -> frozenset[str]:
    return frozenset(terms_in(STOP_WORDS))


def question_of(pattern: str, searcher: Searcher) -> Question:
    if not pattern.strip():
        raise InvalidInput("the search is empty")
    words, parts = terms_in(pattern), terms_in(humps(pattern))
    telling = dict.fromkeys([word for word in words + parts if word not in _plain()] or words)
    spread = {word: searcher.doc_freq("text", word) for word in telling}
    terms = sorted(filter(spread.get, telling), key=spread.__getitem__)[:_MOST_TERMS]
    any_of = [_phrase([word]) for word in (*terms, *(w for w in telling if _is_lone(w) and not spread[w]))]
    # The exact wording, and each name that has several parts, count on top of their words.
    exact = {
        tuple(found)
        for found in (words, parts, *map(terms_in, _COMPOUND.findall(pattern)))
        if 1 < len(found) <= 30
    }
    pairs = {pair for pair in pairwise(words) if pair[0] in terms and pair[1] in terms} - exact
    any_of += [
        Match.boost_query(_phrase(found), _EXACT)
        for found in sorted(exact)
        if searcher.doc_freq("text", found[0])
    ]
    any_of += [Match.boost_query(_phrase(pair), _PAIR) for pair in sorted(pairs)[:_MOST_TERMS]]
    required = [_phrase(found) for found in map(terms_in, _QUOTED.findall(pattern)) if found]
    clauses = [*((Occur.Should, one) for one in any_of), *((Occur.Must, one) for one in required)]
    return Question(Match.boolean_query(clauses), terms)


def _is_lone(word: str) -> bool:
    """A character that the index has only as half of a pair."""
    return len(word) == 1 and ord(word) >= 0x2E80


def _phrase(words: Sequence[str]) -> Match:
    if len(words) > 1:
        return Match.phrase_query(SCHEMA, "text", list(words))
    return (
        Match.regex_query(SCHEMA, "text", f"{words[0]}.?|.{words[0]}")
        if _is_lone(words[0])
        else term("text", words[0])
    )


def within(match: Match, query: Query, sessions: Sequence[str] | None, ids: Sequence[str] | None) -> Match:
    def milliseconds(time: datetime | None, default: int) -> int:
        return round(time.timestamp() * 1000) if time else default

    limits = [
        Match.term_set_query(SCHEMA, field, values)
        for field, values in (("session", sessions), ("id", ids))
        if values is not None
    ]
    limits += [
        term("origin", origin)
        for origin in (query.origin, query.scope == "summaries" and "summary")
        if origin
    ]
    if query.since or query.before:
        span = milliseconds(query.since, 0), milliseconds(query.before, 2**62)
        limits.append(Match.range_query(SCHEMA, "at", FieldType.Integer, *span, include_upper=False))
    clauses = [(Occur.Must, Match.const_score_query(limit, 0)) for limit in limits]
    clauses += [(Occur.MustNot, term("origin", "summary"))] if query.scope == "messages" else []
    return Match.boolean_query([(Occur.Must, match), *clauses]) if clauses else match
