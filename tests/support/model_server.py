"""A scripted model on loopback that speaks OpenAI's and Anthropic's protocols."""

import json
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


@contextmanager
def model_server(reply):
    """`reply(prompt)` gives the text, or an HTTP status. Yields the URL and the requests received."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            requests.append({"path": self.path, "headers": self.headers, **body})
            text = reply(body["messages"][-1]["content"])
            answer = {
                "choices": [{"message": {"content": text}}],
                "content": [{"type": "text", "text": text}],
            }
            with suppress(OSError):
                self.send_response(text if isinstance(text, int) else 200)
                self.end_headers()
                self.wfile.write(json.dumps(answer).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1", requests
        server.shutdown()
