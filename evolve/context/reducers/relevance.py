"""How well each passage of a text answers what the agent is after."""

from collections import Counter
from math import log

from evolve.context.reducers.lines import Lines
from evolve.folds.words import STOP_WORDS, stem, words_in

_PASSAGE = 300
"""Characters. A passage takes lines until it has so many, and half of it is in the next one too."""
_PLAIN = frozenset(STOP_WORDS.split())


def relevance(lines: Lines, request: str) -> list[float]:
    """For each line, from 0 to 1. A word counts for less each time that a better passage has had it."""
    asked, scores = {stem(word) for word in words_in(request) if word not in _PLAIN}, [0.0] * len(lines)
    if not asked:
        return scores
    found = [asked.intersection(map(stem, words_in(text))) for text in lines.texts]
    passages, start = list[tuple[range, set[str]]](), 0
    while start < len(lines):
        end, size = start, 0
        while end < len(lines) and size < _PASSAGE:
            end, size = end + 1, size + len(lines.texts[end])
        passages.append((range(start, end), set[str]().union(*found[start:end])))
        start += (end - start + 1) // 2
    spread = Counter(word for _, words in passages for word in words)
    weights = {word: log((len(passages) + 1) / (count + 0.5)) ** 2 for word, count in spread.items()}

    def worth(passage: tuple[range, set[str]]) -> float:
        return sum(weights[word] for word in sorted(passage[1]))

    best = sorted(passages, key=worth, reverse=True)[:200]
    top = max(worth(best[0]), 4.0)  # a word that is all over the text tells nothing
    while best:
        best.remove(passage := max(best, key=worth))
        value, (span, words) = worth(passage) / top, passage
        for index in span:
            scores[index] = max(scores[index], value**0.5 * (1 if found[index] else 0.9))
        for word in words:
            weights[word] *= 0.7
    return scores
