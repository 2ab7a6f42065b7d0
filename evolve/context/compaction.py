"""Deciding what to reduce, summarise and cut.

Changing the prefix costs the whole cache, so results are shrunk before the model first sees them, and
compaction comes rarely and takes a large step. Each function here yields events, and counts on the
caller to apply each one to the window before it asks for the next.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from math import inf

from msgspec import structs

from evolve import ids
from evolve.context.assembly import assemble, shown_entries, shown_summaries, total
from evolve.context.budget import corrected, surplus_in
from evolve.context.dialogue import Remark, remarks_in
from evolve.context.entries import Entry
from evolve.context.facts import MOST_DIALOGUE, combined, facts_of
from evolve.context.narrative import inherited
from evolve.context.reducers.reduce import clip, is_exempt
from evolve.context.rereads import Hidden
from evolve.context.summariser import summarise
from evolve.context.system import kept_system, retire_old_versions
from evolve.context.thinning import size_of
from evolve.context.window import SummaryNode, Window
from evolve.errors import InvalidInput
from evolve.events import Cut, Event, Reduction, Reread, Summary
from evolve.settings import MIN_BUDGET, Settings
from evolve.tokens import tokens

Reducer = Callable[[Entry, int, int], Reduction | None]
"""Decides on a tool result as it arrives. `shrink` is evolve's own."""

# Shares of the room, which is what the system messages leave below the threshold.
_DIALOGUE = 0.33
_NOTES = 0.33
_TAIL = 0.05
_CONDENSED = 0.88
"""Of the dialogue's share, so that a few leaves can follow before it is condensed again."""
_COLD = 0.8
"""From this share of the threshold on, it is worth cutting at a moment when the cache has lapsed anyway."""

_BACKLOG = 10
"""Budgets. So much is cut whatever its density, and it is enough to measure what that leaves."""
_MOST_NOTES = 12_000
_PASSING = 400
"""Tokens for a summary that is condensed before the model sees it."""
_FAN_IN = 8
_FRAME = 70
"""Tokens of a summary's wrapper and first line."""
_SMALLEST = 150
"""Tokens that the barest summary needs, with its wrapper."""


def result_limit(budget: int) -> int:
    return min(max(budget // 40, min(budget // 4, 600)), 4000)


def fit(
    window: Window,
    settings: Settings,
    waiting: Callable[[], bool],
    reducer: Reducer,
    *,
    hosted: bool = False,
    now: int | None = None,
) -> Iterator[Event]:
    """Bring the context within the budget. While it fits, a cut is put off as long as `waiting` says.

    `now` is when the request is made, if that is later than its latest message.
    """
    yield from _judge_arrivals(window, settings, reducer)
    budget, cuts = corrected(window, settings.budget, hosted=hosted), window.cuts
    latest = window.tail[-1].message if window.tail else None
    # The provider took what the model has just answered, so an estimate is no reason to change it yet.
    is_settled = bool(cuts and not now and latest and latest.role == "assistant" and not latest.calls)
    now = now or (latest.at if latest else None)
    eagerness = _COLD if settings.cache_lapses(window.answered_at, now) else 1.0
    for _ in range(4):  # what a cut leaves can be denser than what it found
        used = total(assemble(window))
        spared = window.cuts == cuts and (is_settled or used > _BACKLOG * budget)
        dense = 0 if spared else surplus_in(window)
        if window.cuts > cuts and used + dense <= budget:
            return
        before, limit = (
            window.cuts,
            max(budget * used // max(used + dense, 1) if dense else budget, MIN_BUDGET),
        )
        yield from _compact(window, settings, used, limit, eagerness, waiting)
        if window.cuts == before:
            return


def _compact(
    window: Window, settings: Settings, used: int, limit: int, eagerness: float, waiting: Callable[[], bool]
) -> Iterator[Event]:
    """`used` and `limit` are by the ruler."""
    system = sum(entry.tokens for entry in window.system + window.tail if entry.message.role == "system")
    if used <= min(limit, system + eagerness * settings.context_threshold * (limit - system)):
        return

    if used > limit:
        yield from retire_old_versions(window, limit)
        yield from _clip_system(window, limit)
    elif _space(window, limit) < _least_space(limit):
        return  # no room for a summary, and system messages are clipped only when nothing else helps
    if window.draft == window.front:
        space = _space(window, limit)
        room = space * settings.context_threshold
        by_count = _fresh_tail(window, _NOTES * room, settings.fresh_tail_count)
        start = min(by_count, _fresh_tail(window, _tail_room(window, room)))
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


def _tail_room(window: Window, room: float) -> float:
    """It also gets half of what the dialogue and the notes cannot use."""
    said = total(shown_summaries(window.draft)) + size_of(remarks_in(window.tail[-1000:]))
    unused = _DIALOGUE * room - min(said, _dialogue_room(room)) + max(_NOTES * room - _MOST_NOTES, 0)
    return _TAIL * room + max(unused, 0) / 2


def _dialogue_room(room: float) -> int:
    return int(max(min(_DIALOGUE * room, MOST_DIALOGUE), _SMALLEST))


def _judge_arrivals(window: Window, settings: Settings, reducer: Reducer) -> Iterator[Reduction | Reread]:
    budget, newer, arrivals = settings.budget, 0, list[Entry]()
    for entry in reversed(window.tail):
        if entry.judged or newer > budget:  # anything older is about to be summarised
            break
        if entry.message.role == "tool":
            entry.judged = True
            arrivals += [] if entry.original or entry.reread else [entry]
        newer += min(entry.tokens, budget // 4)
    for entry in reversed(arrivals):
        yield from judge(
            structs.replace(entry, request=window.request), [window.working.hidden], settings, reducer
        )


def judge(
    result: Entry, hidden: Sequence[Hidden], settings: Settings, reducer: Reducer
) -> Iterator[Reread | Reduction]:
    """What there is to say of a tool's result before the model first sees it."""
    most = settings.budget // 4
    if reread := next(filter(None, (some.fetched_by(result) for some in hidden)), None):
        yield reread
    # To shorten it as before would only have the agent ask once more.
    limit = most if reread and reread.hidden_by.startswith("reduction") else result_limit(settings.budget)
    if not is_exempt(result, settings.never_shorten) and (reduction := reducer(result, limit, most)):
        yield reduction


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
    allowed, facts = _dialogue_room(room), list(map(facts_of, chunks))
    said = total(shown_summaries(window.draft)) + sum(size_of(part.remarks) + _FRAME for part in facts)
    condenses = said > allowed and len(window.draft) + len(chunks) > 1
    later = list(remarks_in(window.tail[end:]))
    for chunk, part in zip(chunks, facts, strict=True):
        is_seen = not condenses or settings.incremental_max_depth == 0
        share = allowed if said <= allowed else allowed * (size_of(part.remarks) + _FRAME) // said
        size = max(share - _FRAME, _FRAME) if is_seen else min(_PASSING, allowed)
        text = summarise(part, size, later, rough=condenses and len(chunks) > _FAN_IN and size <= _PASSING)
        yield _summary(0, [entry.id for entry in chunk], text, settings)

    used, deepest = total(shown_summaries(window.draft)), settings.incremental_max_depth
    if not (condenses or used > allowed + _FRAME):
        return
    run = list(window.draft)
    if 0 <= deepest < _depth(run) and used <= room / 2:
        run = [*takewhile(lambda node: node.summary.depth < deepest, run[::-1])][::-1]
        allowed = max(allowed - total(shown_summaries(window.draft[: -len(run) or None])), allowed // 4)
    while len(run) > _FAN_IN:
        first = len(window.draft) - len(run)
        for start in range(0, len(run) - 1, _FAN_IN):
            yield _condensed(run[start : start + _FAN_IN], min(_PASSING, allowed), settings, rough=True)
        run = window.draft[first:]
    if run:
        yield _condensed(run, int(_CONDENSED * allowed) - _FRAME, settings, later)


def _condensed(
    nodes: Sequence[SummaryNode],
    limit: int,
    settings: Settings,
    later: Sequence[Remark] = (),
    *,
    rough: bool = False,
) -> Summary:
    text = inherited([node.summary for node in nodes], limit // 3)
    text += summarise(combined([node.facts for node in nodes]), limit - tokens(text), later, rough=rough)
    return _summary(_depth(nodes), [node.summary.summary_id for node in nodes], text, settings)


def _depth(nodes: Sequence[SummaryNode]) -> int:
    return 1 + max(node.summary.depth for node in nodes)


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
    unused = max(_dialogue_room(room) - total(shown_summaries(window.draft)), 0)
    spare = -_excess(window, limit) - (1 - settings.context_threshold) * limit
    size = min(_NOTES * room + unused / 2, _MOST_NOTES, spare * 0.6)
    summaries = "\n".join(node.summary.text for node in window.draft)
    notes = window.working.notes(_staying(window), summaries, int(size)) if window.draft else ""
    return Cut(id="", summaries=tuple(node.summary.summary_id for node in window.draft), notes=notes)
