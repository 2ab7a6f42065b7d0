"""What the rest of a message does to a sentence: it may present it, head it, limit it or take it back."""

import re

from evolve import regex
from evolve.folds.statements import split
from evolve.learning.corrections.wording import own_words
from evolve.learning.lessons.meaning import HEADING

_PASTE = 200
"""Characters. So much passes for pasted after any introduction."""
_GENRES = r"(?:e-?mail|letter|message|ticket|text|post|article|paragraph|sentence|transcript|prompt|tweet)s?"

_INTRODUCES = regex.lazy(
    r"(?i)\b(?:this|these|following|feedback|review|says?|said|wrote|got)\b"
    r"(?![^.\n]{0,30}\b(?:rule|convention|preference)s\b)(?<!avoid the following)[^.\n]{0,30}:\s"
)
_PRESENTS = regex.lazy(
    rf"(?i)\b(?:this|these|following|here(?:'s| is| are) (?:the|an?|my|his|her|their)) (?:\w+ )?{_GENRES}"
    r"(?: (?:from|to|for|by|i) [^.:\n]{1,30})?(?::\s|\.?\n\n)"
    r"|\b(?:translate|proofread|rephrase)\b[^.:\n]{0,40}:\s|\b(?:says|reads|(?<!keep )saying):\s"
    r"|\n(?:(?:hi|dear|hello) [\w .]{1,30},\n|(?:from|subject): )|(?:翻译|润色|总结)[^。：\n]{0,20}[：:]"
    r"| (?:if|suppose|imagine|assuming): *\n"
)
"""What follows is material to work on, however short."""
_NOT_THEIRS = regex.lazy(
    r'(?m)^(?:["“][^"”]{20,}["”] *|.{0,40}\b(?:WARN(?:ING)?|ERR(?:OR)?|INFO)\b[]:! ].*)$'
)
"""A paragraph in quotation marks, or a line of a log."""

_FOR_THE_OCCASION = regex.lazy(
    r"(?i)\b(?:write|draft|compose) (?:me )?an? (?:\w+ ){0,2}"
    r"(?:prompt|poem|story|essay|song|joke|letter|e-?mail|tweet|post)\b"
    r"|\b(?:pretend (?:to|you|that)|role-?play|act as an?|let's play)\b"
    r"|\b(?:as|do|try|run) an? (?:\w+ )?experiment\b|'ll (?:revert|undo|change it back)\b|假装|扮演"
)
_LASTING = regex.lazy(
    r"(?i)\b(?:from now on|going forward|in (?:the )?future|in (?:this|our) (?:repo|project))|以后|今后"
)

_LIST = regex.lazy(
    r"(?m)^(#{1,4} [^\n]{1,100}|[^\n]{1,300}[:：]\**) *\n+"
    r"((?:(?:[-*•]|\d{1,2}[.)]) [^\n]*\n*)+|(?:[^\n]+\n?)+)"
)
_BULLET = regex.lazy(r"^(?:[-*•]|\d{1,2}[.)]) ")
_WHERE = regex.lazy(r"(?i)(?:when|while|if|in|inside|for|on|before|after|about)\b|在|关于|对于")
_SCENE = 60
"""Characters. A longer sentence says more than where the next one holds."""

_GOES_ON = regex.lazy(
    r"(?i)(?:because|since|otherwise|so |that way|it |it's|that |that's|they |this (?:is|way|will)"
    r"|anything else|unless|except|(?:but )?only (?:if|when|in|on|for)\b|因为|否则|除非)"
)
_TAKES_BACK = regex.lazy(
    r"(?i)\W*(?:(?:wait|no|oops|sorry|actually|hm+|but)\W+)*"
    r"(?:i meant|(?:just )?kidding|jk\b|scratch that|never ?mind|i (?:disagree|don't agree)"
    r"|(?:i think )?that(?:'s| is) (?:outdated|nonsense|rubbish|not true))|(?:wait|oops)\W+no\b|不对|我说错"
)


def own_part(text: str) -> str:
    """A message without what is pasted into it, or presented as material."""
    words = _NOT_THEIRS.sub("", own_words(text))
    if ":" in words[:-_PASTE] and (found := _INTRODUCES.search(words, 0, len(words) - _PASTE)):
        words = words[: found.end()]
    found = _PRESENTS.search(words) if "\n" in words or ":" in words or "：" in words else None
    return words[: found.end()] if found else words


def is_for_the_occasion(sentence: str, message: str) -> bool:
    """The terms of a text to write, a game or an experiment end with it."""
    return bool(_FOR_THE_OCCASION.search(message)) and not _LASTING.search(sentence)


def with_headings(text: str) -> str:
    """Each item of a list repeats a heading that forbids it or says where it holds."""
    return _LIST.sub(_headed, text) if "\n" in text else text


def _headed(listed: re.Match[str]) -> str:
    *before, last = split(listed[1])
    heading = last.strip("#*:： ") + ": "
    if not (HEADING.match(heading.lower()) or _WHERE.match(heading)):
        return listed[0]
    items = (_BULLET.sub("", part.strip()) for part in split(listed[2]))
    return "".join([*before, *(f"\n{heading}{item}" for item in items if item), "\n"])


def sets_scene(before: str) -> bool:
    """As "In the frontend folder." does for the rest of its line."""
    return len(before) <= _SCENE and before.endswith((". ", "。")) and bool(_WHERE.match(before))


def goes_on(following: str) -> bool:
    """With a reason or an exception."""
    return bool(_GOES_ON.match(following))


def takes_back(following: str) -> bool:
    return bool(_TAKES_BACK.match(following))
