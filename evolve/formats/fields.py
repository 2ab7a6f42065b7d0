"""Values out of JSON that others wrote, which promises nothing about their types."""

import json
import marshal
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import msgspec

from evolve import regex
from evolve.errors import InvalidInput
from evolve.events import START

_DECIMAL = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
_SURROGATE = regex.lazy("[\ud800-\udfff]")
_YEAR_9999 = 253_370_764_800_000


def text(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None


def name(value: Any) -> str | None:
    """An id, which some hosts write as a number."""
    return str(value) if type(value) is int else text(value)


def entry(value: Any) -> str | None:
    """A record's id, if an event can have it."""
    return None if value == START else name(value)


def table(value: Any) -> dict[str, Any]:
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


def scrub(value: Any) -> Any:
    """A copy of JSON data, with each lone surrogate, which UTF-8 cannot hold, as U+FFFD."""
    with suppress(msgspec.MsgspecError, TypeError, ValueError, OverflowError, RecursionError):
        marshal.dumps(value)  # refuses subclasses, whose items msgspec would read in another order
        # Far quicker, but it also turns bytes, dates and NaN into something else.
        if (copy := msgspec.json.decode(msgspec.json.encode(value))) == value:
            return copy
    try:
        dumped = json.dumps(value, ensure_ascii=False, default=_dump)
        return json.loads(dumped if dumped.isascii() else _SURROGATE.sub("\ufffd", dumped))
    except RecursionError:
        raise InvalidInput("that is nested too deeply to be stored") from None
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"that is not JSON data: {error}") from None


def _dump(value: Any) -> Any:
    """The providers' SDKs return pydantic models. They warn of types that their own subclasses narrow."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_none=True, by_alias=True, warnings=False)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"it holds a {type(value).__name__}")


def arguments_text(arguments: Any) -> str:
    """A call's arguments as text, whether the host kept them as text or parsed them."""
    if isinstance(arguments, str):
        return arguments
    return msgspec.json.encode({} if arguments is None else arguments).decode()
