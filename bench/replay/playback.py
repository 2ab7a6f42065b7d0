"""Walking a recording, and asking a policy for the context before each model request."""

from collections import Counter
from collections.abc import Callable

from msgspec import Struct, field

from evolve.bench.measures import Meter
from evolve.bench.replay.policies import Policy
from evolve.bench.replay.recording import Need, Recording, cold_requests, spoken, user_words
from evolve.bench.report import NeedKind
from evolve.events import Boundary
from evolve.settings import Settings


class ReplayCounts(Struct):
    sizes: list[int] = []
    """Each request's tokens."""
    changed: list[int] = []
    """Those of them after the prefix that it shares with the one before."""
    repeated: set[int] = set()
    """The requests that count twice."""
    cached_cost: float = 0
    rereads: int = 0
    compactions: int = 0
    reductions: int = 0
    needed: Counter[NeedKind] = field(default_factory=Counter)
    hidden: Counter[NeedKind] = field(default_factory=Counter)
    misses: Counter[Need] = field(default_factory=Counter)
    """How many requests lacked each hidden item."""
    first_missed: dict[Need, int] = {}
    """The place in the recording of the first one that did."""


def replay(
    recorded: Recording, policy: Policy, settings: Settings, check: Callable[[], None] = lambda: None
) -> ReplayCounts:
    """`check` runs before each request, and may raise to end the replay."""
    counts, meter = ReplayCounts(), Meter(settings.prices, recorded.finder, recorded.dialogue)
    said, unsaid = Counter[str](), Counter[str]()
    dialogue, cold = set[str](), cold_requests(recorded, settings)
    for place, event in enumerate(recorded.events):
        if (needs := recorded.needs.get(place)) is not None:
            check()
            rereads, context = policy.made["Reread"], policy.context()
            size, cost = meter.send(context, cold=place in cold)
            if policy.made["Reread"] > rereads:  # with nothing hidden, there might have been no such request
                counts.repeated.add(len(counts.sizes))
                counts.cached_cost += cost
            counts.needed["dialogue"] += len(dialogue)
            counts.hidden["dialogue"] += max(len(dialogue) - meter.dialogue, 0)
            counts.sizes.append(size)
            counts.changed.append(meter.changed)
            counts.cached_cost += cost
            for need in needs:
                counts.needed[need.kind] += 1
                if need.text not in meter.held:
                    counts.hidden[need.kind] += 1
                    counts.misses[need] += 1
                    counts.first_missed.setdefault(need, place)
            # Every request needs all the user's words, so these are counted in bulk.
            lost = said.keys() - meter.held.keys()
            counts.needed["user_words"] += said.total()
            counts.hidden["user_words"] += sum(map(said.__getitem__, lost))
            counts.first_missed |= {Need("user_words", text): place for text in lost.difference(unsaid)}
            unsaid.update(lost)
        dialogue |= spoken(event)
        if text := user_words(event):
            said[text] += 1
        elif isinstance(event, Boundary) and event.reason in ("new", "reset"):
            said.clear()  # the user asked for that, with or without compression
            dialogue.clear()
        policy.add(event)
    counts.misses.update({Need("user_words", text): times for text, times in unsaid.items()})
    counts.compactions, counts.reductions = policy.made["Cut"], policy.made["Reduction"]
    counts.rereads = policy.made["Reread"]
    return counts
