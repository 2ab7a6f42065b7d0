"""Values out of hosts' records, which promise nothing about their types."""

import re
from datetime import UTC, datetime
from typing import Any

from evolve.events import START
from evolve.importers.transcript import Record

_DECIMAL = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
_YEAR_9999 = 253_370_764_800_000


def text(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None


def name(value: Any) -> str | None:
    """An id, which some hosts write as a number."""
    return str(value) if type(value) is int else text(value)


def entry(value: Any) -> str | None:
    """A record's id, if an event can have it."""
    return None if value == START else name(value)


def table(value: Any) -> Record:
    return value if isinstance(value, dict) else {}


def items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def flag(value: Any) -> bool | None:
    return value if isinstance(value, bool) else None


def _number(value: Any) -> float | None:
    if isinstance(value, str):
        return float(value) if _DECIMAL.fullmatch(value) else None
    return value if type(value) in (int, float) else None


def integer(value: Any) -> int | None:
    number = _number(value)
    return int(number) if number is not None and abs(number) < 2**32 else None


def count(value: Any) -> int:
    return max(integer(value) or 0, 0)


def moment(value: Any) -> int | None:
    """Milliseconds since the epoch, from those, from seconds or from ISO text. With no zone, that is UTC."""
    if (number := _number(value)) is None:
        try:
            time = datetime.fromisoformat(value)
        except (TypeError, ValueError):
            return None
        number = 1000 * (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
    elif 10**9 <= number < 10**10:  # as milliseconds, this would be in 1970
        number *= 1000
    return round(number) if 0 < number < _YEAR_9999 else None
