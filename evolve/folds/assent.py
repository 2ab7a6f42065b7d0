"""What a person's reply does to a proposal: it accepts it, picks from it, or turns it down."""

from functools import lru_cache

from evolve import regex
from evolve.folds.statements import sentences

_READ = 200
"""Characters in which a reply gives its verdict."""

_ACCEPTS = regex.lazy(
    r"(?i)\W*(?:(?:great|cool|perfect|nice|good|fine|thanks|ah|oh)\W+)?"
    r"(?:y(?:es|eah?|e?p|up)?|ok(?:ay)?|sure|agreed?|approved?|lgtm|go(?: ahead| for it| with)|proceed"
    r"|(?:please |let'?s )?(?:do|implement|build|ship|add|apply|fix|patch|try)"
    r" (?:it|that|this|them|those|both|all|option|\d|(?-i:[A-D]))"
    r"|(?:that |this )?(?:sounds|looks) (?:good|great|right|fine)|please do|make it so"
    r"|let'?s (?:go|proceed)(?=\W*$)|option \w|sí|oui|ja)\b"
    r"(?!\W*(?:no|not|don'?t|but\b.*\?|so (?:why|what)|wait|stop|never ?mind)(?:\b|(?<=\?)))"
    r"|\W*(?:好的?|可以|同意|行|没问题|就这样)(?:\W|$|吧)"
    r"|\W*(?:\d|[a-d]|(?:the )?(?:first|second|third)(?: one)?)(?:,? please)?\W*$"
)
_MOVES_ON = regex.lazy(
    r"(?i)\W*ok(?:ay)?\b(?:\W*(?:yeah|so|now|and)\b)*\W*"
    r"(?:(?:i|we|if|what|how|there)\b|(?!that|this|it)(?:the )?\w+(?:'s| is| are| was| works| worked)\b)"
)
"""An "ok" that only clears the throat for a statement or a question."""
_APPROVES = regex.lazy(
    r"(?i)\b(?:y(?:es|ep)|approve|agree|(?:like|want) (?:it|that|this)|fine|good|great|right|perfect|sense"
    r"|(?:for|with) me|i'm in|we should(?=\W\W|\W*$)|let'?s|start|continue)\b"
)
_GOES_AHEAD = regex.lazy(
    r"(?i)\b(?:yes|yep|sure|approved|lgtm|proceed|go (?:ahead|on|for it)"
    r"|(?:do|implement|build|ship|apply|fix) (?:it|that|this))\b|\b(?:but|just) $"
)
_THINKS_AGAIN = regex.lazy(r"[Cc]hanged my mind|[Ss]cratch that|[Oo]n second thought")
_OBJECTS = regex.lazy(
    r"(?i)\b(?:(?:don'?t|do not)(?! (?:forget|worry|mind|care))|never ?mind|neither|hold (?:on|off)|in theory"
    r"|let'?s (?:not|wait|think)|instead(?! of)|(?:not going to|won't|doesn't) work)\b"
    rf"|{_THINKS_AGAIN.pattern}|(?:'s| is) too \w|先别|先不|不要|不行|等[一我等]"
)
_SAYS_NO = regex.lazy(r"(?i)(?:^\W*|[.!] )(?:no(?:pe)?|nah|wait|stop|不对?)(?:[,.!，。]|\W*$)")
_PICKS = regex.lazy(
    r"(?im)(?:^|\b(?:do|try|with|option|take|use|and) )(\d|(?-i:[A-D]))"
    r"(?=[.,):]?(?:$| (?:and|then|please|first)\b)|[.,):] )"
    r"|\b(first|second|third) (?:one|option)"
)


@lru_cache(maxsize=2**16)  # each level of a backlog's summaries asks again
def objects(reply: str) -> bool:
    """Whether it turns a proposal down, puts it off or asks for something else."""
    opening = reply[:_READ].replace("’", "'")
    objection = _OBJECTS.search(opening)
    # What follows a plain yes only sets its terms.
    return bool(
        _SAYS_NO.search(opening) or (objection and not _GOES_AHEAD.search(opening, 0, objection.start()))
    )


def accepts(reply: str) -> bool:
    """Whether it says yes, and does not go on to object."""
    return opens_with_yes(reply) and not objects(reply)


def calls_off(reply: str) -> bool:
    return bool(_SAYS_NO.match(reply) or _THINKS_AGAIN.search(reply, 0, _READ))


def opens_with_yes(reply: str) -> bool:
    if not _ACCEPTS.match(reply):
        return False
    if _MOVES_ON.match(reply) and not (
        _APPROVES.search(reply, 0, _READ) or _GOES_AHEAD.search(reply, 0, _READ)
    ):
        return False
    return not all(sentence.asks for sentence in sentences(reply))


def picked(reply: str) -> set[str]:
    """The labels of the options that an answer names, as in "do 2" or "go with B"."""
    ordinals = {"first": "1", "second": "2", "third": "3"}
    return {label or ordinals[word.lower()] for label, word in _PICKS.findall(reply)}
