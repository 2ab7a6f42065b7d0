"""What tokens cost in US dollars: the user's prices, else the list that ships with genai-prices."""

from collections.abc import Sequence
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple, Self

from evolve.events import Usage
from evolve.settings import ModelPrice

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

LIST_PRICES = "Costs are at list prices in US dollars. A subscription or a discount is not counted."
_YEAR_3000 = 32_503_680_000_000
_SLOT_MS = 15 * 60_000
"""Prices change, and days begin, only on the quarter hour."""

_Tiers = list[tuple[int, float]]
"""Dollars a million tokens in a prompt of more than so many, the largest first."""


class Billed(NamedTuple):
    """One response, as the `usage` table has it."""

    model: str | None
    at: int | None
    speed: str | None
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    cache_write_1h_tokens: int

    @classmethod
    def of(cls, usage: Usage) -> Self:
        return cls(*(getattr(usage, name) for name in cls._fields))

    @property
    def uncached_tokens(self) -> int:
        return max(self.input_tokens - self.cache_read_tokens - self.cache_write_tokens, 0)


class Rates(NamedTuple):
    """Dollars a token."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float


class Cost(NamedTuple):
    uncached: float
    cache_read: float
    cache_write: float
    output: float


def cost_of(billed: Billed, rates: Rates) -> Cost:
    hourly = min(billed.cache_write_1h_tokens, billed.cache_write_tokens)
    return Cost(
        billed.uncached_tokens * rates.input,
        billed.cache_read_tokens * rates.cache_read,
        (billed.cache_write_tokens - hourly) * rates.cache_write + hourly * rates.cache_write_1h,
        billed.output_tokens * rates.output,
    )


def rates_for(billed: Billed, own: Sequence[ModelPrice]) -> Rates | None:
    """Those of its day and its prompt's size, or today's if it has no date. None if the model is unknown."""
    model = (billed.model or "").lower()
    for price in own:
        if fnmatchcase(model, price.model.lower()):
            return _rates(
                price.input, price.output, price.cache_read, price.cache_write, price.cache_write_1h
            )
    if not model or not (listed := _listed(model, slot_of(billed.at), billed.speed)):
        return None
    size = billed.input_tokens
    input, output, *cached = (next((p for start, p in tiers if size > start), None) for tiers in listed)
    return None if input is None or output is None else _rates(input, output, *cached)


def slot_of(at: int | None) -> int | None:
    """The start of the quarter hour, in which nothing about a price or a date changes."""
    return at - at % _SLOT_MS if at and 0 < at < _YEAR_3000 else None


def dollars(amount: float | None) -> str:
    """Never rounded to nothing."""
    if amount is None:
        return "unpriced"
    return "<$0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


def _rates(input: float, output: float, read: float | None, write: float | None, hour: float | None) -> Rates:
    """From dollars a million. What has no price of its own costs as plain input."""
    write = input if write is None else write
    prices = input, output, input if read is None else read, write, write if hour is None else hour
    return Rates(*(price / 1e6 for price in prices))


@lru_cache(4096)
def _listed(model: str, slot: int | None, speed: str | None) -> list[_Tiers] | None:
    """For each field of `Rates`."""
    if not (info := _known(model)):
        return None
    from genai_prices.types import TieredPrices

    when = datetime.fromtimestamp(slot / 1000, UTC) if slot else datetime.now(UTC)
    prices = info.get_prices(when, {"speed": speed} if speed else None)

    def tiers(kind: str) -> _Tiers:
        price = getattr(prices, f"{kind}_mtok")
        if isinstance(price, TieredPrices):
            return [*((t.start, float(t.price)) for t in reversed(price.tiers)), (-1, float(price.base))]
        return [] if price is None else [(-1, float(price))]

    return [tiers(kind) for kind in Rates._fields]


@cache
def _known(model: str) -> "ModelInfo | None":
    """By its maker's name for it, with a provider before a slash or not, or else by a reseller's."""
    from genai_prices.data_snapshot import get_snapshot  # late, since it is slow to load

    resellers = ["openrouter"] if "/" in model else ["aws"] if "anthropic." in model else []
    for provider in ("litellm", *resellers):
        try:
            return get_snapshot().find_provider_model(model, None, provider, None)[1]
        except LookupError:
            continue
    return None
