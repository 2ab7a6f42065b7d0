"""Whether an agent was given recall, by what Claude Code notes of its requests in the transcript."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from evolve.formats import fields


class OfferedTools(Struct):
    shapes: dict[str, bool] = {}
    """For each set of tools, by its hash, whether `lcm_expand` is in it."""
    recall: bool | None = None
    """Of the latest request, if that is known."""

    def note(self, records: Iterable[Any]) -> None:
        for record in records:
            match record:
                case {"type": "api-request-shape", "shapeHash": str(shape), "shape": {**parts}}:
                    names = (str(fields.table(tool).get("name")) for tool in fields.items(parts.get("tools")))
                    self.recall = self.shapes[shape] = any(name.endswith("__lcm_expand") for name in names)
                case {"type": "api-request", "shapeHash": str(shape)}:
                    self.recall = self.shapes.get(shape)
