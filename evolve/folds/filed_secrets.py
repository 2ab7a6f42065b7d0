"""Finds credentials in data, where the name that gives one away stands apart from it."""

import re
from collections.abc import Iterator
from functools import lru_cache

from evolve import regex
from evolve.folds.credentials import Span, is_secret_under, kind_of

_CLUES = ("pass", "pw", "pin", "secret", "token", "key", "credential", "密码")

_ARGUMENTS = regex.lazy(
    r"""\(\s{0,20}+(?:\w{1,30}, ?)?\\?(["'])(?P<name>[\w.-]{2,60}+)\\?\1,\s{0,20}+"""
    r"""\\?(["'])(?P<value>[^\n]{1,200}?)\\?\3(?:, ?\w{1,5})?\s{0,20}+\)"""
)
_ENTRY = regex.lazy(
    r"""(?:[Nn]ame|[Kk]ey)\\?["']? ?[:=] ?\\?["']?(?P<name>[\w./-]{2,100}+)\\?["']?,?(?:\s|\\n){0,60}+"""
    r"""\\?["']?[A-Za-z]{0,9}[Vv]alue\\?["']? ?[:=] ?\\?(?P<quote>["'])?"""
    r"""(?P<value>(?(quote)[^\n]{1,200}?(?=\\?(?P=quote))|[^\s,}\\]{1,200}))"""
)
"""`name: …` and then `value: …`, in YAML, JSON or XML's attributes."""
_PGPASS = regex.lazy(
    r"""(?m)(?:^|(?<=[\s"'→]))(?:[A-Za-z][\w.-]{0,99}+|\d{1,3}(?:\.\d{1,3}){3}|\*):(?:\d{4,5}|\*)"""
    r""":(?:[A-Za-z][\w-]{0,62}+|\*):(?:[A-Za-z][\w.@-]{0,62}+|\*)"""
    r""":(?P<value>(?:[^\s:"'\\]|\\[:\\]){4,200}+)(?![^\s"'\\])"""
)
_PORT = regex.lazy(r":(?:\d{4,5}|\*):")
"""A quick first test for such a line."""
_COOKIES = regex.lazy(r"""(?i)cookie\\?["']?: ?\[?\\?["']?(?P<pairs>[^\n"'`]{1,4000})""")
_COOKIE = regex.lazy(r"(?<![^\s;])(?P<name>[\w.-]{1,60}+)=(?P<value>[^\s;,\\]{6,})")
_LOGS_IN = regex.lazy(r"(?i)sess|sid$|auth|token|jwt|remember|login")

_BORDERS = "|│┃\t,;"
_CELLS = {
    border: regex.lazy(rf'(?:^|(?<=[{border}]))(?: *+"(?:[^"]|"")*+"|\\\||[^{border}])*+')
    for border in _BORDERS
}
_TITLE = regex.lazy(r"(?:\d++[\t→:])?(?:[\w#][\w()/#.-]{0,40}+ ?){0,4}+")
"""The first may have a line's number before it."""
_RULE = regex.lazy(r"[-=+|:\s\u2500-\u257f]+")
_LONGEST_HEADER = 1000
_ORDINARY = {
    "pass": regex.lazy(r"\d+/\d+(?:\(.*\))?|[\d,]+(?:\.\d+)?%|\d{4}-\d\d-\d\d"),
    "token": regex.lazy(r"(?:[a-z]+[-./]){1,2}\d{1,3}"),
}
"""By a title with another sense, what it then stands over: the scores of tests, or the names in a design."""

_SECRET = (
    r"\b[^.?!\n]{0,80}?\b(?:pass(?:word|phrase|code)|pin|token|secret|api key)\b"
    r"(?! (?:reset )?(?:form|field|page|screen|flow|policy|limit|count)s?\b)"
)
_ASKS = regex.lazy(
    r"(?i)\b(?:what|need|enter|provide|send|give|paste|tell|share|type|(?:you|not|\w+n['’]t) have|have not?)"
    rf"{_SECRET}|\bpassword(?=[?:])|密码|口令|密钥"
    # To report on one asks for it, unless a question about something else follows.
    rf"|\bhave{_SECRET}(?![^.?!\n]*[.!\n](?:(?!\b(?:it|one|that|another|value|yours)\b)[^?])*\?)"
)
_CHOOSES = regex.lazy(r"(?i)\b(?:should|shall|which|where|how|want me)\b| or |还是|是否|哪")
_BARE = regex.lazy(
    r"""(?i)\s*+(?:(?:ok|yes|sure|it['’]?s|it is|use|try|here(?: you go)?)[,:]? |是){0,2}"""
    r"""["'`]?(?P<value>[!-~]{4,200}?)["'`]?\.?(?:, [^\n]{1,80})?\s*+"""
)
_NO_ANSWER = regex.lazy(
    r"(?i)(?:yes|yeah|okay|sure|nope|skip|done|stop|wait|cancel|continue|proceed|thanks|sorry|later|retry"
    r"|dunno|what|why|next|please|good|great)\W*"
)
LONGEST_ANSWER = 300
"""Characters. A longer message is no bare answer."""


def in_a_line(text: str) -> Iterator[Span]:
    """Those whose name is close by: in a call's arguments, an entry of a list, `.pgpass` or a cookie."""
    lower = text.lower()
    for pattern in (_ARGUMENTS, _ENTRY) if _may_name_one(lower) else ():
        for match in pattern.finditer(text):
            if (kind := kind_of(match["name"])) and is_secret_under(kind, match["value"]):
                yield match.span("value")
    for match in _PGPASS.finditer(text) if _PORT.search(text) else ():
        if is_secret_under("password", match["value"]):
            yield match.span("value")
    for header in _COOKIES.finditer(text) if "cookie" in lower else ():
        for match in _COOKIE.finditer(header["pairs"]):
            if _LOGS_IN.search(match["name"]) and is_secret_under("token", match["value"]):
                yield header.start("pairs") + match.start("value"), header.start("pairs") + match.end()


@lru_cache(maxsize=1)  # each excerpt of a long result asks again
def in_tables(text: str) -> tuple[Span, ...]:
    """The cells under a title such as "password", however far below it."""
    if not _may_name_one(text.lower()):
        return ()
    spans, start = list[Span](), 0
    border, width, columns = "", 0, dict[int, tuple[str, str]]()
    for line in text.split("\n"):
        if not (columns and _RULE.fullmatch(line)):
            cells = list(_CELLS[border].finditer(line)) if columns else []
            if cells and len(cells) == width:
                for number, (title, kind) in columns.items():
                    value = _content(cells[number])
                    is_ordinary = title in _ORDINARY and _ORDINARY[title].fullmatch(value)
                    if " " not in value and not is_ordinary and is_secret_under(kind, value):
                        first = start + line.index(value, cells[number].start())
                        spans.append((first, first + len(value)))
            else:
                border, width, columns = _header(line)
        start += len(line) + 1
    return tuple(spans)


def _may_name_one(lower: str) -> bool:
    return any(map(lower.__contains__, _CLUES))


def _header(line: str) -> tuple[str, int, dict[int, tuple[str, str]]]:
    """What parts its cells, how many they are, and the title and kind of each column of secrets."""
    if len(line) <= _LONGEST_HEADER and _may_name_one(line.lower()):
        for border in filter(line.__contains__, _BORDERS):
            titles = [_content(cell) for cell in _CELLS[border].finditer(line)]
            # Code lists its names with a space after each comma, or ends the line with one.
            is_code = border in ",;" and (f"{border} " in line or not titles[-1])
            if not is_code and all(map(_TITLE.fullmatch, titles)):
                kinds = enumerate(kind_of(title.replace(" ", "_")) for title in titles)
                return border, len(titles), {n: (titles[n].lower(), kind) for n, kind in kinds if kind}
    return "", 0, {}


def _content(cell: re.Match[str]) -> str:
    return cell[0].strip().strip("\"'`*")


def in_answer(reply: str, question: str) -> Iterator[Span]:
    """A reply that is little more than one word, if the message before it ended by asking for a secret."""
    bare = len(reply) <= LONGEST_ANSWER and _BARE.fullmatch(reply)
    ending = question[-LONGEST_ANSWER:]
    if bare and (asks := _ASKS.search(ending)) and not _NO_ANSWER.fullmatch(value := bare["value"]):
        is_choice = value.isalpha() and _CHOOSES.search(ending, max(asks.start() - 40, 0))
        if not is_choice and is_secret_under("password", value):
            yield bare.span("value")
