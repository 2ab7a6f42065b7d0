"""Whether two of a person's rules say the same, or the later one replaces the earlier."""

import re
from collections import defaultdict
from functools import lru_cache
from typing import Generic, TypeVar

from msgspec import Struct

from evolve import regex
from evolve.folds.words import stem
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
_NEGATIVE = regex.lazy(r"n't\b|\b(?:dont|not|never|stop|avoid|no longer)\b|(?:^|\bso )no |不|别|禁止")
_TWICE_NEGATIVE = regex.lazy(
    r"(?:n't|\b(?:dont|not|never))(?: (?:forget|stop)\b|\b[^,;.]* (?:without|unless)\b)|(?:不要|别)忘"
)
HEADING = regex.lazy(
    r"(?:please |(?:(?:things|what) )?(?:you |we )?(?:must |should |to ))?"
    r"(always(?=:)|never|avoid|don'?ts?|do not|not(?: to)? do|禁止|不要)"
    r"(?: (?:do|ever|any|of|these|the|following))*[:：] ?"
)
"""Of a list, such as "Things you must never do:"."""
_NO_LONGER = regex.lazy(r"^you (?:(?:don't|do not)(?=.* any ?more)|no longer) (?:need|have) to (.+)")
_ALLOWED = regex.lazy(r"^you (?:can|may) (.+) (?:now|again)\b.*\b(?:that|the) rule\b")
_WITHDRAWN = regex.lazy(r"^(?:forget|ignore) what i (?:said|told you) (?:\w+ )?about (?!th[eai]\w* )(.+)")
LIFTS = _NO_LONGER, _ALLOWED, _WITHDRAWN
"""The ways to end a rule without giving another."""
_SETS = regex.lazy(
    r"^(.{3,80}?) (?:is|are|should be|must be|(?:go|live|belong)s? (?:in|under)|(?:run|listen)s? on)"
    r" (?:now )?(?:(?:in|on|at|the|port) )*(\S+?)\W*(?:now|instead)?\W*$"
)
_EXACT = regex.lazy(r"[\d/`_]")
_CHANGES = regex.lazy(r"\b(?:now(?! on)|instead)\b")
_NUMBER = regex.lazy(r"\b\d+(?:\.\d+)*")
_BOUNDS = "under below over within most least max maximum minimum limit target be"
_LIMITS = regex.lazy(r"\b(?:in|on|for|when|if|unless|before|after|during|except|with|without)\b")
_REASON = regex.lazy(r"[.;] | [-—] |\b(?:because|since)\b|, (?!(?:and )?not|never|in |for |on |except|when)")
_WORD = regex.lazy(r"(?<= )--?[a-z]+|\b[a-z]+\b(?!')")
_MOOD = """a again allowed always an and any anymore avoid can do dont ever fine for forward from future going
here i in instead is it longer more must never no not now of ok okay on only our please prefer project rather
re repo s should stick stop switch t than the this to use we with you"""
"""These say how a rule is meant, and not what it is about."""
HABIT = regex.lazy(r"\b(?:separate|individual|meaningful|atomic|small|logical) (commits|prs|branches)\b")
"""How work is to be divided, which is a habit even when it is asked for once, and one however it is put."""
_RIVALS = {
    "npm yarn pnpm bun": "install package manager dependency deps",
    "pip uv poetry pdm pipenv conda": "install package manager dependency deps python",
    "tabs spaces": "indent indentation",
    "jest vitest mocha": "run write test",
    "pytest unittest": "run write test",
    "docker podman": "container",
    "camelcase snake_case kebab-case": "name",
}
"""To choose one is to give up the others, for the job that they all do."""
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
    scope: frozenset[str] = frozenset()
    """Every word that says where it applies, without its reason and what it chooses or turns down."""
    numbers: tuple[str, ...] = ()
    limits: frozenset[str] = frozenset()
    """Words such as "on" and "unless", which narrow it."""
    changes: bool = False
    """It says that something is otherwise now."""
    waives: bool = False
    """It says to do without something."""
    withdraws: bool = False
    """Whatever was said on its subject."""

    @property
    def key(self) -> str:
        words = ["without"] * self.waives + ["forget"] * self.withdraws + sorted(self.words)
        return digest(f"{self.negative} {' '.join(words)}", *self.numbers)

    @property
    def names_one(self) -> bool:
        return bool(self.chosen or self.refused)

    def repeats(self, other: "Meaning") -> bool:
        """Only if one has all the other's words: two rules must not become one."""
        if (self.negative, self.withdraws) != (other.negative, other.withdraws):
            return False
        if self.replaces(other) or self.chosen != other.chosen:
            return False
        fewer, more = sorted((self.words, other.words), key=len)
        extends = len(fewer) > 1 and fewer < more and 2 * len(fewer) >= len(more)
        return self.numbers == other.numbers and (fewer == more or (extends and self.limits == other.limits))

    def replaces(self, earlier: "Meaning") -> bool:
        """Only on the same subject. To drop a rule that still holds would be far worse than to keep both."""
        if self.withdraws != earlier.withdraws:
            subject, rule = (self.words, earlier.words) if self.withdraws else (earlier.words, self.words)
            return subject <= rule and len(rule - subject) <= len(subject)
        if self.waives != earlier.waives and self.words == earlier.words:
            return self.negative == earlier.negative
        if self.setting and earlier.setting and self.setting[0] == earlier.setting[0]:
            new, old = self.setting[1], earlier.setting[1]
            return new != old and (self.changes or all(map(_EXACT.search, (new, old))))
        if self._reverses_choice(earlier):
            return self.scope <= earlier.scope  # a narrower one is an exception
        if self.scope != earlier.scope:
            return False
        if (self.chosen or self.refused) != (earlier.chosen or earlier.refused):
            is_other = self._is_rival(earlier) or (self.changes and self.scope)
            return bool(self.chosen and earlier.chosen and is_other)
        if self.numbers and earlier.numbers and self.numbers != earlier.numbers:
            has_one_value = self.changes or not self.scope.isdisjoint(map(stem, _BOUNDS.split()))
            return has_one_value and not (self.negative or earlier.negative)
        return self.negative != earlier.negative

    def denies(self, other: "Meaning") -> bool:
        """Whether it says the opposite of some part of the other."""
        if self.names_one and other.names_one:
            return self._reverses_choice(other) or self._is_rival(other)
        return self.replaces(other) or (self.negative != other.negative and self.words <= other.words)

    def _reverses_choice(self, other: "Meaning") -> bool:
        return "" != self.refused == other.chosen or "" != self.chosen == other.refused

    def _is_rival(self, other: "Meaning") -> bool:
        pair = {self.chosen, other.chosen}
        return len(pair) == 2 and any(pair <= set(names.split()) for names in _RIVALS)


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
    plain = _as_order(unheaded(rule.lower()))
    if withdrawn := _WITHDRAWN.search(plain):
        return Meaning(frozenset(words_of(withdrawn[1])), True, withdraws=True)
    chosen, refused = _named(_USE, plain), _named(_AVOID, plain)
    negative = bool(_NEGATIVE.search(_TWICE_NEGATIVE.sub("", plain)))
    if not chosen and not (negative and not refused):
        tokens = {word.strip(".,;:!`'\"") for word in plain.split()} - {refused}
        named = [name for names in _RIVALS for name in names.split() if name in tokens]
        chosen = named[0] if len(named) == 1 else ""
    words = frozenset(words_of(plain)).difference(words_of(refused if chosen else ""))
    if (habit := HABIT.search(plain)) and not negative:
        return Meaning(divided := frozenset({f"divided {habit[1]}"}), False, scope=divided)
    sets = None if negative else _SETS.match(plain)
    setting = (subject, sets[2]) if sets and (subject := frozenset(words_of(sets[1]))) else None
    return Meaning(
        words,
        negative and not chosen,
        chosen,
        refused,
        setting,
        _scope(plain, chosen, refused),
        tuple(_NUMBER.findall(plain)),
        frozenset(_LIMITS.findall(plain)),
        bool(_CHANGES.search(plain)),
        " without " in plain and not _TWICE_NEGATIVE.search(plain),
    )


def lifts(rule: str) -> bool:
    return any(pattern.match(rule.lower()) for pattern in LIFTS)


def narrowness(rule: str) -> int:
    """Each further word makes a prohibition forbid less, unless it is of a reason or a list."""
    order = _REASON.split(rule.lower(), 1)[0]
    return len(words_of(order)) if meaning_of(rule).negative and not re.search(" (?:or|and) ", rule) else 0


def unheaded(plain: str) -> str:
    """An item under its heading, as a sentence."""
    if not (heading := HEADING.match(plain) if ":" in plain or "：" in plain else None):
        return plain
    return (heading[1] if heading[1] in ("always", "never") else "don't") + " " + plain[heading.end() :]


def _as_order(plain: str) -> str:
    """To lift a rule is to order its opposite, as far as replacing it goes."""
    if lifted := _NO_LONGER.match(plain):
        return f"don't {lifted[1]}"
    return allowed[1] if (allowed := _ALLOWED.match(plain)) else plain


def _scope(plain: str, chosen: str, refused: str) -> frozenset[str]:
    if (name := chosen or refused) and (reason := _REASON.search(plain, plain.find(name))):
        plain = plain[: reason.start()]
    jobs = (f"{job} move migrate" for names, job in _RIVALS.items() if {chosen, refused} & set(names.split()))
    named = f"{chosen} {refused}".replace("_", " ")
    others = {*map(stem, _WORD.findall(" ".join((_MOOD, named, *jobs)))), *words_of(named)}
    return frozenset((*map(stem, _WORD.findall(plain)), *words_of(plain))) - others


def _named(pattern: re.Pattern[str], text: str) -> str:
    names = (match[match.lastindex or 0] for match in pattern.finditer(text))
    return next((name for name in names if words_of(name)), "")
