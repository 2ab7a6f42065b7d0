import re

from hypothesis import given, settings
from hypothesis import strategies as st

from evolve.learning.corrections.cues import _PATTERNS
from evolve.learning.corrections.sieve import Sieve

PATTERNS = [
    r"\bcaf\w\b",
    r"a\sb",
    r"\d{2,3}x",
    r"^(?<!no )go(?! (?:on|off))$",
    r"(?:a|b){0,2}c++",
    r"[^\s,]{1,4}。",
    r"(?=a)\w\W\S",
    *(pattern for _, pattern in _PATTERNS),
]
SIEVE = Sieve(PATTERNS)


@settings(max_examples=300)
@given(st.data())
def test_a_pattern_that_matches_is_never_ruled_out(data):
    text = data.draw(st.from_regex(re.compile(data.draw(st.sampled_from(PATTERNS)), re.M)))
    matching = {place for place, pattern in enumerate(PATTERNS) if re.search(pattern, text, re.M)}
    assert matching and matching <= set(SIEVE.possible(text))


def test_patterns_that_cannot_match_are_ruled_out():
    assert Sieve([r"\bcat\b", "dog", r"b(?!x)ird"]).possible("a bird and a cat") == [0, 2]
