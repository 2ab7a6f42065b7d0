"""A replay in dollars: what the provider billed for each request, and what it would have under a policy.

A replay counts by the ruler, and sees neither the host's system prompt nor its tools. So each estimate starts
from the request's own bill, and moves it by as much as the policy changed the context.
"""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from evolve.bench.replay.playback import ReplayCounts
from evolve.bench.replay.recording import Recording
from evolve.bench.report import Bill
from evolve.projections.prices import Billed, Rates, cost_of, rates_for
from evolve.settings import ModelPrice

_SHRUNK = 2 / 3
"""A prompt that falls below this share of the one before was compacted."""


class _Priced(Struct, frozen=True):
    request: int
    billed: Billed
    rates: Rates
    fixed: int
    """The provider's tokens that no policy touches: the system prompt and the tools."""
    scale: float
    """The provider's tokens for each of the ruler's in the conversation."""
    cold: bool
    """The cache had none of the conversation, and not because the host had compacted it."""


class Invoice:
    """The requests of one recording whose usage and price are known."""

    def __init__(self, recorded: Recording, off: ReplayCounts, own_prices: Sequence[ModelPrice]) -> None:
        self._off, self._own_prices = off, own_prices
        self._priced = list(self._requests(recorded))

    def __len__(self) -> int:
        return len(self._priced)

    def bill(self) -> Bill | None:
        costs = [cost_of(one.billed, one.rates) for one in self._priced]
        output = sum(cost.output for cost in costs)
        return Bill(len(costs), round(sum(map(sum, costs)) - output, 6), round(output, 6)) if costs else None

    def estimate(self, arm: ReplayCounts) -> float:
        """The input's cost. It is the bill's own if neither the policy nor the host shortened anything."""
        return sum(self._cost(one, arm) * (1 + (one.request in arm.repeated)) for one in self._priced)

    def _requests(self, recorded: Recording) -> Iterator[_Priced]:
        fixed, compacted, last_prompt, last_size = None, 0, 0, 0
        for request, (place, size) in enumerate(zip(recorded.needs, self._off.sizes, strict=True)):
            if not (billed := recorded.billed.get(place)):
                continue
            prompt = billed.input_tokens
            fixed = min(max(prompt - size, 0) if fixed is None else fixed, prompt)
            shrunk = prompt < last_prompt * _SHRUNK
            if size < last_size:  # the user started afresh
                compacted = 0
            elif shrunk:
                compacted += last_prompt - prompt
            last_prompt, last_size = prompt, size
            if rates := rates_for(billed, self._own_prices):
                scale, read = (prompt + compacted - fixed) / max(size, 1), billed.cache_read_tokens
                yield _Priced(
                    request, billed, rates, fixed, scale, not read or (read <= fixed and not shrunk)
                )

    def _cost(self, one: _Priced, arm: ReplayCounts) -> float:
        """What missed the cache in the recording misses it here too, so the cache lapses when it did."""
        billed, changed = one.billed, arm.changed[one.request]
        prompt = one.fixed + one.scale * arm.sizes[one.request]
        missed_then = billed.uncached_tokens + billed.cache_write_tokens
        more = one.scale * (changed - self._off.changed[one.request])
        missed = min(max(missed_then + more, min(changed, missed_then)), prompt)
        if one.cold:
            missed = prompt - billed.cache_read_tokens
        rates = rates_for(billed._replace(input_tokens=round(prompt)), self._own_prices) or one.rates
        cost = cost_of(billed, rates)
        miss_rate = (cost.uncached + cost.cache_write) / missed_then if missed_then else rates.cache_write
        return missed * miss_rate + (prompt - missed) * rates.cache_read
