"""From a text, or a question, to the index's terms."""

import unicodedata
from functools import cache

from tantivy import Filter, TextAnalyzer, TextAnalyzerBuilder, Tokenizer

from evolve import regex
from evolve.tokens import CJK

_CJK_RUN = regex.lazy(rf"(?:(?=\w)[{CJK}\u3040-\u30ff])+")
_HUMP = regex.lazy(r"[a-z0-9][A-Z]|[A-Z][A-Z][a-z]{2}")
_WORD_END = regex.lazy(r"[A-Za-z0-9]{0,60}")
_PARTS = regex.lazy(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_WORD = regex.lazy(r"[A-Za-z0-9]+\Z")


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


def humps(text: str) -> str:
    """The parts of its camelCase names. They go behind the text, where they break up no phrase."""
    names, end = dict[str, None](), 0
    while hump := _HUMP.search(text, end):
        before, after = (
            _WORD.search(text, max(hump.start() - 40, end), hump.end()),
            _WORD_END.match(text, hump.end()),
        )
        assert before and after
        end = after.end()
        names[text[before.start() : end]] = None
    parts = (_PARTS.findall(name) for name in names)
    return " ".join(" ".join(words) for words in parts if len(words) <= 8)  # more is base64


def indexed(text: str) -> str:
    return f"{spaced(text)} {humps(text)}"


def terms_in(text: str) -> list[str]:
    return analyser().analyze(spaced(text))
