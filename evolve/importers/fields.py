"""Values out of hosts' records, which promise nothing about their types."""

from datetime import UTC, datetime
from typing import Any

from evolve.importers.transcript import Record

_YEAR_9999 = 253_370_764_800_000


def text(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None


def name(value: Any) -> str | None:
    """An id, which some hosts write as a number."""
    return str(value) if type(value) is int else text(value)


def table(value: Any) -> Record:
    return value if isinstance(value, dict) else {}


def items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def flag(value: Any) -> bool | None:
    return value if isinstance(value, bool) else None


def integer(value: Any) -> int | None:
    return int(value) if type(value) in (int, float) and abs(value) < 2**32 else None


def count(value: Any) -> int:
    return max(integer(value) or 0, 0)


def moment(value: Any) -> int | None:
    """Milliseconds since the epoch, from that or from ISO text. A time without a zone is UTC."""
    if isinstance(value, str):
        try:
            time = datetime.fromisoformat(value)
        except ValueError:
            return None
        value = round((time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp() * 1000)
    return int(value) if type(value) in (int, float) and 0 < value < _YEAR_9999 else None
