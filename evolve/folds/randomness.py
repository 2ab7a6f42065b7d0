"""Tells a value that a generator made from a name that a person made."""

from evolve import regex

_FOLLOWERS = """
    a:bcdfgiklmnprstuvwxy b:acdeijloprsuy c:acehiklmorstuy d:adeilnorstuy e:abcdefghilmnopqrstuvwxy
    f:aefilorstuy g:aeghilnorstu h:aeiortu i:abcdefgklmnoprstvxz j:eou k:aeilnsw l:abcdefilnoprstuvwy
    m:abdeilmopsu n:acdefghiklmnopstuvy o:abcdefgiklmnoprstuvwx p:adehiloprstuy q:u r:abcdefgiklmnoprstuvwy
    s:acdefghiklmnoprstuwy t:acdefhilmoprstuwy u:abcdefgilmnoprst v:aeio w:aehilnors x:aceipt y:eilmnoprstw
    z:aei
"""
_COMMON = frozenset(row[0] + letter for row in _FOLLOWERS.split() for letter in row[2:])
"""The commonest half of all pairs of letters, which are 99% of those in Python's standard library."""

_RUN = regex.lazy(r"[A-Za-z0-9]+")
_PART = regex.lazy(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_HEX = regex.lazy(
    r"(?i)(?:0x)?(?=.*[a-f])(?=.*[0-9])[0-9a-f]{16,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
)

# Roughly the log of how much likelier each thing is in a random value than in a name.
_RARE_PAIR, _COMMON_PAIR, _BREAK, _SEPARATOR = 2.0, -0.8, 1.3, -1.5
_ENOUGH = 5


def looks_random(value: str) -> bool:
    """Whether it is hexadecimal, or changes case and pairs its letters as words do not."""
    if _HEX.fullmatch(value):
        return True
    parts, runs = _PART.findall(value), len(_RUN.findall(value))
    pairs = [part[n : n + 2].lower() for part in parts if part[0] > "9" for n in range(len(part) - 1)]
    common = sum(pair in _COMMON for pair in pairs)
    odds = _RARE_PAIR * (len(pairs) - common) + _COMMON_PAIR * common
    odds += _BREAK * (len(parts) - runs) + _SEPARATOR * (runs - 1)
    return odds >= _ENOUGH and len(set(value)) > 5
