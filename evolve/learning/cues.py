"""The wordings that mark a correction. They are matched in lower case, with "do not" as "don't"."""

import re
from typing import NamedTuple

_FILLERS = (
    r"(?:(?:ok(?:ay)?|oh|ah|hm+|uh+|um+|well|yeah|yes|so|and|also|hey|sorry|please|like)\b\W{0,4}){0,3}"
)
_HARMLESS = r"(?:worry|forget|hesitate|know|mind|care|bother|stop)"


class _Cue(NamedTuple):
    opening: str = ""
    """At the start of the message, after any fillers."""
    english: str = ""
    """At the start of any word."""
    chinese: str = ""


class _Cues:
    def __init__(self, **cues: _Cue) -> None:
        self._each = {name: self._compile([cue]) for name, cue in cues.items()}
        self._any = self._compile(list(cues.values()))

    def found(self, text: str) -> list[str]:
        if not self._match(self._any, text):  # most messages, in one pass
            return []
        return [name for name, patterns in self._each.items() if self._match(patterns, text)]

    @staticmethod
    def _compile(cues: list[_Cue]) -> tuple[str, str, str]:
        opening, english, chinese = ("|".join(filter(None, part)) for part in zip(*cues, strict=True))
        return opening and f"{_FILLERS}(?:{opening})", english and f"(?<![a-z])(?:{english})", chinese

    @staticmethod
    def _match(patterns: tuple[str, str, str], text: str) -> bool:
        # `re` compiles each on first use, which keeps that cost out of every process's start.
        opening, english, chinese = patterns
        return bool(
            (opening and re.match(opening, text))
            or (english and re.search(english, text))
            or (chinese and not text.isascii() and re.search(chinese, text))
        )


STRONG = _Cues(
    refusal=_Cue(
        r"(?:no+(?:pe)?|nah)(?:\s?[,.!:;—-]|\s?$"
        r"|\s(?:i|we|you|it|they|that|this|the|not|no|don|use|just|let|please|wait)(?:'?(?:s|t|re|m))?\b)"
        r"(?!\W{0,3}(?:thank|that's (?:all|it|fine|ok)|it's (?:fine|ok)|all good|looks good))",
        chinese=r"^(?:不对|不是|不行|错了|不不|不[，,。！!]|停[，,。！!下]|等等|等一下)",
    ),
    halt=_Cue(
        r"(?:wait|stop|hold on|hang on)(?: for)?(?: a \w+)?\s?(?:[,.!—-]|$)|stop \w+ing\b"
        r"|not (?:that|this|like|quite|really|exactly|there|here|the|those)\b"
    ),
    wrong=_Cue(
        r"wrong\b|incorrect\b",
        r"(?:that|this|it)(?:'s| is| was| looks| seems) (?:\w+ )?(?:wrong|incorrect|backwards|horrible)"
        r"|(?:that|this|it)(?:'s not| isn't| wasn't) (?:\w+ )?(?:right|correct|true|what|how|it\b|the )"
        r"|the wrong \w|not what (?:i|we)\b|doesn't (?:look|seem|sound) right"
        r"|something(?:'s| is) (?:wrong|off)"
        r"|you(?:'re| are) (?:wrong|not (?!sure)|missing|confus|overc)|you have (?:old|outdated|stale)\b",
        r"[搞弄写改解用做说放删看]错|[这那]样?不对|(?<!是)不是(?:这|那|让你|要你|叫你|我)|理解有误|不符合",
    ),
    restated=_Cue(
        r"(?:but )?again[,:]",
        r"i (?:\w+ )?(?:said|told you|asked (?:you|for)|meant|didn't (?:ask|say|mean|want|tell))\b"
        r"|i actually want|as i mentioned|how many times (?:do|have) i\b|i thought (?:we|you|it|i)\b",
        r"我(?:刚才|之前|已经|不是|都)?说(?:的是|过|了)|我的意思是|我要的是|我没有?[让叫说要]|谁让你",
    ),
    blame=_Cue(
        english=r"you (?:\w+ )?(?:forgot|missed|broke|ignored|misunderstood|misread|skipped|overwrote)\b"
        r"|you(?<!if you) (?:didn't|haven't|shouldn't|weren't|were supposed|should have|keep \w+ing)\b"
        r"|why (?:\w+ ){0,2}(?:did|do|are|would|were|have|didn't|don't|aren't) you\b|why you\b",
        chinese=r"你(?:怎么(?!看|想|样)|为什么|为啥|又|还是|忘|漏|没|不应该|不该)|为什么要|漏了|漏掉",
    ),
    undo=_Cue(
        english=r"(?:undo|revert|roll ?back)(?: (?:that|this|it|th[eo]se|your|the)\b|\W{0,2}$|[,.])"
        r"|(?:change|put|move|switch|set) (?:\w+ ){1,2}back\b|back (?:\w+ )?to (?:how|the way|what) ",
        chinese=r"(?:撤销|撤回|还原|回滚|回退)(?!功能|按钮|方案|机制)|改回|恢复原",
    ),
    unfixed=_Cue(
        english=r"still (?:\w+ )?(?:not|no|fail\w*|broken|wrong|doesn't|isn't|can't|the same|see\w*"
        r"|get\w*|got|show\w*|happen\w*|crash\w*|missing|error\w*)\b(?! sure)|same (?:error|problem|issue)\b"
        r"|(?:that|this|it) (?:(?:didn't|doesn't) (?:work|help|fix)|(?:did |does |is )?still)",
        chinese=r"还是(?:不|没|报错|错|有问题|失败|一样)|(?:仍然|依然|依旧)(?:不|没|报错|失败)|又(?:报错|失败)",
    ),
    contrast=_Cue(
        r"instead of\b",
        r"(?:use|using|run|it's|should be|want|prefer)\b[^.?!\n]{1,60}(?:, not|, never| and not) (?!sure)"
        r"|we (?:don't|never) use\b|use (?:\S+ ){1,3}(?:not|instead|rather than)\b",
        r"而不是|(?<!是)不是[^。？\n]{1,30}[，,而]是",
    ),
    prohibition=_Cue(
        rf"(?:don't|never|always) (?!{_HARMLESS})\w",
        r"(?:from now on|in (?:the )?future|next time),? (?:please|always|never|don't|use|run|ask|make|keep)",
        r"(?:不要|(?<![分区特识类级])别|不能|不许|不准)再?(?:使?用|改|动|删|加|写|提交|直接)"
        r"|^请?你?(?:不要|别)(?!担心|客气|忘|急|的|人)|(?:以后|下次|今后)(?:都|请|要|不|别|记得|一律)",
    ),
    dislike=_Cue(
        r"feel like it should",
        r"(?:i|we) don't (?:think (?:i|we) )?(?:really )?(?:want|like)\b|don't see the point|we don't need\b"
        r"|i (?:feel like|think) (?:it|this|that) should\b|over-?(?:kill|engineer)|wtf\b|idiot\b"
        r"|(?:is|that's|it's|way) too? (?:much|long|verbose|complex|complicated)\b|what the (?:hell|fuck)",
        r"太(?:复杂|啰嗦)",
    ),
    doubt=_Cue(
        r"isn't (?:your|this|that)\b",
        r"why (?:would|do|did|are) (?:we (?!not)|there)|shouldn't (?:it|we|this|that|the|there)\b"
        r"|how about you\b|(?:can't|couldn't) we (?:not )?(?:just|simply)\b",
    ),
)
"""One of these makes a correction."""

WEAK = _Cues(
    prohibition=_Cue(
        english=rf"(?<!i )(?<!we )(?<!they )(?:don't|never|always) (?!{_HARMLESS})\w",
        chinese=r"不要|不用|不需要|必须",
    ),
    objection=_Cue(r"(?:but|actually|technically|hm+)\b(?! not sure)|但|可是|不过|其实"),
    question=_Cue(
        english=r"(?:can't|couldn't|isn't|aren't|doesn't|didn't|wouldn't) (?:we|you|that|it|this)\b"
        r"|why\b(?! not)",
        chinese=r"为什么|怎么又|(?<!是)不是[^。\n]{1,30}吗",
    ),
    tag=_Cue(english=r"no\?|right\?"),
    contrast=_Cue(english=r"instead\b|rather\b|(?<=[,;] )not \w", chinese=r"改成|改用|换成"),
    norm=_Cue(
        english=r"should\b(?! (?:i|we|be (?:fine|ok|good)))|needs to\b|must\b|supposed to\b", chinese=r"应该"
    ),
    dislike=_Cue(
        english=r"too \w|i don't think\b|unnecessary\b|not (?:needed|necessary)\b", chinese=r"没必要|多余"
    ),
    recalled=_Cue(english=r"again\b|already\b|as before\b", chinese=r"已经"),
    fault=_Cue(
        english=r"(?:doesn't|didn't|not|isn't) work|broken?\b|is missing\b|wrong\b",
        chinese=r"(?<!对)不对|(?<!行)不行|(?<!没)有问题|没生效",
    ),
)
"""It takes two of these, or one after the user has stopped the agent."""
