"""Separates what a human says from what they paste, quote or only suppose."""

import re
from functools import lru_cache

from evolve import regex

READ = 4000
"""Characters of a message that are read, pasted material included."""
_OPENING = 400
"""Characters of its own words in which cues count."""

_PASTED = regex.lazy(
    r"```.*?(?:```|\Z)|^(?:[$❯➜] .*?(?:\n\n|\Z)"  # a shell's output runs to the next empty line
    r"|(?:[ \t]{2,}|[>⏺│|]|\w{0,40}(?:[Ee]rror|fatal|[Ww]arning): )[^\n]*)",
    re.S | re.M,
)
_QUOTED = regex.lazy(r'"[^"\n]{6,200}"|“[^”\n]{2,200}”|「[^」\n]{2,200}」|`[^`\n]{1,200}`')
_CONTRACTED = regex.lazy(r"\b(do|does|did|is|was|are|were|has|have|should|would|could|ca|wo)(?:nt| ?not)\b")
_SENTENCE = regex.lazy(r"\.[.!]*(?: |$)|![.!]*(?: |$)|。|！|\n")
_FILLERS = regex.lazy(
    r"^[^\w#]*(?:(?:ok(?:ay)?|oh|ah|um+|hm+|uh+|well|yeah|so|and|also|hey|sorry|please|like|btw)\b\W*|[嗯哦啊呃哎额喂]\W*)*"
)
# A fault in one of these is a condition or a specification, or the human's own.
_UNASSERTED = regex.lazy(
    r"(?=[eimnsuw如假要万确是我])"  # what each of them starts with, which spares trying them all elsewhere
    r"(?:\b(?:(?<!wonder )if|unless|whether|in case|so that|make sure|ensure"
    r"|(?<=\w )(?<!but )(?<!and )(?:which|where)"
    r"|when(?! (?:i|we|you)\b))\b[^,;]*|\b(?:i was wrong|my (?:bad|mistake|fault))\b.*"
    r"|\bno(?:pe)?\W{1,3}(?:thank|gracias|graci|grazie|obrigad|merci|danke|worries|problem|that's (?:all|it"
    r"|fine|ok)|it's (?:fine|ok)|all good|looks good|go ahead)"
    r"|(?:如果|假如|要是|万一|确保|是否|我(?:自己)?[搞弄看记说写]错)[^，,]*)"
)


@lru_cache(maxsize=8)  # the listener and the miner ask in turn
def own_words(text: str, read: int = READ) -> str:
    """The start of a message, without the code and output pasted into it."""
    return _PASTED.sub("", text[:read].strip()).strip().replace("’", "'")


def asserted(text: str) -> str:
    """What a message opens by stating: in lower case, a sentence a line, and with "do not" as "don't"."""
    words = _CONTRACTED.sub(r"\1n't", _QUOTED.sub("x", own_words(text))[:_OPENING].lower())
    words = words.replace("? ", "?\n").replace("？", "？\n")  # a question keeps its mark
    sentences = (_FILLERS.sub("", _UNASSERTED.sub("", part)).strip() for part in _SENTENCE.split(words))
    return "\n".join(filter(None, sentences))


def squeezed(text: str) -> str:
    """Its words alone, for telling whether one text quotes another."""
    return " ".join(re.findall(r"\w+", text.casefold()))
