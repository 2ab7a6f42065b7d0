"""From a text, or a question, to the index's terms."""

import unicodedata
from functools import cache

from tantivy import Filter, TextAnalyzer, TextAnalyzerBuilder, Tokenizer

from evolve import regex
from evolve.folds.words import humps
from evolve.tokens import CJK

_CJK_RUN = regex.lazy(rf"(?:(?=\w)[{CJK}\u3040-\u30ff])+")


@cache
def analyser() -> TextAnalyzer:
    builder = TextAnalyzerBuilder(Tokenizer.simple())
    for step in (Filter.remove_long(80), Filter.lowercase(), Filter.ascii_fold(), Filter.stemmer("english")):
        builder = builder.filter(step)
    return builder.build()


def spaced(text: str) -> str:
    """In one spelling. Chinese, Japanese and Korean become pairs of characters, as they need no spaces."""
    if text.isascii():
        return text
    return _CJK_RUN.sub(lambda run: f" {_pairs(run[0])} ", unicodedata.normalize("NFKC", text))


def _pairs(run: str) -> str:
    return " ".join(map(str.__add__, run, run[1:])) or run


def indexed(text: str) -> str:
    return f"{spaced(text)} {humps(text)}"


def terms_in(text: str) -> list[str]:
    return analyser().analyze(spaced(text))
