"""JSON keeps its shape: every key, and of a long list the first, the last and the odd items."""

import json
from decimal import Decimal
from typing import Any

import msgspec

from evolve.context.reducers.kinds import PRIORITIES, parts_of
from evolve.context.reducers.lines import Lines
from evolve.tokens import tokens

_SIZES = ((200, 12), (120, 12), (64, 12), (40, 12), (24, 12), (12, 8), (8, 8), (5, 6), (3, 5), (2, 3), (1, 2))
"""Breadths and depths to try, largest first. A list keeps `breadth` items, a string 15 tokens for each."""
_ENCODER = msgspec.json.Encoder(decimal_format="number")


def load_json(text: str) -> Any:
    """None if `text` is not JSON. Numbers keep their digits."""
    try:
        return json.loads(text, parse_float=Decimal, parse_constant=str)
    except (ValueError, ArithmeticError, RecursionError):
        return None


def _dump(value: Any) -> str:
    return _ENCODER.encode(value).decode()


def _ranked(items: list[Any]) -> list[int]:
    odd = Lines("\n".join(_dump(item)[:600] for item in items)).oddness()
    return sorted(range(len(items)), key=lambda i: (i not in (0, len(items) - 1), -odd[i], i))


class _Pruner:
    def __init__(self) -> None:
        self._ranks: dict[int, list[int]] = {}
        self._texts: dict[str, tuple[Lines, list[float]]] = {}

    def _text(self, text: str, breadth: int) -> str:
        """A long string is often the whole output of a command, so its lines are chosen as such."""
        if breadth >= 8:
            if text not in self._texts:
                parts = parts_of(lines := Lines(text))
                kind = max(parts, key=lambda kind: len(parts[kind]))
                kind = "repetitive" if kind in ("log", "prose") and lines.is_repetitive() else kind
                self._texts[text] = lines, PRIORITIES[kind](lines)
            lines, priorities = self._texts[text]
            if len(lines) > 5 and (chosen := lines.choose(priorities, 15 * breadth)):
                return lines.show(chosen)
        return f"{text[: 60 * breadth]}[… {len(text) - 60 * breadth} more characters]"

    def prune(self, value: Any, breadth: int, depth: int) -> Any:
        if isinstance(value, str) and len(value) > 60 * breadth:
            return self._text(value, breadth)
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


def shrink_json(value: Any, limit: int) -> str | None:
    """None if it has no form that fits."""
    pruner = _Pruner()
    try:
        for breadth, depth in _SIZES:
            if tokens(shown := _dump(pruner.prune(value, breadth, depth))) <= limit:
                return shown
    except (ValueError, ArithmeticError, RecursionError):
        pass
    return None
