"""A session's original messages as Markdown."""

import re
from collections.abc import Iterator, Sequence

from evolve.events import Image, Message, Opaque, Text, Thinking, ToolCall


def _fenced(text: str) -> str:
    """In a fence longer than any in the text, so that none of it is taken for markup."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`{3,}", text))])
    return f"{fence}text\n{text}\n{fence}"


def _code(name: str) -> str:
    return "`" + " ".join(name.replace("`", "'").split()) + "`"


def _parts(message: Message) -> Iterator[str]:
    for block in message.blocks:
        match block:
            case Text(text=text) if text:
                yield _fenced(text)
            case Thinking(text=text) if text:
                yield f"Reasoning:\n\n{_fenced(text)}"
            case ToolCall(tool=tool, arguments=arguments):
                yield f"Calls {_code(tool)}:\n\n{_fenced(arguments)}"
            case Image() | Opaque():
                yield "An image or attachment, which the OpenAI format holds."


def markdown(session: str, messages: Sequence[Message]) -> str:
    sections = [f"# {_code(session)}"]
    for message in messages:
        origin = f" ({message.origin})" if message.role == "user" and message.origin != "human" else ""
        sender = f" {_code(message.sender.label)}" if message.sender and message.sender.label else ""
        sections += [f"## {message.role.capitalize()}{origin}{sender}", *_parts(message)]
    return "\n\n".join(sections) + "\n"
