"""Editing JSON and JSON5 in place, so that comments, order and layout stay as the user wrote them."""

import json
import re
from collections.abc import Callable, Iterator
from copy import deepcopy
from pathlib import Path
from typing import Any

import json5
from msgspec import Struct

from evolve.hosts.install.plan import Draft

Keys = tuple[str | int, ...]

_TOKEN = re.compile(
    r"""//[^\n\r]*|/\*.*?\*/|("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[][{},]|[^][{},:\s/]+)""", re.DOTALL
)


class _Extent(Struct):
    """Where a value stands in the text."""

    start: int
    end: int
    members: list["_Extent"] = []
    key: str | int = 0
    key_start: int = 0
    comma: int | None = None


def dig(value: Any, keys: Keys) -> Any:
    """What stands at `keys`, or None."""
    for key in keys:
        try:
            value = None if isinstance(value, str) else value[key]
        except (LookupError, TypeError):
            return None
    return value


class JsonFile:
    """`value` is always what the draft's text says. A missing or blank file is an empty object."""

    def __init__(self, path: Path, parse: Callable[[str], Any] = json.loads) -> None:
        self.draft = Draft(path)
        try:
            self.value = parse(self._text)
        except (ValueError, RecursionError) as error:
            raise self.draft.refusal(str(error).replace("<string>:", "line ")) from None

    @property
    def _text(self) -> str:
        return self.draft.text if self.draft.text.strip() else "{}\n"

    def get(self, keys: Keys, kind: type = object) -> Any:
        value = dig(self.value, keys)
        if value is not None and not isinstance(value, kind):
            name = ".".join(map(str, keys)) or "its content"
            raise self.draft.refusal(f"{name} is not {'a list' if kind is list else 'an object'}")
        return value

    def set(self, keys: Keys, value: Any) -> None:
        """Missing objects on the way are made."""
        parent, key = keys[:-1], keys[-1]
        container = self.get(parent, dict if isinstance(key, str) else list)
        if container is None:
            return self.set(parent, {key: value})
        if isinstance(key, str) and key not in container:
            self._add(parent, f"{json.dumps(key, ensure_ascii=False)}: ", value)
        elif container[key] != value:
            span = self._find(keys)
            self._splice(span.start, span.end, json.dumps(value, ensure_ascii=False))
        container[key] = deepcopy(value)
        return None

    def append(self, keys: Keys, value: Any) -> None:
        if (items := self.get(keys, list)) is None:
            self.set(keys, [value])
        else:
            self._add(keys, "", value)
            items.append(deepcopy(value))

    def remove(self, keys: Keys) -> None:
        parent, span, text = self._find(keys[:-1]), self._find(keys), self._text
        start, end = span.key_start, span.end
        if span.comma is not None:
            self._splice(span.comma, span.comma + 1, "")
        before, after = text[:start].rstrip(), self._text[end:]
        if (
            span is parent.members[0]
            and span is not parent.members[-1]
            and "\n" not in text[parent.start : end]
        ):
            end += len(after) - len(after.lstrip(" "))
        elif "\n" not in text[len(before) : start] or after.lstrip(" \t").startswith(("\n", "\r")):
            start = len(before)  # otherwise, what follows could join a line comment
        self._splice(start, end, "")
        if span.comma is None and len(parent.members) > 1 and (comma := parent.members[-2].comma):
            self._splice(comma, comma + 1, "")
        parent = self._find(keys[:-1])
        if not self._text[parent.start + 1 : parent.end - 1].strip():
            self._splice(parent.start + 1, parent.end - 1, "")
        del self.get(keys[:-1])[keys[-1]]

    def prune(self, keys: Keys) -> None:
        """Removes it, and with it whatever held nothing else."""
        self.remove(keys)
        if keys[1:] and not self.get(keys[:-1]):
            self.prune(keys[:-1])
        elif not self.value and self.draft.text == "{}\n" and not self.draft.path.is_symlink():
            self.draft.text = ""

    def _add(self, keys: Keys, label: str, value: Any) -> None:
        parent, text = self._find(keys), self._text
        last = parent.members[-1] if parent.members else None
        end = len(text[: parent.end - 1].rstrip())
        unit = found[1] if (found := re.search(r"\n([ \t]+)[\"'\w$]", text)) else "  "
        inline = last and "\n" not in text[parent.start : last.key_start]
        margin = _margin(text, last.key_start) if last else _margin(text, parent.start) + unit
        new = (label + json.dumps(value, ensure_ascii=False, indent=unit)).replace("\n", f"\n{margin}")
        if last and inline:
            end, new = last.end if last.comma is None else last.comma + 1, f" {new}"
        elif last or "\n" in text[end : parent.end]:
            new = f"\n{margin}{new}"
        else:
            new = f"\n{margin}{new}\n{_margin(text, parent.start)}"
        self._splice(end, end, new + ("," if last and last.comma is not None else ""))
        if last and last.comma is None:
            self._splice(last.end, last.end, ",")

    def _splice(self, start: int, end: int, new: str) -> None:
        self.draft.text = self._text[:start] + new + self._text[end:]

    def _find(self, keys: Keys) -> _Extent:
        tokens = (token for token in _TOKEN.finditer(self._text) if token[1])
        span = _span(next(tokens), tokens)
        for key in keys:
            span = [member for member in span.members if member.key == key][-1]
        return span


def _span(first: re.Match[str], tokens: Iterator[re.Match[str]]) -> _Extent:
    """The text has been parsed, so its tokens are in order."""
    span = _Extent(first.start(), first.end())
    if first[0] in "[{":
        while (token := next(tokens))[0] not in "]}":
            if token[0] == ",":
                span.members[-1].comma = token.start()
                continue
            member = _span(token if first[0] == "[" else next(tokens), tokens)
            member.key = len(span.members) if first[0] == "[" else _name(token[0])
            member.key_start = token.start()
            span.members.append(member)
        span.end = token.end()
    return span


def _name(key: str) -> str:
    return (
        str(next(iter(json5.loads(f"{{{key}:0}}")))) if "\\" in key else key[1:-1] if key[0] in "\"'" else key
    )


def _margin(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip(" \t"))]
