"""Deciding what to reduce, summarise and cut.

Changing the prefix costs the whole cache, so results are shrunk before the model first sees them, and
compaction comes rarely and takes a large step. Each function here yields events, and counts on the
caller to apply each one to the window before it asks for the next.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from math import inf

from evolve import ids
from evolve.context.assembly import assemble, shown_entries, shown_summaries, total
from evolve.context.entries import Entry
from evolve.context.facts import Facts, combined, facts_of
from evolve.context.reducers.reduce import clip
from evolve.context.summariser import summarise
from evolve.context.system import kept_system, retire_old_versions
from evolve.context.window import SummaryNode, Window
from evolve.errors import InvalidInput
from evolve.events import Cut, Event, Reduction, Summary
from evolve.settings import MIN_BUDGET, Settings

Reducer = Callable[[Entry, int, int], Reduction | None]
"""Decides on a tool result as it arrives. `shrink` is evolve's own."""

# Shares of the room, which is what the system messages leave below the threshold.
_CARRIED = 0.46
"""The fresh tail and the notes together."""
_NOTES = 0.41
_SUMMARIES = 0.2
_HUMAN_WORDS = 0.12
_OTHER_FACTS = 0.02

_MOST_NOTES = 16_000
"""Tokens. In a larger budget the rest goes to the fresh tail."""
_FAN_IN = 8
_SMALLEST = 150
"""Tokens that the barest summary needs, with its wrapper."""


def result_limit(budget: int) -> int:
    return min(max(budget // 40, min(budget // 4, 600)), 4000)


def corrected_budget(window: Window, budget: int) -> int:
    """The budget by the ruler, given that the provider counted the latest prompt higher than it did."""
    first, latest = window.reported or ((1, 1), (1, 1))
    estimate, reported = latest
    if reported <= estimate:
        return budget
    # Tool schemas add the same to every prompt, so the rate shows in growth, or else in a long prompt.
    if (growth := estimate - first[0]) >= budget // 8:
        rate = (reported - first[1]) / growth
    else:
        rate = reported / estimate if estimate >= budget // 8 else 1
    rate = min(max(rate, 1), 2.5)
    return max(int(estimate + (budget - reported) / rate), budget // 4, MIN_BUDGET)


def fit(window: Window, settings: Settings, waiting: Callable[[], bool], reducer: Reducer) -> Iterator[Event]:
    """Bring the context within the budget. While it fits, a cut is put off as long as `waiting` says."""
    limit = corrected_budget(window, settings.budget)
    yield from _shrink_arrivals(window, settings.budget, reducer)
    used = total(assemble(window))
    system = sum(entry.tokens for entry in window.system + window.tail if entry.message.role == "system")
    if used <= min(limit, system + settings.context_threshold * (limit - system)):
        return

    if used > limit:
        yield from retire_old_versions(window, limit)
        yield from _clip_system(window, limit)
    elif _space(window, limit) < _least_space(limit):
        return  # no room for a summary, and system messages are clipped only when nothing else helps
    if window.draft == window.front:
        space = _space(window, limit)
        room = space * settings.context_threshold
        by_count = _fresh_tail(window, _CARRIED * room, settings.fresh_tail_count)
        start = min(by_count, _fresh_tail(window, _CARRIED * room - min(_NOTES * room, _MOST_NOTES)))
        old = [
            entry for entry in window.tail[:start] if entry.message.role != "system" and not entry.injected
        ]
        if used <= limit and sum(entry.tokens for entry in old) < space / 10:
            return  # too little to gain for the price of the cache
        yield from _draft(window, settings, limit, start)
    if used <= limit and waiting():
        return

    yield from retire_old_versions(window, limit)
    if _excess(window, limit) > 0:
        yield from _make_room(window, settings, limit)
    yield _cut(window, settings, limit)


def _shrink_arrivals(window: Window, budget: int, reducer: Reducer) -> Iterator[Reduction]:
    newer = 0
    for entry in reversed(window.tail):
        if entry.judged or newer > budget:  # anything older is about to be summarised
            return
        if entry.message.role == "tool":
            entry.judged = True
            if not entry.original and (reduction := reducer(entry, result_limit(budget), budget // 4)):
                yield reduction
        newer += entry.tokens


def _space(window: Window, limit: int) -> int:
    return limit - total(shown_entries(kept_system(window, limit)))


def _least_space(limit: int) -> int:
    return max(_SMALLEST, limit // 50)


def _clip_system(window: Window, limit: int) -> Iterator[Reduction]:
    """Only when they leave no room for anything else."""
    if _space(window, limit) < (least := _least_space(limit)):
        yield from _clip_to(kept_system(window, limit), min(limit - least, limit * 3 // 4))


def _clip_to(entries: Sequence[Entry], room: int) -> Iterator[Reduction]:
    """Small messages stay whole, and the large ones share what is left."""
    for left, entry in zip(range(len(entries), 0, -1), sorted(entries, key=lambda e: e.tokens), strict=True):
        if entry.tokens > max(room // left, 25):
            yield clip(entry, room // left - 10)
        room -= entry.tokens


def _boundaries(window: Window) -> Iterator[int]:
    """Where the tail can be cut without parting a call from its result, newest first."""
    calling = {entry.seq for entry in window.tail[window.drafted :] if entry.message.role == "assistant"}
    awaited: set[int] = set()
    for index in reversed(range(window.drafted, len(window.tail))):
        entry = window.tail[index]
        if entry.answer and entry.answer.seq in calling:
            awaited.add(entry.answer.seq)
        elif entry.message.role == "assistant":
            awaited.discard(entry.seq)
        if not awaited and not entry.injected:
            yield index


def _fresh_tail(window: Window, room: float, count: float = inf) -> int:
    """Where the messages that stay begin. The latest step stays whatever its size."""
    start, used = len(window.tail), 0
    for index in _boundaries(window):
        used += sum(entry.tokens for entry in window.tail[index:start])
        if start < len(window.tail) and (used > room or len(window.tail) - start >= count):
            break
        start = index
    return start


def _draft(window: Window, settings: Settings, limit: int, end: int) -> Iterator[Summary]:
    """Summarise the tail up to `end`, then condense until the summaries fit their share."""
    system = {entry.id for entry in kept_system(window, limit)}
    room = _space(window, limit) * settings.context_threshold
    chunks: list[list[Entry]] = []
    boundaries, used = set(_boundaries(window)), 0
    old = [(i, e) for i, e in enumerate(window.tail[:end]) if i >= window.drafted and not e.injected]
    # Chunks of even size, so that the last is no scrap.
    size = sum(entry.tokens for _, entry in old)
    target = size / (size // settings.leaf_chunk_tokens + 1)
    for index, entry in old:
        if entry.id not in system:
            if not chunks or (index in boundaries and used >= target):
                chunks.append([])
                used = 0
            chunks[-1].append(entry)
            used += entry.tokens
    for chunk in chunks:
        text = _text(facts_of(chunk), room, most=sum(entry.tokens for entry in chunk) / 3)
        yield _summary(0, [entry.id for entry in chunk], text, settings)

    deepest = settings.incremental_max_depth
    while (used := total(shown_summaries(window.draft))) > _summaries_limit(window, room):
        runs = [list(run) for _, run in groupby(window.draft, key=lambda node: node.summary.depth)]
        allowed = [run for run in [*runs[::-1], window.draft] if deepest < 0 or _depth(run) <= deepest]
        run = next((run for run in allowed if len(run) > 1), window.draft if used > room / 2 else None)
        if run is None:
            return
        for start in range(0, max(len(run) - 1, 1), _FAN_IN):
            yield _condensed(run[start : start + _FAN_IN], room, settings)
        if len(run) == 1:  # made for a larger budget, and now as small as it gets
            return


def _summaries_limit(window: Window, room: float) -> float:
    """When the human's words alone fill the share, there is still room for a few leaves behind them."""
    condensed = total(shown_summaries(node for node in window.draft[:1] if node.summary.depth))
    return max(_SUMMARIES * room, min(condensed + 0.06 * room, 0.4 * room), _SMALLEST)


def _text(facts: Facts, room: float, most: float = inf) -> str:
    rest = max(_OTHER_FACTS * room, min(400, room / 8))
    return summarise(facts, words_limit=int(_HUMAN_WORDS * room), rest_limit=int(min(rest, most)))


def _depth(nodes: Sequence[SummaryNode]) -> int:
    return 1 + max(node.summary.depth for node in nodes)


def _condensed(nodes: Sequence[SummaryNode], room: float, settings: Settings) -> Summary:
    text = _text(combined([node.facts for node in nodes]), room)
    return _summary(_depth(nodes), [node.summary.summary_id for node in nodes], text, settings)


def _summary(depth: int, sources: list[str], text: str, settings: Settings) -> Summary:
    name, fallback = ids.summary_id(*sources), bool(settings.summary_model)
    return Summary(id="", summary_id=name, depth=depth, sources=tuple(sources), text=text, fallback=fallback)


def _staying(window: Window) -> list[Entry]:
    """What follows the summaries after the next cut, system messages included."""
    passed = [entry for entry in window.tail[: window.drafted] if entry.id not in window.sources]
    kept = [entry for entry in passed if entry.message.role == "system" or entry.is_offer]
    return window.system + window.offers + kept + window.tail[window.drafted :]


def _excess(window: Window, limit: int) -> int:
    return total(shown_summaries(window.draft)) + total(shown_entries(_staying(window))) - limit


def _make_room(window: Window, settings: Settings, limit: int) -> Iterator[Event]:
    """The latest step alone is too large: clip it, and if it has too many parts, summarise it too."""
    yield from _draft(window, settings, limit, _fresh_tail(window, 0))
    for last_resort in (False, True):
        if last_resort and _excess(window, limit) > 0:
            yield from _draft(window, settings, limit, len(window.tail))
        yield from _clip_system(window, limit)  # drafting can change which of them stay
        if (excess := _excess(window, limit)) > 0:
            system = {entry.id for entry in kept_system(window, limit)}
            entries = [entry for entry in _staying(window) if entry.id not in system]
            # Not to the brim, or the next message would compact again.
            yield from _clip_to(entries, (sum(entry.tokens for entry in entries) - excess) * 3 // 4)
    if _excess(window, limit) > 0 and window.draft:
        yield _condensed(window.draft, 0, settings)
    if _excess(window, limit) > 0:
        raise InvalidInput(f"a budget of {settings.budget} tokens is too small for these system messages")


def _cut(window: Window, settings: Settings, limit: int) -> Cut:
    room = _space(window, limit) * settings.context_threshold
    tail = sum(entry.tokens for entry in window.tail[window.drafted :])
    # A large last step is about to be summarised too, so it takes only some of the notes' room.
    spare = -_excess(window, limit) - (1 - settings.context_threshold) * limit
    size = min(_NOTES * room, _MOST_NOTES, max(_CARRIED * room - tail, 0.9 * _NOTES * room), spare * 0.6)
    summaries = "\n".join(node.summary.text for node in window.draft)
    notes = window.working.notes(_staying(window), summaries, int(size))
    return Cut(id="", summaries=tuple(node.summary.summary_id for node in window.draft), notes=notes)
