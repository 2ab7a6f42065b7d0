"""Anthropic caches a request only up to the blocks that are marked, and takes at most four marks."""

from collections.abc import Iterator
from typing import Any

from evolve.formats.extras import Wire

_MARK, _MOST = "cache_control", 4
_LOOKBACK = 20
"""How many blocks before a mark are searched for what an earlier request cached."""


def mark(request: Wire) -> None:
    """Mark its end. Of the caller's own marks, the oldest in the messages go if there are too many."""
    messages, room = request["messages"], _MOST - len(list(_marked(request["system"])))
    theirs = keep_latest(messages, room)
    if not messages or theirs >= room or any(_marked(messages[-1:])):
        return
    _mark_last(messages)
    reply = next((i for i in reversed(range(len(messages))) if messages[i]["role"] == "assistant"), 0)
    added = sum(len(m["content"]) if isinstance(m["content"], list) else 1 for m in messages[reply:])
    if added >= _LOOKBACK and room > 1 and not theirs:  # theirs may last longer, and must then come first
        _mark_last(messages[:reply])


def keep_latest(messages: list[Wire], room: int) -> int:
    """Take off all marks but that many, and return how many there were."""
    marked = list(_marked(messages))
    for block in marked[: max(len(marked) - room, 0)]:
        del block[_MARK]
    return len(marked)


def _marked(blocks: Any) -> Iterator[Wire]:
    for block in blocks if isinstance(blocks, list) else ():
        if isinstance(block, dict):
            yield from _marked(block.get("content"))
            yield from [block] if block.get(_MARK) else ()


def _mark_last(messages: list[Wire]) -> None:
    for message in reversed(messages):
        if isinstance(message["content"], str):
            message["content"] = [{"type": "text", "text": message["content"]}]
        for block in reversed(message["content"]):
            if isinstance(block, dict) and "thinking" not in str(block.get("type")):
                block[_MARK] = {"type": "ephemeral"}
                return
