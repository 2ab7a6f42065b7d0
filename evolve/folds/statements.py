"""The sentences of what was said: which decide, constrain, conclude or promise, and which undo another."""

from functools import lru_cache
from itertools import pairwise

from msgspec import Struct

from evolve import regex
from evolve.folds.words import STOP_WORDS, stem, words_in
from evolve.tokens import CJK, quarters

_PIECE = regex.lazy(
    r"(?s:[ \t]*```.{0,30000}?```\s*)|\|[^\n]{0,600}\|[ \t]*\n\s*"
    r"|(?:[ \t]*(?:(?:\d+|[A-D])[.)]|[-*•]) )?[^\n]"
    r"(?:[^\n.!?。！？]{0,599}+|[^\n]{0,599}?)"  # most end at the first mark, to which it is quicker to leap
    r"(?:(?<!e\.g)(?<!i\.e)(?<!vs)(?<![#*][\dA-D])(?<!# [\dA-D])[.!?](?:\*\*)?(?=\s)|[。！？]|(?=\n)|\Z)\s*"
    r"|[^\n]{1,600}\s+|[^\n]{1,600}|\s+"
)
_WORD = regex.lazy(r"[a-z]+(?:'[a-z]+)?")
_HAS_CJK = regex.lazy(f"[{CJK}]")
_EXACT = regex.lazy(r"`|\d|\w[_/]\w|[a-z][A-Z]|--\w")
_ITEM = regex.lazy(r"\s*(?:\d+[.)]|[-*•|]) ")
_NARRATES = regex.lazy(
    r"(?i)(?:(?:good|great|ok(?:ay)?|perfect|now|next|first|then|also|so)\W+){0,2}"
    r"(?:let me|let's (?:see|check|look|run|verify)|i(?:'ll| will|'m going to| need to) "
    r"(?:now |also |first )?"
    r"(?:check|look|read|inspect|run|verify|start|search|see)|i'm \w+ing|now \w+ )|让我|我来|我先"
)
_CUES = {
    "decides": """decide decided decision chose choose chosen agreed settled opted pick instead rather prefer
        recommend recommendation should let's use using keep switch go approach default
        决定 选择 采用 改用 建议 应该 使用""",
    "constrains": """must never always don't dont only avoid require requires required cannot can't shouldn't
        without unless ensure sure want wants need needs least most 必须 不要 不能 禁止 始终 一律 只能 别""",
    "concludes": """because cause caused causes reason why means turns found confirmed issue problem bug
        fails failed failing doesn't isn't wasn't didn't won't not no but fix fixed so since already
        actually wrong 因为 原因 所以 问题 发现 导致""",
    "promises": """will i'll we'll next todo remaining remains later still yet plan afterwards
        deferred pending 接下来 之后 稍后 计划 还需""",
}
_KINDS = {word: kind for kind, words in _CUES.items() for word in words.split()}
_CJK_CUES = [word for word in _KINDS if not word.isascii()]
_UNDOING = frozenset(["instead", "rather", "actually", "switch", "scratch", "改用", "改成", "换成"])
_FIRM = _UNDOING | {word for word, kind in _KINDS.items() if kind in ("decides", "constrains")} | {"because"}
_FIRM_CJK = [cue for cue in _FIRM if not cue.isascii()]
_PLAIN = frozenset(STOP_WORDS.split()) | _KINDS.keys() | {"ok", "okay", "yes", "now", "ll", "going", "mind"}

_GIVEN_UP = regex.lazy(
    r"(?i)(?:instead of|rather than|in place of|(?:switch|mov|migrat|chang)\w* (?:\w+ ){0,3}from|, not"
    r"|no longer (?:use|using|want|need)|(?:don't|do not|won't|stop) (?:use|using)"
    r"|replac\w+|drop|scrap|forget)"
    r" +(?:(?:the|an?|using|about) +)?\W?(\w+)|(?:不用|不再用|别用|放弃) ?(\w+)"
)
_CHANGES_MIND = regex.lazy(
    r"(?i)^\W*(?:actually|wait|correction)\b|\binstead\W*$|\bafter all\b|changed? (?:my mind|of plans?)"
    r"|second thoughts?|scratch that|改用|改成|换成"
)
_MAY_REVERSE = regex.lazy(
    r"instead|rather|place|from|not|n't|longer|stop|replac|drop|scra|forget|actually|wait|correct|after|chang|second"
    r"|用|放弃|成"
)
"""A quick first test for those two."""
_NEGATED = regex.lazy(r"(?i)\b(?:not|never|no|avoid|without|instead of|rather than)\b|n't\b|不|别")
_LABEL = regex.lazy(r"(?i)[\s*#|-]*(?:option )?(\d|[a-d])(?:[.):]|\*\*| [—–-])")
_OFFERS = regex.lazy(
    r"(?i)\bif you(?: want|'d like| like| prefer)|\bi (?:can|could|would|suggest|propose|recommend)\b|\bi'd\b"
    r"|\bnext step|\blet me know|say the word|\bmy recommendation|建议|要不要|是否"
)


class Sentence(Struct, frozen=True):
    text: str
    """With the space that follows it, so that the sentences of a text add up to it."""
    size: int
    """In quarter tokens."""
    kinds: frozenset[str]
    subject: frozenset[str]
    """The words that say what it is about."""
    weight: float
    """How much a successor would miss it, whoever said it."""

    @property
    def asks(self) -> bool:
        return self.text.rstrip("*\n ").endswith(("?", "？"))

    @property
    def offers(self) -> bool:
        """It leaves the next move to the listener."""
        return self.asks or bool(_OFFERS.search(self.text.replace("’", "'")))

    @property
    def label(self) -> str:
        """The number or letter by which it can be picked."""
        return found[1].upper() if (found := _LABEL.match(self.text)) else ""

    @property
    def is_item(self) -> bool:
        return bool(_ITEM.match(self.text))


@lru_cache(maxsize=4096)
def sentences(text: str) -> tuple[Sentence, ...]:
    return tuple(map(_sentence, split(text)))


def split(text: str) -> list[str]:
    """Into sentences. A line of a list is one too, and so is a row of a table or a block of code."""
    return _PIECE.findall(text)


def _sentence(text: str) -> Sentence:
    plain = text.lower().replace("’", "'")
    words = set(_WORD.findall(plain))
    if not text.isascii() and _HAS_CJK.search(text):
        words.update(words_in(plain), (cue for cue in _CJK_CUES if cue in plain))
    kinds, subject = frozenset(_KINDS[word] for word in words & _KINDS.keys()), frozenset(words - _PLAIN)
    weight = (0.5 + len(kinds) ** 0.6 + 0.5 * bool(_EXACT.search(text))) * min(len(subject) / 5, 1) ** 0.5
    if "```" in text or _NARRATES.match(text.replace("’", "'")):
        weight *= 0.2
    return Sentence(text, quarters(text), kinds, subject, weight)


@lru_cache(maxsize=2**16)  # each level of a backlog's summaries asks again
def firmness(text: str) -> int:
    """A quick count of its words that bind. A reversal counts for more than what it may have undone."""
    plain = text.lower()
    found = _FIRM.intersection(plain.replace(",", " ").replace("’", "'").split())
    if not plain.isascii():
        found |= {cue for cue in _FIRM_CJK if cue in plain}
    return len(found) + 2 * bool(found & _UNDOING)


class Reversal(Struct, frozen=True):
    given_up: frozenset[str]
    subject: frozenset[str]
    text: str

    def undoes(self, earlier: Sentence) -> bool:
        """Only a plain choice on the same subject. To drop a rule that still holds would be far worse."""
        if "decides" not in earlier.kinds or earlier.asks or _NEGATED.search(earlier.text):
            return False
        theirs = set(map(stem, earlier.subject))
        shared = theirs & self.subject
        if not self.given_up:
            return len(theirs) > len(shared) >= max(len(theirs), len(self.subject)) / 2
        if self._is_other_matter(earlier):
            return False
        on_subject = 2 * len(shared) >= len(theirs) - 1 or len(self.subject) == 1
        return bool(theirs & self.given_up) and on_subject and shared != self.subject

    def _is_other_matter(self, earlier: Sentence) -> bool:
        """As speakers' mail is to sponsors' mail, or as a sentence is that decides something else too."""
        # One new word is only what is chosen in its place.
        ours = _qualifiers(self.text) if len(self.subject - set(map(stem, earlier.subject))) > 1 else {}
        if any(
            ours.get(word, own) != own
            for word, own in _qualifiers(earlier.text).items()
            if own not in self.given_up
        ):
            return True
        clauses = map(_sentence, earlier.text.split(" and "))
        touched = self.subject | self.given_up
        return any("decides" in one.kinds and touched.isdisjoint(map(stem, one.subject)) for one in clauses)


def _qualifiers(text: str) -> dict[str, str]:
    """By word, the telling word in front of it."""
    pairs = pairwise(_WORD.findall(text.lower()))
    return {stem(word): stem(before) for before, word in pairs if _PLAIN.isdisjoint((before, word))}


@lru_cache(maxsize=2**14)
def reversal_in(sentence: Sentence) -> Reversal | None:
    if sentence.asks or not _MAY_REVERSE.search(sentence.text.lower()):
        return None
    named = {word.lower() for found in _GIVEN_UP.findall(sentence.text) for word in found} & sentence.subject
    if not (named or _CHANGES_MIND.search(sentence.text)):
        return None
    return Reversal(
        frozenset(map(stem, named)), frozenset(map(stem, sentence.subject - named)), sentence.text
    )
