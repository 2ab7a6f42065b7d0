"""Finds the part of a transcript that is stored with a relative: what a fork or a resumed session copied."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

from msgspec import structs

from evolve.events import START, Event, Message, SessionStarted
from evolve.folds.matching import fingerprint, nodes_of, without
from evolve.folds.order import Node
from evolve.formats.transcripts.hosts import fork_style


class Relatives(Protocol):
    def starts(self, host: str) -> dict[str, SessionStarted]: ...

    def nodes(self, session: str) -> list[Node]:
        """Empty if the session cannot be read."""

    def lost(self, start: SessionStarted, nodes: Sequence[Node], family: Iterable[str]) -> list[Node]:
        """Those of the nodes that were copied from a session that has been forgotten."""


class Forks:
    """Reads each host's sessions at most once, and only when a session has something new."""

    def __init__(self, relatives: Relatives) -> None:
        self._relatives = relatives
        self._starts: dict[str, SessionStarted] = {}
        self._hosts: set[str] = set()
        self._kin: dict[str, set[str]] = defaultdict(set)
        self._unread: dict[str | None, list[str]] = defaultdict(list)
        self._owners: dict[str | None, dict[str, str]] = defaultdict(dict)
        """Where forks keep their ids: for each working folder, the session that holds each message."""

    def own_part(self, session: str, start: SessionStarted, events: list[Event]) -> list[Event]:
        """Of a session that is not stored yet. Its start says how much was left out."""
        nodes = nodes_of(events)
        if not (copied := self._copied(session, start, nodes)):
            return events
        if fork_style(start.host) == "same ids" and start.parent_id is None:
            parent = self._owners[start.cwd].get(copied[-1].id)
            start = structs.replace(start, parent_id=parent, relation="fork")
        ids, said = {node.id for node in copied}, _said(nodes)
        inherited = next((index for index, message in enumerate(said) if message.id not in ids), len(said))
        return [structs.replace(start, inherited=inherited), *_drop(events[1:], copied)]

    def rest_of(
        self, session: str, start: SessionStarted, events: list[Event], stored: list[Node]
    ) -> list[Event]:
        """Of a stored session. What was left out at first stays out, even if the relative is gone by now."""
        if fork_style(start.host) in (None, "marked"):
            return events
        nodes, ids = nodes_of(events), {node.id for node in stored}
        own = next((index for index, node in enumerate(nodes) if node.id in ids), None)
        if own is None:
            return _drop(events, _through(nodes, start.inherited))
        first = own if start.inherited else 0
        # A fork may have been stored with messages that its parent had not been imported with yet.
        fresh = {node.id for node in nodes[first:]} - ids
        later = [node for node in self._copied(session, start, nodes) if node.id in fresh] if fresh else []
        return _drop(events, nodes[:first] + later)

    def note(self, session: str, start: SessionStarted, events: Sequence[Event]) -> None:
        """These events were stored."""
        if start.host not in self._hosts:
            return
        self._starts[session] = start
        self._relate(session, start)
        if fork_style(start.host) == "same ids":
            self._own(session, start.cwd, nodes_of(events))

    def _copied(self, session: str, start: SessionStarted, nodes: list[Node]) -> list[Node]:
        held = self._held(session, start, nodes)
        ids = {node.id for node in (*held, *self._relatives.lost(start, nodes, self._family(session)))}
        return held if len(ids) == len(held) else [node for node in nodes if node.id in ids]

    def _held(self, session: str, start: SessionStarted, nodes: list[Node]) -> list[Node]:
        if fork_style(start.host) == "same ids":
            owners = self._owners_in(start)
            return [node for node in nodes if node.id in owners]
        return (
            _through(nodes, self._common(session, start, _said(nodes)))
            if fork_style(start.host) == "same words"
            else []
        )

    def _load(self, host: str) -> None:
        if host not in self._hosts:
            self._hosts.add(host)
            for session, start in self._relatives.starts(host).items():
                self._starts[session] = start
                self._relate(session, start)
                if fork_style(host) == "same ids":
                    self._unread[start.cwd].append(session)

    def _relate(self, session: str, start: SessionStarted) -> None:
        if start.relation == "fork" and start.parent_id:
            self._kin[session].add(start.parent_id)
            self._kin[start.parent_id].add(session)

    def _own(self, session: str, cwd: str | None, nodes: list[Node]) -> None:
        # Only uuids are unique beyond a session.
        self._owners[cwd].update({n.id: session for n in nodes if n.at is not None and n.id[0] not in "#@"})

    def _owners_in(self, start: SessionStarted) -> dict[str, str]:
        self._load(start.host)
        for session in self._unread.pop(start.cwd, ()):
            self._own(session, start.cwd, self._relatives.nodes(session))
        return self._owners[start.cwd]

    def _common(self, session: str, start: SessionStarted, said: list[Message]) -> int:
        """How many opening messages the family holds. Each member has them from where its own part starts."""
        self._load(start.host)
        self._relate(session, start)
        family = [member for member in self._family(session) if member in self._starts]
        if family == [session]:
            return 0
        common = 0
        for first, member in sorted((self._starts[member].inherited, member) for member in family):
            if first > common:
                break
            end = first
            for theirs, ours in zip(_said(self._relatives.nodes(member)), said[first:], strict=False):
                if fingerprint(theirs) != fingerprint(ours):
                    break
                end += 1
            common = max(common, end)
        return common

    def _family(self, session: str) -> Iterator[str]:
        seen, waiting = {session}, [session]
        while waiting:
            member = waiting.pop()
            yield member
            waiting += self._kin.get(member, set()) - seen
            seen.update(self._kin.get(member, ()))


def _said(nodes: Sequence[Node]) -> list[Message]:
    return [node for node in nodes if isinstance(node, Message) and not node.aside]


def _through(nodes: list[Node], count: int) -> list[Node]:
    """The nodes up to the last of so many messages."""
    opening = _said(nodes)[:count]
    return nodes[: nodes.index(opening[-1]) + 1] if opening else []


def _drop(events: list[Event], copied: Sequence[Node]) -> list[Event]:
    """Going back to a message that is stored elsewhere is going back to the beginning."""
    if not copied:
        return events
    ids, own = {node.id for node in copied}, {node.id for node in nodes_of(events)}
    gone: dict[str, str] = {}
    for node in copied:
        gone[node.id] = (
            node.after if node.after in own and node.after not in ids else gone.get(node.after or "", START)
        )
    kept = without(events, gone)
    for index, event in enumerate(kept):
        if isinstance(event, Node):
            kept[index] = structs.replace(event, after=None) if event.after == START else event
            break
    return kept
