"""Keeps a result with its call when several handles write one session, and call ids repeat."""

from msgspec import structs

from evolve.events import Message


class OwnCalls:
    """What one handle has written."""

    def __init__(self) -> None:
        self._latest: str | None = None
        self._made: dict[str, str] = {}
        """By call id, the message that makes it, until it is answered."""
        self._overtaken: set[str] = set()
        """Those calls since which somebody else has written."""

    def placed(self, message: Message, head: str | None) -> Message:
        """Behind the session's `head`, or behind its own call if another's may have come between."""
        if head != self._latest:
            self._overtaken.update(self._made)
        call = message.call_id or ""
        made, overtaken = self._made.pop(call, None), call in self._overtaken
        self._overtaken -= {call, *(new.call_id for new in message.calls)}
        self._made |= {new.call_id: message.id for new in message.calls}
        self._latest = message.id
        return structs.replace(message, after=made if overtaken else head)
