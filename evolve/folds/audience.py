"""Who may be shown a session's text: its agent, and the person or group that the agent talks to there."""

import re
from collections import defaultdict
from collections.abc import Mapping

from msgspec import Struct, structs

from evolve import regex
from evolve.events import Event, Message, SessionStarted

_AGENT = regex.lazy(r"^agent:[^:]+:")
_THREAD = regex.lazy(r":(?:thread|topic):.*")
_GROUP = regex.lazy(r"(?:^|:)(?:group|channel):.")
_DIRECT = regex.lazy(r"(?:^|:)(?:direct|dm|[a-z]+-user):.")


class Audience(Struct, frozen=True, omit_defaults=True):
    agent: str | None = None
    party: str | None = None
    """None for the store's owner."""

    def includes(self, other: "Audience") -> bool:
        return self == other or (self == OWNER and other.party is None)


OWNER = Audience("*")
"""The owner, with whichever agent. Only their own decision gives a lesson this audience."""


class Chat(Struct, frozen=True, omit_defaults=True):
    """What a session says of its audience. That of a session with no agents and no senders is empty."""

    agent: str | None = None
    place: str | None = None
    """The host's key for it, which a chat's threads share. Empty if the host had one, and it is lost."""
    parent_id: str | None = None
    """The session that it works for or goes on from, unless it has a key to go by."""
    owner: bool = False
    guests: tuple[str, ...] = ()
    """Those two have spoken."""

    def after(self, event: Event) -> "Chat":
        if isinstance(event, SessionStarted):
            return _opened(event)
        if (
            not (isinstance(event, Message) and event.sender and event.origin == "human")
            or event.sender.unranked
        ):
            return self
        if event.sender.owner:
            return structs.replace(self, owner=True)
        known = not event.sender.id or event.sender.id in self.guests or _GROUP.search(self.place or "")
        return self if known else structs.replace(self, guests=tuple(sorted([*self.guests, event.sender.id])))


def agent_of(start: SessionStarted) -> str | None:
    """OpenClaw has a folder for each agent, which tells whose a transcript is when its key is lost."""
    if start.agent or start.host != "openclaw":
        return start.agent
    folder = r"[\\/]agents[\\/]([^\\/]+)[\\/](?:agent|sessions|session-[a-z-]+)[\\/]"
    return found[1] if (found := re.search(folder, start.source or "")) else None


def _opened(start: SessionStarted) -> Chat:
    agent = agent_of(start)
    if start.host != "openclaw" or not (agent or start.key):
        return Chat(agent)
    derived = start.relation in ("subagent", "fork") or not start.key
    return Chat(agent, _THREAD.sub("", _AGENT.sub("", start.key or "")), start.parent_id if derived else None)


class Audiences:
    """In doubt, a session's party is one that no other has."""

    def __init__(self, chats: Mapping[str, Chat]) -> None:
        self._chats = chats
        self._seen: dict[tuple[str | None, str | None], set[str | None]] = defaultdict(set)
        for session, chat in chats.items():
            if chat.owner or chat.guests:
                self._seen[chat.agent, chat.place].add(self._party(session, chat))

    def of(self, session: str, chat: Chat | None = None) -> Audience:
        """`chat` is that of a live session, which may be ahead of what is stored."""
        chat = chat or self._chats.get(session, Chat())
        return Audience(chat.agent, self._party(session, chat))

    def _party(self, session: str, chat: Chat, depth: int = 0) -> str | None:
        place, parent = chat.place, self._chats.get(chat.parent_id or "")
        if place and (_GROUP.search(place) or (chat.guests and _DIRECT.search(place))):
            return place
        if chat.guests:
            return f"{place or session} with {', '.join(chat.guests)}"
        if parent and depth < 100 and (inherited := self._party(chat.parent_id or "", parent, depth + 1)):
            return inherited
        if place is None or chat.owner or (parent and not _DIRECT.search(place)):
            return None
        if not place or place.startswith("subagent:"):
            return session
        # Nobody has been seen to speak, as before the first prompt. So it is whose this chat has always been.
        seen = self._seen.get((chat.agent, place)) or {place if _DIRECT.search(place) else None}
        return next(iter(seen)) if len(seen) == 1 else place
