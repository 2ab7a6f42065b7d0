"""From arrival order to conversation order.

Messages and boundaries are sorted by time, ties by arrival, and never before their predecessor. Every
other event stays behind the one that it names, or else the furthest that had arrived before it. A message
whose predecessor lies in an earlier step rewinds the conversation, and what it skips is abandoned.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from heapq import heapify, heappop, heappush
from itertools import pairwise

from msgspec import Struct

from evolve.events import START, Amendment, Boundary, Erasure, Event, Message, Observation
from evolve.folds.amendments import amended

Node = Message | Boundary

INSERTED = "@+"
"""Opens the id of a message that evolve put into a host's conversation, whose next one will not name it."""


class Thread(Struct):
    """The end of a conversation: enough to tell whether an event simply continues it."""

    head: str | None = None
    step: set[str] = set()
    """The latest human message or response, with the results and harness text that followed it."""
    response: str | None = None
    latest: int = 0
    missing: set[str] = set()
    """Predecessors that were named and have not arrived."""

    def continued_by(self, event: Event) -> bool:
        """If not, the caller must `arrange` the whole session again."""
        if not isinstance(event, Node):
            return event.behind is None and not isinstance(event, Erasure | Amendment)
        if event.id in self.missing:
            return False
        if self.head is not None and event.after == self.head:
            return True
        in_step = event.after is None or event.after in self.step
        return in_step and (self.head is None or (event.at is not None and event.at >= self.latest))

    def rewound_by(self, node: Node) -> bool:
        if node.after is None or node.after in self.step or node.after in self.missing:
            return False
        return not (isinstance(node, Message) and (node.role == "tool" or self._is_part(node)))

    def add(self, event: Event) -> None:
        if not isinstance(event, Node):
            return
        if self.rewound_by(event) or self._opens_step(event):
            self.step = set()
            self.response = event.response if isinstance(event, Message) else None
        self.step.add(event.id)
        self.head = event.id
        self.latest = max(self.latest, event.at or 0)

    def _is_part(self, message: Message) -> bool:
        return message.response is not None and message.response == self.response

    def _opens_step(self, node: Node) -> bool:
        if not isinstance(node, Message):
            return node.reason in ("new", "reset")
        spoken = node.origin in ("human", "model") and not (node.aside or node.interjected)
        return spoken and not self._is_part(node) and not node.id.startswith(INSERTED)


class Arranged(Struct):
    events: list[Event]
    abandoned: set[str]
    """The ids of the events on branches that the user left."""
    missing: set[str]


def arrange(arrived: Sequence[Event]) -> Arranged:
    arrived = amended(arrived)
    nodes = [event for event in arrived if isinstance(event, Node)]
    if _is_chain(nodes) and not any(event.behind for event in arrived):
        return Arranged(_observations_first(list(arrived)), set(), set())
    nodes = _sorted(nodes)
    place = {node.id: index for index, node in enumerate(nodes)}
    missing = {n.after for n in nodes if n.after is not None and n.after != START and n.after not in place}
    behind: dict[int, list[Event]] = defaultdict(list)
    furthest = -1
    for event in arrived:
        if isinstance(event, Node):
            furthest = max(furthest, place[event.id])
        else:
            behind[place.get(event.behind, -1) if event.behind else furthest].append(event)

    live = _live(nodes, place, missing)
    events, abandoned = behind.pop(-1, []), set[str]()
    for index, node in enumerate(nodes):
        group = [node, *behind.get(index, ())]
        events += group
        if index not in live:
            abandoned.update(event.id for event in group)
    return Arranged(_observations_first(events), abandoned, missing)


def _is_chain(nodes: list[Node]) -> bool:
    """Most sessions are: each node follows the one before it, so there is nothing to sort or abandon."""
    linked = all(node.after == before.id for before, node in pairwise(nodes))
    distinct = len({node.id for node in nodes}) == len(nodes)
    return linked and distinct and all(first.after is None for first in nodes[:1])


def _sorted(nodes: list[Node]) -> list[Node]:
    known = {node.id for node in nodes}
    ready: list[tuple[int, int]] = []
    waiting: dict[str, list[tuple[int, int]]] = defaultdict(list)
    time = 0
    for index, node in enumerate(nodes):
        time = time if node.at is None else node.at
        (waiting[node.after] if node.after and node.after in known else ready).append((time, index))
    heapify(ready)
    result = []
    while ready:
        node = nodes[heappop(ready)[1]]
        result.append(node)
        for entry in waiting.pop(node.id, ()):
            heappush(ready, entry)
    # Whatever still waits is in a ring of predecessors, which only a broken transcript has.
    return result + [nodes[i] for i in sorted(index for ring in waiting.values() for _, index in ring)]


def _live(nodes: list[Node], place: dict[str, int], missing: set[str]) -> set[int]:
    """Walk back from the end, and at each rewind jump to the end of the step that it names."""
    thread = Thread(missing=missing)
    step_of: list[int] = []
    step_end: dict[int, int] = {}
    jumps: dict[int, int] = {}
    for index, node in enumerate(nodes):
        if thread.rewound_by(node) and (target := place.get(node.after or START, -1)) < index:
            jumps[index] = step_end[step_of[target]] if target >= 0 else -1
        thread.add(node)
        step_of.append(index if len(thread.step) == 1 else step_of[-1])
        step_end[step_of[-1]] = index
    live, index = set(), len(nodes) - 1
    while index >= 0:
        live.add(index)
        index = jumps.get(index, index - 1)
    return live


def _observations_first(events: list[Event]) -> list[Event]:
    """What a hook saw of a result goes in front of it, if it is not there already."""
    if Observation not in map(type, events):
        return events
    results: dict[tuple[str, int], int] = {}
    occurrences, places = Counter[str](), list[float]()
    for index, event in enumerate(events):
        if isinstance(event, Message) and event.call_id is not None:
            results[event.call_id, occurrences[event.call_id]] = index
            occurrences[event.call_id] += 1
        late = results.get((event.call_id, event.occurrence)) if isinstance(event, Observation) else None
        places.append(index if late is None else late - 0.5)
    return [events[index] for index in sorted(range(len(events)), key=places.__getitem__)]
