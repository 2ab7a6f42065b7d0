"""A model that can call tools: at an endpoint, or the host's."""

import os
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any, Protocol

from msgspec import Struct

from evolve.errors import EvolveError, InvalidInput
from evolve.folds.actions import parse_arguments
from evolve.formats.fields import arguments_text
from evolve.formats.openai import Chat
from evolve.hosts.sidecar.host_client import Lent
from evolve.hosts.sidecar.rpc import Refused
from evolve.models import route
from evolve.settings import Endpoint
from evolve.tokens import shorten

_MAX_TOKENS = 2048


class Reply(Struct, frozen=True):
    message: Chat
    usage: Mapping[str, Any] | None = None


class ChatFailed(EvolveError):
    """`reason` goes into the report, so it holds nothing that the server or the user wrote."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(f"the model call failed ({reason}): {detail}")
        self.reason = reason


class ChatClient(Protocol):
    """Speaks OpenAI chat messages and tools, at temperature 0. Raises `ChatFailed`."""

    model: str

    def __call__(self, messages: Sequence[Chat], tools: Sequence[dict[str, Any]]) -> Reply: ...


class HostChat:
    """The model of the session in which the benchmark was asked for."""

    def __init__(self, lent: Lent, model: str) -> None:
        self.model, self._lent = model, lent

    def __call__(self, messages: Sequence[Chat], tools: Sequence[dict[str, Any]]) -> Reply:
        try:
            reply = self._lent.chat(messages, _MAX_TOKENS, tools)
        except Refused as error:
            raise ChatFailed("refused by the host", repr(shorten(str(error), 80))) from None
        return Reply(reply.message, reply.usage)


class HttpChat:
    """An OpenAI-compatible or Anthropic endpoint."""

    def __init__(self, endpoint: Endpoint, model: str) -> None:
        if not endpoint.url.startswith(("http://", "https://")):
            raise InvalidInput("a live run needs a model's http or https address: --url, or endpoint.url")
        self.model, self._endpoint = model, endpoint
        self._key = os.environ.get(endpoint.key_variable, "").strip()

    def __call__(self, messages: Sequence[Chat], tools: Sequence[dict[str, Any]]) -> Reply:
        try:
            return (self._anthropic if self._endpoint.api == "anthropic" else self._openai)(messages, tools)
        except (LookupError, TypeError, AttributeError, ValueError):
            raise ChatFailed("bad reply", f"it does not follow the {self._endpoint.api} protocol") from None

    def _openai(self, messages: Sequence[Chat], tools: Sequence[dict[str, Any]]) -> Reply:
        reply = self._post({"messages": messages, "tools": tools})
        given = reply["choices"][0]["message"]
        message = {key: given.get(key) for key in ("content", "tool_calls", "reasoning_content")}
        return Reply({"role": "assistant", **message}, reply.get("usage"))

    def _anthropic(self, messages: Sequence[Chat], tools: Sequence[dict[str, Any]]) -> Reply:
        reply = self._post(_anthropic_request(messages, tools))
        text = "".join(block["text"] for block in reply["content"] if block["type"] == "text")
        calls = [
            {
                "id": block["id"],
                "function": {"name": block["name"], "arguments": arguments_text(block["input"])},
            }
            for block in reply["content"]
            if block["type"] == "tool_use"
        ]
        return Reply({"role": "assistant", "content": text or None, "tool_calls": calls}, reply.get("usage"))

    def _post(self, body: dict[str, Any]) -> Any:
        import httpx

        url, headers = route(self._endpoint, self._key)
        body |= {"model": self.model, "max_tokens": _MAX_TOKENS, "temperature": 0}
        try:
            response = httpx.post(url, headers=headers, json=body, timeout=self._endpoint.timeout)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise self._failure(type(error).__name__, str(error)) from None
        if not response.is_success:
            raise self._failure(f"HTTP {response.status_code}", response.text)
        return response.json()

    def _failure(self, reason: str, detail: str) -> ChatFailed:
        detail = detail.replace(self._key, "[key]") if self._key else detail
        return ChatFailed(reason, repr(shorten(detail, 80)))


def _anthropic_request(messages: Sequence[Chat], tools: Sequence[dict[str, Any]]) -> dict[str, Any]:
    spoken = [message for message in messages if message["role"] != "system"]
    sides = groupby(spoken, key=lambda message: "assistant" if message["role"] == "assistant" else "user")
    return {
        "system": "\n\n".join(message["content"] for message in messages if message["role"] == "system"),
        "messages": [{"role": role, "content": [b for m in run for b in _blocks(m)]} for role, run in sides],
        "tools": [
            {"name": f["name"], "description": f["description"], "input_schema": f["parameters"]}
            for f in (tool["function"] for tool in tools)
        ],
    }


def _blocks(message: Chat) -> list[dict[str, Any]]:
    if message["role"] == "tool":
        return [
            {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": message["content"]}
        ]
    blocks = [{"type": "text", "text": message["content"]}] if (message["content"] or "").strip() else []
    for call in message.get("tool_calls", ()):
        name, given = call["function"]["name"], parse_arguments(call["function"]["arguments"])
        blocks.append({"type": "tool_use", "id": call["id"], "name": name, "input": given})
    return blocks
