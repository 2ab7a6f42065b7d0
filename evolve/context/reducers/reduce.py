"""The two ways in which a message gets shorter: by what it is, or by force."""

import msgspec

from evolve.context.entries import Entry
from evolve.context.passages import file_of
from evolve.context.reducers.kinds import PRIORITIES, SOURCE_FILE, kind_of
from evolve.context.reducers.lines import Lines
from evolve.context.reducers.names import names_in
from evolve.context.reducers.structured import load_json, shrink_json
from evolve.events import Image, Opaque, Reduction, Thinking
from evolve.folds.results import uncoloured, unframed
from evolve.tokens import head, tail, tokens

_NOTICE_TOKENS = 45

_ROOM = {"source": 8, "document": 8, "diff": 2, "search": 2, "json": 2}
"""How many times the limit a kind may take. The agent edits files by quoting them, so they get the most."""
_LEFT_OUT_NAMES = 0.15
"""The share for the names in lines that are left out."""


def shrink(entry: Entry, limit: int, most: int) -> Reduction | None:
    """A tool result in `limit` tokens, or up to `most` by its kind. None if it should stay as it is."""
    text = entry.message.text
    action = entry.answer.action if entry.answer else None
    if tokens(text) <= limit or (action and action.kind == "recall"):
        return None
    file = file_of(entry) if action and action.kind != "edit" else ""
    kind = kind_of(text, file)
    header, output = unframed(text)
    is_data = output.lstrip().startswith(("{", "["))
    data = load_json(output) if is_data else None
    is_document = file and (is_data or kind == "prose")
    room = _ROOM.get("document" if is_document else kind if data is None else "json", 1)
    if tokens(text) <= (allowed := max(limit, min(limit * room, most))):
        return None

    if data is not None and (body := shrink_json(data, allowed - _NOTICE_TOKENS - tokens(header))):
        return _reduction(entry, "json", "long lists and strings are cut", header + body)
    lines = Lines(text if kind == "source" else uncoloured(text))
    if kind in ("log", "prose", "source") and not SOURCE_FILE.search(file) and lines.is_repetitive():
        kind, allowed = "repetitive", max(limit, min(tokens(text) // 12, 3 * limit, most))
    spare = int(_LEFT_OUT_NAMES * allowed) if kind in ("source", "diff", "search") else 0
    chosen = lines.choose(PRIORITIES[kind](lines), allowed - spare - _NOTICE_TOKENS)
    body = lines.show(chosen)
    if spare and (names := head(" ".join(name for name in names_in(text) if name not in body), spare - 10)):
        body += f"\n[Names in the other lines: {names.rpartition(' ')[0] or names}]"
    shown = len({lines.numbers[index] for index in chosen})
    return _reduction(entry, kind, f"{shown} of {lines.numbers[-1]} lines are shown", body)


def _reduction(entry: Entry, kind: str, what: str, body: str) -> Reduction:
    notice = f"Shortened ({kind}): {what}. lcm_expand {entry.id} gives any line range; lcm_grep searches it."
    return Reduction(id="", message_id=entry.id, reducer=kind, text=f"[{notice}]\n{body}")


def _ends(text: str, limit: int, mark: str) -> str:
    if tokens(text) <= limit:
        return text
    room = max(limit - tokens(mark) - 1, 0)
    return head(text, room - room // 3) + mark + tail(text, room // 3)


def clip(entry: Entry, limit: int) -> Reduction:
    """Any message in about `limit` tokens: the start and end of its text, and of its calls' arguments."""
    message, mark = entry.message, f"\n[… the rest is in {entry.id}]\n"
    if message.calls:  # these stay
        limit = max(
            limit - sum(tokens(b.text) for b in message.blocks if isinstance(b, Thinking) and b.signature), 25
        )
    share = limit // (len(message.calls) + 1)
    arguments = []
    for call in message.calls:
        # Still JSON, which providers insist on. Escaping can double the text, hence the half.
        cut = {"shortened": _ends(call.arguments, share // 2, mark)}
        arguments.append(
            call.arguments if tokens(call.arguments) <= share else msgspec.json.encode(cut).decode()
        )
    text = message.text
    if any(isinstance(block, Image | Opaque) for block in message.blocks):
        text += f"\n[image or attachment left out; it is in {entry.id}]"
    text = _ends(text, limit - sum(map(tokens, arguments)), mark) or ("" if arguments else mark.strip())
    return Reduction(id="", message_id=entry.id, reducer="clip", text=text, arguments=tuple(arguments))


def keep_whole(*_: object) -> None:
    """The reducer that reduces nothing."""
