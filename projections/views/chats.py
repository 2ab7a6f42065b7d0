"""What the stored sessions say of their audiences."""

import msgspec

from evolve.folds.audience import Chat
from evolve.projections.connections import Connection

_decode = msgspec.msgpack.Decoder(Chat).decode


def chats(connection: Connection, *projects: str | None) -> dict[str, Chat]:
    """Of these projects, or else of all."""
    rows = connection.execute("select session_id, project, chat from internal.chats").fetchall()
    return {session: _decode(chat) for session, project, chat in rows if not projects or project in projects}
