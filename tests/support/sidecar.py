"""A real `evolve serve`, spoken to as a plugin would, with every message checked against the schema."""

import json
import subprocess
import sys
from pathlib import Path

import jsonschema

from tests.support.transcripts import claw, claw_header, text

SCHEMA = json.loads((Path(__file__).parents[2] / "schemas/sidecar.schema.json").read_text())
REQUESTS = jsonschema.Draft202012Validator(SCHEMA)


class Failed(Exception):
    pass


class Sidecar:
    """`serve(method, params)` answers the engine's own requests."""

    def __init__(self, host="openclaw", serve=None, **config):
        command = [sys.executable, "-m", "evolve", "serve"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.serve, self.notices, self.count = serve, [], 0
        self.host, self.config = host, config

    def __enter__(self):
        self("initialize", host=self.host, config=self.config)
        return self

    def __exit__(self, *_):
        self.process.communicate(timeout=60)

    def write(self, line):
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def read(self):
        return json.loads(self.process.stdout.readline())

    def __call__(self, method, **params):
        self.count += 1
        request = {"jsonrpc": "2.0", "id": self.count, "method": method, "params": params}
        REQUESTS.validate(request)
        self.write(json.dumps(request).encode())
        while "method" in (reply := self.read()):
            REQUESTS.validate(reply)
            self._answer(reply)
        if "error" in reply:
            raise Failed(reply["error"]["message"])
        jsonschema.validate(reply["result"], SCHEMA["results"][method] | {"$defs": SCHEMA["$defs"]})
        return reply["result"]

    def _answer(self, asked):
        if asked["method"] == "notice":
            return self.notices.append(asked["params"]["text"])
        assert asked["params"]["request"] == self.count
        try:
            answer = {"result": self.serve(asked["method"], asked["params"])}
        except Failed as error:
            answer = {"error": {"code": -32000, "message": str(error)}}
        return self.write(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **answer}).encode())


class Chat:
    """One OpenClaw session, whose transcript reaches the engine only between turns."""

    def __init__(self, sidecar, session="s", key=None):
        self.sidecar, self.session, self.key = sidecar, session, key
        self.records, self.sent = [claw_header(session)], 0

    def ask(self, method, **params):
        return self.sidecar(method, session=self.session, **params)

    def sync(self):
        position, self.sent = self.sent, len(self.records)
        return self.ask("record", position=position, records=self.records[position:], key=self.key)["events"]

    def add(self, role, content, **more):
        count = len(self.records)
        parent = self.records[-1]["id"] if count > 1 else None
        self.records.append(claw(f"e{count}", parent, role, content, count, **more))

    def prompt(self, words):
        self.sync()
        items = self.ask("assemble", prompt=words)["items"]
        self.add("user", [text(words)])
        return items

    def run(self, command, output, code=0, call_id=None):
        """Returns what the model is shown, which is also what the host stores."""
        call_id, arguments = call_id or f"c{len(self.records)}", {"command": command}
        self.add("assistant", [{"type": "toolCall", "id": call_id, "name": "exec", "arguments": arguments}])
        seen = {"call_id": call_id, "tool": "exec", "arguments": arguments, "exit_code": code}
        shown = self.ask("screen", text=output, **seen)["text"] or output
        self.add("toolResult", [text(shown)], toolCallId=call_id, details={"exitCode": code})
        return shown

    def reply(self, words="Done."):
        self.add("assistant", [text(words)])
        self.sync()

    def turn(self, words, answer="Done."):
        items = self.prompt(words)
        self.reply(answer)
        return items


def said(items):
    """The text that the engine wrote itself."""
    return "\n".join(item["message"]["content"] or "" for item in items if "message" in item)
