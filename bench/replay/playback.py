"""Walking a recording, and asking a policy for the context before each model request."""

from collections import Counter
from collections.abc import Callable

from msgspec import Struct, field

from evolve.bench.measures import Meter
from evolve.bench.replay.policies import Policy
from evolve.bench.replay.recording import Need, Recording, user_words
from evolve.bench.report import Kind
from evolve.events import Boundary
from evolve.settings import Prices


class Tally(Struct):
    sizes: list[int] = []
    """Each request's tokens."""
    cached_cost: float = 0
    compactions: int = 0
    reductions: int = 0
    needed: Counter[Kind] = field(default_factory=Counter)
    hidden: Counter[Kind] = field(default_factory=Counter)
    misses: Counter[Need] = field(default_factory=Counter)
    """How many requests lacked each hidden item."""
    first_missed: dict[Need, int] = {}
    """The place in the recording of the first one that did."""


def replay(
    recorded: Recording, policy: Policy, prices: Prices, check: Callable[[], None] = lambda: None
) -> Tally:
    """`check` runs before each request, and may raise to end the replay."""
    tally, meter = Tally(), Meter(prices, recorded.finder)
    said, unsaid = Counter[str](), Counter[str]()
    for place, event in enumerate(recorded.events):
        if (needs := recorded.needs.get(place)) is not None:
            check()
            size, cost = meter.send(policy.context())
            tally.sizes.append(size)
            tally.cached_cost += cost
            for need in needs:
                tally.needed[need.kind] += 1
                if need.text not in meter.held:
                    tally.hidden[need.kind] += 1
                    tally.misses[need] += 1
                    tally.first_missed.setdefault(need, place)
            # Every request needs all the user's words, so these are counted in bulk.
            lost = said.keys() - meter.held.keys()
            tally.needed["user_words"] += said.total()
            tally.hidden["user_words"] += sum(map(said.__getitem__, lost))
            tally.first_missed |= {Need("user_words", text): place for text in lost.difference(unsaid)}
            unsaid.update(lost)
        if text := user_words(event):
            said[text] += 1
        elif isinstance(event, Boundary) and event.reason in ("new", "reset"):
            said.clear()  # the user asked for that, with or without compression
        policy.add(event)
    tally.misses.update({Need("user_words", text): times for text, times in unsaid.items()})
    tally.compactions, tally.reductions = policy.made["Cut"], policy.made["Reduction"]
    return tally
