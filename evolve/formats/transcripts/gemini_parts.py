"""The parts of a Gemini CLI message: what they hold, and who wrote them."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from msgspec import structs

from evolve import regex
from evolve.events import Block, Image, Message, Opaque, Origin, Text, Thinking
from evolve.formats import content, fields
from evolve.formats.fields import arguments_text
from evolve.formats.transcripts.transcript import HostRecord

CONTEXT = "<session_context>"
"""Opens the harness's description of the workspace, with which each history begins."""

_REFERENCED = "\n--- Content from referenced files ---"
_HARNESS = regex.lazy(
    r"\s*(?:<(?:session|hook)_context>|This is the Gemini CLI\. We are setting up|\[Function Response: "
    r"|I ran the following shell command:\n```|Background execution update:\n"
    r"|User has manually exited Plan Mode\."
    r"|Here is (?:a summary of changes in )?the user's editor context|System: Potential loop detected"
    r"|(?:### )?\[System(?: Note)?[:\]]|(?:System: )?Please continue\.\Z)"
)
_STEERING = regex.lazy(r"(?s)(User (?:steering update|hints):\n<user_input>\n)(.*)(\n</user_input>.*)")
_HOOKED = regex.lazy(r"(?s)\s*<hook_context>.*?</hook_context>\s*")
_NO_SIGNATURE = "skip_thought_signature_validator"


def parts_in(body: Any) -> list[HostRecord]:
    return [part if isinstance(part, dict) else {"text": part} for part in content.parts_of(body)]


def text_in(parts: list[HostRecord]) -> str:
    return "".join(fields.text(part.get("text")) or "" for part in parts if not part.get("thought")).strip()


def signature_of(part: HostRecord) -> str:
    signature = fields.text(part.get("thoughtSignature")) or ""
    return "" if signature == _NO_SIGNATURE else signature


def calls_in(parts: list[HostRecord]) -> list[HostRecord]:
    return [call for part in parts if (call := fields.table(part.get("functionCall")))]


def blocks_in(parts: list[HostRecord]) -> tuple[Block, ...]:
    """All but calls and results."""
    return tuple([block for part in parts for block in _blocks(part)])


def _blocks(part: HostRecord) -> Iterator[Block]:
    thought = fields.text(part.get("text")) if part.get("thought") else None
    if thinking := content.thinking(thought or "", signature_of(part)):
        yield thinking
    match part:
        case {"text": str(text)}:
            yield from [Text(text)] if text and not thought else []
        case {"inlineData": {"mimeType": str(mime), "data": str(data)}} if mime.startswith("image/"):
            yield Image(f"data:{mime};base64,{data}")
        case _ if not part.keys() & {"functionCall", "functionResponse"}:
            yield from [Opaque(part)] if part.keys() - {"thought", "thoughtSignature"} else []


def thoughts_in(message: HostRecord) -> tuple[Block, ...]:
    """The host takes a thought's bold heading out of it."""
    thoughts = [fields.table(thought) for thought in fields.items(message.get("thoughts"))]
    halves = [(fields.text(t.get("subject")), fields.text(t.get("description"))) for t in thoughts]
    texts = ["\n".join(filter(None, (subject and f"**{subject}**", rest))) for subject, rest in halves]
    return tuple([Thinking(text) for text in texts if text])


def responses_in(
    parts: list[HostRecord],
) -> tuple[list[HostRecord], list[tuple[HostRecord, list[HostRecord]]]]:
    """What comes before the first result, and each result with the files and text that follow it."""
    opening: list[HostRecord] = []
    responses: list[tuple[HostRecord, list[HostRecord]]] = []
    for part in parts:
        if response := fields.table(part.get("functionResponse")):
            responses.append((response, []))
        elif responses and not _STEERING.match(fields.text(part.get("text")) or ""):
            responses[-1][1].append(part)
        else:
            opening.append(part)
    return opening, responses


def result_of(call_id: str, response: HostRecord, attached: list[HostRecord], status: Any = None) -> Message:
    body = response.get("response")
    told = [body] if not isinstance(body, dict) or body.keys() - {"output", "error"} else list(body.values())
    texts = [arguments_text(value) for value in told if value is not None]
    failed = status in ("error", "cancelled") or "error" in fields.table(body)
    result = content.result(call_id, texts, failed)
    return structs.replace(
        result, blocks=result.blocks + blocks_in(parts_in(response.get("parts")) + attached)
    )


def prompt_of(parts: list[HostRecord], shown: list[HostRecord], origin: Origin) -> list[Message]:
    """`shown` is what was typed, if the host sent something else: a command's prompt, or files with it."""
    if shown:
        typed, sent = blocks_in(shown), blocks_in(parts)
        spoken = [part for block in typed for part in _by_author(block, origin)]
        spoken += [("harness", block) for block in sent if block not in typed]
    else:
        spoken = []
        for block in blocks_in(parts):
            spoken += _by_author(block, origin)
            origin = "harness" if isinstance(block, Text) and _REFERENCED in block.text else origin
    runs = groupby(spoken, lambda part: part[0])
    return [piece for who, run in runs for piece in content.prompt([block for _, block in run], who)]


def _by_author(block: Block, origin: Origin) -> list[tuple[Origin, Block]]:
    if not isinstance(block, Text):
        return [(origin, block)]
    hooked = _HOOKED.match(block.text)  # a hook's context may stand in front of a prompt
    opening, text = (hooked[0], block.text[hooked.end() :]) if hooked else ("", block.text)
    if steering := _STEERING.match(text):
        opening, typed, closing = opening + steering[1], steering[2], steering[3]
    elif _HARNESS.match(text):
        typed, closing = "", text
    else:
        typed = text.partition(_REFERENCED)[0].partition("<hook_context>")[0]
        closing = text[len(typed) :]
    spoken: list[tuple[Origin, str]] = [("harness", opening), (origin, typed), ("harness", closing)]
    return [(who, Text(words)) for who, words in spoken if words]
