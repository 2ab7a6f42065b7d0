"""Calling a model, when the user has configured one, without letting it stall a turn or run up a bill."""

import math
import os
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from threading import Lock
from typing import Any, Protocol

from msgspec import Struct, structs

from evolve import regex
from evolve.errors import EvolveError
from evolve.formats import anthropic
from evolve.formats.openai import Chat, from_chat, to_chat
from evolve.settings import Endpoint, Settings
from evolve.tokens import shorten

_WINDOW_SECONDS = 600
_FIRST_PAUSE_SECONDS = 60
_LONGEST_PAUSE_SECONDS = 1800

_REASONING_TOKENS = (16_000, 4_000, 0)
"""Reasoning counts against the output limit, so it gets the first of these that the server accepts."""
_UNFIT_STATUSES = (400, 402, 413, 422)
_BUSY_STATUSES = (429, 503, 529)
_BROKEN_OFF = ("ReadError", "WriteError", "RemoteProtocolError")
_FAULT_ATTEMPTS = 3
_CUT_SHORT = ("length", "max_tokens", "model_context_window_exceeded", "content_filter", "refusal")
_OPENAI = regex.lazy(r"(?i)https://(?:[\w-]+\.)*(?:api\.openai\.com|openai\.azure\.com)(?:[:/]|$)")
_WANTS_NEW_NAME = regex.lazy(r"(?i)\buse\W+max_completion_tokens")
_TOO_MANY = regex.lazy(r"(?i)tokens|context (?:length|size|window|limit)")
_RETRY_DELAY = regex.lazy(r'"retryDelay": ?"([0-9.]+)s"')


class Model(Protocol):
    """One completion. A host passes its own, so that evolve never handles its credentials."""

    def __call__(self, *, model: str, system: str, prompt: str, max_tokens: int) -> str: ...


class ModelUnavailable(EvolveError):
    pass


class ModelFailed(ModelUnavailable):
    """`reason` holds nothing that the server or the user wrote, so a report can have it."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(f"the model call failed ({reason}): {shorten(detail, 200)!r}")
        self.reason, self.detail = reason, detail


class _Refused(ModelFailed):
    def __init__(self, status: int, detail: str, wait_seconds: float) -> None:
        super().__init__(f"HTTP {status}", detail)
        self.status, self.wait_seconds = status, wait_seconds


class Reply(Struct, frozen=True):
    message: Chat
    """With the provider's own fields, which it may demand back in the next request."""
    usage: Mapping[str, Any] | None = None
    cut_short: bool = False
    """The output limit or a filter stopped the model."""


class ChatClient(Protocol):
    """Speaks OpenAI's messages and tools. `max_tokens` is what the answer needs. Raises `ModelFailed`."""

    def chat(self, model: str, messages: Sequence[Chat], tools: Sequence[Chat], max_tokens: int) -> Reply: ...


class HttpClient:
    """For an OpenAI-compatible or Anthropic endpoint. It sends no temperature, which many models refuse."""

    def __init__(self, endpoint: Endpoint, sleep: Callable[[float], None] = time.sleep) -> None:
        self._endpoint, self._sleep = endpoint, sleep
        self._limit_name = limit_name(endpoint)

    def chat(self, model: str, messages: Sequence[Chat], tools: Sequence[Chat], max_tokens: int) -> Reply:
        api = self._endpoint.api
        write, read = _PROTOCOLS[api]
        body = self._with_room({"model": model, **write(messages, tools)}, max_tokens)
        try:
            reply, ending = read(body)
        except (LookupError, TypeError, AttributeError, ValueError):
            # A gateway that has already sent its status puts the provider's error in the body.
            detail = _error_in(body) or f"it does not follow the {api} protocol"
            raise ModelFailed("bad reply", self._without_key(detail)) from None
        if ending == "error":  # a gateway's provider broke off, after the status had been sent
            raise ModelFailed("broken off", self._without_key(_error_in(body.get("choices")) or ending))
        if not (reply.message.get("content") or reply.message.get("tool_calls")):
            if ending in ("length", "max_tokens"):
                raise ModelFailed("output limit", "the model used all of its tokens before it answered")
            if (refusal := reply.message.get("refusal")) or ending in ("refusal", "content_filter"):
                raise ModelFailed("declined", self._without_key(str(refusal or ending)))
        return structs.replace(reply, cut_short=ending in _CUT_SHORT)

    def _with_room(self, request: Chat, max_tokens: int) -> Any:
        """No API tells how much a model may write, except by refusing a limit."""
        deadline, rooms = time.monotonic() + self._endpoint.timeout, list(_REASONING_TOKENS)
        while True:
            name = self._limit_name
            try:
                return self._retried(request | {name: max_tokens + rooms[0]}, deadline)
            except _Refused as refused:
                if refused.status not in _UNFIT_STATUSES:
                    raise
                if name == "max_tokens" and _WANTS_NEW_NAME.search(refused.detail):
                    self._limit_name = "max_completion_tokens"
                elif rooms[1:] and _TOO_MANY.search(refused.detail):
                    del rooms[0]
                else:
                    raise

    def _retried(self, request: Chat, deadline: float) -> Any:
        import tenacity

        backoff = tenacity.wait_exponential(multiplier=0.5, max=10) + tenacity.wait_random(0, 0.25)

        def wait(state: tenacity.RetryCallState) -> float:
            error = state.outcome.exception() if state.outcome else None
            return max(backoff(state), error.wait_seconds if isinstance(error, _Refused) else 0)

        def may_pass(state: tenacity.RetryCallState) -> bool:
            return state.attempt_number < _attempts(state.outcome.exception() if state.outcome else None)

        stop = tenacity.stop_before_delay(deadline - time.monotonic())
        retrying = tenacity.Retrying(sleep=self._sleep, stop=stop, wait=wait, retry=may_pass, reraise=True)
        return retrying(self._post, request, deadline)

    def _post(self, request: Chat, deadline: float) -> Any:
        import httpx

        endpoint, base, key = self._endpoint, self._endpoint.url.rstrip("/"), self._key
        if not (key.isascii() and key.isprintable()):  # the library's own error would quote it
            raise ModelFailed("bad key", f"${endpoint.key_variable} holds a character that no key has")
        if endpoint.api == "anthropic":
            url = f"{base.removesuffix('/v1')}/v1/messages"
            headers = {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})
        else:
            url, headers = f"{base}/chat/completions", {"authorization": f"Bearer {key}"} if key else {}
        try:
            seconds = max(deadline - time.monotonic(), 0.001)
            response = httpx.post(url, headers=headers, json=request, timeout=seconds)
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise ModelFailed(type(error).__name__, self._without_key(str(error))) from None
        try:
            body = response.json()
        except (ValueError, RecursionError):
            body = None
        if response.is_success:
            return body
        detail = self._without_key(_error_in(body) or response.text)
        raise _Refused(response.status_code, detail, _wait_seconds(response.headers, response.text))

    @property
    def _key(self) -> str:
        return os.environ.get(self._endpoint.key_variable, "").strip()

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "[key]") if self._key else text


def limit_name(endpoint: Endpoint) -> str:
    """OpenAI's reasoning models refuse `max_tokens`. DeepSeek and Ollama silently ignore its successor."""
    is_openai = endpoint.api == "openai" and _OPENAI.match(endpoint.url)
    return "max_completion_tokens" if is_openai else "max_tokens"


def _openai_request(messages: Sequence[Chat], tools: Sequence[Chat]) -> Chat:
    return {"messages": messages} | ({"tools": tools} if tools else {})


def _openai_reply(body: Any) -> tuple[Reply, Any]:
    """With why the model stopped."""
    choice = body["choices"][0]
    # Servers write fields that say nothing, and some refuse to read them.
    given = {key: value for key, value in choice["message"].items() if value not in (None, [])}
    message = {"content": None, **given, "role": "assistant"}
    return Reply(message, body.get("usage")), choice.get("finish_reason")


def _anthropic_request(messages: Sequence[Chat], tools: Sequence[Chat]) -> Chat:
    request = anthropic.to_request(list(map(from_chat, messages)))
    return request | ({"tools": anthropic.to_tools(tools)} if tools else {})


def _anthropic_reply(body: Any) -> tuple[Reply, Any]:
    message = to_chat(anthropic.from_assistant(body["content"]), whole=True)
    return Reply(message, body.get("usage")), body.get("stop_reason")


_PROTOCOLS = {"openai": (_openai_request, _openai_reply), "anthropic": (_anthropic_request, _anthropic_reply)}


def _error_in(body: Any) -> str | None:
    """The provider's own words. Gemini puts its error in a list, and OpenRouter passes another's on."""
    match body:
        case [first, *_]:
            return _error_in(first)
        case {"error": {"message": str(message), "metadata": {"raw": str(original)}}}:
            return f"{message}: {original}"
        case {"error": {"message": str(message)}} | {"error": str(message)} | {"message": str(message)}:
            return message
    return None


def _attempts(error: BaseException | None) -> float:
    """How many are worth making. A server that is only busy is asked until the time is up."""
    if not isinstance(error, _Refused):
        return _FAULT_ATTEMPTS if isinstance(error, ModelFailed) and error.reason in _BROKEN_OFF else 1
    if error.status in _BUSY_STATUSES:
        return math.inf
    return _FAULT_ATTEMPTS if error.status in (408, 409) or error.status >= 500 else 1


def _wait_seconds(headers: Mapping[str, str], body: str) -> float:
    """What the server asks for. `Retry-After` is seconds or a date, and Gemini says it in the body."""
    from email.utils import parsedate_to_datetime

    if '"insufficient_quota"' in body:  # OpenAI's 429 for an account without credit
        return math.inf
    delay = _RETRY_DELAY.search(body)
    asked = headers.get("retry-after") or (delay[1] if delay else "0")
    with suppress(ValueError):
        return float(asked)
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(asked).timestamp() - time.time()
    return 0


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
