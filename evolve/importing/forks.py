"""Finds the part of a transcript that is stored with a relative: what a fork or a resumed session copied."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, takewhile
from typing import NamedTuple, Protocol

from msgspec import structs

from evolve.events import START, Claim, Event, Message, Observation, SessionStarted, Title
from evolve.folds.matching import fingerprint, nodes_of, says_the_same, without
from evolve.folds.order import Node
from evolve.formats.transcripts.hosts import FORMATS, fork_style
from evolve.formats.transcripts.kinship import (
    Relative,
    copy_key,
    first_time,
    is_original,
    opening_key,
    said_in,
)
from evolve.ids import digest


class Relatives(Protocol):
    def starts(self, host: str) -> dict[str, SessionStarted]:
        """As they were when it was first asked."""

    def holding(self, keys: Iterable[str]) -> dict[str, list[str]]:
        """Of those sessions, which have each key."""

    def nodes(self, session: str) -> list[Node]:
        """Empty if the session cannot be read."""

    def lost(
        self, session: str, start: SessionStarted, nodes: list[Node], family: Iterable[str]
    ) -> list[Node]:
        """Those of the nodes that were copied from a session that has been forgotten."""


class _Held(NamedTuple):
    holder: str
    id: str
    """The node's id there."""


class Forks:
    def __init__(self, relatives: Relatives) -> None:
        self._relatives = relatives
        self._starts: dict[str, SessionStarted] = {}
        self._hosts: set[str] = set()
        self._any_stored = False
        self._kin: dict[str, set[str]] = defaultdict(set)
        self._noted: dict[str, list[str]] = defaultdict(list)
        """By key, the sessions that have got it since the relatives were asked."""

    def own_part(self, session: str, start: SessionStarted, events: list[Event]) -> list[Event]:
        """Of a session that is not stored yet. Its start says how much was left out."""
        nodes = nodes_of(events)
        held, lost = self._copied(session, start, nodes)
        if not (copied := [node for node in nodes if node.id in held or node.id in lost]):
            return events
        claims, said = self._claims(session, start, nodes, held, held), said_in(nodes)
        last = held.get(copied[-1].id)
        # A resumed copy of a fork names that fork's parent.
        may_be_copy = start.relation == "fork" and start.parent_id in self._starts and last and not claims
        if start.parent_id is None or (fork_style(start.host) == "same ids" and may_be_copy):
            copy = any(last and claim.holder == last.holder for claim in claims.values())
            start = structs.replace(
                start, parent_id=last and last.holder, relation="fork", parent_is_copy=copy
            )
        own = (
            index for index, message in enumerate(said) if message.id not in held and message.id not in lost
        )
        start = structs.replace(start, inherited=start.inherited + next(own, len(said)), claims_stated=True)
        return [start, *_drop(events[1:], copied, claims)]

    def rest_of(
        self, session: str, start: SessionStarted, events: list[Event], stored: list[Node], offset: int = 0
    ) -> list[Event]:
        """Of a stored session. What was left out at first stays out, even if the relative is gone by now.

        `offset` messages are in front of the events.
        """
        if fork_style(start.host) in (None, "marked"):
            return events
        nodes, ids = nodes_of(events), {node.id for node in stored}
        own = next((index for index, node in enumerate(nodes) if node.id in ids), None)
        left_out = max(start.inherited - offset, 0)
        first = len(_through(nodes, left_out)) if own is None else own if left_out else 0
        # A fork may have been stored with messages that its parent had not been imported with yet.
        fresh = {node.id for node in nodes[first:]} - ids
        whole = structs.replace(start, inherited=offset)
        held, lost = self._copied(session, whole, nodes) if fresh else ({}, set())
        later = {id: place for id, place in held.items() if id in fresh}
        copied = nodes[:first] + [node for node in nodes if node.id in later or node.id in lost & fresh]
        return _drop(events, copied, self._claims(session, start, nodes, later, held.keys() | ids, ids))

    def claims(self, session: str, start: SessionStarted, nodes: list[Node]) -> dict[str, Claim]:
        """On those of the nodes that its forks hold, each by the id of its first."""
        held, _ = self._copied(session, structs.replace(start, inherited=0), nodes)
        return self._claims(session, start, nodes, held, held)

    def note(self, session: str, start: SessionStarted, events: Sequence[Event]) -> None:
        """These events were stored."""
        if start.host not in self._hosts:
            return
        self._starts[session] = start
        self._relate(session, start)
        opening = opening_key(events) if events[0] == start and not start.inherited else None
        for key in filter(None, (opening, *(copy_key(start, n.id, n.at) for n in nodes_of(events)))):
            self._noted[key].append(session)

    def _copied(
        self, session: str, start: SessionStarted, nodes: list[Node]
    ) -> tuple[dict[str, _Held], set[str]]:
        """By id, the nodes that a relative holds, and those that one held before it was forgotten."""
        if fork_style(start.host) in (None, "marked"):
            return {}, set()
        self._load(start.host)
        self._relate(session, start)
        held = self._by_ids(session, start, nodes) if self._starts else {}
        if by_words := fork_style(start.host) == "same words":
            self._relate_by_opening(session, start, nodes)
        lost = {node.id for node in self._relatives.lost(session, start, nodes, self._family(session))}
        held |= self._by_words(session, start, nodes, held, lost) if by_words else {}
        if start.relation == "subagent" and start.parent_id and FORMATS[start.host].subagents_copy:
            held |= self._from_parent(start.parent_id, nodes)
        return held, _with_typed(lost, nodes)

    def _load(self, host: str) -> None:
        if host not in self._hosts:
            self._hosts.add(host)
            for session, start in self._relatives.starts(host).items():
                self._starts[session], self._any_stored = start, True
                self._relate(session, start)

    def _relate(self, session: str, start: SessionStarted) -> None:
        if start.relation == "fork" and start.parent_id:
            self._kin[session].add(start.parent_id)
            self._kin[start.parent_id].add(session)

    def _relate_by_opening(self, session: str, start: SessionStarted, nodes: list[Node]) -> None:
        """A fork may not name its original, or the session between the two may not be stored."""
        opening = None if start.inherited else opening_key(nodes)
        for other in self._holding(session, [opening]).get(opening, ()) if opening else ():
            members = {*self._family(session), *self._family(other)} - {session}
            unnamed = any(s.relation == "fork" and not s.parent_id for s in (start, self._starts[other]))
            if (unnamed or not members <= self._starts.keys()) and _same_talk(start, self._starts[other]):
                self._kin[session].add(other)
                self._kin[other].add(session)

    def _holding(self, session: str, keys: Iterable[str]) -> dict[str, list[str]]:
        keys, found = list(keys), {}
        listed = self._relatives.holding(keys) if self._any_stored else {}
        for key in keys:
            if key in listed or key in self._noted:
                holders = (*listed.get(key, ()), *self._noted.get(key, ()))
                found[key] = [other for other in holders if other != session and other in self._starts]
        return found

    def _by_ids(self, session: str, start: SessionStarted, nodes: list[Node]) -> dict[str, _Held]:
        keyed = {key: node for node in nodes if (key := copy_key(start, node.id, node.at))}
        candidates = defaultdict[str, list[Node]](list)
        for key, holders in self._holding(session, keyed).items():
            for holder in holders:
                candidates[holder].append(keyed[key])
        if fork_style(start.host) == "same words":  # short ids and times may meet by chance
            family = set(self._family(session))
            for holder, found in candidates.items():
                theirs = {node.id: node for node in self._relatives.nodes(holder)}
                found[:] = [
                    node for node in found if node.id in theirs and says_the_same(node, theirs[node.id])
                ]
                answered = any(message.origin == "model" for message in said_in(found))
                if holder not in family and not (answered and _same_talk(start, self._starts[holder])):
                    found.clear()
        return {node.id: _Held(holder, node.id) for holder, found in candidates.items() for node in found}

    def _by_words(
        self, session: str, start: SessionStarted, nodes: list[Node], held: dict[str, _Held], lost: set[str]
    ) -> dict[str, _Held]:
        """The opening nodes that the family holds. Each member has them from where its own part starts."""
        family = (member for member in self._family(session) if member in self._starts and member != session)
        members = sorted((self._starts[member].inherited, member) for member in family)
        own = [(self._starts[session].inherited, session)] if members and session in self._starts else []
        said, found = said_in(nodes), dict[str, _Held]()
        common = next((index for index, message in enumerate(said) if message.id not in held), len(said))
        sure = common
        for first, member in sorted([*own, *members]):
            while common < len(said) and said[common].id in lost:
                sure = common = common + 1
            if (first := first - start.inherited) > common:
                break
            theirs = said_in(self._relatives.nodes(member))[max(-first, 0) :]
            for index, (other, ours) in enumerate(
                zip(theirs, said[max(first, 0) :], strict=False), max(first, 0)
            ):
                if fingerprint(other) == fingerprint(ours):
                    sure = max(sure, index + 1)
                elif not says_the_same(other, ours):
                    break
                if index >= common:
                    common, found[ours.id] = index + 1, _Held(member, other.id)
        for message in said[sure:common]:  # an erased message may have said anything
            del found[message.id]
        latest = None
        for node in reversed(_through(nodes, sure)):  # what stands between them goes along
            if node.id not in held and node.id not in lost and (latest := found.get(node.id, latest)):
                found.setdefault(node.id, _Held(latest.holder, ""))
        return {id: place for id, place in found.items() if place.holder != session}

    def _from_parent(self, parent: str, nodes: list[Node]) -> dict[str, _Held]:
        """A subagent's copy that has no marks. One with no copy may still open with the same instructions."""
        pairs = zip(said_in(nodes), said_in(self._relatives.nodes(parent)), strict=False)
        common = [theirs for _, theirs in takewhile(lambda pair: says_the_same(*pair), pairs)]
        copied = any(message.origin in ("human", "model") for message in common)
        return {node.id: _Held(parent, "") for node in _through(nodes, len(common)) if copied}

    def _family(self, session: str) -> Iterator[str]:
        seen, waiting = {session}, [session]
        while waiting:
            member = waiting.pop()
            yield member
            waiting += self._kin.get(member, set()) - seen
            seen.update(self._kin.get(member, ()))

    def _claims(
        self,
        session: str,
        start: SessionStarted,
        nodes: list[Node],
        held: dict[str, _Held],
        shared: Iterable[str],
        stored: Iterable[str] = (),
    ) -> dict[str, Claim]:
        """For each run of nodes that one of its own forks holds, by the first one's id."""
        shared, stored, juniors = set(shared), set(stored), set()
        mine = Relative(session, start, first_time([node for node in nodes if node.id not in shared]))
        for holder in {place.holder for place in held.values()}:
            ids, theirs = (
                {place.id for place in held.values() if place.holder == holder},
                self._relatives.nodes(holder),
            )
            other = Relative(holder, self._starts[holder], first_time([n for n in theirs if n.id not in ids]))
            juniors |= {holder} if is_original(mine, other, self._starts) else set()
        claims, follows = {}, None
        for holder, group in groupby(nodes, lambda node: held[node.id].holder if node.id in held else ""):
            run = list(group)
            if holder in juniors and (events := tuple(filter(None, (held[node.id].id for node in run)))):
                name = f"claim-{digest(holder, events[0], events[-1])}"
                claims[run[0].id] = Claim(id=name, holder=holder, events=events, follows=follows)
            elif not holder:
                follows = next(
                    (node.id for node in reversed(run) if node.id in stored or node.id not in shared), follows
                )
        return claims


def _with_typed(lost: set[str], nodes: list[Node]) -> set[str]:
    """An earlier release missed what was typed in between, and so left no mark of it on forgetting."""
    awaited = {node.after for node in nodes if node.id in lost}
    typed = (node for node in nodes if isinstance(node, Message) and node.origin == "human")
    return lost | {m.id for m in typed if m.after in lost and (m.interjected or m.id in awaited)}


def _same_talk(start: SessionStarted, other: SessionStarted) -> bool:
    """Not two conversations that the host keeps apart, such as two people's."""
    return not (start.key and other.key and start.key != other.key) and "subagent" not in (
        start.relation,
        other.relation,
    )


def _through(nodes: list[Node], count: int) -> list[Node]:
    """The nodes up to the last of so many messages, with what was typed into that one."""
    if not (opening := said_in(nodes)[:count]):
        return []
    end = nodes.index(opening[-1]) + 1
    return [
        *nodes[:end],
        *takewhile(lambda node: isinstance(node, Message) and node.interjected, nodes[end:]),
    ]


def _drop(events: list[Event], copied: Sequence[Node], claims: dict[str, Claim]) -> list[Event]:
    """Going back to a message that is stored elsewhere is going back to the beginning."""
    if not copied:
        return events
    ids, own = {node.id for node in copied}, {node.id for node in nodes_of(events)}
    gone: dict[str, str] = {}
    for node in copied:
        gone[node.id] = (
            node.after if node.after in own and node.after not in ids else gone.get(node.after or "", START)
        )
    claimed = (
        part
        for e in events
        for part in ((claims[e.id], e) if isinstance(e, Node) and e.id in claims else (e,))
    )
    answered = {node.call_id for node in copied if isinstance(node, Message)}
    kept = [e for e in without(claimed, gone) if not (isinstance(e, Observation) and e.call_id in answered)]
    first = next((index for index, event in enumerate(kept) if isinstance(event, Node)), len(kept))
    for node in nodes_of(kept[first : first + 1]):
        kept[first] = structs.replace(node, after=None) if node.after == START else node
    # A title in front of its own part is its relative's.
    return [event for index, event in enumerate(kept) if index >= first or not isinstance(event, Title)]
