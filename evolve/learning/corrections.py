"""Whether a human's message corrects the agent, from its wording and from what came just before it."""

import re

from msgspec import Struct

from evolve.events import Boundary, Message
from evolve.folds.timeline import Moment

_READ = 1500
"""Characters of a message that are read. A correction comes first, and pasted material after it."""
_OPENING = 240
"""Weak cues count only this near the start."""

_PASTED = re.compile(r"```.*?(?:```|\Z)|^(?:[ \t]{2,}|[>$❯➜⏺│|]).*?$", re.S | re.M)
_QUOTED = re.compile(r'"[^"\n]{12,200}"|“[^”\n]{12,200}”|`[^`\n]{1,200}`')
_CONTRACTED = re.compile(r"\b(do|does|did|is|was|are|were|has|have|should|would|could|ca|wo)(?:nt| ?not)\b")
_REFUSED = re.compile(
    r"\[Request interrupted|The user doesn't want to|(?:rejected|aborted|denied|cancell?ed) by (?:the )?user"
    r"|[Uu]ser (?:rejected|denied|declined)|<turn_aborted>"
)

_LEAD = r"^(?:(?:ok(?:ay)?|oh|ah|hm+|uh+|um+|well|yeah|yes|so|and|also|hey|sorry|please|like)\b\W{0,4}){0,3}"
_CLAUSE = r"(?:^|[.!?,;:\n-] ?|\b(?:please|but|and|just|so) )"
_HARMLESS = r"(?:worry|forget|hesitate|know|mind|care|bother|stop)"

# A message needs a weight of 2. Each name counts once.
_CUES = [
    (name, weight, re.compile(pattern))
    for name, weight, pattern in (
        (
            "refusal",
            2,
            _LEAD + r"(?:no+(?:pe)?|nah)\b(?! (?:problem|worries|need|rush|idea|thanks|more|further)\b)"
            r"(?:\s?[,.!:;—-]|\s?$|\s(?:i|we|you|it|that|this|the|not|no|don't|use|just|let's|please|keep)\b)"
            r"(?!\W{0,3}(?:thank|that's (?:all|it|fine|ok)|it's (?:fine|ok)|all good|looks good))"
            r"|^(?:不对|不是|不行|错了|不不|不[，,。！!]|停[，,。！!下]|等等|等一下)",
        ),
        (
            "halt",
            2,
            _LEAD + r"(?:(?:wait|stop|hold on|hang on)\s?(?:[,.!—-]|$)|stop \w+ing\b|not (?!sure|bad))",
        ),
        (
            "wrong",
            2,
            r"\b(?:that|this|it)(?:'s| is| was| looks| seems) (?:\w+ )?(?:wrong|incorrect|backwards|horrible)"
            r"|\b(?:that|this|it)(?:'s not| isn't| wasn't) (?:\w+ )?(?:right|correct|true|what|how|it\b|the )"
            r"|\b(?:the |^)wrong \w|\bn't what i\b|\bnot what (?:i|we)\b|\bdoesn't (?:look|seem|sound) right"
            r"|\bsomething(?:'s| is) (?:wrong|off)|\byou(?:'re| are) (?:wrong|not|missing|overc)"
            r"|(?:搞|弄|写|改|理解|用|做|说|放|删|看)错|[这那]样?不对|(?<!是)不是(?:这|那|让你|要你|叫你|我)|理解有误|不符合",
        ),
        (
            "restated",
            2,
            r"\bi (?:\w+ )?(?:said|told you|asked (?:you|for)|meant|didn't (?:ask|say|mean|want|tell))\b"
            r"|\bi actually want|\bas i (?:said|mentioned)|\bhow many times\b"
            r"|我(?:刚才|之前|已经|不是|都)?说(?:的是|过|了)|我的意思是|我要的是|我没(?:有)?(?:让|叫|说|要)|谁让你|说了多少",
        ),
        (
            "blame",
            2,
            r"\byou (?:\w+ )?(?:forgot|missed|broke|ignored|misunderstood|misread|skipped|overwrote|messed"
            r"|didn't|haven't|shouldn't|weren't|were supposed|should have|keep \w+ing)\b"
            r"|\bwhy (?:\w+ ){0,2}(?:did|do|are|would|were|have|didn't|don't|aren't) you\b|\bwhy you\b"
            r"|你(?:怎么|为什么|为啥|又|还是|忘|漏|没有?|不应该|不该)|为什么要|漏了|漏掉",
        ),
        (
            "undo",
            2,
            r"\b(?:undo|revert|roll ?back)\b(?! (?:button|feature|support|plan|logic|command|stack))"
            r"(?: (?:that|this|it|th[eo]se|your|the (?:last|change|commit|edit))|\W{0,2}$|[,.])"
            r"|\b(?:change|put|move|switch|set) (?:\w+ ){1,2}back\b"
            r"|撤销|撤回|改回|还原|恢复原|回滚|回退",
        ),
        (
            "unfixed",
            2,
            r"\bstill (?:\w+ )?(?:not|no|fail\w*|broken|wrong|doesn't|isn't|can't|the same|see\w*|get\w*|got"
            r"|show\w*|happen\w*|crash\w*|missing|error\w*)\b(?! sure)"
            r"|\b(?:that|this|it) (?:didn't|doesn't) (?:work|help|fix)|\bsame (?:error|problem|issue)\b"
            r"|还是(?:不|没|报错|错|有问题|失败|一样)|(?:仍然|依然|依旧)(?:不|没|报错|失败)|又(?:报错|错了|失败)",
        ),
        (
            "contrast",
            2,
            r"\b(?:use|using|run|it's|should be|want|prefer)\b[^.?!\n]{1,60}(?:, not|, never| and not) (?!sure)"
            r"|\bwe (?:don't|never) use\b|\buse \S+ (?:here )?(?:not|instead of|rather than) "
            r"|而不是|(?<!是)不是[^。？\n]{1,30}[，,而]是|(?:不要|别|不能|不许|不准)再?(?:使?用|改|动|删|加|写|提交|直接)",
        ),
        (
            "prohibition",
            2,
            _LEAD + rf"(?:don't|never) (?!{_HARMLESS})\w|\b(?:from now on|in (?:the )?future|next time),? \w"
            r"|^请?你?(?:不要|别)(?!担心|客气|忘|急|的|人)|(?:以后|下次|今后)(?:都|请|要|不|别|记得|一律)",
        ),
        (
            "doubt",
            2,
            r"\bwhy (?:would|do|did|are|is|does) (?:we|there|it|this|that)\b"
            r"|\bwtf\b|\bidiot\b|\bwhat the (?:hell|fuck)|\bshouldn't (?:it|we|this|that|the|there)\b",
        ),
        ("prohibition", 1, _CLAUSE + rf"(?:don't|never|always) (?!{_HARMLESS})\w|不要|不用|不需要|必须"),
        ("objection", 1, _LEAD + r"(?:but|actually|technically|hm+)\b|^(?:但是?|可是|不过|其实)"),
        (
            "question",
            1,
            r"\b(?:can't|couldn't|isn't|aren't|doesn't|didn't|wouldn't) (?:we|you|that|it|this)\b",
        ),
        ("question", 1, r"\bwhy\b(?! not)|为什么|怎么又|(?<!是)不是[^。\n]{1,30}吗"),
        ("tag", 1, r"(?:, ?| )no\?|, right\?"),
        ("contrast", 1, r"\binstead\b|\brather\b|[,;] not \w|改成|改用|换成"),
        ("norm", 1, r"\b(?:it|this|that|they|you) (?:should|needs? to|must)\b|\bsupposed to\b|应该"),
        (
            "dislike",
            1,
            r"\btoo? (?:much|many|long|verbose|complex|complicated|big)\b|\bover-?(?:kill|engineer)"
            r"|\b(?:i|we) don't (?:want|like|need|think)\b|\bunnecessary\b|\bnot (?:needed|necessary)\b"
            r"|太(?:复杂|长|多|啰嗦)|没必要|多余",
        ),
        (
            "fault",
            1,
            r"\b(?:doesn't|didn't|not|isn't) work|\bbroken?\b|\bis missing\b|\bwrong\b|(?<!对)不对|(?<!行)不行|有问题|没生效",
        ),
    )
]
_CARRY_ON = re.compile(r"\W*(?:ok\w*\W+|sorry\W+)?(?:continue|go on|go ahead|proceed|resume|yes|继续)")


def own_words(text: str) -> str:
    """The start of a message, without the code and output pasted into it."""
    return _PASTED.sub("", text[:_READ].strip()).strip().replace("’", "'")


def is_refusal(text: str) -> bool:
    """A host's note that the user stopped the agent or turned down its call."""
    return bool(_REFUSED.search(text, 0, 120))


def cue(text: str, stopped: str = "") -> str:
    """Why `text` is a correction, or nothing. `stopped` is how the user has just stopped the agent."""
    words = _CONTRACTED.sub(r"\1n't", _QUOTED.sub("x", own_words(text)).lower())
    found = {stopped: 1} if stopped and not _CARRY_ON.match(words) else {}
    for name, weight, pattern in _CUES:
        if name not in found and pattern.search(words, 0, weight * _OPENING):
            found[name] = weight
    return "+".join(found) if sum(found.values()) >= 2 else ""


class Listener(Struct):
    """Keeps what surrounds a human's message."""

    acted: bool = False
    """The agent has done something that could be corrected."""
    asked: bool = False
    """Its last words were a question, to which "no" is an answer."""
    stopped: str = ""

    def add(self, moment: Moment) -> str:
        """The cue, if this is a human's message that corrects the agent."""
        event = moment.event
        if isinstance(event, Boundary):
            if event.reason == "interrupt":
                self.stopped = self.stopped or "interrupt"
            elif event.reason in ("new", "reset"):
                self.acted, self.asked, self.stopped = False, False, ""
        elif not isinstance(event, Message):
            pass
        elif event.origin == "model":
            self.acted, self.stopped = True, ""
            self.asked = not moment.calls and event.text.rstrip().endswith(("?", "？"))
        elif event.origin == "human" and not event.aside:
            found = cue(event.text, self.stopped)
            answers = self.asked and found == "refusal"
            self.asked, self.stopped = False, ""
            return found if self.acted and not answers else ""
        elif moment.result:
            if (moment.result.is_error or len(moment.result.text) < 200) and is_refusal(moment.result.text):
                self.stopped = "rejection"
        elif event.origin == "harness" and is_refusal(event.text):
            self.stopped = self.stopped or "interrupt"
        return ""
