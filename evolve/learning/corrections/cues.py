"""The ways in which people tell an agent that it went wrong, and what each is worth.

Patterns are matched against `wording.asserted`: lower case, a sentence a line, "do not" as "don't".
"""

import re
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from evolve.learning.corrections.sieve import Sieve

SURE = 2
"""The weight that makes a correction."""
_LEAD = 160
"""A lesser cue counts only in this many characters of the first two sentences."""

_CLAUSE = r"(?:^|(?<=[,;:-] )|(?<=but )|(?<=actually ))"
_ASK = r"(?:(?:can|could|would) (?:you|we) |let's |please |just |actually |maybe )*"
_ADVERB = r"(?:(?:\w+ly|just|still|even|also|already|all|now|a bit|kinda|kind of|quite|very|way|so) )?"
_IS = r"(?:'s|'re| is| are| was| were| looks?| seems?| feels?| sounds?)"
_ISNT = r"(?:'s not|'re not| isn't| aren't| wasn't| (?:doesn't|don't) (?:look|seem|feel|sound))"
_IT = r"(?:it|that|this|th[eo]se|they)"
_WORK = r"(?:change|edit|fix|commit|patch|refactor|update|version|code|solution|test)(?:e?s)?"
_HARMLESS = r"(?:worry|forget|hesitate|know|mind|care|bother|stop|remember|have|happy|glad|good|nice)"
_WELCOME = (
    r"(?:ask|answer|mention|suggest|propos|recommend|describ|explain|list|not|offer|want|fix|solv|resolv|work"
    r"|help|pass|nail|finish|sav|look|seem|sound|clear|plann|outlin|identifi|clarifi)ed"
)
_NOT_ZH = r"(?:(?<!要)不要|(?<![分区特识类级性个告])别(?![的人处名])|不许|不准|禁止)"


class _Cue(NamedTuple):
    name: str
    weight: int
    examples: tuple[str, str]
    """One for each pattern, which the tests run."""
    english: str
    """Matched from the start of a word."""
    chinese: str


_CUES = (
    _Cue(
        "refusal",
        2,
        ("No, the other file", "不对，是另一个文件"),
        r"\A(?:no+(?:pe)?|nah)(?=\W*$| ?[,:;—-]"
        r"| (?:i|we|you|it|they|that|this|the|there|not|no|don't|use|just|let|please|wait|keep|do|but)\b)"
        r"|^not (?:that|this|like|quite|really|exactly|there|here|the|those|what)",
        r"\A(?:不对|不是(?!很|太)|不行|错了|不不|不(?:[，,]|$))",
    ),
    _Cue(
        "halt",
        2,
        ("Hold on", "停，先看看日志"),
        r"\A(?:wait|stop|hold (?:on|up)|hang on|whoa)"
        r"(?! (?:for(?! a (?:sec|min|mom))|until|till|the|when|after|and|all|\d))"
        rf"|{_CLAUSE}{_ASK}(?:stop|quit) \w+ing",
        r"\A(?:停(?!止|用|掉)|等等(?!再)|等一?下[，,]|慢着|打住|住手)",
    ),
    _Cue(
        "wrong",
        2,
        ("That's the wrong branch", "你搞错了"),
        r"^incorrect|there(?:'s| is) no such|the opposite of"
        rf"|^wrong|\w++{_IS} {_ADVERB}(?<!what's )(?<!what is )(?:wrong|incorrect(?:ly)?|backwards|inaccurate"
        r"|mistaken|misleading|false(?=$|,))|(?<!for )the wrong"
        rf"|\w++{_ISNT} {_ADVERB}(?:right|correct|true|accurate|what|how"
        rf"|the (?:right|point|way|one|issue|problem))"
        rf"|{_IT}{_ISNT} {_ADVERB}(?:it|the|good|ok|enough|going to)|not what (?:i|we)"
        rf"|don't think (?:{_IT}|you)|makes no sense|n't make sense",
        r"[搞弄写改解用做说放删看算记找选][错反]|(?<!对)不对(?![称齐外应])|不正确|有误|不符"
        r"|(?<![报出没不犯我])错了|没有这个|[跟和与]我[要说想]的不"
        r"|(?<!是)不是(?:这|那|让你|要你|叫你|我)",
    ),
    _Cue(
        "restated",
        2,
        ("I said to keep the header", "我说过保留标题"),
        rf"^again(?=[,:])|i(?:'ve| have)? {_ADVERB}(?:said|told you|asked|meant|(?<!what i )wanted"
        rf"|was (?:talking|asking|referring))"
        r"|i (?:didn't|never) (?:ask|say|said|mean|want|tell|told|approve|agree)\w*"
        r"|what i (?:mean|want) is|i actually want"
        r"|how many times (?:do|have) i|i thought (?:we|you|it|i)|who (?:told|asked|said)|we agreed"
        r"|no(?:body| one) (?:asked|told|said)|^(?:re-?read|read (?:\w+ ){1,3}again)",
        r"我(?:刚才|之前|已经|不是|都)?(?:说|讲)(?:的是|过|了)|我的意思|我(?:想?要|指|问)的是"
        r"|我没有?[让叫说要]|谁[让叫]你"
        r"|(?:不是|都|跟你)说[了过]|说了多少|我是[说让想]|我只是?[让叫要]你",
    ),
    _Cue(
        "blame",
        2,
        ("You forgot the migration", "你忘了迁移"),
        rf"you(?:'ve| have)? {_ADVERB}(?:forgot\w*|missed|broken?|ignored|mis(?:understood|read|\w+ed)"
        rf"|skipped"
        r"|overwr\w+|(?:messed|screwed|mixed|fucked) \w+|made \w+ up|hallucinated|lied|left out|only \w+ed"
        r"|didn't|haven't|weren't|shouldn't|never|were supposed|should(?: have|'ve)|keep \w+ing"
        r"|did \w+ again)"
        rf"|you(?:'re| are) {_ADVERB}(?:not (?!sure)\w+|missing|confus\w+|over\w+ing|still|supposed)"
        rf"|you aren't"
        r"|why (?:\w+ ){0,3}(?:did|do|are|would|were|have|\w+n't) you|why you"
        rf"|(?:your|that) (?:\w+ )?{_WORK} (?:broke|breaks|caused|introduced|fails?|\w+n't)"
        r"|you (?:said|claimed|told me)[^\n]{1,80}but|did you (?:even|actually|really)"
        # People seldom open by telling the agent what it did, unless they mind.
        rf"|\A(?:you(?:'ve| have)?|that) {_ADVERB}(?!{_WELCOME})\w+[^e]ed(?= \w)"
        r"(?![^\n]*(?:thank|nicely|well|great|perfect|earlier))"
        r"|\Ayou (?:\S+ ){1,6}again$|you can't (?:use|just)",
        r"你(?:怎么(?!看|想|样)|为什么|为啥|为何|干嘛|咋|又|还是|忘|漏|根本|(?:好像|并)?没(?!问题|事|空)|不应该|不该|只[改做写加])"
        r"|为(?:什么|啥)[要把又]|怎么[把又][^，\n]{1,20}了|漏了|漏掉|遗漏|被你|[瞎乱][改编写说加删]|[改弄搞]坏",
    ),
    _Cue(
        "undo",
        2,
        ("Revert that", "请撤销"),
        rf"(?:{_CLAUSE}|(?<=and )){_ASK}(?:undo|revert|roll ?back|scratch that|start over)"
        r"(?! (?:button|feature|stack|history|command)\b)"
        r"|(?:change|put|move|switch|set|roll|add) (?:\S+ ){1,3}back(?! (?:up|off|button))"
        r"|bring (?:\w+ )?back"
        r"|back to (?:the )?(?:old|previous|original|using)|(?:how|the way) (?:it was|they were)",
        r"(?:^|[，,先请你]|把[^，\n]{1,15})(?:撤销|撤回|还原|回滚|回退)|[改换加放变退]回"
        r"|恢复(?:原|成|到之前)|^重[来做写]\W*$",
    ),
    _Cue(
        "unfixed",
        2,
        ("Still failing", "还是不行"),
        rf"(?<!what's )(?<!is )still {_ADVERB}(?:not|no|\w+n't|the same|see\w*|get\w*|got|show\w*"
        rf"|happen\w*)(?! sure)"
        rf"|(?<!what's )still {_ADVERB}(?:fail\w*|broken|wrong|crash\w*|missing|error\w*)"
        r"|same (?:error|problem|issue|failure|bug)|nothing (?:has )?(?:changed|happen\w+)"
        r"|no (?:change|difference|luck)"
        rf"|{_IT} {_ADVERB}(?:\w+n't|not) (?:work|help|fix|solve|change)\w*|it's not working"
        rf"|^(?:\w+n't|not) work\w*"
        rf"|^{_IT}(?:'s| is| are| did| does)? still(?! work| pass| fine| ok)"
        rf"|(?:{_IT}{_IS}|it|even|got) worse",
        r"(?:还是|仍然|依然|依旧|仍旧)(?:不|没|会|无法|报|错|有问题|失败|一样|老样|这样|原来|旧)|还是?在?报错"
        r"|又(?:报错|失败|出|挂|坏)|同样的(?:错|问题)|^没用(?![到过的])|没有?(?:效果|变化|解决|改好|修好)",
    ),
    _Cue(
        "contrast",
        2,
        ("Use pnpm, not npm", "用 pnpm 而不是 npm"),
        r"\Ainstead|\w++(?:,| and) (?:not|never) (?!sure|yet|bad|just|only|too|that)\S+(?: \S+){0,4}$"
        rf"|{_CLAUSE}{_ASK}use (?:\S+ ){{1,4}}(?:not|instead|rather than)"
        r"|we (?:don't|never|only|always) use|^(?:we|this (?:repo|project|codebase)) uses?",
        r"(?:项目|仓库|我们都|我们只)里?(?:统一|[都只是])?使?用(?!户|例)|而不是|而非"
        r"|(?<!是)不是[^。？\n]{1,30}[，,而]是|是[^，\n]{1,20}[，, ]不是(?![吗么])"
        r"|用[^，\n]{1,20}[，,](?:不要|别)",
    ),
    _Cue(
        "prohibition",
        2,
        ("Don't touch the lockfile", "不要改锁文件"),
        rf"\A(?:don't|never|always) (?!{_HARMLESS})\w+|^let's not|^no more \w+ing"
        r"|\Aleave (?:\S+ ){1,5}(?:alone|as is)|\Anot (?:in|on|with)(?! a (?:hurry|rush))"
        r"|\Ano need (?:for|to)(?! apolog| worry| hurry| rush| ask| wait)"
        r"|from now on|(?:^in (?:the )?future|^next time|going forward),? (?:please|always|never|don't|use"
        r"|run|ask)",
        rf"^(?:请|你|先|能不能|千万){{0,2}}{_NOT_ZH}(?!担心|客气|忘|急|着急|紧)"
        rf"|{_NOT_ZH}(?:再|总|老|每次|随便|擅自)"
        r"|(?:^|[，,])(?:以后|下次|今后)(?!再)|不应该|不该|这里不能",
    ),
    _Cue(
        "dislike",
        2,
        ("This is overkill", "太复杂了"),
        rf"{_CLAUSE}(?:(?:i|we) {_ADVERB}don't (?:think (?:i|we) )?{_ADVERB}(?:want|like)|we don't need)"
        r"|i(?:'d| would)? (?:rather|prefer (?:if|you|that|not|(?:\S+ ){1,4}over))"
        r"|i want (?:\w+ ){1,2}to (?:not|never|stop)|\Atoo (?!bad)\w+"
        rf"|\A(?:\w+ ){{0,3}}\w+{_IS} {_ADVERB}(?:too \w+|a hack|hacky|ugly|bad|horrible|terrible|awful"
        rf"|stupid|silly|a mess|useless)"
        r"|over-?(?:kill|engineer\w*|complicat\w*)|too (?:verbose|complex|complicated)|wtf|ffs|ugh"
        r"|what the (?:hell|fuck|heck)|i disagree",
        r"太(?:复杂|啰嗦|丑|乱|麻烦)|过度设计|不喜欢|不满意|难看|什么鬼|搞什么|多此一举|画蛇添足",
    ),
    _Cue(
        "doubt",
        2,
        ("Shouldn't we test it first?", "你确定吗"),
        rf"{_CLAUSE}(?:shouldn't|isn't|aren't|didn't|wasn't|weren't) (?:i|it|we|you|this|that|th[eo]se|the"
        rf"|there)"
        r"|(?:can't|couldn't) (?:we|you) (?:not )?(?:just|simply)|^(?:are )?you sure"
        r"|why (?:would|do|did|are) we(?! not)",
        r"你确定|难道|(?<!是)不是[^。\n]{1,30}[吗么]",
    ),
    # "But how" and "but what" only ask for more.
    _Cue(
        "objection",
        2,
        ("But the server is remote", "但是服务器在远端"),
        r"\A(?:yes,? )?but(?! (?:how|what|where|when|first|before|not sure))",
        r"\A(?:但是|可是)",
    ),
    # Each of the rest is as common in a new request.
    _Cue(
        "fault",
        1,
        ("The button doesn't respond", "按钮没反应"),
        r"(?<!i )(?<!we )(?<!you )(?:(?<=\w )(?<!and )(?<!but )don't"
        r"|doesn't|didn't|isn't|aren't|won't|(?<='s )not) (?!have to|need"
        r"|matter|a (?:problem|big deal)|bad|urgent)\w+"
        r"|(?:is|are|'s) (?:\w+ )?(?:missing|gone|empty|off|cut off|failing|stuck)|broken?|fails|failed"
        r"|crashe[sd]"
        r"|i (?:don't|can't) see|i(?:'m)? (?:get|got|getting) (?:an? |this )?(?:\w+ )?error|no longer|wrong",
        r"(?<!行)不行|(?<![没有])有(?:问题|bug)|[不没](?:生效|显示|工作|反应|起作用)|不起来|不出来"
        r"|[打点用跑][不][开了通]|(?:编译|测试|通)不过|少了"
        r"|(?<![不没])报错|失败了|[崩挂坏乱]了|白屏|崩溃|不见了|没了",
    ),
    _Cue(
        "aftermath",
        1,
        ("Now it hangs", "改完就卡住"),
        rf"^now (?:it|the|i|there|nothing|all)\b(?! same| want| need|'d)"
        rf"|(?:after|since) (?:your|that|this|the last)"
        rf"|your (?:\w+ )?{_WORK}|you(?:'ve| have)? {_ADVERB}(?:\w+[^e]ed|wrote|made|put|did|left)"
        r"|you(?:'re| are) \w+ing|any ?more|still",
        r"刚才|刚刚|改完|改了之后|你(?:写|改|加|给|做|生成)的|你把|反而|根本",
    ),
    _Cue(
        "prohibition",
        1,
        ("Remove the banner", "把横幅去掉"),
        rf"(?:{_CLAUSE}|(?<=and )|(?<=please ))(?:don't|never|always|avoid) (?!{_HARMLESS})\w+"
        r"|^(?:just|only|keep|leave|remove|drop|get rid|use)|(?<=, )(?:just|remove|drop)|(?<=actually, )use",
        rf"{_NOT_ZH}(?!忘)|(?<!用)不用|必须|去掉|删掉|就行|就好|直接",
    ),
    _Cue(
        "objection",
        1,
        ("Actually the port is 80", "其实端口是 80"),
        r"^(?:but|actually|technically|however|i mean)|\Ahuh|\A(?:\w+,? ){1,2}but"
        rf"|^(?:i )?(?:think|feel like|believe) (?:{_IT}|you)",
        r"^(?:但|可是|不过|其实)|明明",
    ),
    _Cue(
        "question",
        1,
        ("How come it takes a minute?", "为什么这么慢"),
        r"\w+n't (?:we|you|that|it|this)(?=[^\n]*\?)|why(?! (?:the \w+ )?not)|no(?=\?)|how come",
        r"为什么|为啥|怎么(?:又|还|没|不|会)",
    ),
    _Cue(
        "contrast",
        1,
        ("A table would do instead", "改成表格"),
        r"instead|rather|prefer|(?<=[,;] )not (?!sure)\w+",
        r"改成|改用|换成",
    ),
    _Cue(
        "norm",
        1,
        ("The total should have tax in it", "总价应该含税"),
        r"should(?:n't)?(?! (?:i|we|be (?:fine|ok|good)))|needs to|must|supposed to"
        r"|i(?: would|'d)? expect\w*",
        r"应该|应当|本来",
    ),
    _Cue(
        "excess",
        1,
        ("The wrapper is redundant", "这层封装多余"),
        r"too (?!bad)\w+|i don't think|unnecessary|redundant|pointless|(?:not|\w+n't) (?:needed|necessary)"
        r"|no need",
        r"没有?必要|多余|不需要|太(?![好棒])[^，\n]{1,4}了",
    ),
    _Cue(
        "moving on",
        -1,
        ("Now add a footer", "再加一个页脚"),
        r"\A(?:(?:now|next|then|can you|could you|can we|let's),? )*(?:add|write|create|implement|build"
        r"|explain"
        r"|review|generate|what|how(?! about| come)|do you think|should (?:i|we))"
        r"|\A(?:great|perfect|nice|awesome|cool|thanks|looks good|lgtm|yes)(?![^\n]{0,30}(?:\n|, | )but)",
        r"\A(?:再|请|帮我|接下来)*(?:写|加|添加|新增|实现|创建|解释|生成)|\A(?:很好|不错|谢谢)",
    ),
)


_PATTERNS = [
    (cue, pattern)
    for cue in _CUES
    for pattern in (rf"(?:\A|[^a-z'])(?:{cue.english})(?:$|[^a-z])", cue.chinese)
    if pattern
]


@cache
def _sieve() -> "Sieve":
    """Made on first use, which keeps that cost out of every process's start."""
    from evolve.learning.corrections.sieve import Sieve

    return Sieve(pattern for _, pattern in _PATTERNS)


def cues_in(words: str) -> dict[str, int]:
    """The weight of each kind of cue in what a message asserts."""
    lead = "\n".join(words[:_LEAD].split("\n")[:2])
    found: dict[str, int] = {}
    for text, sure in ((words, True), (lead, False)):
        for cue, pattern in map(_PATTERNS.__getitem__, _sieve().possible(text)):
            if (cue.weight == SURE) == sure and cue.name not in found and re.search(pattern, text, re.M):
                found[cue.name] = cue.weight
    return found
