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
    def __init__(self, peer: Peer, timeout: float) -> None:
        self._peer, self._timeout = peer, timeout

    def chat(self, model: str, messages: Sequence[Chat], tools: Sequence[Chat], max_tokens: int) -> Reply:
        asked = AskChat(
            answering.get(), list(messages), max_tokens, list(tools), None if model == ITS_OWN else model
        )
        try:
            answer = self._peer.ask("chat", asked, Chatted, self._timeout)
        except Refused as error:
            raise ModelFailed("refused by the host", str(error)) from None
        return Reply(answer.message, answer.usage)

    def prune(self, entry: Entry, limit: int, most: int) -> Reduction | None:
        asked = AskPrune(answering.get(), entry.message.text)
        text = self._peer.ask("prune", asked, Pruned, self._timeout).text
        return None if text is None else Reduction(id="", message_id=entry.id, reducer=PRUNER, text=text)

    def cancels(self, step: str) -> bool:
        """Tell the host what comes next, and hear whether its user has cancelled."""
        asked = AskProgress(answering.get(), step)
        return self._peer.ask("progress", asked, Progressed, self._timeout).cancelled
