"""Compares a transcript with what the log holds under its id."""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from hashlib import blake2b

import msgspec
from msgspec import structs

from evolve.events import ERASED, START, Event, Message, Usage
from evolve.folds.order import Node

STAND_IN = "lcm-"
"""Opens the id of a message whose source knows neither the host's id for it nor its exact time."""


def _said(node: Node) -> object:
    if not isinstance(node, Message):
        return node.reason
    blocks = tuple([structs.replace(block, extra=None) if block.extra else block for block in node.blocks])
    return node.role, node.call_id, blocks


def fingerprint(node: Node) -> str:
    """Of what was said, and not of when or under which id."""
    return blake2b(msgspec.json.encode(_said(node)), digest_size=12).hexdigest()


def says_the_same(node: Node, other: Node) -> bool:
    """Or may have, before one of them lost a quotation."""
    return _said(node) == _said(other) or any(
        isinstance(n, Message) and ERASED in n.text for n in (node, other)
    )


def nodes_of(events: Iterable[Event]) -> list[Node]:
    return [event for event in events if isinstance(event, Node)]


def counterparts(nodes: Sequence[Node], stored: Sequence[Node]) -> dict[str, str]:
    """For each node that is already stored, the id that it is stored under."""
    others = {node.id: node for node in stored}
    pairs = [(node, others[node.id]) for node in nodes if node.id in others]
    strict = _are_strangers(pairs)
    found = {
        node.id: others.pop(node.id).id
        for node, other in pairs
        if says_the_same(node, other) or (not strict and _is_named(node) and _is_named(other))
    }
    if not others or len(found) == len(nodes):
        return found

    # A host that rewrites a transcript gives new ids to messages that keep their times.
    timed: dict[tuple[int, str], deque[str]] = defaultdict(deque)
    for other in others.values():
        if other.at is not None:
            timed[other.at // 1000, fingerprint(other)].append(other.id)
    for node in nodes:
        if node.id not in found and node.at and (twins := timed.get((node.at // 1000, fingerprint(node)))):
            found[node.id] = others.pop(twins.popleft()).id
    return found | _aligned([node for node in nodes if node.id not in found], list(others.values()))


def _is_named(node: Node) -> bool:
    """A host's own id, with a time, names one message even if a copy of it is redacted or shortened."""
    return not node.id.startswith("#") and node.at is not None


def _are_strangers(pairs: list[tuple[Node, Node]]) -> bool:
    """Two transcripts that open differently and mostly go on so only happen to use the same ids."""
    prompts = (pair for pair in pairs if isinstance(pair[0], Message) and pair[0].role == "user")
    if (opening := next(prompts, None)) is None or _said(opening[0]) == _said(opening[1]):
        return False
    return 2 * sum(_said(node) != _said(other) for node, other in pairs) >= len(pairs)


def _aligned(nodes: list[Node], others: list[Node]) -> dict[str, str]:
    """Messages with stand-in ids can be told only by what they say, and in which order."""
    if not any(node.id.startswith(STAND_IN) for node in (*nodes, *others)):
        return {}
    from difflib import SequenceMatcher  # hooks load this module, and never get here

    runs = SequenceMatcher(
        None, [*map(fingerprint, nodes)], [*map(fingerprint, others)]
    ).get_matching_blocks()
    pairs = [(nodes[i + n].id, others[j + n].id) for i, j, size in runs for n in range(size)]
    return {id: other for id, other in pairs if id.startswith(STAND_IN) or other.startswith(STAND_IN)}


def divergence(
    nodes: Sequence[Node], stored: Sequence[Node], found: Mapping[str, str], *, linear: bool
) -> int | None:
    """Where the transcript shows itself to be another session than the stored one, if it does."""
    taken, matched = {node.id for node in stored}, set(found.values())
    # A live session adds messages of its own, with `@` ids, that no transcript has.
    said = [node.id for node in stored if isinstance(node, Message) and not node.id.startswith("@")]
    following = dict(zip([START, *said], said, strict=False))
    previous = START
    for index, node in enumerate(nodes):
        if node.id in found:
            previous = found[node.id] if isinstance(node, Message) else previous
            continue
        branches = isinstance(node, Message) and previous in following and following[previous] not in matched
        if node.id in taken or (linear and branches):
            return index
    if found or not said:
        return None
    ids = {node.id for node in nodes}
    linked = any(node.after in taken for node in nodes) or any(node.after in ids for node in stored)
    return None if linked else 0


def without(events: Iterable[Event], gone: Mapping[str, str]) -> list[Event]:
    """The events less some nodes. What followed one of them follows what `gone` names in its place.

    A node's usage goes with it, or it would be taken for the latest response's. If the node is stored here
    under the same id, the usage names it instead.
    """
    kept: list[Event] = []
    latest = ""
    for event in events:
        if isinstance(event, Node):
            latest = event.id
            if event.id in gone:
                continue
            if event.after and event.after in gone:
                event = structs.replace(event, after=gone[event.after])
        if not isinstance(event, Usage) or latest not in gone:
            kept.append(event)
        elif gone[latest] == latest:
            kept.append(structs.replace(event, behind=latest))
    return kept
