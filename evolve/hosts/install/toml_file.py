"""Editing TOML in place, so that comments, order and layout stay as the user wrote them."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

import tomlkit

from evolve.hosts.install.json_file import dig
from evolve.hosts.install.plan import Draft

_SECTION = re.compile(r"(?m)\n?^[ \t]*(\[.*\]).*(?:\n(?:(?:[ \t]*(?:#.*)?\n)*[ \t]*[^\[#\s].*(?:\n|\Z))*|\Z)")
"""A table's header and its keys, with the blank line in front and without the comments behind."""


class TomlFile:
    """`value` is always what the draft's text says. An edit that would change anything else is refused."""

    def __init__(self, path: Path) -> None:
        self.draft = Draft(path)
        try:
            self.value = tomllib.loads(self.draft.text)
        except (ValueError, RecursionError) as error:
            raise self.draft.refusal(error) from None

    def get(self, keys: tuple[str, ...], kind: type = object) -> Any:
        value = dig(self.value, keys)
        if value is not None and not isinstance(value, kind):
            raise self.draft.refusal(f"{'.'.join(keys)} is not a table")
        return value

    def update(self, keys: tuple[str, ...], values: Mapping[str, Any]) -> None:
        """Sets keys of a table. A new one goes to the end of the file, unless it is part of an inline one."""
        wanted = table = deepcopy(self.value)
        for depth, key in enumerate(keys, 1):
            self.get(keys[:depth], dict)
            table = table.setdefault(key, {})
        table |= values

        def texts() -> Iterator[str]:
            text, document = self.draft.text, tomlkit.parse(self.draft.text)
            inline = {key: _inline(value) for key, value in values.items()}
            if (known := self.get(keys)) is None:
                yield f"{text}{text and chr(10)}[{tomlkit.key(keys).as_string()}]\n{tomlkit.dumps(inline)}"
                dig(document, keys[:-1])[keys[-1]] = _inline(dict(values))
            else:
                new = {key: inline.pop(key) for key in values if key not in known}
                dig(document, keys).update({key: inline[key] for key in inline if known[key] != values[key]})
                # tomlkit would put new keys behind the comments above the next table.
                yield _SECTION.sub(lambda found: _with_keys(found, keys, new), tomlkit.dumps(document))
                dig(document, keys).update(new)
            yield tomlkit.dumps(document)

        self._take(texts(), wanted, keys)

    def prune(self, keys: tuple[str, ...]) -> None:
        wanted = deepcopy(self.value)
        del dig(wanted, keys[:-1])[keys[-1]]

        def texts() -> Iterator[str]:
            # tomlkit would take the comments above the next table along.
            yield _SECTION.sub(lambda found: "" if _is_under(found[1], keys) else found[0], self.draft.text)
            document = tomlkit.parse(self.draft.text)
            del dig(document, keys[:-1])[keys[-1]]
            yield tomlkit.dumps(document)

        self._take(texts(), wanted, keys)

    def _take(self, texts: Iterator[str], wanted: dict[str, Any], keys: tuple[str, ...]) -> None:
        """The first text that says what is wanted."""
        with suppress(ValueError, TypeError):
            for text in texts:
                with suppress(ValueError):
                    if _filled(value := tomllib.loads(text)) == _filled(wanted):
                        self.draft.text, self.value = text, value
                        return
        raise self.draft.refusal(f"{'.'.join(keys)} cannot be changed in the form that it has")


def _inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(item) for key, item in value.items()})
    return table


def _with_keys(section: re.Match[str], keys: tuple[str, ...], new: dict[str, Any]) -> str:
    with suppress(ValueError):
        if new and dig(tomllib.loads(section[1]), keys) == {}:
            return section[0].removesuffix("\n") + "\n" + tomlkit.dumps(new)
    return section[0]


def _is_under(header: str, keys: tuple[str, ...]) -> bool:
    with suppress(ValueError):
        return dig(tomllib.loads(header), keys) is not None
    return False


def _filled(value: Any) -> Any:
    """Without its empty tables, which go with their last key unless they have a header of their own."""
    if not isinstance(value, dict):
        return value
    return {key: kept for key, item in value.items() if (kept := _filled(item)) != {}}
