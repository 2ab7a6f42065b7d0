"""A scripted model on loopback. It speaks Anthropic `/messages`, `/responses`, and OpenAI chat elsewhere.

with Model(lambda request: "Done." if request.results else Call("read", {"path": "a"})) as model:
    ...  # point the host at model.url, then look at model.requests
"""

import json
import threading
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Call:
    name: str
    arguments: dict | str
    """Or the raw text for a custom tool of the Responses API."""
    id: str = field(default_factory=lambda: f"call{uuid.uuid4().hex[:12]}")
    namespace: str | None = None


@dataclass
class Refusal:
    message: str | dict | list
    """Or the whole body."""
    status: int = 400
    headers: dict = field(default_factory=dict)


def text_of(content):
    if not isinstance(content, list):
        return content or ""
    return "\n".join(text_of(block.get("text") or block.get("content")) for block in content)


@dataclass
class Request:
    path: str
    headers: dict
    """With names in lower case."""
    body: dict

    @property
    def parts(self):
        """`(role, text)` of each block, in order and alike for each protocol. A result's role is `tool`."""
        if "input" in self.body:
            said = [item for item in self.body["input"] if item.get("content") or "output" in item]
            return [(i.get("role", "tool"), text_of(i.get("content") or i["output"])) for i in said]
        parts = [("system", text_of(self.body["system"]))] if self.body.get("system") else []
        for message in self.body["messages"]:
            content = message.get("content") or []
            if isinstance(content, str) or message["role"] == "tool":
                content = [{"type": "text", "text": text_of(content)}]
            for block in content:
                if block["type"] in ("text", "tool_result"):
                    parts.append((message["role"] if block["type"] == "text" else "tool", text_of([block])))
        return parts

    @property
    def text(self):
        return "\n".join(text for _, text in self.parts)

    @property
    def results(self):
        return [text for role, text in self.parts if role == "tool"]

    @property
    def tools(self):
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools") or []]


class Model:
    """`script(request)`, which may change, gives texts and `Call`s, a `Refusal`, a whole body or stream."""

    def __init__(self, script=lambda request: "Done."):
        self.script = script
        self.requests = []
        self.errors = []
        """What the script raised. The first is raised again on leaving the `with` block."""

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        if self.errors:
            raise self.errors[0]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model, raw = self.server.model, self.rfile.read(int(self.headers["content-length"]))
        request = Request(self.path, {k.lower(): v for k, v in self.headers.items()}, json.loads(raw))
        model.requests.append(request)
        try:
            reply = model.script(request)
        except Exception as error:
            model.errors.append(error)
            reply = Refusal(f"the script failed: {error!r}")
        if isinstance(reply, Refusal):
            error = {"type": "error", "error": {"type": "invalid_request_error", "message": reply.message}}
            body = error if isinstance(reply.message, str) else reply.message
            self._send(reply.status, "application/json", json.dumps(body), reply.headers)
            return
        if isinstance(reply, bytes):
            self._send(200, "text/event-stream", reply.decode())
            return
        blocks = reply if isinstance(reply, list) else [reply]
        is_anthropic = self.path.partition("?")[0].endswith("/messages")
        if not request.body.get("stream"):
            body = reply if isinstance(reply, dict) else _whole(blocks, is_anthropic)
            self._send(200, "application/json", json.dumps(body))
            return
        stream = _anthropic if is_anthropic else _responses if "input" in request.body else _openai
        events = stream(request.body["model"], blocks, len(raw) // 4, len(repr(blocks)) // 4)
        self._send(200, "text/event-stream", "".join(f"{event}\n\n" for event in events))

    def _send(self, status, kind, text, headers=()):
        with suppress(OSError):  # the caller has stopped waiting
            self.send_response(status)
            self.send_header("content-type", kind)
            self.send_header("content-length", str(len(text.encode())))
            for name in headers:
                self.send_header(name, headers[name])
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def stream_of(request, *blocks):
    """Anthropic's events for this reply, for a script to alter."""
    return "".join(f"{event}\n\n" for event in _anthropic(request.body["model"], blocks, 7, 3)).encode()


def _whole(blocks, is_anthropic):
    calls = [block for block in blocks if isinstance(block, Call)]
    text = "".join(block for block in blocks if isinstance(block, str)) or None
    if is_anthropic:
        uses = [{"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in calls]
        content = [{"type": "text", "text": text}] * bool(text) + uses
        return {"content": content, "usage": {"input_tokens": 7, "output_tokens": 3}}
    message = {"role": "assistant", "content": text, "tool_calls": list(map(_function_call, calls))}
    return {"choices": [{"message": message}], "usage": {"prompt_tokens": 7, "completion_tokens": 3}}


def _function_call(call):
    return {
        "id": call.id,
        "type": "function",
        "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
    }


def _event(kind, **data):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}"


def _responses(_, blocks, tokens_in, tokens_out):
    response = {"id": f"resp_{uuid.uuid4().hex}"}
    yield _event("response.created", response=response)
    for block in blocks:
        if isinstance(block, str):
            item = {
                "type": "message",
                "role": "assistant",
                "content": [{"type": "output_text", "text": block}],
            }
        elif isinstance(block.arguments, str):
            item = {"type": "custom_tool_call", "input": block.arguments}
        else:
            item = {"type": "function_call", "arguments": json.dumps(block.arguments)}
        if isinstance(block, Call):
            item |= {"call_id": block.id, "name": block.name, "namespace": block.namespace}
        yield _event("response.output_item.done", item=item)
    usage = {"input_tokens": tokens_in, "output_tokens": tokens_out, "total_tokens": tokens_in + tokens_out}
    yield _event("response.completed", response=response | {"usage": usage})


def _anthropic(model, blocks, tokens_in, tokens_out):
    message = {"id": f"msg{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": model}
    usage = {"input_tokens": tokens_in, "output_tokens": 0}
    yield _event("message_start", message={**message, "content": [], "usage": usage})
    for index, block in enumerate(blocks):
        if isinstance(block, Call):
            start = {"type": "tool_use", "id": block.id, "name": block.name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block.arguments)}
        else:
            start, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": block}
        yield _event("content_block_start", index=index, content_block=start)
        yield _event("content_block_delta", index=index, delta=delta)
        yield _event("content_block_stop", index=index)
    reason = "tool_use" if any(isinstance(block, Call) for block in blocks) else "end_turn"
    yield _event("message_delta", delta={"stop_reason": reason}, usage={"output_tokens": tokens_out})
    yield _event("message_stop")


def _openai(model, blocks, tokens_in, tokens_out):
    head = {"id": f"chat{uuid.uuid4().hex}", "object": "chat.completion.chunk", "created": 0, "model": model}

    def chunk(delta, reason=None, **more):
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return f"data: {json.dumps({**head, 'choices': [choice], **more})}"

    calls = [block for block in blocks if isinstance(block, Call)]
    yield chunk({"role": "assistant", "content": "".join(b for b in blocks if isinstance(b, str))})
    for index, call in enumerate(calls):
        yield chunk({"tool_calls": [{"index": index, **_function_call(call)}]})
    usage = {"prompt_tokens": tokens_in, "completion_tokens": tokens_out}
    usage["total_tokens"] = tokens_in + tokens_out
    yield chunk({}, "tool_calls" if calls else "stop", usage=usage)
    yield "data: [DONE]"
