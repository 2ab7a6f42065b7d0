"""Tells a request for something else, which may rightly get the same reply, from a nudge or a complaint."""

from evolve import regex
from evolve.folds.words import STOP_WORDS, words_in

_NUDGES = """
    actually ahead already answer anything anyone come continue carry done else faster fine finish fix get go
    going good hello hey hi hmm huh hurry keep move moving next now ok okay once one progress proceed ready
    really redo resume retry right seriously start status sure thanks time try ugh update wait waiting well
    work working yeah yep yes
"""
_NO_SUBJECT = frozenset(f"{STOP_WORDS} {_NUDGES}".split())
_NUDGES_IN_CHINESE = regex.lazy(
    r"继续|接着|然后|开始|重试|再试|一次|一下|试试|赶紧|快点?|[请好的了吧呢吗啊嗯做]"
)
_COMPLAINS = regex.lazy(
    r"(?i)\b(?:no|nope|not|nothing|never|still|again|same|why|wrong|incorrect|bad|worse|useless|broken?"
    r"|errors?|fail\w*|miss(?:ed|ing)|empty|stop|undo|revert|repeat\w*|i (?:said|asked|meant|told)"
    r"|(?<!can )(?<!could )(?<!would )(?<!thank )you)\b|n['’]t\b|[不没又错你]|还是|为什么|怎么|失败"
)
"""Generous, since a request that is taken for a complaint only counts as any prompt does."""
_PUTS_OFF = regex.lazy(
    r"(?i)\blet me (?!know)|\bi(?: will|['’]ll| am going to|['’]m going to)\b[^.\n]{0,80}"
    r"\b(?:now|right away)\b|\bnow,? i\b|apolog|让我|我来|马上|现在就"
)
"""A promise of work that never comes is a loop, whatever was asked."""
_BROKE_DOWN = regex.lazy(
    r"(?i)something(?: has)? (?:went|gone) wrong|\b(?:try again|retry) (?:later|in a|shortly)"
    r"|\ban? (?:\w+ )?error (?:has )?occurred|\bi (?:encountered|ran into|hit) an? (?:\w+ )?error"
    r"|\A\W*(?:\w+ ){0,2}error:|(?:temporarily|currently) unavailable|出错了|出了点问题|稍后[再重]试"
)
"""Nor is a notice of a fault the answer to any request."""


def asks_anew(prompt: str, reply: str) -> bool:
    """Whether the prompt has a subject of its own, and finds no fault."""
    words = words_in(_NUDGES_IN_CHINESE.sub(" ", prompt))
    subject = {word for word in words if not word.isdigit()} - _NO_SUBJECT - set(words_in(reply))
    answers = not (_PUTS_OFF.search(reply) or _BROKE_DOWN.search(reply))
    return bool(subject) and answers and not _COMPLAINS.search(prompt)
