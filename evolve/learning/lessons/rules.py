"""Draws a rule that stands by itself from a human's correction. Most corrections hold none."""

import re

from evolve.folds.secrets import MASK, discreet
from evolve.ids import digest
from evolve.learning.corrections.wording import own_words
from evolve.learning.findings import Lesson
from evolve.learning.lessons.terms import terms_of, words_of

_LONGEST = 240

_SENTENCE = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")
_OPENER = re.compile(
    r"(?i)^(?:(?:no+(?:pe)?|nah|wait|stop|wrong|again|ok(?:ay)?|hm+|ugh|oh|sorry|yeah|yes|thanks"
    r"|(?:that|this)(?:'s| is) (?:wrong|not right|incorrect|not what i \w+(?: for)?))\s?[,.!:;—-]+\s*"
    r"|(?:actually|but|and|also|please|no(?= (?:i|it|we|you|use)\b)"
    r"|(?:as |like )?i (?:already )?(?:said|told you)(?: to)?)\b[,:]?\s*"
    r"|(?:不对|不是|不行|错了|不|等等|停|我说过了?)[，,。！!：:\s]+|[-*•]\s+)+"
)
_THING = r"[`'\"]?([a-z][a-z0-9_+-]*(?:\.[a-z]+)?)"
_USE = re.compile(
    r"(?<!n't )(?<!dont )(?<!not )(?<!never )(?<!stop )\b(?:uses?|using|prefer|run|switch to) (?:the )?"
    rf"{_THING}|(?:(?<![不别再])(?<!不[要能])(?<![不别再]使)(?<!不[要能]使)用|而是|改成|换成)\s?{_THING}"
)
_AVOID = re.compile(
    r"(?:(?:n't|\bdont|\bnot|\bnever|\bstop) (?:use|using|run)|\bnot|, never|instead of|rather than)"
    rf" (?:the )?{_THING}|(?:(?:不要|不能|别|不)再?使?用|不是|不要)\s?{_THING}"
)
_STANDING = re.compile(
    r"\b(?:always|never|from now on|in (?:the )?future|next time|every time|whenever|remember (?:to|that)"
    r"|we (?:only |don't |do not )?use|this (?:repo|project|codebase|team))\b"
    r"|以后|今后|下次|每次|一律|永远|总是|始终|记住|记得|[这本]个?(?:项目|仓库)|我们(?:都|只|不)?用"
)
_REPEATED = re.compile(r"(?i)\bi (?:already )?told you (?:not )?to\b|我说过")
_DIRECTIVE = re.compile(
    "|".join(
        (
            # An order.
            r"(?:^|[,;:] )(?:please |you |just )?(?:don'?t|do not|stop \w+ing|avoid|use|prefer|make sure|only"
            r"|forgot to)\b|^no (?:more )?(?!need)\w+ (?:\w+ )?(?:in|on|for)\b"
            r"|^(?:keep|leave) .{1,60}(?:alone|unchanged)",
            # A norm.
            r"^(?:\S+ ){1,5}(?:must|should(?:n't)?|(?:ha(?:ve|s)|needs?) to be|belongs? in"
            r"|(?:go|live)s? (?:in|under))\b"
            r"|^(?!i )(?:\S+ ){1,5}(?:ha(?:ve|s) to|requires?)\b",
            # A choice or a preference.
            r"^.{1,60}(?:(?:, not| instead of| rather than) \w| instead\W*$)|\bprefer (?:\S+ ){1,4}over\b"
            r"|^(?:we (?:don't|can't) (?:need|want|use|support|allow)|i want \w+ to (?:not|never))\b",
            # A convention, or a short fact with a number or a path in it.
            r"^our \w|^we (?:\w+ all|keep|store|put|run|deploy|target|follow|support|write|prefer|name)\b"
            r"|^(?:\w+ \w+: )?the (?:\w+ ){1,3}(?:is|are|runs|lives|uses|needs) [^,]{0,30}[\d/`_][^,]{0,30}$",
            r"不要|(?<![分区特识类级性])别(?![的人])|不能|不许|不准|禁止|必须|应该|[要请改都]用|^用|而不是"
            r"|而是|忘了|统一|要先|要放",
        )
    )
)
_NEGATIVE = re.compile(r"n't\b|\b(?:dont|not|never|stop|avoid)\b|不|别|禁止")
# These point at something in the conversation, or hold only for the moment.
_POINTS = re.compile(
    r"\b(?:this|these|those|that(?= (?:one|way|file|again)\b|\W*$)|^that)\b"
    r"(?! (?:repo|project|codebase|team|will|would))"
    r"|^(?:\S+ ){0,2}(?:it|that|them|they)\b"
    r"|\b(?:above|below|the other|option \w|the (?:(?:first|second|last) )?one|line \d+|something like)\b|:$"
    r"|[这那](?!个?(?:项目|仓库)|里|边)|它|上面|刚才"
)
_PASSING = re.compile(
    r"\b(?:for now|right now|yet|this time|today|for the moment|let's|maybe|i (?:think|guess|wonder)"
    r"|feel like|i(?:'m| am| (?:only |just )?need)|there must|^this (?!repo|project|codebase|team)\w+"
    r"|never ?mind|i(?:'ve| have)? never)\b|暂时|先不|先别|这次|今天|可能"
)
_ASKS = re.compile(
    r"[?？吗呢]\W*$|^(?:how|can|could|should|is|are|would)\b|\b(?:why|what's|(?:isn't|shouldn't) we)\b|为什么"
)


def _named(pattern: re.Pattern[str], text: str) -> str:
    names = (match[match.lastindex or 0] for match in pattern.finditer(text))
    return next((name for name in names if words_of(name)), "")


def _weight(part: str, explicit: bool) -> float:
    """How surely a sentence is a rule that will hold for another task; 0 if it is none."""
    sentence = _OPENER.sub("", part)
    plain = sentence.lower()
    standing = _STANDING.search(plain) or _REPEATED.search(part)
    needed = 1 if standing or _named(_USE, plain) or _named(_AVOID, plain) else 2
    if MASK in sentence:  # the rest must be of use without the secret
        needed = 4
    if len(sentence) > _LONGEST or len(words_of(plain.replace(MASK, ""))) < needed:
        return 0
    # "This" does no harm where the rest says enough.
    if _POINTS.search(plain) and not (len(words_of(plain)) > (2 if explicit else 4)):
        return 0
    if explicit:
        return 0.8
    if plain[0] == "(" or _ASKS.search(plain) or _PASSING.search(plain):
        return 0
    return 0.7 if standing else 0.55 if _DIRECTIVE.search(plain) else 0


def lessons_of(text: str, source: tuple[int, str], request: str, *, explicit: bool) -> list[Lesson]:
    """The rule in a correction, and what it overrules. `request` is what the human had asked for."""
    parts = [discreet(part, 1000) for part in _SENTENCE.split(own_words(text))[:6]]
    weighed = [(_OPENER.sub("", part), weight) for part in parts if (weight := _weight(part, explicit))]
    if not weighed:
        return []
    rule = ""
    for sentence, _ in weighed:
        if len(rule) + len(sentence) <= _LONGEST:
            rule = f"{rule} {sentence}".strip()
    plain = rule.lower()
    use, avoid = _named(_USE, plain), _named(_AVOID, plain)
    subject = " ".join(sorted(set(words_of(plain)) - set(words_of(avoid if use else ""))))
    negative = not use and bool(_NEGATIVE.search(plain))
    claims, overruled = [f"{negative} {subject}"], [f"{not negative} {subject}"]
    if use and avoid and use != avoid:
        claims.append(f"{use} over {avoid}")
        overruled.append(f"{avoid} over {use}")
    seq, evidence = source[0], (source,)
    lesson = Lesson(
        seq,
        "correction",
        digest(claims[0]),
        f"The user said: {rule}",
        evidence,
        weight=max(weight for _, weight in weighed),
        claims=tuple(map(digest, claims)),
        terms=terms_of(rule),
        request=terms_of(discreet(own_words(request), 200)),
    )
    return [lesson, *(Lesson(seq, "correction", digest(c), "", evidence, "contradicts") for c in overruled)]
