"""The hashes by which a forgotten session is known again: in a quotation, a fork or another store."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from evolve.events import Event, Injection, Message, Observation, SessionStarted, Summary
from evolve.folds.matching import fingerprint, nodes_of
from evolve.folds.order import Node
from evolve.formats.transcripts.hosts import FORMATS, fork_style
from evolve.ids import digest, message_id
from evolve.learning.findings import Lesson
from evolve.learning.learner import findings_in
from evolve.learning.lessons.experiences import id_of
from evolve.log.tombstones import Tombstone, hashed
from evolve.settings import Settings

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


def copyable(session: str, events: Sequence[Event]) -> Iterator[str]:
    """What `copied` looks for."""
    start, nodes = events[0] if events else None, nodes_of(events)
    if not isinstance(start, SessionStarted) or start.host not in FORMATS:
        return
    if fork_style(start.host) == "same ids":
        yield from (digest(start.cwd or "", node.id) for node in nodes if _has_uuid(node))
        return
    for kin in {base_name(session), start.parent_id if start.relation == "fork" else None} - {None}:
        yield digest("kin", str(kin))
        chain = f"{kin} {start.inherited}"
        for message in filter(_is_said, nodes):
            yield (chain := digest(chain, fingerprint(message)))


def copied(
    marks: Collection[str], start: SessionStarted, nodes: Sequence[Node], family: Iterable[str]
) -> list[Node]:
    """The nodes of a transcript that it has from a forgotten relative.

    Claude Code's copies keep their uuids. The other hosts' say the same at the same place in the family.
    """
    if fork_style(start.host) == "same ids":
        return [node for node in nodes if _has_uuid(node) and digest(start.cwd or "", node.id) in marks]
    bereaved = [kin for kin in map(base_name, family) if digest("kin", kin) in marks]
    said = [(i, fingerprint(node)) for i, node in enumerate(nodes) if bereaved and _is_said(node)]
    end, chains = 0, list[str]()
    for position, (index, words) in enumerate(said):
        chains += [f"{kin} {position}" for kin in bereaved]
        if chains := [longer for chain in chains if (longer := digest(chain, words)) in marks]:
            end = index + 1
    return list(nodes[:end])


def _has_uuid(node: Node) -> bool:
    return node.at is not None and node.id[0] not in "#@"


def _is_said(node: Node) -> bool:
    return isinstance(node, Message) and not node.aside
