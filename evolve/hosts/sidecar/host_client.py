"""What a host lends the engine: its model, whose credentials stay with it, and its own pruner."""

from collections.abc import Sequence
from typing import Any

from evolve.context.entries import Entry
from evolve.events import Reduction
from evolve.formats.openai import Chat, from_chat
from evolve.hosts.sidecar.protocol import ITS_OWN, AskChat, AskProgress, AskPrune, Chatted, Progressed, Pruned
from evolve.hosts.sidecar.rpc import Peer, answering

PRUNER = "toolResultPruner"


class Lent:
    def __init__(self, peer: Peer, timeout: float) -> None:
        self._peer, self._timeout = peer, timeout

    def chat(
        self, messages: Sequence[Chat], max_tokens: int, tools: Sequence[dict[str, Any]], model: str = ITS_OWN
    ) -> Chatted:
        named = None if model == ITS_OWN else model
        asked = AskChat(answering.get(), list(messages), max_tokens, list(tools), named)
        return self._peer.ask("chat", asked, Chatted, self._timeout)

    def complete(self, *, model: str, system: str, prompt: str, max_tokens: int) -> str:
        messages = [{"role": "system", "content": system}, {"role": "user", "content": prompt}]
        reply = self.chat(messages, max_tokens, (), model).message
        return from_chat(reply, id="", after=None, at=None).text

    def prune(self, entry: Entry, limit: int, most: int) -> Reduction | None:
        asked = AskPrune(answering.get(), entry.message.text)
        text = self._peer.ask("prune", asked, Pruned, self._timeout).text
        return None if text is None else Reduction(id="", message_id=entry.id, reducer=PRUNER, text=text)

    def cancels(self, step: str) -> bool:
        """Tell the host what comes next, and hear whether its user has cancelled."""
        asked = AskProgress(answering.get(), step)
        return self._peer.ask("progress", asked, Progressed, self._timeout).cancelled
