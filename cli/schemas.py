"""Writes the JSON Schemas from the types: `make schemas`."""

import sys
from pathlib import Path
from typing import Any

import msgspec

from evolve.bench.report import Report
from evolve.events import Event
from evolve.settings import Settings

_TYPES: dict[str, Any] = {"event": Event, "config": Settings, "report": Report}


def generated() -> dict[str, bytes]:
    """Each file's name and content."""
    opening = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        f"{name}.schema.json": msgspec.json.format(msgspec.json.encode(opening | msgspec.json.schema(kind)))
        + b"\n"
        for name, kind in _TYPES.items()
    }


if __name__ == "__main__":
    for name, content in generated().items():
        Path(sys.argv[1], name).write_bytes(content)
