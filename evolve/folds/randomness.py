"""Tells a value that a generator made from a name that a person made."""

from evolve import regex

_PART = regex.lazy(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_HEX = regex.lazy(
    r"(?i)(?:0x)?(?=.*[a-f])(?=.*[0-9])[0-9a-f]{16,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
)
_RUN = regex.lazy(r"[A-Za-z0-9]+")
_SILENT = regex.lazy(r"(?i)(?<=[tcsgp])h|(?<=n)g|(?<=c)k|(.)(?=\1)")
"""One of two letters that make one sound."""
_UNSPEAKABLE = regex.lazy(r"(?i)[^aeiouy]{5}|^[^aeiouy]+$|q[^ul]|[jv][^aeiouycsm]|[^aeinourstyl][xz]")


def looks_random(value: str) -> bool:
    """Whether it is hexadecimal, or breaks into many scraps of which few can be pronounced."""
    if _HEX.fullmatch(value):
        return True
    parts = _PART.findall(value)
    letters = [part for part in parts if part[0] > "9"]
    total = sum(map(len, letters))
    if total < 4:
        return False
    words = sum(len(part) for part in letters if _is_word(part))
    if len(parts) < 4:
        return total >= 14 and len(_UNSPEAKABLE.findall(_SILENT.sub("", value))) * 8 >= total > 2 * words
    # Separators part a name into scraps too, so only changes of case and digits within a run count.
    changes = len(parts) - len(_RUN.findall(value))
    return changes >= max(3, len(parts) // 2) and words < total * (0.5 if len(parts) < 10 else 0.65)


def _is_word(part: str) -> bool:
    return len(part) >= 3 and not _UNSPEAKABLE.search(_SILENT.sub("", part))
