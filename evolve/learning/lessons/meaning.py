"""Whether two of a person's rules say the same, or the later one replaces the earlier."""

import re
from collections import defaultdict
from functools import lru_cache
from typing import Generic, TypeVar

from msgspec import Struct

from evolve import regex
from evolve.ids import digest
from evolve.learning.lessons.terms import words_of

_THING = r"[`'\"]?([a-z][a-z0-9_+-]*(?:\.[a-z]+)?)"
_USE = regex.lazy(
    r"(?<!n't )(?<!dont )(?<!not )(?<!never )(?<!stop )\b(?:uses?|using|prefer|switch(?:ed)? to|stick (?:to"
    r"|with))"
    rf" (?:the )?{_THING}|(?:(?<![不别再])(?<!不[要能])(?<![不别再]使)(?<!不[要能]使)用|而是|改成"
    rf"|换成)\s?{_THING}"
)
_AVOID = regex.lazy(
    r"(?:(?:n't|\bdont|\bnot|\bnever|\bstop|no longer) (?:use|using|run)|, not|and not|, never|instead of"
    rf"|rather than|(?:switched|moved|migrated|renamed)[^,;]{{0,30}} from) (?:the )?{_THING}"
    rf"|(?:(?:不要|不能|别|不)再?使?用|不是|不要)\s?{_THING}"
)
_NEGATIVE = regex.lazy(r"n't\b|\b(?:dont|not|never|stop|avoid|no longer)\b|不|别|禁止")
_SETS = regex.lazy(
    r"^(.{3,80}?) (?:is|are|should be|must be|(?:go|live|belong)s? (?:in|under)|(?:run|listen)s? on)"
    r" (?:now )?(?:(?:in|on|at|the|port) )*(\S*[\d/`_]\S*?)\W*(?:now|instead)?\W*$"
)
HABIT = regex.lazy(r"\b(?:separate|individual|meaningful|atomic|small|logical) (commits|prs|branches)\b")
"""How work is to be divided, which is a habit even when it is asked for once, and one however it is put."""
_RIVALS = (
    "npm yarn pnpm bun",
    "pip uv poetry pdm pipenv conda",
    "tabs spaces",
    "jest vitest mocha",
    "pytest unittest",
    "docker podman",
    "camelcase snake_case kebab-case",
)
"""To choose one is to give up the others."""
_COMPARED = 30
"""Of the rules that share a word, the latest. One that is on the same subject also shares a rarer word."""
_Rule = TypeVar("_Rule")


class Meaning(Struct, frozen=True):
    words: frozenset[str]
    """Those of its subject, without what it turns down."""
    negative: bool
    chosen: str = ""
    refused: str = ""
    setting: tuple[frozenset[str], str] | None = None
    """What it gives a value to, and the value, as in "the API listens on port 8080"."""

    @property
    def key(self) -> str:
        return digest(f"{self.negative} {' '.join(sorted(self.words))}", *(self.setting or ())[1:])

    @property
    def names_one(self) -> bool:
        return bool(self.chosen or self.refused)

    def repeats(self, other: "Meaning") -> bool:
        """Only if one has all the other's words: two rules must not become one."""
        if self.negative != other.negative or self.replaces(other) or self.chosen != other.chosen:
            return False
        fewer, more = sorted((self.words, other.words), key=len)
        return fewer == more or (len(fewer) > 1 and fewer < more and 2 * len(fewer) >= len(more))

    def replaces(self, earlier: "Meaning") -> bool:
        """Only on the same subject. To drop a rule that still holds would be far worse than to keep both."""
        if self.setting and earlier.setting:
            return self.setting[0] == earlier.setting[0] and self.setting[1] != earlier.setting[1]
        if self.words == earlier.words:
            return self.negative != earlier.negative
        rivals = any({self.chosen, earlier.chosen} <= set(names.split()) for names in _RIVALS)
        given_up = earlier.chosen and (
            self.refused == earlier.chosen or (rivals and self.chosen != earlier.chosen)
        )
        allowed = earlier.refused and self.chosen == earlier.refused
        mine, theirs = self._scope, earlier._scope
        return bool(given_up or allowed) and (not mine or not theirs or bool(mine & theirs))

    @property
    def _scope(self) -> frozenset[str]:
        """What the choice is for."""
        return self.words.difference(words_of(f"{self.chosen} {self.refused}"))


class Related(Generic[_Rule]):
    """Finds the rules that could repeat or replace one, without trying them all."""

    def __init__(self) -> None:
        self._rules: list[tuple[Meaning, _Rule]] = []
        self._places: dict[str, list[int]] = defaultdict(list)

    def add(self, meaning: Meaning, rule: _Rule) -> None:
        for key in _keys(meaning):
            self._places[key].append(len(self._rules))
        self._rules.append((meaning, rule))

    def to(self, meaning: Meaning) -> list[tuple[Meaning, _Rule]]:
        """The oldest first."""
        places = {place for key in _keys(meaning) for place in self._places.get(key, [])[-_COMPARED:]}
        return [self._rules[place] for place in sorted(places)]


def _keys(meaning: Meaning) -> set[str]:
    family = (names for names in _RIVALS if meaning.chosen in names.split())
    return {*meaning.words, meaning.key, meaning.chosen, meaning.refused, *family} - {""}


@lru_cache(maxsize=4096)
def meaning_of(rule: str) -> Meaning:
    plain = rule.lower()
    chosen, refused = _named(_USE, plain), _named(_AVOID, plain)
    negative = bool(_NEGATIVE.search(plain))
    if not chosen and not (negative and not refused):
        tokens = {word.strip(".,;:!`'\"") for word in plain.split()} - {refused}
        named = [name for names in _RIVALS for name in names.split() if name in tokens]
        chosen = named[0] if len(named) == 1 else ""
    words = frozenset(words_of(plain)).difference(words_of(refused if chosen else ""))
    if (habit := HABIT.search(plain)) and not negative:
        return Meaning(frozenset({f"divided {habit[1]}"}), False)
    sets = None if negative else _SETS.match(plain)
    setting = (subject, sets[2]) if sets and (subject := frozenset(words_of(sets[1]))) else None
    return Meaning(words, negative and not chosen, chosen, refused, setting)


def _named(pattern: re.Pattern[str], text: str) -> str:
    names = (match[match.lastindex or 0] for match in pattern.finditer(text))
    return next((name for name in names if words_of(name)), "")
