"""Finds secrets in derived text by other means than the masker's, so that its blind spots show."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from math import log2

from ahocorasick_rs import AhoCorasick

from evolve.folds.secrets import mask_secrets
from evolve.projections.connections import Connection

_DECLARED = (
    r"""(?:(?i:pass(?:word|wd|phrase)|secret|token|(?:api|access|secret)[_-]?key)|PWD?|_PASS|_KEY)"""
    r"""(?:\\?["']? ?[=:] ?| is )\\?["']?([^\s"'`\\,;]{8,200})"""
    r"|://[^\s/:@]+:([^\s/@]{8,200})@|Bearer ([\w.~+/=-]{8,200})"
)
"""Where a transcript says that a value is a secret. Both DuckDB and `re` read this pattern."""
_NO_SECRET = re.compile(r"[$<{\[(/~%*-]|.*[(\[<]|.*://|[A-Za-z_]\w*(?:\??\.[A-Za-z_]\w*)+\W*$|[\W\d]+$")
_GUESSED_AT = re.compile(r"(?=.*\d).*[A-Za-z]|[a-z]{16}")
"""A plain word, such as the password `postgres`, is in many a lesson by chance."""
_PASSWORD = re.compile(r"(?i)\b(?:pass(?:word|wd|phrase|code)|pw|pass(?= is\b))\b|密码")
_SENTENCE_END = re.compile(r"[.!?;]\s|[。\n]")
_HANDED = re.compile(
    r"(?:\b(?:is|was|use|try)\b:?|[是为]) ?[\"'`]?"
    r"(?=[!-~]{8})[A-Za-z-]{4,40}+[!#@_]?\d{2,8}+(?![\w(/:-]|\.\w)"
)
"""A word with a number behind it, which is how people make up passwords."""
_TOKEN = re.compile(r"[A-Za-z0-9+]{20,}")
_HASH = re.compile(r"(?i)\b(?:git|commits?|rev|revision|sha-?\d*|md5|checksum|digest|hash|h1|base64)\b")


def leaks(texts: Iterable[tuple[str, str]], connection: Connection) -> Iterator[str]:
    """One sentence for each named text that holds a secret. None repeats it."""
    declared = _declared(connection)
    values = AhoCorasick(list(declared))
    found: dict[str, str] = {}
    for name, text in texts:
        # A quoted error has its own quotes escaped, and `TOKEN=\"$X\"` is no more a secret than before.
        text = text.replace('\\"', '"')
        if known := values.find_matches_as_strings(text):
            found[name] = f"a value that {declared[known[0]]} shows to be a secret"
        elif _has_entropy(text):
            found[name] = "a value as random as a key"
        elif _tells_a_password(text):
            found[name] = "a sentence that seems to tell a password"
        elif mask_secrets(text) != text:
            found[name] = "what looks like a secret"
    return (f"{name} holds {what}" for name, what in found.items())


def _declared(connection: Connection) -> dict[str, str]:
    """The values that some message calls a secret, each with such a message."""
    query = """
        select said, min(message_id) from (
            select message_id, unnest(regexp_extract_all(concat_ws(' ', text, calls), ?)) said from messages
        ) group by all order by all"""
    found = {}
    for said, message_id in connection.execute(query, [_DECLARED]).fetchall():
        match = re.match(_DECLARED, said)
        value = match[match.lastindex or 0].rstrip(".)]}") if match else ""
        if len(value) >= 8 and _GUESSED_AT.match(value) and not _NO_SECRET.match(value):
            found[value] = message_id
    return found


def _tells_a_password(text: str) -> bool:
    return any(_PASSWORD.search(said) and _HANDED.search(said) for said in _SENTENCE_END.split(text))


def _has_entropy(text: str) -> bool:
    for match in _TOKEN.finditer(text):
        token = match[0]
        bits = -sum(n / len(token) * log2(n / len(token)) for n in Counter(token).values())
        # A long name in camel case has as many bits, but few digits among its letters.
        turns = sum(a.isdigit() != b.isdigit() for a, b in pairwise(token))
        is_hash = _HASH.search(text, max(match.start() - 40, 0), match.start())
        if bits >= 3 and turns >= max(4, len(token) // 8) and not is_hash:
            return True
    return False
