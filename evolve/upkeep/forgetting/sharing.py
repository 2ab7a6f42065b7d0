"""History that relatives share is the original's, whichever of them stores it.

So it is handed over when the fork that holds it is forgotten, and erased there when the original is.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache

from msgspec import Struct, structs

from evolve.events import START, Claim, Correction, Event, Observation, SessionStarted, Usage
from evolve.folds.amendments import amended
from evolve.folds.matching import STAND_IN, nodes_of, says_the_same
from evolve.folds.order import Node
from evolve.formats.transcripts.hosts import fork_style
from evolve.formats.transcripts.kinship import (
    Relative,
    as_said,
    copy_key,
    first_time,
    is_original,
    opening_key,
    said_in,
)
from evolve.ids import digest
from evolve.log.log import Log
from evolve.upkeep.forgetting import marks
from evolve.upkeep.forgetting.choosing import Families, readable
from evolve.upkeep.forgetting.marks import Strand
from evolve.upkeep.forgetting.traces import claims_key


class Handover(Struct):
    """What an original that stays gets from forks that go."""

    events: list[Event] = []
    edits: dict[str, Event] = {}
    """Its start, and the messages that come after those events."""


class Shares:
    def __init__(self, log: Log, families: Families, going: Collection[str]) -> None:
        self._log, self._families, self._starts, self._going = log, families, families.starts, going
        self.events = cache(lambda session: readable(log, session))
        self._owners = cache(self._owners_of)

    def handovers(self) -> dict[str, Handover]:
        found: dict[str, Handover] = defaultdict(Handover)
        receivers = {owner for holder in self._going for owner in self._owners(holder).values()}
        for session in sorted(receivers - set(self._going)):
            for claim, index in self._claims(session):
                if claim.holder in self._going:
                    self._hand_over(session, claim, index, found[session])
        return dict(found)

    def held_elsewhere(self, session: str) -> dict[str, list[Node]]:
        """By the fork that holds them, the session's nodes."""
        holders = dict.fromkeys(claim.holder for claim, _ in self._claims(session))
        return {holder: self._owned(holder, session) for holder in holders}

    def marks(self, session: str) -> Iterator[str]:
        """Of what is the session's, wherever it is stored."""
        if not (start := self._starts[session]):
            return
        elsewhere, theirs = self.held_elsewhere(session), self._stored_twice(session, start)
        held = {session: [n for n in self._owned(session, session) if n.id not in theirs]} | elsewhere
        runs = [self._run(holder, nodes) for holder, nodes in held.items() if nodes]
        kin = [marks.base_name(session), *filter(None, [self._opening(session)])]
        parent = self._stated(session).parent_id if start.relation == "fork" else None
        spared = [parent] if parent else []
        if self._is_unknown(parent) if parent else marks.began_late(start, self._all_of(session)):
            spared.append(marks.ROOT)
        yield from marks.copyable(session, start, runs, kin, spared)

    def copies(self, holder: str, known: Collection[str]) -> list[Node]:
        """Its nodes that are a forgotten session's. Each is judged as part of the session that owns it."""
        if not (start := self._starts.get(holder)):
            return []
        run = Strand(start.inherited, nodes_of(self.events(holder)))
        family = [start.parent_id] if start.relation == "fork" and start.parent_id else []

        @cache
        def lost(owner: str) -> set[str]:
            start, rooted = self._stated(owner), self._is_rooted(owner, known)
            return {node.id for node in marks.copied(known, owner, start, run, family, rooted=rooted)[0]}

        found = [node for node in run.nodes if node.id in lost(holder)]
        return [node for node in found if node.id in lost(self._owners(holder).get(node.id, holder))]

    def _is_unknown(self, session: str) -> bool:
        return session not in self._starts and not self._log.tombstones.cover(session)

    def _is_rooted(self, session: str, known: Collection[str]) -> bool:
        seen = set(self._going)
        while session not in seen and self._starts.get(session):
            seen.add(session)
            if (start := self._stated(session)).relation != "fork":
                return marks.is_root(known, start, self._all_of(session))
            session = start.parent_id or ""
        return False

    def _stated(self, session: str) -> SessionStarted:
        """Its start, less a parent that is only the fork which holds its messages."""
        start = self._starts[session] or SessionStarted(id=START, host="")
        holders = {claim.holder for claim, _ in self._claims(session)}
        guessed = start.parent_is_copy or start.parent_id in holders
        return structs.replace(start, parent_id=None, relation=None) if guessed else start

    def _all_of(self, session: str) -> list[Node]:
        elsewhere = (node for nodes in self.held_elsewhere(session).values() for node in nodes)
        return [*elsewhere, *nodes_of(self.events(session))]

    def _run(self, holder: str, nodes: list[Node]) -> Strand:
        start, stored = self._starts[holder], nodes_of(as_said(self.events(holder)))
        return Strand(
            (start.inherited if start else 0) + len(said_in(stored[: stored.index(nodes[0])])), nodes
        )

    def _opening(self, session: str) -> str | None:
        """That of its transcript, which the first of its line has."""
        seen = set()
        while (start := self._starts.get(session)) and session not in seen:
            if not start.inherited:
                return opening_key(as_said(self.events(session)))
            seen.add(session)
            session = next((claim.holder for claim, _ in self._claims(session)), start.parent_id or "")
        return None

    def _owned(self, holder: str, session: str) -> list[Node]:
        owners = self._owners(holder)
        nodes = nodes_of(as_said(self.events(holder)))
        return [node for node in nodes if owners.get(node.id, holder) == session]

    def _owners_of(self, holder: str) -> dict[str, str]:
        """For each of its nodes that is claimed, the most original of those who claim it."""
        listed = self._families.catalogue.holding([key := claims_key(holder)]).get(key, [])
        owners: dict[str, str] = {}
        for session in dict.fromkeys([*listed, *self._families.forks_of([holder])]):
            ids = [id for claim, _ in self._claims(session) if claim.holder == holder for id in claim.events]
            outdone = {o for o in set(owners.values()) if self._is_original(session, o)}
            owners |= {id: session for id in ids if id not in owners or owners[id] in outdone}
        return owners

    def _claims(self, session: str) -> list[tuple[Claim, int]]:
        """On stored sessions, each with its place among the events."""
        events = self.events(session)
        stated = [(event, index) for index, event in enumerate(events) if isinstance(event, Claim)]
        return [pair for pair in stated or self._unstated(session) if pair[0].holder in self._starts]

    def _unstated(self, session: str) -> list[tuple[Claim, int]]:
        """What an earlier release left to be worked out: how many messages a direct relative holds."""
        if not (start := self._starts.get(session)) or not start.inherited or start.claims_stated:
            return []
        for holder in self._families.forks_of([session]):
            theirs, nodes = self._starts[holder], nodes_of(self.events(holder))
            shared = said_in(nodes)[: max(start.inherited - theirs.inherited, 0)] if theirs else []
            end = nodes.index(shared[-1]) + 1 if shared else 0
            if shared and self._is_original(session, holder, theirs_from=end):
                return [(Claim(id="", holder=holder, events=tuple(node.id for node in nodes[:end])), 0)]
        return []

    def _is_original(self, session: str, other: str, mine_from: int = 0, theirs_from: int = 0) -> bool:
        def claims(name: str) -> set[tuple[str, str]]:
            return {(c.holder, id) for c in self.events(name) if isinstance(c, Claim) for id in c.events}

        def relative(name: str, since: int, rival: str) -> Relative:
            start = self._starts[name] or SessionStarted(id=START, host="")
            claimed = {event.holder for event in self.events(name) if isinstance(event, Claim)}
            # Such a parent is only where the messages were found, and no word of the host's.
            guessed = start.inherited and not start.claims_stated and fork_style(start.host) == "same ids"
            if guessed or (start.parent_id in claimed):
                start = structs.replace(start, parent_id=None, relation=None)
            more, holders = claims(name) - claims(rival), sorted(claimed - {rival})
            ahead = [n for holder in holders for n in nodes_of(self.events(holder)) if (holder, n.id) in more]
            return Relative(name, start, first_time([*ahead, *nodes_of(self.events(name))[since:]]))

        mine, theirs = relative(session, mine_from, other), relative(other, theirs_from, session)
        return is_original(mine, theirs, self._starts)

    def _stored_twice(self, session: str, start: SessionStarted) -> set[str]:
        """Its nodes that an original which stays has too, as an earlier release may have left them."""
        nodes = nodes_of(self.events(session))
        keys = {key: node for node in nodes if (key := copy_key(start, node.id, node.at))}
        found = set()
        for other in {s for held in self._families.catalogue.holding(keys).values() for s in held}:
            if other not in self._going and other in self._starts:
                own, theirs = {node.id: node for node in keys.values()}, nodes_of(self.events(other))
                both = {n.id for n in theirs if n.id in own and says_the_same(n, own[n.id])}
                if not self._is_original(
                    other=other, session=session, mine_from=len(both), theirs_from=len(both)
                ):
                    found |= both
        return found

    def _hand_over(self, session: str, claim: Claim, index: int, handover: Handover) -> None:
        events, start = self.events(session), handover.edits.get(START) or self._starts[session]
        assert isinstance(start, SessionStarted)
        owned = {node.id for node in self._owned(claim.holder, session)}.intersection(claim.events)
        owned -= {event.id for event in (*events, *handover.events) if copy_key(start, event.id, event.at)}
        names: dict[str, str] = {}
        handed, last = list[Event](), None
        for event in amended(self.events(claim.holder)):
            if isinstance(event, Node):
                last = None
                if event.id in owned:
                    # A place in the fork's file, and the time of copying, say nothing of the original.
                    named = copy_key(start, event.id, event.at) is not None
                    last = names[event.id] = event.id if named else STAND_IN + digest(claim.holder, event.id)
                    after = names.get(event.after or "", claim.follows if len(names) == 1 else None)
                    handed.append(
                        structs.replace(event, id=last, after=after, at=event.at if named else None)
                    )
            elif last and isinstance(event, Usage | Observation | Correction):
                id = event.id if event.id[0] not in "#@" else STAND_IN + digest(claim.holder, event.id)
                handed.append(structs.replace(event, id=id, behind=last))
        if not names:
            return
        handover.events += handed
        for following in nodes_of(events[index:])[:1]:
            if following.after in (None, START, claim.follows):
                handover.edits[following.id] = structs.replace(following, after=list(names.values())[-1])
        if claim.follows is None:
            start = structs.replace(start, inherited=max(start.inherited - len(said_in(handed)), 0))
        if start.parent_id == claim.holder:
            start = structs.replace(start, parent_id=None, relation=None, parent_is_copy=False)
        handover.edits[START] = start
