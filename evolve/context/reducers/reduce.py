"""The two ways in which a message gets shorter: by what it is, or by force."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

import msgspec

from evolve import regex
from evolve.context.entries import Entry
from evolve.context.passages import file_of
from evolve.context.reducers.kinds import PRIORITIES, SOURCE_FILE, parts_of
from evolve.context.reducers.lines import Lines
from evolve.context.reducers.relevance import relevance
from evolve.context.reducers.sampling import MOST_READ
from evolve.context.reducers.structured import load_json, shrink_json
from evolve.events import Image, Opaque, Reduction, Thinking
from evolve.folds.actions import plain_arguments
from evolve.folds.results import uncoloured, unframed
from evolve.tokens import head, tail, tokens

_NOTICE_TOKENS = 45

_ROOM = {"source": 8, "document": 8, "prose": 3, "diff": 2, "search": 2, "json": 2}
"""How many times the limit a kind may take. The agent edits files by quoting them, so they get the most."""
_HELP = regex.lazy(r"(?:^|[;&] *)(?:man |[\w./-]+ help\b)|\s--help\b|^[\w./-]+(?: [a-z-]+)? -h(?: 2>&1)?$")
_RELEVANT = {"prose": 2.8, "repetitive": 3.5, "table": 2.5}
"""The priority of the passage that best fits the request, on the scale of that kind's others."""


def shrink(entry: Entry, limit: int, most: int) -> Reduction | None:
    """A tool result in `limit` tokens, or up to `most` by its kind. None if it should stay as it is."""
    text, answer = entry.message.text, entry.answer
    action = answer.action if answer else None
    # A subagent has already chosen what to say, and of a command's help the next call may need any line.
    is_report = bool(
        answer
        and (answer.task or (answer.action.kind == "shell" and _HELP.search(answer.action.command[:500])))
    )
    limit, size = max(limit, most) if is_report else limit, tokens(text)
    if size <= limit or (action and action.kind == "recall"):
        return None
    file = file_of(entry) if action and action.kind != "edit" else ""
    header, output = unframed(text)
    is_data = output[:1000].lstrip().startswith(("{", "["))
    data = load_json(output) if is_data and len(output) <= MOST_READ else None

    def allowed(kind: str) -> int:
        kind = "document" if file and (is_data or kind in ("prose", "json")) else kind
        return max(limit, min(limit * _ROOM.get(kind, 1), most))

    if data is not None:
        if size <= allowed("json"):
            return None
        if body := shrink_json(data, allowed("json") - _NOTICE_TOKENS - tokens(header)):
            return _reduction(entry, "json", "long lists and strings are cut", header + body)
    lines = Lines(text if SOURCE_FILE.search(file) else uncoloured(text))
    parts = {"prose": list(range(len(lines)))} if is_report else parts_of(lines, file)
    if size <= (room := max(map(allowed, parts))):
        return None
    chosen, kinds = set[int](), list[str]()
    # A small part stays whole, and a large one gets what is left.
    for left, (kind, indexes) in zip(
        range(len(parts), 0, -1), sorted(parts.items(), key=lambda part: len(part[1])), strict=True
    ):
        part, share = lines.part(indexes), (room - _NOTICE_TOKENS) // left
        if (
            kind in ("log", "prose", "source", "json")
            and not (SOURCE_FILE.search(file) or is_report)
            and part.is_repetitive()
        ):
            kind, share = (
                "repetitive",
                share
                if parts.keys() - {kind}
                else max(limit, min(size // 12, 3 * limit, most)) - _NOTICE_TOKENS,
            )
        own = part.choose(_priorities(part, kind, entry), share)
        chosen |= {indexes[index] for index in own}
        room -= tokens(part.show(own))
        kinds.append(kind)
    shown = len({lines.numbers[index] for index in chosen})
    return _reduction(entry, kinds[-1], f"{shown} of {lines.numbers[-1]} lines are shown", lines.show(chosen))


def _priorities(lines: Lines, kind: str, entry: Entry) -> list[float]:
    usual = PRIORITIES[kind](lines)
    if kind not in _RELEVANT or not entry.answer:
        return usual
    relevant = relevance(lines, f"{entry.request}\n{plain_arguments(entry.answer.arguments)}")
    return [max(own, _RELEVANT[kind] * fit) for own, fit in zip(usual, relevant, strict=True)]


def is_exempt(entry: Entry, patterns: Iterable[str]) -> bool:
    """By its tool's name, or by any of the commands in its line."""
    if not entry.answer:
        return False
    names = [entry.answer.tool, *re.split(r"\s*(?:&&|\|\|?|;|\n)\s*", entry.answer.action.command.strip())]
    return any(fnmatchcase(name, pattern) for pattern in patterns for name in names)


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
