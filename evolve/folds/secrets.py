"""Keeps credentials and home folders out of derived text.

What is recalled from another session keeps its hashes and ids. What is offered unasked, or leaves the store,
loses every value that looks random.
"""

from collections.abc import Iterable

from evolve import regex
from evolve.folds.credentials import Span, credentials, private_keys
from evolve.folds.filed_secrets import in_a_line, in_tables

MASK = "[secret]"
_LONGEST = 4000
"""Characters. A private key or a token is no longer."""
_CONTEXT = 300
"""Characters before or after a value that can give it away."""

_HOME = regex.lazy(r"(?<![\w.])(?:/home/|/Users/|[A-Za-z]:\\{1,2}Users\\{1,2})[^\s/\\\"'`]+")
_IN_A_COMMAND = regex.lazy(r"""(?:\w=| --?[A-Za-z][\w-]{0,40}[ =]?)["']?(?:\S{0,60}:)?\[secret\]""")
_CLAUSE_END = regex.lazy(r"[.!?;,](?:\s|$)|[。！？；，]| [-–—] ")
_LEANS = regex.lazy(
    r"(?i)^\W*(?:for|in|on|at|to|with|when|whenever|if|from|as|because|since|before|after|so|which|not)\b"
    r"|\b(?:it|that|this|one|them|those|wrong)\b\W*(?:$|(?:for|to|in|on|when|from|instead)\b)|它|这个|那个|[时话]$"
)
"""A clause that only leads up to another, or points back at it."""
_WORD = regex.lazy(r"[\u3040-\u9fff\uac00-\ud7af]{2}|[^\W\d\u3040-\u9fff\uac00-\ud7af][!-~]*")


def mask_secrets(text: str) -> str:
    return masked_part(text, 0, len(text))


def masked_part(text: str, start: int, end: int, known: Iterable[Span] = ()) -> str:
    """That stretch of the text, also without a secret that only what is around it gives away.

    `known` are those that something outside the text gives away.
    """
    far, near = max(start - _LONGEST, 0), max(start - _CONTEXT, 0)
    left = max(text.rfind(" ", far, near), text.rfind("\n", far, near), far)
    spans = [
        *_shifted(private_keys(text[far : end + _CONTEXT]), far),
        *_shifted(credentials(text[left : end + _CONTEXT], strict=False), left),
        *_shifted(in_a_line(text[left : end + _CONTEXT]), left),
        *in_tables(text),
        *known,
    ]
    return _without(spans, text, start, end)


def has_secret(text: str) -> bool:
    """Whether `whole` would mask anything."""
    return bool(_suspects(" ".join(text.split())))


def whole(text: str) -> str:
    """`text` on one line, without secrets, values that could be one, or the user's name."""
    line = " ".join(text.split())
    return _HOME.sub("~", _without(_suspects(line), line, 0, len(line)))


def discreet(text: str, limit: int) -> str:
    """`whole`, in at most `limit` characters."""
    # Masking comes before the cut, which could leave half a secret that no pattern knows.
    line = whole(text[: limit + _CONTEXT])
    if len(text) > limit + _CONTEXT and len(line) <= limit:
        line = whole(text[: limit + _LONGEST])
    return line if len(line) <= limit else line[: limit - 1] + "…"


def of_use(masked: str) -> bool:
    """Whether a lesson still tells something: no command of it is masked, and some clause stands alone."""
    if MASK not in masked:
        return True
    quoted = masked.split("`")[1::2]
    if any(MASK in code and code != MASK for code in quoted) or _IN_A_COMMAND.search(masked):
        return False
    return any(
        MASK not in clause and len(_WORD.findall(clause)) >= 3 and not _LEANS.search(clause)
        for clause in _CLAUSE_END.split(masked)
    )


def _suspects(line: str) -> list[Span]:
    return [*private_keys(line), *credentials(line, strict=True), *in_a_line(line)]


def _shifted(spans: Iterable[Span], by: int) -> Iterable[Span]:
    return ((first + by, last + by) for first, last in spans)


def _without(spans: Iterable[Span], text: str, start: int, end: int) -> str:
    parts, done = list[str](), start
    for first, last in sorted(span for span in spans if span[1] > start and span[0] < end):
        parts += [text[done:first], MASK] if first > done or not parts else []
        done = max(done, last)
    return "".join(parts) + text[done:end]
