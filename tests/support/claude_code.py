"""A stand-in for Claude Code, which runs the real `evolve hook`."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager

from tests.support.transcripts import claude

FAILURE = "Exit code 1\nError: Cannot find module 'express'"


def settle(home):
    """Wait for the processes that the hooks left to finish."""
    deadline = time.monotonic() + 120
    while json.dumps(str(home)) in subprocess.check_output(["ps", "-Aww", "-o", "args"], text=True):
        assert time.monotonic() < deadline
        time.sleep(0.1)


def printed(payload, *arguments):
    command = [sys.executable, "-P", "-m", "evolve", *(arguments or ["hook"])]
    data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    done = subprocess.run(command, input=data, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def run(payload, *arguments):
    return json.loads(printed(payload, *arguments) or "{}")


@contextmanager
def serving(*flags, command=(sys.executable, "-m", "evolve", "mcp")):
    """`evolve mcp`, started by this process as the hooks are."""
    with subprocess.Popen(
        [*command, *flags], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:

        def ask(method, **params):
            print(json.dumps({"id": 1, "method": method, "params": params}), file=server.stdin, flush=True)
            return json.loads(server.stdout.readline())["result"]

        def call(name, _meta=None, **given):
            return ask("tools/call", name=name, arguments=given, _meta=_meta)["content"][0]["text"]

        ask("tools/list")
        server.call = call
        yield server


class Code:
    """Stands for Claude Code. Its transcript is `lag` records behind."""

    def __init__(self, folder, session="s", lag=0, agent=None):
        self.session, self.lag, self.agent = session, lag, agent
        self.main = folder / "projects" / f"{session}.jsonl"
        self.path = self.main.with_suffix("") / f"subagents/agent-{agent}.jsonl" if agent else self.main
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.records, self.written = [], 0

    def add(self, kind, content=None, **more):
        n, last = len(self.records), self.records[-1]["uuid"] if self.records else None
        more |= {"isSidechain": True, "agentId": self.agent} if self.agent else {}
        uuid = f"{self.agent or self.session}-{n}"
        self.records.append(claude(uuid, last, kind, content, second=n, session=self.session, **more))

    def flush(self, lag=0):
        if new := self.records[self.written : max(len(self.records) - lag, 0)]:
            with self.path.open("a") as file:
                file.writelines(json.dumps(record) + "\n" for record in new)
            self.written += len(new)

    def payload(self, event, **fields):
        common = {"session_id": self.session, "transcript_path": str(self.main), "cwd": "/Users/a/shop"}
        return {"hook_event_name": event, **common, **fields} | (
            {"agent_id": self.agent} if self.agent else {}
        )

    def hook(self, event, **fields):
        self.flush(self.lag)
        output = run(self.payload(event, **fields))
        if not output:
            return ""
        assert output == {"hookSpecificOutput": output["hookSpecificOutput"] | {"hookEventName": event}}
        return output["hookSpecificOutput"]["additionalContext"]

    def shown(self, context):
        if context:
            self.add("attachment", attachment={"type": "hook_additional_context", "content": [context]})
        return context

    def prompt(self, words):
        context = self.hook("UserPromptSubmit", prompt=words)
        self.add("user", words)
        return self.shown(context)

    def call(self, tool, **arguments):
        id = f"toolu_{self.session}{len(self.records)}"
        self.add("assistant", [{"type": "tool_use", "id": id, "name": tool, "input": arguments}])
        return {"tool_name": tool, "tool_input": arguments, "tool_use_id": id}

    def result(self, call, words, failed=False):
        block = {"type": "tool_result", "tool_use_id": call["tool_use_id"], "content": words}
        self.add("user", [block | {"is_error": failed}])

    def fail(self, command="npm start", early=False):
        """With `early`, the transcript has the result before the hook runs."""
        call = self.call("Bash", command=command)
        if early:
            self.result(call, FAILURE, True)
        context = self.hook("PostToolUseFailure", error=FAILURE, **call)
        if not early:
            self.result(call, FAILURE, True)
        return self.shown(context)

    def stop(self, words="Done."):
        self.add("assistant", words)
        self.flush()
        assert self.hook("SubagentStop" if self.agent else "Stop", stop_hook_active=False) == ""
