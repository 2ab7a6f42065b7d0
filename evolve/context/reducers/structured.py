"""JSON keeps its shape: every key, and of a long list the first, the last and the odd items."""

import json
from typing import Any

from evolve.context.reducers.lines import Lines
from evolve.tokens import tokens


def _dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _ranked(items: list[Any]) -> list[int]:
    odd = Lines("\n".join(_dump(item)[:600] for item in items)).oddness()
    return sorted(range(len(items)), key=lambda i: (i not in (0, len(items) - 1), -odd[i], i))


class _Pruner:
    def __init__(self) -> None:
        self._ranks: dict[int, list[int]] = {}

    def prune(self, value: Any, breadth: int, depth: int) -> Any:
        if isinstance(value, str) and len(value) > 60 * breadth:
            return f"{value[: 60 * breadth]}[… {len(value) - 60 * breadth} more characters]"
        if not isinstance(value, dict | list) or not value:
            return value
        if depth == 0:
            return f"[… {len(value)} {'keys' if isinstance(value, dict) else 'items'}]"
        items = list(value.items()) if isinstance(value, dict) else value
        room = 10 * breadth if isinstance(value, dict) else breadth
        kept = list(range(len(items)))
        if len(items) > room + 1:
            if id(value) not in self._ranks:
                self._ranks[id(value)] = _ranked(items)
            kept = sorted(self._ranks[id(value)][:room])
        left_out = len(items) - len(kept)
        if isinstance(value, dict):
            pruned = {items[i][0]: self.prune(items[i][1], breadth, depth - 1) for i in kept}
            return pruned | ({"…": f"{left_out} more keys"} if left_out else {})
        mark = [f"[… {left_out} more items]"] if left_out else []
        return [self.prune(items[i], breadth, depth - 1) for i in kept] + mark


def shrink_json(text: str, limit: int) -> str | None:
    """None if `text` is not JSON, or has no form that fits."""
    try:
        value, pruner = json.loads(text), _Pruner()
        for breadth, depth in ((64, 12), (24, 12), (12, 8), (8, 8), (5, 6), (3, 5), (2, 3), (1, 2)):
            shown = _dump(pruner.prune(value, breadth, depth)).encode(errors="replace").decode()
            if tokens(shown) <= limit:
                return shown
    except (ValueError, RecursionError):
        pass
    return None
