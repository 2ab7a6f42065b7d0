"""Prompts that were typed while Claude Code was working.

One that opens a turn gets a user record, and later releases write an attachment for one that the model is
shown within a turn. Of any other, the queue's operations are the only trace.
"""

from typing import Any, Literal

from msgspec import Struct

from evolve.events import Amendment, Event, Message, Text
from evolve.formats import content, fields
from evolve.formats.transcripts.transcript import HostRecord
from evolve.ids import digest

_MOST = 100


class _Prompt(Struct):
    id: str
    body: Any
    text: str
    at: int | None
    state: Literal["waiting", "overdue", "unclear", "delivered", "presumed", "attached"] = "waiting"
    """A prompt is due with the next tool result. If the queue stays silent, it is presumed to have gone with
    that. Once some prompt has left unnamed, it is unclear whether the others are still there."""


class PromptQueue(Struct):
    _prompts: list[_Prompt] = []

    def operate(self, record: HostRecord, position: int) -> list[Event]:
        at, body = fields.moment(record.get("timestamp")), record.get("content")
        text = _text(body)
        new = _Prompt(f"queued-{digest(str(at or position), text)}", body, text, at)
        named = [prompt for prompt in self._prompts if text in ("", prompt.text)]
        queued = [prompt for prompt in named if prompt.state != "delivered"]
        match record.get("operation"):
            case "enqueue":
                self._prompts = [*self._prompts[-_MOST:], new]
                return []
            case "remove" if record.get("reason") in (None, "absorbed_mid_turn"):
                # A slash command waits for the turn's end.
                prompt = next((one for one in queued if text or not one.text.startswith("/")), new)
                if prompt.state in ("attached", "presumed"):
                    self._prompts.remove(prompt)
                else:
                    prompt.state, prompt.at = "delivered", at
                    self._prompts += [new] if prompt is new else []
                return []
            case "popAll":
                return self._drop(queued)
        for prompt in self._prompts:
            prompt.state = "unclear" if not text and prompt.state in ("waiting", "overdue") else prompt.state
        return self._drop(queued[:1])

    def attached(self, body: Any) -> list[Event]:
        """An attachment has this prompt. Its removal from the queue is written before or after that."""
        text = _text(body)
        found = [prompt for prompt in self._prompts if prompt.text == text and prompt.state != "attached"][:1]
        if not any(prompt.state == "delivered" for prompt in found):
            self._prompts.append(_Prompt("", None, text, None, "attached"))
        return self._drop(found)

    def prompted(self, body: Any) -> list[Event]:
        """A user record, which may join several prompts, opens a turn."""
        lines = f"\n{_text(body)}\n"
        return self._drop([p for p in self._prompts if p.state == "attached" or f"\n{p.text}\n" in lines])

    def result_came(self) -> None:
        for prompt in self._prompts:
            prompt.state = "overdue" if prompt.state == "waiting" else prompt.state

    def seen_by(self, at: int | None) -> list[tuple[str, int | None, list[Message]]]:
        """What the model had been shown by then, and no record has: the id, time and pieces of each."""
        seen = []
        for prompt in list(self._prompts):
            if prompt.state not in ("delivered", "overdue") or (at and prompt.at and prompt.at > at):
                continue
            pieces = content.prompt(content.blocks_of(prompt.body))
            typed = any(piece.origin == "human" for piece in pieces)
            seen += [(prompt.id, prompt.at, pieces)] if typed else []
            if prompt.state == "delivered":
                self._prompts.remove(prompt)
            else:
                prompt.state = "presumed" if typed else "unclear"
        return seen

    def _drop(self, prompts: list[_Prompt]) -> list[Event]:
        self._prompts = [prompt for prompt in self._prompts if not any(prompt is one for one in prompts)]
        return [
            Amendment(id=f"{p.id}/void", target=p.id, void=True) for p in prompts if p.state == "presumed"
        ]


def _text(body: Any) -> str:
    return "\n".join(block.text for block in content.blocks_of(body) if isinstance(block, Text)).strip()
