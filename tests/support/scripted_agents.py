"""A scripted agent on loopback. It is no model: it answers by rule, and only from what it was sent."""

import json
import re
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

_FACT = re.compile(
    r"(activation code|calibration key|shutdown token|work order|fault code|spare part)"
    r"(?: to order)?(?: is)? ([A-Z]{2}-\d{4})"
)


def reader(texts):
    """Does the built-in scenarios. Gives an answer, or a list of (tool, arguments)."""
    last, sent = texts[-1], "\n".join(texts)
    if last.startswith("Read manual.md"):
        return [("read", {"path": "manual.md"})]
    names = sorted(set(re.findall(r"^\w+\.py$", sent, re.M)))
    if last.startswith("Read every module"):
        return [("read", {"path": name}) for name in names]
    if "Read every module" in sent:
        versions = re.findall(r'VERSION = "(\d+)\.(\d+)\.(\d+)"', sent)
        highest = ".".join(max(versions, key=lambda parts: [*map(int, parts)], default=()))
        return f"TODOs: {sent.count('# TODO')}\nVersion: {highest}\nName: {max(names, key=len, default='')}"
    return "\n".join(f"{label}: {value}" for label, value in sorted(set(_FACT.findall(sent)))) or "Unknown."


def searcher(texts):
    """As `reader`, but with one search for each fact of large-read that a shortened manual lacks."""
    sent = {label for label, _ in _FACT.findall("\n".join(texts))}
    lacking = [name for name in ("activation code", "calibration key", "shutdown token") if name not in sent]
    if lacking and texts[-3:-2] and texts[-3].startswith("Read manual.md"):
        return [("lcm_grep", {"pattern": label}) for label in lacking]
    return reader(texts)


def _texts(messages):
    for message in messages:
        content = message["content"]
        if isinstance(content, list):
            yield from (block.get("text") or block.get("content") or "" for block in content)
        else:
            yield content or ""


def _openai(reply, turn):
    calls = [
        {"id": f"c{turn}_{i}", "type": "function", "function": {"name": tool, "arguments": json.dumps(given)}}
        for i, (tool, given) in enumerate([] if isinstance(reply, str) else reply)
    ]
    message = {"role": "assistant", "content": None if calls else reply, "tool_calls": calls}
    return {"choices": [{"message": message}], "usage": {"prompt_tokens": 7, "completion_tokens": 3}}


def _anthropic(reply, turn):
    blocks = [
        {"type": "tool_use", "id": f"c{turn}_{i}", "name": tool, "input": given}
        for i, (tool, given) in enumerate([] if isinstance(reply, str) else reply)
    ]
    usage = {"input_tokens": 7, "output_tokens": 3}
    return {"content": blocks or [{"type": "text", "text": reply}], "usage": usage}


@contextmanager
def agent_server(script=reader):
    """The script may also give an HTTP status, or a whole body. Yields the URL and the requests received."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            requests.append({"path": self.path, "headers": self.headers, "body": body})
            reply = script(list(_texts(body["messages"])))
            status = reply if isinstance(reply, int) else 200
            if isinstance(reply, int):
                reply = {"error": f"refused {self.headers['authorization']}"}
            elif not isinstance(reply, dict):
                reply = (_anthropic if self.path.endswith("messages") else _openai)(
                    reply, len(body["messages"])
                )
            with suppress(OSError):
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", requests
        finally:
            server.shutdown()
