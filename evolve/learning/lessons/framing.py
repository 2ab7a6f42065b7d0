"""What the rest of a message does to a sentence: it may present it, head it, limit it or take it back."""

from collections.abc import Iterator

from evolve import regex
from evolve.learning.corrections.wording import own_words
from evolve.learning.lessons.meaning import HEADING, meaning_of

_PASTE = 200
"""Characters. So much passes for pasted after any introduction."""

_INTRODUCES = regex.lazy(
    r"(?i)\b(?:this|these|following|feedback|review|says?|said|wrote|got)\b"
    r"(?![^.\n]{0,30}\b(?:rule|convention|preference)s\b)(?<!avoid the following)[^.\n]{0,30}:\s"
)
_PRESENTS = regex.lazy(
    r"(?i)\b(?:this|these|following|here(?:'s| is| are) (?:the|an?|my|his|her|their)) (?:\w+ )?"
    r"(?:(?:e-?mail|letter|article|transcript|tweet)s?(?: (?:from|to|by|i) [^.:\n]{1,30})?(?::\s|\.?\n\n)"
    r"|(?:message|ticket|text|post|paragraph|prompt)s?: *\n)"
    r"|(?:^|[.\n] ?|please |you )(?:translate|proofread|rephrase)\b[^.:\n]{0,40}:\s"
    r"|\n(?:(?:hi|dear|hello) [\w .]{1,30},\n|(?:from|subject): )|(?:翻译|润色)[^。：\n]{0,20}[：:]"
    r"| (?:if|suppose|imagine|assuming): *\n"
)
"""What follows is material to work on, however short."""
_NOT_THEIRS = regex.lazy(
    r'(?m)^(?:["“][^"”]{20,}["”] *|.{0,40}\b(?:WARN(?:ING)?|ERR(?:OR)?|INFO)\b[]:! ].*)$'
    r"|\b(?:(?:that|which) says|reads|(?:this|commit) message): [^.\n]*"
)
"""A paragraph in quotation marks, a line of a log, or the wording of something."""

_MAKE_BELIEVE = regex.lazy(
    r"(?im)(?:^|[.!?] |please |you )(?:(?:write|draft|compose) (?:me )?an? (?:\w+ ){0,2}"
    r"(?:prompt|poem|story|song|joke)(?= (?:about|for|that|on|to)\b|[.:,])"
    r"|pretend (?:you|to be)|role-?play|let's play|(?:as|let's (?:do|try|run)) an? (?:\w+ )?experiment\b)"
    r"|假装你|扮演"
)
_LASTING = regex.lazy(
    r"(?i)\b(?:from now on|going forward|in (?:the )?future|in (?:this|our) (?:repo|project))|以后|今后"
)

_BULLET = regex.lazy(r"\s*(?:[-*•]|\d{1,2}[.)]) ")
_WHERE = regex.lazy(
    r"(?i)(?!.*\b(?:general|context|record|reference|repo|project|codebase|you start)\b)"
    r"(?:(?:when|while|in|inside|for|on|before|after)\b|在|对于)"
)
_SCENE = regex.lazy(r"(?i)(?:in|inside|for) (?:the |our )?[\w/.-]+(?: [\w/.-]+)?\. $")

_GOES_ON = regex.lazy(
    r"(?i)(?:because|since|otherwise|so |that way|it |it's|that |that's|they |this (?:is|way|will)"
    r"|anything else|unless|except|(?:but )?only (?:if|when|in|on|for)\b|因为|否则|除非)"
)
_TAKES_BACK = regex.lazy(
    r"(?i)(?:(?:wait|no|oops|sorry|actually)\W+)+(?:i meant|no\b)|(?:just kidding|jk|scratch that)\b"
    r"|(?:never ?mind|i disagree|(?:i think )?that(?:'s| is) (?:outdated|nonsense|not true))\W*$|不对|我说错"
)


def own_part(text: str) -> str:
    """A message without what is pasted into it, or presented as material."""
    words = own_words(text)
    if ":" in words[:-_PASTE] and (found := _INTRODUCES.search(words, 0, len(words) - _PASTE)):
        words = words[: found.end()]
    found = _PRESENTS.search(words) if "\n" in words or ":" in words or "：" in words else None
    return _NOT_THEIRS.sub("", words[: found.end()] if found else words)


def is_make_believe(sentence: str, message: str) -> bool:
    """The terms of a text to invent, a game or an experiment end with it."""
    return bool(_MAKE_BELIEVE.search(message)) and not _LASTING.search(sentence)


def headings(parts: list[str]) -> Iterator[str]:
    """For each sentence, the heading that it needs in front of it, if it opens an item of a list."""
    heading, opens_line = "", True
    for part in parts:
        is_item = opens_line and _BULLET.match(part)
        yield _needed(heading, part) if is_item and heading else ""
        if "\n" in part and (part.startswith("#") or part.rstrip("* \n").endswith((":", "："))):
            heading = part.strip("#*:： \n") + ": "
        elif opens_line and not is_item:
            heading = ""
        opens_line = "\n" in part


def _needed(heading: str, item: str) -> str:
    """It says where the item holds, or forbids what the item does not forbid by itself."""
    if HEADING.match(heading.lower()):
        return "" if meaning_of(item).negative else heading
    return heading if _WHERE.match(heading) else ""


def sets_scene(before: str) -> bool:
    """As "In the frontend folder." does for the rest of its line."""
    return bool(_SCENE.match(before) and _WHERE.match(before))


def goes_on(following: str) -> bool:
    """With a reason or an exception."""
    return bool(_GOES_ON.match(following))


def takes_back(following: str) -> bool:
    return bool(_TAKES_BACK.match(following))
