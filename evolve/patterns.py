"""Patterns for session ids, as lossless-claw writes them: `*` stays between colons and `**` crosses them."""

import re
from collections.abc import Iterable

_WILDCARDS = {"**": ".*", "*": "[^:]*"}


def matches(patterns: Iterable[str], session: str) -> bool:
    def regex(pattern: str) -> str:
        return "".join(_WILDCARDS.get(part) or re.escape(part) for part in re.split(r"(\*\*?)", pattern))

    return any(re.fullmatch(regex(pattern), session) for pattern in patterns)
