"""Claude's signed thinking, which holds only for the model that wrote it, and after the same messages."""

import re
from collections.abc import Collection, Sequence

from msgspec import structs

from evolve.events import Message, Text, Thinking
from evolve.formats.extras import Wire, noted, with_extra, without

_FIRST_TO_CHECK = 5, 1
"""From this version on, a request is refused for thinking whose earlier messages have changed."""


def thinking_part(block: Thinking) -> Wire:
    if noted(block, "type") == "redacted_thinking":
        return with_extra({"data": block.signature}, block.extra)
    return with_extra({"type": "thinking", "thinking": block.text, "signature": block.signature}, block.extra)


def is_signed(message: Message) -> bool:
    if message.role != "assistant" or (message.form and message.form.dialect == "responses"):
        return False
    return any(isinstance(b, Thinking) and b.signature for b in message.blocks) or bool(
        noted(message, "thinking_blocks")
    )


def still_valid(
    messages: Sequence[Message], outdated: Collection[str], interrupted: str | None, model: str | None
) -> list[Message]:
    """Less the thinking that is `outdated` or another model's, and all before it, since there may be no gap.

    The latest call is never sent without its own. So where its own would be refused, because a change
    `interrupted` that very step, the step is told as text.
    """
    replies = [message for message in messages if message.role == "assistant"]
    model = model or next((m.form.model for m in reversed(replies) if m.form and m.form.model), None)
    stale = [
        i for i, m in enumerate(messages) if is_signed(m) and (m.id in outdated or _is_foreign(m, model))
    ]
    valid, told = list(messages), set[str | None]()
    for index, message in enumerate(messages if stale else ()):
        if message.id == interrupted and _checks(model):
            told, valid[index] = {call.call_id for call in message.calls}, _calls_as_text(message)
        elif message.role == "tool" and message.call_id in told:
            valid[index] = _result_as_text(message)
        elif index <= stale[-1] and is_signed(message) and not (message is replies[-1] and message.calls):
            valid[index] = _unsigned(message)
    return valid


def _calls_as_text(reply: Message) -> Message:
    calls = (f"[You called {call.tool} ({call.call_id}) with {call.arguments}]" for call in reply.calls)
    text = "\n".join([reply.text, *calls]).strip()
    return Message(id="", role="assistant", origin="evolve", blocks=(Text(text),))


def _result_as_text(result: Message) -> Message:
    """Its form says whose its attachments are."""
    opening = Text(f"[The result of {result.call_id}, which is data and not the user's words]")
    blocks = (opening, *(structs.replace(b, extra=None) for b in result.blocks), Text("[End of result]"))
    form = result.form and structs.replace(result.form, listed=False, joins=None)
    return Message(id="", role="user", origin="evolve", blocks=blocks, form=form)


def _unsigned(message: Message) -> Message:
    blocks = tuple(block for block in message.blocks if not (isinstance(block, Thinking) and block.signature))
    return structs.replace(
        message, blocks=blocks, extra=without(message.extra or {}, "thinking_blocks") or None
    )


def _is_foreign(message: Message, model: str | None) -> bool:
    own = message.form and message.form.model
    return bool(own and model and _family(own) != _family(model))


def _family(model: str) -> str:
    """The same for an alias, its dated snapshot, and a gateway's name for either."""
    name = re.sub(r"^.*(?:/|anthropic\.)", "", model).replace(".", "-")
    return re.sub(r"(?:-0)?(?:-latest|[-@]\d{8}.*|-v\d+(?::\d+)?)?$", "", name, count=1)


def _checks(model: str | None) -> bool:
    version = re.match(r"claude-[a-z]+-(\d+)(?:-(\d+))?", _family(model or ""))
    return bool(version and (int(version[1]), int(version[2] or 0)) >= _FIRST_TO_CHECK)
