"""The names that an agent must spell exactly, such as identifiers, files and hashes."""

from evolve import regex

_TOKEN = regex.lazy(r"[A-Za-z0-9_][A-Za-z0-9_.-]{3,78}[A-Za-z0-9_]")
_SPECIFIC = regex.lazy(r"[_.]|[a-z][A-Z]|[A-Za-z][0-9]|[0-9][A-Za-z]|[A-Z]{2}-[0-9]{2}")
_MEASUREMENT = regex.lazy(r"\d+\.\d+[a-z]{0,2}|\d+[a-z]{1,2}|[\d-]+T\d+")
_SCANNED = 100_000


def names_in(text: str, scanned: int = _SCANNED) -> list[str]:
    """In order of first appearance. Plain words are left out, since a model can guess those."""
    found = dict.fromkeys(_TOKEN.findall(text[:scanned]))
    return [name for name in found if _SPECIFIC.search(name) and not _MEASUREMENT.fullmatch(name)]
