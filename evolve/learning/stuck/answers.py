"""Tells guesses that all get one answer from a batch whose items all go the same way."""

from evolve import regex
from evolve.folds.shell import only_looks
from evolve.folds.timeline import Call

_TELLING = 40
"""Characters. A shorter answer, such as "active", can be true of many things."""

_URL = regex.lazy(r"(https?://[^\s\"'?#]{1,300})(?:[?#]([^\s\"'\\]{3,300}))?")
_CHANGES = regex.lazy(
    r"(?i)(?<![a-z])(?:add|append|insert|post|put|reply|save|send|set|write|edit|delete|remove|move"
    r"|mark|close)"
    r"|create|update|comment|upload|write|patch"
)
_SENDS = regex.lazy(r" -X ?(?:POST|PUT|PATCH|DELETE)| (?:-d|--data\S*|--json) |\"method\": ?\"(?i:p|d)")
_WENT_WELL = regex.lazy(
    r"(?i)(?<!not )(?<!n't )\b(?:ok|success\w*|succeeded|done|pass(?:ed|es)?|true|valid|clean"
    r"|healthy|completed?"
    r"|finished|(?:cre|upd)ated|added|saved|sent|written|deleted|removed|applied|accepted|queued"
    r"|started|recorded"
    r"|unchanged|installed|up.to.date|nothing to|(?:no|0) (?:\w+ )?(?:issues|errors|problems"
    r"|vulnerabilities))\b"
    r"|✓|✔|成功|完成|通过"
)
_TURNED_AWAY = regex.lazy(
    r"(?i)\b(?:wrong|incorrect|invalid|denied|forbidden|unauthori[sz]ed|try again|captcha"
    r"|nothing happens)\b|不正确"
)


def without_query(text: str, call: Call) -> str:
    """A page's text without what it repeats of the query string that fetched it."""
    url = _URL.search(call.arguments, 0, 1000) if "://" in call.arguments[:1000] else None
    return text.replace(url[0], url[1]) if url and url[2] else text


def answers_a_guess(call: Call, earlier: str, answer: str, has_picture: bool) -> bool:
    """Whether `call` was wasted, given that it got the same answer as the call labelled `earlier`."""
    action = call.action
    if action.kind in ("read", "edit", "recall") or action.paths:
        return False
    if action.kind == "shell" and (not action.command or only_looks(action.command)):
        return False
    if action.kind == "other" and _CHANGES.search(call.tool):
        return False
    if has_picture or _TURNED_AWAY.search(answer, 0, 300):
        return True
    url, before = _URL.search(call.arguments, 0, 1000), _URL.search(earlier)
    if (
        url
        and before
        and url[1] == before[1]
        and len(answer) >= _TELLING
        and not _SENDS.search(call.arguments)
    ):
        return True
    return (
        len(answer) >= _TELLING
        and not _WENT_WELL.search(answer, 0, 300)
        and not _WENT_WELL.search(answer[-300:])
    )
