"""Calling a model, when the user has configured one, without letting it stall a turn or run up a bill."""

import os
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from threading import Lock, Thread
from typing import Any, Protocol

from evolve.errors import EvolveError
from evolve.settings import Endpoint

_WINDOW_SECONDS = 600
_FIRST_PAUSE_SECONDS = 60
_LONGEST_PAUSE_SECONDS = 1800


class Model(Protocol):
    """One completion. A host passes its own, so that evolve never handles its credentials."""

    def __call__(self, *, model: str, system: str, prompt: str, max_tokens: int) -> str: ...


class ModelUnavailable(EvolveError):
    pass


def route(endpoint: Endpoint, key: str) -> tuple[str, dict[str, str]]:
    """Where a completion is posted, and with which headers."""
    base = endpoint.url.rstrip("/")
    if endpoint.api == "anthropic":
        headers = {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})
        return f"{base.removesuffix('/v1')}/v1/messages", headers
    return f"{base}/chat/completions", {"authorization": f"Bearer {key}"} if key else {}


class HttpModel:
    """An OpenAI-compatible or Anthropic endpoint."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint

    def __call__(self, *, model: str, system: str, prompt: str, max_tokens: int) -> str:
        asked = {"role": "user", "content": prompt}
        body = {"model": model, "max_tokens": max_tokens, "temperature": 0}
        if self._endpoint.api == "anthropic":
            reply = self._post(body | {"system": system, "messages": [asked]})
            return "".join(block["text"] for block in reply["content"] if block["type"] == "text")
        reply = self._post(body | {"messages": [{"role": "system", "content": system}, asked]})
        return str(reply["choices"][0]["message"].get("content") or "")

    def _post(self, body: dict[str, Any]) -> Any:
        import httpx

        url, headers = route(self._endpoint, os.environ.get(self._endpoint.key_variable, ""))
        response = httpx.post(url, headers=headers, json=body, timeout=self._endpoint.timeout)
        if response.is_error:
            raise ModelUnavailable(f"HTTP {response.status_code}")
        return response.json()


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
        reply: Future[str] = Future()

        def call() -> None:
            try:
                reply.set_result(
                    self._model(model=model, system=system, prompt=prompt, max_tokens=max_tokens)
                )
            except Exception as error:
                reply.set_exception(error)

        # A daemon, so that a call which never returns cannot keep the process alive.
        Thread(target=copy_context().run, args=[call], daemon=True).start()
        try:
            text = reply.result(min(timeout or self._endpoint.timeout, self._endpoint.timeout)) or ""
            return text.encode(errors="replace").decode().strip()
        except Exception as error:
            self.failed()
            raise ModelUnavailable(f"the model failed: {str(error) or type(error).__name__}") from None

    def failed(self) -> None:
        pause = _FIRST_PAUSE_SECONDS * 2 ** min(self._failures, 10)
        self._paused_until = self._clock() + min(pause, _LONGEST_PAUSE_SECONDS)
        self._failures += 1

    def succeeded(self) -> None:
        self._failures = 0
