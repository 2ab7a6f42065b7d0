"""From a question in plain words to the terms that are counted. Each is a regex over lower-case text."""

import re

from msgspec import Struct

from evolve.errors import InvalidInput
from evolve.folds.words import STOP_WORDS, stem, words_in

_MOST_TERMS = 48
_COMPOUND = re.compile(r"[a-z0-9]+(?:[_./:-]+[a-z0-9]+)+")


class Term(Struct, frozen=True):
    regex: str
    required: bool = False
    """A quoted phrase."""

    @property
    def is_word(self) -> bool:
        return self.regex.startswith(r"\b")


def _escape(text: str) -> str:
    """For Python's regexes and for polars'."""
    return re.sub(r"[\\.+*?()|\[\]{}^$#&~-]", r"\\\g<0>", text)


def _phrase(text: str) -> str:
    return r"\s+".join(map(_escape, text.split()))


def _word(word: str) -> str:
    """The word in any inflection. Its edges are ASCII ones, so that it is found where it touches Chinese."""
    if not word.isascii():
        return _escape(word)
    root = stem(word)
    while not word.startswith(root):  # "ponies" has the stem "poni", and "happy" has "happi"
        root = root[:-1]
    if not word.isalpha() or len(root) < 3:
        return rf"\b{word}\b"
    ending = "[a-z]{0,7}" if len(root) >= 5 else f"(?:{root[-1]}?(?:e|s|es|ed|er|ers|ing|ings|y|ly|ies|ied))?"
    return rf"\b(?:{word}|{root}{ending})\b" if len(root) < 5 else rf"\b{root}{ending}\b"


def terms_of(question: str) -> list[Term]:
    question = question.lower()
    terms = [Term(_phrase(phrase), True) for phrase in re.findall(r'"([^"]*[^"\s][^"]*)"', question)]
    words = words_in(question)
    if not words and not question.strip():
        raise InvalidInput("the search is empty")
    # The exact wording, and each name that has several parts, count on top of their words.
    exact = [_phrase(question)] if len(words) != 1 and len(question) <= 200 and not terms else []
    exact += map(_escape, _COMPOUND.findall(question))
    telling = [word for word in words if word not in STOP_WORDS.split()] or words
    terms += [Term(regex) for regex in dict.fromkeys([*exact, *map(_word, telling)])]
    if len(terms) > _MOST_TERMS:  # long words tend to be the rare ones
        terms = sorted(terms, key=lambda term: (not term.required, -len(term.regex)))[:_MOST_TERMS]
    return terms or [Term(_phrase(question))]
