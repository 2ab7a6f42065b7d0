"""What differs between the hosts that run the hook."""

from collections.abc import Iterator
from typing import Any, Protocol

from evolve.hosts.hooks.bookmark import Bookmark
from evolve.hosts.hooks.payload import Payload, Returned
from evolve.session.session import LiveSession
from evolve.store.layout import Store


class HookHost(Protocol):
    def parser(self) -> Any:
        """A new `Parser`, which is plain data."""

    def prepare(self, store: Store, payload: Payload, limit: int) -> None:
        """Whatever comes before the recording. A result of more than `limit` tokens is long."""

    def returned(self, payload: Payload, session: LiveSession, mark: Bookmark[Any]) -> Iterator[Returned]:
        """The results that a tool's hook tells of, ahead of the transcript."""

    def offers_recall(self, payload: Payload, mark: Bookmark[Any]) -> bool:
        """Whether this agent is given `lcm_expand`, if the server runs."""

    def replacement(self, payload: Payload, text: str) -> dict[str, Any]:
        """The hook's output that has the model see this text in place of the result."""

    def length(self, text: str) -> int:
        """As the host counts it against its limit on a hook's text."""


def host_named(name: str) -> HookHost:
    """A hook pays for each import, so only its own host is loaded."""
    if name == "codex":
        from evolve.hosts.hooks import codex

        return codex
    from evolve.hosts.hooks import claude_code

    return claude_code
