"""Writes the JSON Schemas and the manual's reference from the code: `make schemas`."""

from pathlib import Path
from typing import Any

import msgspec

from evolve.bench.report import Report
from evolve.cli.reference import reference
from evolve.events import Event
from evolve.hosts.sidecar import protocol
from evolve.recall import parameters
from evolve.settings import Settings

_TYPES: dict[str, Any] = {"event": Event, "config": Settings, "report": Report}


def _sidecar() -> dict[str, Any]:
    """Any request, with each method's result beside it under `results`."""
    methods = protocol.METHODS | protocol.PLUGIN_METHODS
    types, definitions = msgspec.json.schema_components(kind for pair in methods.values() for kind in pair)
    requests = [
        {"properties": {"method": {"const": name}, "params": params}, "required": ["method", "params"]}
        for name, params in zip(methods, types[::2], strict=True)
    ]
    return {
        "description": protocol.__doc__,
        "type": "object",
        "properties": {"jsonrpc": {"const": "2.0"}, "id": {"type": ["integer", "string"]}},
        "oneOf": requests,
        "results": dict(zip(methods, types[1::2], strict=True)),
        "$defs": definitions,
    }


def generated() -> dict[str, bytes]:
    """Each file's path in the repository, and its content."""
    opening = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    schemas = {name: msgspec.json.schema(kind) for name, kind in _TYPES.items()} | {"sidecar": _sidecar()}
    files: dict[str, Any] = {f"schemas/{name}.schema.json": opening | body for name, body in schemas.items()}
    # Hosts want a plugin's tools before its child can have started.
    files["evolve/hosts/plugin/tools.json"] = [tool["function"] for tool in parameters.schemas()]
    texts = {path: msgspec.json.format(msgspec.json.encode(value)) + b"\n" for path, value in files.items()}
    return texts | {"docs/reference.md": reference().encode()}


if __name__ == "__main__":
    for name, content in generated().items():
        Path(name).write_bytes(content)
