"""The part of MCP that a server of tools needs, over a pair of pipes.

A host holds its first request back for the list of tools, and the official SDK takes over a second to load.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Lock
from typing import IO, Any, Protocol

import msgspec
from msgspec import UNSET, Struct, UnsetType, field

from evolve.errors import EvolveError

_WITH_HANDSHAKE = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
_STATELESS = ("2026-07-28",)
"""In these versions, each request names its own."""
_PREFIX = "io.modelcontextprotocol/"
_NOT_JSON, _NOT_A_REQUEST, _NO_METHOD, _BAD_PARAMS = -32700, -32600, -32601, -32602
_FAILED, _NO_VERSION = -32603, -32022


class Toolbox(Protocol):
    about: dict[str, str]
    """Its name and version."""

    def tools(self) -> list[dict[str, Any]]: ...

    def call(self, name: str, arguments: dict[str, Any], meta: dict[str, Any]) -> str: ...


class _McpParams(Struct, rename="camel"):
    protocol_version: str = ""
    name: str = ""
    arguments: dict[str, Any] | None = None
    meta: dict[str, Any] | None = field(default=None, name="_meta")


class _McpRequest(Struct):
    id: int | str | UnsetType | None = UNSET
    method: str | None = None
    params: Any = None


def serve(input: IO[bytes], output: IO[bytes], toolbox: Toolbox) -> None:
    """Until the input ends. A tool's call keeps no other request waiting."""
    writing = Lock()

    def write(id: object, reply: dict[str, Any]) -> None:
        with writing, suppress(OSError):  # the client has gone
            output.write(msgspec.json.encode({"jsonrpc": "2.0", "id": id, **reply}) + b"\n")
            output.flush()

    def answer(request: _McpRequest) -> None:
        try:
            params = msgspec.convert(request.params or {}, _McpParams)
        except msgspec.ValidationError as error:
            return write(request.id, _error(_BAD_PARAMS, str(error)))
        try:
            return write(request.id, _reply(request.method, params, toolbox))
        except Exception as error:  # a fault in one call must not cost the agent its tools
            return write(request.id, _error(_FAILED, f"internal error: {error!r}"))

    with ThreadPoolExecutor(8) as calls:
        for line in filter(bytes.strip, input):
            try:
                request = msgspec.json.decode(line, type=_McpRequest)
            except (ValueError, RecursionError) as error:
                code = _NOT_A_REQUEST if isinstance(error, msgspec.ValidationError) else _NOT_JSON
                write(None, _error(code, str(error)))
                continue
            if request.method == "tools/call" and request.id is not UNSET:
                calls.submit(answer, request)
            elif request.method and request.id is not UNSET:
                answer(request)


def _reply(method: str | None, params: _McpParams, toolbox: Toolbox) -> dict[str, Any]:
    meta, capabilities = params.meta or {}, {"tools": {"listChanged": False}}
    asked, uncached = meta.get(f"{_PREFIX}protocolVersion"), {"ttlMs": 0, "cacheScope": "private"}
    if asked and asked not in _STATELESS:
        data = {"supported": _STATELESS, "requested": asked}
        return _error(_NO_VERSION, "this version of the protocol is not supported", data=data)
    result: dict[str, Any]
    match method:
        case "initialize":
            version = params.protocol_version
            version = version if version in _WITH_HANDSHAKE else _WITH_HANDSHAKE[-1]
            result = {"protocolVersion": version, "capabilities": capabilities, "serverInfo": toolbox.about}
        case "server/discover":
            result = {"supportedVersions": _STATELESS, "capabilities": capabilities, **uncached}
        case "ping":
            result = {}
        case "tools/list":
            result = {"tools": toolbox.tools(), **(uncached if asked else {})}
        case "tools/call":
            result = _outcome(lambda: toolbox.call(params.name, params.arguments or {}, meta))
        case _:
            return _error(_NO_METHOD, f"there is no method {method!r:.80}")
    stateless = {"resultType": "complete", "_meta": {f"{_PREFIX}serverInfo": toolbox.about}}
    return {"result": result | stateless if asked else result}


def _outcome(call: Callable[[], str]) -> dict[str, Any]:
    try:
        text, failed = call(), False
    except (EvolveError, OSError) as error:
        text, failed = f"Error: {error}", True
    return {"content": [{"type": "text", "text": text}], "isError": failed}


def _error(code: int, message: str, **more: Any) -> dict[str, Any]:
    return {"error": {"code": code, "message": message, **more}}
