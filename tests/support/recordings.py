"""Gemini CLI's and opencode's records: those that they wrote against a scripted model, and made-up ones."""

from pathlib import Path

from evolve.events import Boundary, Image, Thinking, Usage
from evolve.folds.order import arrange
from tests.support.transcripts import T0, iso, messages, only

RECORDED = Path(__file__).parent.parent / "formats/recorded"
LESSONS = [
    ("The user said: always indent with spaces in this repo",),
    ("`npm install` fails here with EUNSUPPORTEDPROTOCOL; `pnpm install` worked.",),
]
FIRST_CALLS = [
    ("shell", True, 1),
    ("shell", False, 0),
    ("read", False, None),
    ("search", False, None),
    ("edit", False, None),
    ("read", False, None),
    ("read", True, None),
]
"""Of each recording's first turn: the kind, whether it failed, and the exit code."""


def calls_of(cli, session):
    return cli.sql(
        f"select kind, is_error, exit_code from tool_calls where session_id = '{session}' order by seq, kind"
    )


def typed(events):
    return [message.text for message in messages(events) if message.origin == "human"]


def blocks(kind, events):
    return [block for event in events for block in getattr(event, "blocks", ()) if isinstance(block, kind)]


def signatures(events):
    return [block.signature for block in blocks(Thinking, events) if block.signature]


def images(events):
    return [block.url[:22] for block in blocks(Image, events)]


def boundaries(events):
    return [boundary.reason for boundary in only(Boundary, arrange(events).events)]


def counts(events):
    return [(u.input_tokens, u.output_tokens, u.cache_read_tokens) for u in only(Usage, events)]


def gemini(id, kind, content, second=0, **more):
    model = {"model": "m"} if kind == "gemini" and isinstance(content, str) else {}
    return {"id": id, "timestamp": iso(second), "type": kind, "content": content, **model, **more}


def gemini_shell(id, command, output):
    response = {"id": id, "name": "run_shell_command", "response": {"output": output}}
    call = {"id": id, "name": "run_shell_command", "args": {"command": command}, "status": "success"}
    return call | {"result": [{"functionResponse": response}]}


def opencode(second, role, *parts, running=False, **more):
    time = {"created": T0 + 1000 * second} | ({} if running else {"completed": T0 + 1000 * second + 1})
    info = {"id": f"msg_{second}", "role": role, "time": time, **more}
    return {"info": info, "parts": [{"id": f"prt_{second}_{n}", **part} for n, part in enumerate(parts)]}


def opencode_shell(command, output, code):
    state = {
        "status": "completed",
        "input": {"command": command},
        "output": output,
        "metadata": {"exit": code},
    }
    return {"type": "tool", "tool": "bash", "callID": command, "state": state}


def opencode_export(*said, **more):
    return {
        "info": {"id": "ses_s", "directory": "/shop", "time": {"created": T0}, **more},
        "messages": list(said),
    }
