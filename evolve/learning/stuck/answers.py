"""Tells guesses that all get one answer from a batch whose items all go the same way."""

from evolve import regex
from evolve.folds.shell import only_looks
from evolve.folds.timeline import Call
from evolve.learning.volatile import output

_TELLING = 6
"""Words. A shorter answer, such as "active", can be true of many things."""
_ENDS = 300
_UNSURE = 0.5
"""For an answer that may be only what the tool always says."""

_WRAPPING = regex.lazy(r'<[^<>]{1,200}>|"\w{1,40}":|\\n|(?i:(?:exit|return) ?code|no (?:output|content))')
_WORD = regex.lazy(r"[\u3040-\u9fff]{2}|[^\W\d]{2,}")
_URL = regex.lazy(r"(https?://[^\s\"'?#]{1,300})(?:[?#]([^\s\"'\\]{3,300}))?")
_CHANGES = regex.lazy(
    r"(?i)(?<![a-z])(?:add|append|insert|post|put|reply|save|send|set|write|edit|delete|remove|move"
    r"|mark|close)"
    r"|create|update|comment|upload|write|patch"
)
_ASKS = regex.lazy(r"(?i)(?<![a-z])(?:get|list|find|ask)|fetch|search|query|lookup|retrieve|scrape")
_SENDS = regex.lazy(r" -X ?(?:POST|PUT|PATCH|DELETE)| (?:-d|--data\S*|--json) |\"method\": ?\"(?i:p|d)")
_WENT_WELL = regex.lazy(
    r"(?i)(?<!not )(?<!n't )\b(?:ok|success\w*|succeeded|done|pass(?:ed|es)?|true|valid|clean|healthy"
    r"|completed?|finished|(?:cre|upd)ated|added|saved|sent|written|deleted|removed|applied|accepted"
    r"|queued|started|recorded|unchanged|installed|up.to.date|nothing to"
    r"|(?:no|0) (?:\w+ )?(?:issues|errors|problems|vulnerabilities))\b|✓|✔|成功|完成|通过"
)
_TURNED_AWAY = regex.lazy(
    r"(?i)\b(?:wrong|incorrect|invalid|denied|forbidden|unauthori[sz]ed|try again|captcha"
    r"|nothing happens|can(?:'t|not)|sorry)\b|^usage:|不正确|无法|权限不[足够]|没有权限|无权|拒绝"
)
_MOVES = regex.lazy(
    r'(?i)"(?:keys?|text|button)": ?\[?"'
    r'(?:(?:arrow|page)[_ ]?)?(?:up|down|left|right|(?:shift\+)?tab|backspace)"'
)
_ACKNOWLEDGEMENT = 60
"""Characters. A longer answer may show where the cursor is."""


def moves_unseen(call: Call, answer: str) -> bool:
    """A key that moves the cursor goes further each time, though the tool only says that it was pressed."""
    return len(answer) <= _ACKNOWLEDGEMENT and bool(_MOVES.search(call.arguments, 0, 300))


def without_query(text: str, call: Call) -> str:
    """A page's text without what it repeats of the query string that fetched it."""
    url = _URL.search(call.arguments, 0, 1000) if "://" in call.arguments[:1000] else None
    return text.replace(url[0], url[1]) if url and url[2] else text


def may_guess(call: Call) -> bool:
    """Changes, and looks at other files, are a batch whatever they answer."""
    action = call.action
    if action.kind == "shell":
        return bool(action.command) and not only_looks(action.command)
    changes = action.kind == "other" and _CHANGES.search(call.tool)
    return action.kind in ("search", "other") and not (action.paths or changes)


def waste(call: Call, earlier: str, answer: str, has_picture: bool) -> float:
    """How surely `call` was wasted, from 0 to 1, since it got the answer of the one labelled `earlier`."""
    said = _WRAPPING.sub(" ", output(answer)).strip()
    if has_picture or _TURNED_AWAY.search(said, 0, _ENDS):
        return 1
    url = None if _SENDS.search(call.arguments, 0, 1000) else _URL.search(call.arguments, 0, 1000)
    words = len(_WORD.findall(said))
    before = _URL.search(earlier)
    if url and before and url[1] == before[1] and words > 1:
        return 1
    asks = url or _ASKS.search(call.tool)
    if words < _TELLING:
        return _UNSURE if asks and said in ("[]", "{}", "null") else 0
    if _WENT_WELL.search(f"{said[:_ENDS]} {said[-_ENDS:]}"):
        return 0
    return 1 if asks else _UNSURE
