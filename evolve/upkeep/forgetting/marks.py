"""The hashes by which a forgotten session is known again: in a quotation, a fork or another store."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from evolve.events import Event, Injection, Message, Observation, SessionStarted, Summary
from evolve.folds.matching import fingerprint
from evolve.folds.order import Node
from evolve.formats.transcripts.hosts import FORMATS, fork_style
from evolve.formats.transcripts.kinship import LIST_HOSTS, copy_key, list_keys, opening_key, said_in
from evolve.ids import digest, message_id
from evolve.learning.findings import Lesson
from evolve.learning.learner import findings_in
from evolve.learning.lessons.experiences import id_of
from evolve.log.tombstones import Tombstone, hashed
from evolve.settings import Settings
from evolve.upkeep.forgetting.traces import kin_key

ROOT = "root"
"""Stands for the first session of a family, whatever its id."""

_SHORTEST_NAME = 6
_RENAMED = re.compile(r"~[0-9a-f]{10}$")


def base_name(name: str) -> str:
    """What a session or an event was called before it met another of that name."""
    return _RENAMED.sub("", name)


def is_unique(session: str) -> bool:
    """A host drew the id at random, so it means one conversation in every store."""
    return session.startswith(tuple(f"{host}:" for host in FORMATS)) and session == base_name(session)


def opening(events: Sequence[Event]) -> str:
    """The same for all copies of a conversation, however far each has grown."""
    start = events[0] if events else None
    if isinstance(start, SessionStarted) and start.host == "api" and start.at:
        return str(start.at)
    first = next((event for event in events if isinstance(event, Message) and event.role == "user"), None)
    return f"{first.at} {fingerprint(first)}" if first else ""


def identities(session: str, events: Sequence[Event]) -> set[str]:
    """A renamed copy goes with its original."""
    return {digest(name, opening(events)) for name in (session, base_name(session))}


def tombstone(session: str, events: Sequence[Event], *, is_copy: bool) -> Tombstone:
    """`is_copy` if a session that stays has the same opening, under the name that this one had."""
    identity = digest(session if is_copy else base_name(session), opening(events))
    return Tombstone(hashed(session), identity, is_unique(session))


def quotable(session: str, events: Iterable[Event]) -> Iterator[str]:
    """The ids under which recall shows these events."""
    for event in events:
        if isinstance(event, Message | Injection):
            yield message_id(session, event.id)
        elif isinstance(event, Summary):
            yield event.summary_id
        elif isinstance(event, Observation):
            yield event.id


def taught(events: Sequence[Event]) -> dict[str, str]:
    """By id, the texts of the lessons that the session is evidence for, whether or not mining is on now."""
    found = findings_in(events, Settings())
    return {id_of(f): f.text for f in found if isinstance(f, Lesson) and f.stance == "supports"}


def name_key(name: str) -> str:
    return digest("named", name)


def nameable(session: str) -> Iterator[str]:
    """What a command that shows the session is likely to call it."""
    short = session.partition(":")[2] if is_unique(session) else ""
    beginnings = (short[:length] for length in range(_SHORTEST_NAME, len(short)))
    for part in (*beginnings, short) if short else ():
        yield from map(name_key, (part, f"{session.partition(':')[0]}:{part}"))
    yield name_key(session)


class Strand(NamedTuple):
    """Nodes that follow each other in a transcript."""

    position: int
    """How many messages are in front of them."""
    nodes: list[Node]


def copyable(
    session: str, start: SessionStarted, runs: Sequence[Strand], kin: Iterable[str], spared: Collection[str]
) -> Iterator[str]:
    """What `copied` looks for in the transcripts of this `kin`.

    A fork cannot tell its own messages from those that it copied. So they may come back with the `spared`
    ancestors, unless one of their own ancestors is forgotten too.
    """
    found = [
        mark
        for run in runs
        for node in run.nodes
        if (key := copy_key(start, node.id, node.at))
        for mark in {key, _exactly(start, key, node)}
    ]
    for name in kin if fork_style(start.host) == "same words" else ():
        yield kin_key(name)
        for position, nodes in runs:
            chain = f"{name} {position}"
            found += [chain := digest(chain, fingerprint(message)) for message in said_in(nodes)]
    yield from found
    yield from (digest(name, mark) for name in spared for mark in found)
    yield from (digest("from", base_name(session) if spared else ROOT, mark) for mark in found)
    if ROOT in spared and runs:
        last = max(runs, key=lambda run: run.position).nodes[-1]
        yield digest("last", copy_key(start, last.id, last.at) or "")


def began_late(start: SessionStarted, nodes: Sequence[Node]) -> bool:
    """After the model's first answer, so it opens with a copy."""
    answer = next((message for message in said_in(nodes) if message.origin == "model"), None)
    return bool(answer and answer.at and start.at and start.at > answer.at)


def is_root(marks: Collection[str], start: SessionStarted, nodes: Sequence[Node]) -> bool:
    """Whether its family began with it, as far as can be told. One that has all of a fork copied that."""
    keys = filter(None, (copy_key(start, node.id, node.at) for node in nodes))
    return not (
        start.relation == "fork" or began_late(start, nodes) or any(digest("last", k) in marks for k in keys)
    )


def copied(
    marks: Collection[str],
    session: str,
    start: SessionStarted,
    run: Strand,
    family: Iterable[str],
    *,
    rooted: bool = False,
) -> tuple[list[Node], int]:
    """The nodes that were copied from a forgotten relative, and how many opening nodes end with those.

    Copies keep their ids, or else say the same at the same place in the family. It is `rooted` if all its
    ancestors are known, and none is forgotten.
    """
    names = [base_name(session), *([ROOT] if rooted or is_root(marks, start, run.nodes) else [])]
    above = [ROOT, *([base_name(start.parent_id)] if start.parent_id else [])]

    def marked(mark: str) -> bool:
        return mark in marks and (
            all(digest(name, mark) not in marks for name in names)
            or any(digest("from", name, mark) in marks for name in above)
        )

    nodes = run.nodes
    keyed = ((i, n, key) for i, n in enumerate(nodes) if (key := copy_key(start, n.id, n.at)))
    found = {i for i, node, key in keyed if key in marks and marked(_exactly(start, key, node))}
    if fork_style(start.host) != "same words":
        return [nodes[i] for i in sorted(found)], 0
    if start.relation != "fork" and not any(m.origin == "model" for m in said_in(nodes[i] for i in found)):
        found = set()  # too little to tell a copy by
    opening = opening_key(nodes) if start.relation == "fork" and not run.position else None
    bereaved = [kin for kin in (*map(base_name, family), opening) if kin and kin_key(kin) in marks]
    said = [(i, fingerprint(n)) for i, n in enumerate(nodes) if bereaved and said_in([n])]
    chains: list[str] = []
    for position, (index, words) in enumerate(said, run.position):
        chains += [f"{kin} {position}" for kin in bereaved]
        if chains := [longer for chain in chains if marked(longer := digest(chain, words))]:
            found.add(index)
    return [nodes[i] for i in sorted(found)], max(found, default=-1) + 1


def listable(session: str, events: Sequence[Event]) -> list[str]:
    """What knows a list of messages at any place in a file, and says that this one can be known so."""
    start = events[0] if events else None
    if not isinstance(start, SessionStarted) or start.host not in LIST_HOSTS:
        return []
    return [
        digest("listed", base_name(session)),
        *(digest("whole", k) for _, k in list(list_keys(events))[-1:]),
    ]


def lists_forgotten(marks: Collection[str], events: Sequence[Event]) -> bool:
    """Whether this list is a forgotten one, or goes on from one that the model had answered."""
    keys, answered = list(list_keys(events)), False
    for count, (message, key) in enumerate(keys, 1):
        answered |= message.origin == "model"
        if (answered or count == len(keys)) and digest("whole", key) in marks:
            return True
    return False


def _exactly(start: SessionStarted, key: str, node: Node) -> str:
    """Short ids and times may meet by chance."""
    return key if fork_style(start.host) == "same ids" else digest(key, fingerprint(node))
