"""The names that an agent must spell exactly: identifiers, files, hashes, flags' values."""

import re

_TOKEN = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{3,78}[A-Za-z0-9_]")
_SPECIFIC = re.compile(r"[_.]|[a-z][A-Z]|[A-Za-z][0-9]|[0-9][A-Za-z]")
_MEASUREMENT = re.compile(r"[\d.-]+(?:[a-zµ]{1,2}|T[\d.Z-]*)?")
_SCANNED = 100_000


def names_in(text: str) -> list[str]:
    """In order of first appearance. Plain words are left out, since a model can guess those."""
    found = dict.fromkeys(_TOKEN.findall(text[:_SCANNED]))
    return [
        name
        for name in found
        if _SPECIFIC.search(name) and (name.count(".") > 1 or not _MEASUREMENT.fullmatch(name))
    ]
