"""What a host lends the engine: its model, whose credentials stay with it, and its own pruner."""

from collections.abc import Sequence

from evolve.context.entries import Entry
from evolve.events import Reduction
from evolve.formats.openai import Chat
from evolve.hosts.sidecar.protocol import ITS_OWN, AskChat, AskProgress, AskPrune, Chatted, Progressed, Pruned
from evolve.hosts.sidecar.rpc import Peer, Refused, answering
from evolve.models import ModelFailed, Reply

PRUNER = "toolResultPruner"


class HostClient:
    def __init__(self, peer: Peer, timeout: float, *, choosing: bool = True) -> None:
        """Unless it is `choosing`, the session's own model answers, whatever name it is asked by."""
        self._peer, self._timeout, self._choosing = peer, timeout, choosing

    def chat(self, model: str, messages: Sequence[Chat], tools: Sequence[Chat], max_tokens: int) -> Reply:
        named = model if self._choosing and model != ITS_OWN else None
        asked = AskChat(answering.get(), list(messages), max_tokens, list(tools), named)
        try:
            answer = self._peer.ask("chat", asked, Chatted, self._timeout)
        except Refused as error:
            raise ModelFailed("refused by the host", str(error)) from None
        return Reply(answer.message, answer.usage, answer.cut_short)

    def prune(self, entry: Entry, limit: int, most: int) -> Reduction | None:
        asked = AskPrune(answering.get(), entry.message.text)
        text = self._peer.ask("prune", asked, Pruned, self._timeout).text
        return None if text is None else Reduction(id="", message_id=entry.id, reducer=PRUNER, text=text)

    def cancels(self, step: str, share: float | None) -> bool:
        """Tell the host what comes next, and hear whether its user has cancelled."""
        asked = AskProgress(answering.get(), step, share)
        return self._peer.ask("progress", asked, Progressed, self._timeout).cancelled
