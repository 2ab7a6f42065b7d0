"""Walking a recording, and asking a policy for the context before each model request."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct, field, structs

from evolve.bench.measures import Meter, Need, Past
from evolve.bench.policies import Policy
from evolve.events import Boundary, Event, Message, Text, ToolCall
from evolve.folds.order import arrange
from evolve.folds.timeline import Timeline, joined
from evolve.settings import Settings


class Recording(Struct):
    events: list[Message | Boundary]
    """Text and tool calls only, each response whole, without evolve's or the host's compression."""
    needs: dict[int, list[Need]]
    """By the place of each response in `events`."""


class Tally(Struct):
    requests: int = 0
    input_tokens: int = 0
    cached_cost: float = 0
    peak_context: int = 0
    over_budget: int = 0
    compactions: int = 0
    reductions: int = 0
    needed: Counter[str] = field(default_factory=Counter)
    hidden: Counter[str] = field(default_factory=Counter)
    misses: dict[Need, int] = {}
    """Each hidden item, with the first request that lacked it."""


def recording(arrived: Sequence[Event]) -> Recording:
    arranged, timeline = arrange(arrived), Timeline()
    events: list[Message | Boundary] = []
    places: dict[int, int] = {}
    for event in arranged.events:
        if event.id in arranged.abandoned:
            continue
        moment = timeline.add(event)
        if isinstance(event, Boundary):
            events.append(event)
        elif isinstance(event, Message) and not event.aside:
            blocks = tuple(block for block in event.blocks if isinstance(block, Text | ToolCall))
            message = structs.replace(event, blocks=blocks, extra=None)
            if moment.continues and isinstance(first := events[places[moment.seq]], Message):
                events[places[moment.seq]] = joined(first, message)
            else:
                places[moment.seq] = len(events)
                events.append(message)

    past, needs = Past(), {}
    for index, event in enumerate(events):
        if isinstance(event, Message):
            if event.role == "assistant" and event.blocks:
                needs[index] = list(past.needs(event))
            past.add(event)
    return Recording(events, needs)


def replay(recorded: Recording, policy: Policy, settings: Settings) -> Tally:
    tally, meter = Tally(), Meter(settings.prices)
    for index, event in enumerate(recorded.events):
        if (needs := recorded.needs.get(index)) is not None:
            size, cost = meter.send(policy.context())
            tally.requests += 1
            tally.input_tokens += size
            tally.cached_cost += cost
            tally.peak_context = max(tally.peak_context, size)
            tally.over_budget += size > settings.budget
            tally.needed.update(need.kind for need in needs)
            for need in meter.hidden(needs):
                tally.hidden[need.kind] += 1
                tally.misses.setdefault(need, tally.requests)
        policy.add(event)
    tally.compactions, tally.reductions = policy.made["Cut"], policy.made["Reduction"]
    return tally
