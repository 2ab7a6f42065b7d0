"""Which of a person's sentences teach something that will hold for another task, in English and Chinese."""

from enum import Enum
from functools import cache
from typing import TYPE_CHECKING

from evolve import regex
from evolve.learning.findings import ONLY_ASKED
from evolve.learning.lessons.meaning import HABIT, LIFTS, lifts, meaning_of, unheaded
from evolve.learning.lessons.terms import words_of


class Force(Enum):
    """How a sentence teaches. The value is the confidence that it earns alone."""

    DECLARED = 0.8
    STANDING = 0.7
    RULE = 0.55
    FACT = 0.45
    REQUEST = ONLY_ASKED
    """It says how or where to do something."""


if TYPE_CHECKING:
    from evolve.learning.corrections.sieve import Sieve

OPENER = regex.lazy(
    r"(?i)^(?:(?:no+(?:pe)?|nah|wait|stop|wrong|again|ok(?:ay)?|alright|hm+|ugh|oh|ah|well|sorry|yeah|yes"
    r"|thanks|btw|fyi|heads up|(?:that|this)(?:'s| is) (?:wrong|not right|incorrect|not what i \w+(?: for)?))"
    r"\s?[,.!:;—-]+\s*"
    r"|(?:actually|but|and|also|please|pl[sz]|btw|fyi|(?:oh no|oh|no|yeah|yes|ok)(?= (?:i|it|we|you|they\w*"
    r"|use"
    r"|let's)\b)"
    r"|(?:as |like )?i (?:already )?(?:said|told you)(?: to)?)\b[,:]?\s*"
    r"|(?:不对|不是|不行|错了|不|等等|停|我说过了?)[，,。！!：:\s]+|[-*•]\s+|\d{1,2}[.)]\s+)+"
)
_HEDGE = regex.lazy(r"^(?:(?:i (?:think|believe|feel(?: like)?)|still|then|so|just|basically),? )+")
_POLITE = regex.lazy(
    r"^(?:can|could|would) you (?:please )?(?:((?:always|never|stop|avoid)\b[^?]*)|mind not ([^?]*))\??$"
)
_INFORMS = regex.lazy(
    r"(?i)^(?:fyi|heads up)\b.* (?:is|are|needs?|has|have|takes?|lives?|runs?) (?!\w+ing\b)"
)
_OURS = r"(?:repo(?:sitory)?|project|codebase|team)s?\b"
_TAG = regex.lazy(r",? (?:or(?: \w+ \w+)?|ok(?:ay)?)\?+$")
_CLAUSE = r"(?:^|[,;:.] ?|\b(?:and|but|so|then) )(?:please |you |just |also )?"
_WORK = r"(?:pr|pull request|commit|change|release|migration|endpoint|feature)"
_FEW = r"(?:\S+ ){1,6}"

_STANDING = regex.lazy(
    rf"(?:{_CLAUSE}|\b(?:we|should|must|to) )(?:always|never) (?!\w+[^e]ed\b|\w+[^s]s\b|mind\b)"
    r"|\b(?:from now on|in (?:the )?future,|going forward|next time|as a (?:general )?rule"
    r"|remember (?:to|that)|rule of thumb|for future reference|(?:keep|bear) (?:that |this )?in mind)"
    rf"|{_CLAUSE}(?:every time|whenever|each time) (?:you|we) (?!\w+ed\b|are\b|can\b|want\b|like\b)"
    r"|^in (?:the )?future\b"
    rf"|\b(?:always|never)\b.* in (?:this|our) {_OURS}"
    r"|\b(?<!did )(?<!do )(?:we|this (?:repo|project|codebase|team))"
    r" (?:only |don't |do not |doesn't )?uses?\b(?! (?:it|th))"
    rf"|^(?:in|for) (?:this|all|every|any) (?:of )?(?:my |our )?{_OURS},? (?:we|use|don't)\b"
    r"|以后(?!再)|今后|下次(?!再)|每次|一律|永远|始终|记住|记得|[这本]个?(?:项目|仓库)"
    r"|我们的?(?:项目|团队|仓库)?里?[都只不]?用"
)
_TOLD_BEFORE = regex.lazy(r"(?i)\bi (?:already )?told you (?:not )?to\b|我说过")
_NAGS = regex.lazy(r"^how (?:many times|often) (?:do|must|should) i (?:\w+ ){0,2}(?:tell you|say|ask you)\b")
_ORDER = regex.lazy(
    rf"{_CLAUSE}(?:(?:don'?t|do not) (?!worry|know|think|understand|see|get|have|mind|care|remember|bother)"
    r"|stop \w+ing|avoid |prefer |use (?!(?:it|th[aie]\w*|my|an?|case)\b|.*--help)|only (?:use|run|touch"
    r"|edit|change|commit|push)\b)"
    r"|^no (?:more )?(?!need)\w+ (?:\w+ )?(?:in|on|for)\b|^(?:keep|leave) .{1,60}(?:alone|unchanged|as is)"
    r"|不要|(?<![分区特识类级性])别(?![的人])|不能|不许|不准|禁止|必须|[要请改都]用|^用|统一|要先|要放"
)
_STOPS = regex.lazy(r"stop (?:adding|making|putting|writing) ")
"""What follows is its subject, even if that is one word."""
_RULE = regex.lazy(
    "|".join(
        (
            # A norm.
            r"^(?!i |my |we need |.*\bthere must)(?:\S+ ){0,10}(?:must|should(?:n't)?(?! (?:we|i|work|fix"
            r"|say|be (?:fine|ok|good|done)))"
            r"|(?:ha(?:ve|s)|needs?) to be|belongs? in|(?:go|live)s? (?:in|under))\b",
            r"^(?!i |we |you )(?:\S+ ){1,5}(?:has to|requires?)\b|^make sure (?:to|you)\b"
            r"|^(?:you )?forgot to",
            rf"{_CLAUSE}(?:every|each|any) (?:new \S+|(?:\S+ )?{_WORK}) (?:\S+ )?(?:needs|gets|requires)\b",
            r"^(?:after|before) (?:any|every|each) |, so no (?!one|need|worries|problem|rush|idea)\w",
            r"(?:^|, )we (?:don'?t|do not) (?!have|know|need|see|get|seem|want|understand|care|think)\w",
            r"\bfollows? (?:the|this|our) (?:\w+ )?(?:pattern|convention|format|style)",
            # A choice.
            r"\w, not (?!sure|yet|just|only|that)\w|\b(?:instead of|rather than) \w|\binstead\W*$",
            rf"{_CLAUSE}let's (?:just )?(?:(?:use|go with) (?!(?:the|my|an?) |\w+ \w*\d)|switch|stick"
            r"|standardi[sz]e|settle|have|call|name)",
            rf"{_CLAUSE}(?:keep (?!\w+ing\b|it\b|on\b|all\b)|stick (?:to|with) )|\w stays? \S|^change (?:in"
            r"|of) plans?\W+\w",
            r"\bis(?:n't| not) (?:the )?(?:right|appropriate|correct) \w+ (?:for|since|because|as)\b",
            # A preference.
            r"\bi(?:'d| would)? (?:only want|prefer (?:\S+ ){1,4}over)\b|^i want \S+ to (?:not|never|always"
            r"|only)\b",
            r"\b(?:we (?:don't|do not|can't|no longer)|i don't think we) (?:need|want|like|use|support"
            r"|allow) (?!to )",
            r"\bi(?: (?:hate|dislike|don't like|like|prefer) (?:it )?when you|(?:'d| would) rather you)\b",
            r"\bi (?:really )?(?:don'?t|do not) (?:want|like) .* (?:anywhere|ever)\b",
            r"\b(?:(?:not a|no) (?:big )?fan of|(?:annoys me|bugs me|drives me \w+) when|can't stand) \w",
            r"\b(?:is|are|it's) (?:forbidden to|banned)\b|\bbetter (?:if )?(?:you|we|to) (?:not|don't)\b",
            r"\bi(?:'m| am) (?:fine|ok(?:ay)?) \w+ing|^too (?:much|many) \w",
            # A trade-off.
            r"\b(?:is|are) (?:[a-z]+ ){0,6}(?:(?:un)?acceptable|negligible|marginal|(?:not )?worth it"
            r"|out of scope)\b",
            r"应该|而不是|而是|忘了|每.{1,12}都要|我(?:不喜欢|更喜欢|习惯|讨厌)",
        )
    )
)
_WISH = regex.lazy(r"^i(?:'d like| would like| (?:only |just )?need| prefer to)\b")
_OBJECTS = regex.lazy(rf"{_CLAUSE}(?:use (?:the|an?|our) |i (?:don't|do not) (?:want|like) (?!to ))")
"""Away from a correction, these are mostly about the matter in hand."""
_PART = regex.lazy(r"\b(?:the last|these|those|both|two|three)\b")
_ABOUT_US = regex.lazy(
    rf"{_CLAUSE}(?:our \w|we (?:\w+ all|keep|store|put|run|deploy|target|follow|support|write|prefer|name"
    r"|track"
    r"|file|renamed|forked|moved|switched|migrated|are (?:also |only )?an?)\b"
    r"|refer to \S+ (?:repo|docs?|wiki|folder)|i(?: use| (?:generally |usually )?(?:prefer(?! to)|hate"
    r"|dislike)|'m using| am using| have everything| keep| work) (?!it\b|th[ai]|getting|seeing))"
    r"|\bthere(?: is|'s| are) no .{1,60}any ?more|\bby design\b|\b(?:just|only) for me\b|\bis where\b"
    r"|\b(?:is|are) (?:frozen\W*$|off.limits|(?:auto-?)?generated (?:by|from)|owned by)"
    r"|\w (?:owns|maintains) |^call me (?!back|when|if|at|later)\w"
    r"|^my (?:name|time ?zone|editor|shell|os) is\b"
    r"|(?:端口|地址|路径|目录|版本|分支|数据库|服务器)[是在为叫] ?[!-~]"
)
_DESCRIBES = regex.lazy(
    rf"{_CLAUSE}the (?!(?:\S+ ){{0,5}}(?:ids?|number|code|reference|reason|cause|error|problem|issue|output"
    r"|result)\b)"
    rf"{_FEW}(?:is|are|has|runs|lives|listens|uses|needs|supports?)\b(?! \w+ing\b)"
)
_EXACT = regex.lazy(r"\d|`|\w[/_.]\w|\.\./|[a-z][A-Z]")
_NAMES = regex.lazy(r"`|\w[/_-]\w")
_HOW = regex.lazy(
    rf"{_CLAUSE}(?:(?:can|could) (?:you|we) |let's )?(?:just |please )?(?:put|create|file|open|write|save"
    r"|store|keep|place"
    r"|read|run|commit|pin|log|track|name|test|format|sign)\b.* (?:in|into|under|with|using|via|before|as) \S"
)

_ASKS = regex.lazy(
    r"[?？吗呢]\W*$|^(?:and |but )?(?:how|can|could|should|is|are|would|does|do (?:we|you|i)|did|what|where"
    r"|which|will|if)\b"
)
_RUNS_ON = regex.lazy(r"(?<=.{40}) (?:can|could) you .*")
"""A request that follows a statement with no full stop between them."""
_DOUBTS = regex.lazy(
    r"\b(?:why|what's|(?:isn't|shouldn't) we|wonder|not sure|maybe|perhaps|probably|might|i thought"
    r"|i guess|(?:we|i) used to|\w+ used to say|(?<!you )(?:thinks|claims|believes))\b"
    r"|为什么|可能"
)
_FOR_NOW = regex.lazy(
    r"\b(?:for now|this (?:time|once)|(?:just|only|for) (?:today|tonight|tomorrow)|for the time being"
    r"|until (?:\w+day|next|the end)|in this (?:chat|session|conversation))\b|暂时|这次"
)
_PASSING = regex.lazy(
    rf"{_FOR_NOW.pattern}|\b(?:right now|(?:\w+n.t|not)\b.*\byet|(?:don.t|do not)\b.*\buntil|today"
    r"|in (?:an?|\d+) (?:hour|min)\w*"
    r"|(?:i'm|we're|i am|we are) (?:(?:just|only) \w+ing|(?:debugging|experimenting),? so)"
    r"|tonight|tomorrow|th(?:is|e) (?:week(?:end)?|morning)"
    r"|(?:for|at) the (?:moment|minute)|currently|temporar\w+|meanwhile|at present"
    r"|(?:is|are|'s) (?:down|offline|flaky|busy|unavailable|being)|never ?mind|^i(?:'ll| will)"
    rf"|(?:for|towards?) this (?!{_OURS})\w+|^this (?!{_OURS}|is)\w+|within that)\b"
    r"|先不|先别|今天|目前|眼下|挂了"
)
_REPORTS = regex.lazy(
    r"\b(?:(?:is|are|'s) (?:still |now )?(?:stuck|broken|failing|wrong|missing|empty|gone|merged|done|fixed"
    r"|green|slow|blank)"
    r"|errors?:|fails (?:with|on)|failed|crash\w*|(?:does|did)n't (?:work|seem)|seems?|looks|i (?:see|got"
    r"|get|ran)"
    r"|works now|still (?:get|see|not|no))\b|\b\d\d:\d\d:\d\d"
)
# These mean nothing away from the conversation.
_POINTS = regex.lazy(
    r"\b(?:this|these|those|that(?= (?:one|way|file|again)\b|\W*$)|^that)\b(?! (?:repo|project|codebase"
    r"|team))"
    r"|^(?:\S+ ){0,2}(?:it|that|them|they)\b|[这那](?!个?(?:项目|仓库)|里|边)|它"
)
_LOST = regex.lazy(
    r"\b(?:above|below|the other|the (?:la(?:t|tt)er|former)|option \w|the (?:(?:first|second|last) )?one"
    r"|line \d+"
    r"|something like)\b|^(?:yes |no )?(?:needs?|has) to be\b|:$|上面|刚才"
)
_MEANS = regex.lazy(r"\btools?\b|\bany (?:other|files?\W*$)")
"""A task's opening that limits the agent's means does so for that task."""


@cache
def _sieve() -> "Sieve":
    """Most sentences have no cue at all."""
    from evolve.learning.corrections.sieve import Sieve

    cues = _STANDING, _NAGS, *LIFTS, _ORDER, _RULE, _OBJECTS, HABIT, _ABOUT_US, _DESCRIBES, _HOW
    return Sieve(cue.pattern for cue in cues)


def force_of(sentence: str, *, in_brief: bool, in_correction: bool) -> Force | None:
    """`in_brief` if it is of a task's opening or of a long text, where most norms are that task's terms."""
    said = OPENER.sub("", sentence)
    plain, informs = _plain(said), said != sentence and _INFORMS.match(sentence)
    if not (_sieve().possible(plain) or informs or (said != sentence and _TOLD_BEFORE.search(sentence))):
        return None
    words = len(words_of(plain))
    if not words or plain[0] == "(" or _PASSING.search(plain) or _LOST.search(plain):
        return None
    if _POINTS.search(plain) and words < 3:
        return None
    if _NAGS.match(plain):
        return Force.STANDING
    stated = _RUNS_ON.sub("", plain)
    asserted = "" if _ASKS.search(stated) else _DOUBTS.split(stated, 1)[0]
    if _STANDING.search(asserted) or (asserted and _TOLD_BEFORE.search(sentence)):
        return Force.STANDING
    if lifts(asserted):
        return Force.RULE
    is_enough = words > 1 or meaning_of(plain).names_one or bool(_STOPS.match(plain))
    if (_ORDER.match if in_brief else _ORDER.search)(asserted):
        return Force.RULE if is_enough and not (in_brief and _MEANS.search(plain)) else None
    if _REPORTS.search(plain) or not is_enough:
        return None
    if HABIT.search(plain) and not _PART.search(plain):
        return Force.STANDING
    if (_RULE.search(asserted) and not in_brief and not _WISH.search(plain)) or (
        in_correction and _OBJECTS.search(asserted)
    ):
        return Force.RULE
    describes = _DESCRIBES.search(asserted) and _EXACT.search(said) and not in_brief
    if _ABOUT_US.search(asserted) or describes or (informs and asserted):
        return Force.FACT
    if in_brief or words < 3 or not _HOW.search(plain):
        return None
    return Force.FACT if in_correction and asserted and _NAMES.search(said) else Force.REQUEST


def _plain(said: str) -> str:
    plain = unheaded(_HEDGE.sub("", said.lower()))
    plain = _TAG.sub("", plain) if "?" in plain else plain
    polite = _POLITE.match(plain)
    return (polite[1] or f"stop {polite[2]}") if polite else plain


def is_question(sentence: str) -> bool:
    """A request that is put as one is not."""
    plain = _plain(OPENER.sub("", sentence))
    return plain.endswith(("?", "？")) and not plain.startswith(("can you", "could you", "would you"))


def stands_alone(sentence: str) -> bool:
    """The least that is asked of a correction which the user has declared."""
    plain = OPENER.sub("", sentence).lower()
    return len(words_of(plain)) > (2 if _POINTS.search(plain) or _LOST.search(plain) else 1)


def is_for_now(sentence: str) -> bool:
    """It says so outright, where `is_passing` goes by any sign."""
    return bool(_FOR_NOW.search(sentence.lower()))


def is_passing(sentence: str) -> bool:
    return bool(_PASSING.search(sentence.lower()))
