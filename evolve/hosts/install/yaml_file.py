"""Editing YAML in place, so that comments, tags and layout stay as the user wrote them."""

import json
import re
from pathlib import Path
from typing import Any

import yaml
from yaml import MappingNode, Node, SequenceNode

from evolve.hosts.install.json_file import Keys
from evolve.hosts.install.plan import Draft


class Computed(str):
    """A value under a tag such as `!!js`, which only the host can work out."""


class _Loader(yaml.SafeLoader):
    pass


_Loader.add_multi_constructor("", lambda _, tag, node: Computed(tag))


class _Places(yaml.SafeLoader):
    """An alias stands where it is written, and not where its anchor is."""

    def compose_node(self, parent: Node | None, index: Node | int | None) -> Node:
        if self.check_event(yaml.AliasEvent):
            alias = self.get_event()  # type: ignore[no-untyped-call]
            return yaml.ScalarNode("", "", alias.start_mark, alias.end_mark)
        return super().compose_node(parent, index)


class YamlList:
    """A file that holds one list. `value` is always what the draft's text says."""

    def __init__(self, path: Path) -> None:
        self.draft = Draft(path)
        self._parse()

    def append(self, item: Any) -> None:
        root, text = self._root, self.draft.text
        if isinstance(root, SequenceNode) and root.flow_style and root.value:
            end = _end(root.value[-1])
            return self._splice(end, end, f", {_flow(item)}")
        block = yaml.safe_dump([item], sort_keys=False, allow_unicode=True, width=2**20)
        if root and self.value:
            block = re.sub(r"(?m)^(?=.)", " " * root.start_mark.column, block)
            end = root.end_mark.index
        elif root and root.end_mark.index > root.start_mark.index:  # `[]`
            start, end = root.start_mark.index, root.end_mark.index
            return self._splice(start, end, ("\n" if root.start_mark.column else "") + block.rstrip())
        else:
            end = len(text)
        return self._splice(
            end, end, block if text[:end].endswith("\n") or not end else f"\n{block.rstrip()}"
        )

    def set(self, keys: Keys, value: Any) -> None:
        """Sets one key of a mapping that is there, and is not empty if it is a block."""
        mapping = self._find(keys[:-1])
        if found := [pair for pair in mapping.value if pair[0].value == keys[-1]]:
            return self._splice(_end(found[-1][0]), _end(found[-1][1]), f": {_flow(value)}")
        new = f"{keys[-1]}: {_flow(value)}"
        if not mapping.value:
            return self._splice(mapping.start_mark.index, mapping.end_mark.index, f"{{{new}}}")
        end = _end(mapping.value[-1][1])
        if isinstance(mapping, MappingNode) and mapping.flow_style:
            return self._splice(end, end, f", {new}")
        end = self._line_end(end)
        return self._splice(end, end, f"\n{' ' * mapping.value[0][0].start_mark.column}{new}")

    def remove(self, keys: Keys) -> None:
        """Takes an item out of a list."""
        parent, item, text = self._find(keys[:-1]), self._find(keys), self.draft.text
        start, end = item.start_mark.index, _end(item)
        if isinstance(parent, SequenceNode) and parent.flow_style:
            if keys[-1]:
                return self._splice(_end(parent.value[int(keys[-1]) - 1]), end, "")
            return self._splice(start, parent.value[1].start_mark.index if parent.value[1:] else end, "")
        start = list(re.finditer(r"(?m)^ *-(?=\s)", text[:start]))[-1].start()
        end = self._line_end(end)
        if len(parent.value) == 1:
            return self._splice(start, end, " " * parent.start_mark.column + "[]")
        return self._splice(*((start, end + 1) if end < len(text) else (start - 1, end)), "")

    def _line_end(self, position: int) -> int:
        return f"{self.draft.text}\n".index("\n", position)

    def _find(self, keys: Keys) -> Node:
        node: Any = self._root
        for key in keys:
            if isinstance(node, SequenceNode):
                node = node.value[key]
            else:
                node = {name.value: value for name, value in node.value}.get(key)
            if not isinstance(node, MappingNode | SequenceNode):
                raise self.draft.refusal(f"`{key}` comes from an alias. Write it out.")
        found: Node = node
        return found

    def _splice(self, start: int, end: int, new: str) -> None:
        self.draft.text = self.draft.text[:start] + new + self.draft.text[end:]
        self._parse()

    def _parse(self) -> None:
        try:
            self._root: Node | None = yaml.compose(self.draft.text, _Places)
            value = yaml.load(self.draft.text, _Loader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise self.draft.refusal(f"line {line}: {error.problem}") from None
        except (yaml.YAMLError, ValueError, RecursionError) as error:
            raise self.draft.refusal(str(error).splitlines()[0]) from None
        if not isinstance(value, list | None):
            raise self.draft.refusal("its content is not a list")
        self.value: list[Any] = value or []


def _flow(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _end(node: Node) -> int:
    """A block's own end lies behind the comments that follow it."""
    if isinstance(node, MappingNode | SequenceNode) and not node.flow_style:
        return _end(node.value[-1][1] if isinstance(node, MappingNode) else node.value[-1])
    end: int = node.end_mark.index
    return end - 1 if getattr(node, "style", None) in ("|", ">") else end
