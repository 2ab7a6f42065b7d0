"""The two ways in which a message gets shorter: by what it is, or by force."""

import re

import msgspec

from evolve.context.entries import Entry
from evolve.context.reducers.kinds import PRIORITIES, kind_of
from evolve.context.reducers.lines import Lines
from evolve.context.reducers.structured import shrink_json
from evolve.events import Image, Reduction
from evolve.tokens import head, tail, tokens

_NOTICE_TOKENS = 45
_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,20}[A-Za-z]")
_HEADER = re.compile(r"\A(?:.{0,200}\n){0,6}?Output:\n(?=[\[{])")

SOURCE_ROOM = 3
"""A source file may be this many times larger than other results before it is shortened."""


def shrink(entry: Entry, limit: int) -> Reduction | None:
    """A tool result in at most `limit` tokens, or None if it should stay as it is."""
    text = entry.message.text
    action = entry.answer.action if entry.answer else None
    if tokens(text) <= limit or (action and action.kind == "recall"):
        return None
    path = action.paths[0] if action and action.kind == "read" else ""
    header = found[0] if (found := _HEADER.match(text)) else ""
    if body := shrink_json(text[len(header) :], limit - _NOTICE_TOKENS - tokens(header)):
        kind, body, what = "json", header + body, "long lists and strings are cut"
    else:
        kind = kind_of(text, path)
        if kind == "source" or (kind == "prose" and path):
            limit *= SOURCE_ROOM
            if tokens(text) <= limit:
                return None
        lines = Lines(text if kind == "source" else _COLOUR.sub("", text))
        chosen = lines.choose(PRIORITIES[kind](lines), limit - _NOTICE_TOKENS)
        shown = len({lines.numbers[index] for index in chosen})
        body, what = lines.show(chosen), f"{shown} of {lines.numbers[-1]} lines are shown"
    notice = (
        f"[Shortened ({kind}): {what}. lcm_expand {entry.id} gives any line range; lcm_grep searches it.]"
    )
    return Reduction(id="", message_id=entry.id, reducer=kind, text=f"{notice}\n{body}")


def _ends(text: str, limit: int, mark: str) -> str:
    if tokens(text) <= limit:
        return text
    room = max(limit - tokens(mark) - 1, 0)
    return head(text, room - room // 3) + mark + tail(text, room // 3)


def clip(entry: Entry, limit: int) -> Reduction:
    """Any message in about `limit` tokens: the start and end of its text, and of its calls' arguments."""
    message, mark = entry.message, f"\n[… the rest is in {entry.id}]\n"
    share = limit // (len(message.calls) + 1)
    arguments = []
    for call in message.calls:
        # Still JSON, which providers insist on. Escaping can double the text, hence the half.
        cut = {"shortened": _ends(call.arguments, share // 2, mark)}
        arguments.append(
            call.arguments if tokens(call.arguments) <= share else msgspec.json.encode(cut).decode()
        )
    text = message.text
    if any(isinstance(block, Image) for block in message.blocks):
        text += f"\n[image left out; it is in {entry.id}]"
    text = _ends(text, limit - sum(map(tokens, arguments)), mark) or ("" if arguments else mark.strip())
    return Reduction(id="", message_id=entry.id, reducer="clip", text=text, arguments=tuple(arguments))
