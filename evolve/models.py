"""Calling a model, when the user has configured one, without letting it stall a turn or run up a bill."""

import os
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextvars import copy_context
from functools import partial
from threading import Lock
from typing import Any, Protocol

from msgspec import Struct

from evolve.errors import EvolveError
from evolve.formats import anthropic
from evolve.formats.openai import Chat, from_chat, to_chat
from evolve.settings import Endpoint, Settings
from evolve.tokens import shorten

_WINDOW_SECONDS = 600
_FIRST_PAUSE_SECONDS = 60
_LONGEST_PAUSE_SECONDS = 1800


class Model(Protocol):
    """One completion. A host passes its own, so that evolve never handles its credentials."""

    def __call__(self, *, model: str, system: str, prompt: str, max_tokens: int) -> str: ...


class ModelUnavailable(EvolveError):
    pass


class ModelFailed(ModelUnavailable):
    """`reason` holds nothing that the server or the user wrote, so a report can have it."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(f"the model call failed ({reason}): {shorten(detail, 80)!r}")
        self.reason = reason


class Reply(Struct, frozen=True):
    message: Chat
    usage: Mapping[str, Any] | None = None


class ChatClient(Protocol):
    """Speaks OpenAI's messages and tools, at temperature 0. Raises `ModelFailed`."""

    def chat(self, model: str, messages: Sequence[Chat], tools: Sequence[Chat], max_tokens: int) -> Reply: ...


class HttpClient:
    """For an OpenAI-compatible or Anthropic endpoint."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint

    def chat(self, model: str, messages: Sequence[Chat], tools: Sequence[Chat], max_tokens: int) -> Reply:
        body = {"model": model, "max_tokens": max_tokens, "temperature": 0}
        try:
            if self._endpoint.api == "anthropic":
                body |= anthropic.to_request(list(map(from_chat, messages)))
                reply = self._post(body | ({"tools": anthropic.to_tools(tools)} if tools else {}))
                return Reply(to_chat(anthropic.from_assistant(reply["content"])), reply.get("usage"))
            reply = self._post(body | {"messages": messages} | ({"tools": tools} if tools else {}))
            given = reply["choices"][0]["message"]
            message = {key: given.get(key) for key in ("content", "tool_calls", "reasoning_content")}
            return Reply({"role": "assistant", **message}, reply.get("usage"))
        except (LookupError, TypeError, AttributeError, ValueError):
            raise ModelFailed("bad reply", f"it does not follow the {self._endpoint.api} protocol") from None

    def _post(self, body: dict[str, Any]) -> Any:
        import httpx

        endpoint, base = self._endpoint, self._endpoint.url.rstrip("/")
        key = os.environ.get(endpoint.key_variable, "").strip()
        if not (key.isascii() and key.isprintable()):  # the library's own error would quote it
            raise ModelFailed("bad key", f"${endpoint.key_variable} holds a character that no key has")
        if endpoint.api == "anthropic":
            url = f"{base.removesuffix('/v1')}/v1/messages"
            headers = {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})
        else:
            url, headers = f"{base}/chat/completions", {"authorization": f"Bearer {key}"} if key else {}
        try:
            response = httpx.post(url, headers=headers, json=body, timeout=endpoint.timeout)
            if response.is_success:
                return response.json()
            reason, detail = f"HTTP {response.status_code}", response.text
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            reason, detail = type(error).__name__, str(error)
        raise ModelFailed(reason, detail.replace(key, "[key]") if key else detail)


def as_model(client: ChatClient) -> Model:
    def complete(*, model: str, system: str, prompt: str, max_tokens: int) -> str:
        messages = [{"role": "system", "content": system}, {"role": "user", "content": prompt}]
        return from_chat(client.chat(model, messages, (), max_tokens).message).text

    return complete


class Guarded:
    """Any model with a time-out, a cap on calls, and a pause that doubles with each failure in a row."""

    def __init__(self, model: Model, endpoint: Endpoint, clock: Callable[[], float] = time.monotonic) -> None:
        self._model, self._endpoint, self._clock = model, endpoint, clock
        self._calls: deque[float] = deque(maxlen=endpoint.max_calls)
        self._failures = 0
        self._paused_until = float("-inf")
        self._lock = Lock()

    @property
    def available(self) -> bool:
        now = self._clock()
        capped = len(self._calls) == self._calls.maxlen and now - self._calls[0] < _WINDOW_SECONDS
        return now >= self._paused_until and not capped

    def ask(self, model: str, system: str, prompt: str, max_tokens: int, timeout: float | None = None) -> str:
        with self._lock:
            if not self.available:
                raise ModelUnavailable("the model is paused after a failure, or at its cap on calls")
            self._calls.append(self._clock())
        from evolve.workers.local import in_thread

        call = partial(self._model, model=model, system=system, prompt=prompt, max_tokens=max_tokens)
        reply = in_thread(copy_context().run, call)  # one that never returns cannot keep the process alive
        try:
            text = reply.result(min(timeout or self._endpoint.timeout, self._endpoint.timeout)) or ""
            return text.encode(errors="replace").decode().strip()
        except Exception as error:
            self.failed()
            if isinstance(error, ModelFailed):
                raise
            raise ModelUnavailable(f"the model failed: {str(error) or type(error).__name__}") from None

    def failed(self) -> None:
        pause = _FIRST_PAUSE_SECONDS * 2 ** min(self._failures, 10)
        self._paused_until = self._clock() + min(pause, _LONGEST_PAUSE_SECONDS)
        self._failures += 1

    def succeeded(self) -> None:
        self._failures = 0


def guarded(settings: Settings, model: Model | None = None) -> Guarded | None:
    model = model or (as_model(HttpClient(settings.endpoint)) if settings.endpoint.url else None)
    return Guarded(model, settings.endpoint) if model else None
