"""One conversation, by each way in, gives the same origins, calls, failures and lessons."""

import json

import pytest

import evolve
from tests.support import chats
from tests.support.claude_code import Code, settle
from tests.support.folding import NPM_ERROR
from tests.support.recordings import gemini, gemini_shell, opencode, opencode_export, opencode_shell
from tests.support.sidecar import Chat, Sidecar
from tests.support.transcripts import codex, codex_message, text, write

CONVERSATION = [
    ("user", "Set things up"),
    ("run", "npm install", NPM_ERROR, 1),
    ("run", "pnpm install", "Done in 3s", 0),
    ("run", "npm run build 2>&1 | tail", 'npm ERR! Missing script: "build"', 0),
    ("run", "grep -r Error: src", "src/a.js: Error: not found", 0),
    ("assistant", "It is installed, and I indented the config with tabs."),
    ("user", "No, always indent with spaces in this repo"),
    ("assistant", "Spaces from now on."),
]
QUERIES = {
    "origins": "select role, origin from messages order by seq",
    "calls": "select kind, command, result_seq - seq from tool_calls order by seq",
    "failures": "select command, exit_code = 1 is true from tool_calls where is_error order by seq",
    "corrections": "select text from corrections",
    "lessons": "select kind, text, status from experiences order by all",
}
EXPECTED = {
    "origins": [
        ("user", "human"),
        *[("assistant", "model"), ("tool", "tool")] * 4,
        *[("assistant", "model"), ("user", "human"), ("assistant", "model")],
    ],
    "calls": [("shell", step[1], 1) for step in CONVERSATION if step[0] == "run"],
    "failures": [("npm install", True), ("npm run build 2>&1 | tail", False)],
    "corrections": [("No, always indent with spaces in this repo",)],
    "lessons": [
        ("correction", "The user said: always indent with spaces in this repo", "active"),
        (
            "failure-pattern",
            "`npm install` fails here with EUNSUPPORTEDPROTOCOL; `pnpm install` worked.",
            "active",
        ),
    ],
}


def as_chats():
    for kind, *step in CONVERSATION:
        yield from chats.shell(*step) if kind == "run" else [{"role": kind, "content": step[0]}]


def by_api(cli, folder):
    with evolve.open() as memory, memory.session("s") as session:
        for chat in as_chats():
            session.append(chat)
            session.context()


def by_importing_a_list(cli, folder):
    cli("import", write(folder / "chat.json", json.dumps(list(as_chats()))))


def by_importing_codex(cli, folder):
    records = [codex("session_meta", id="s", cwd="/shop")]
    for n, (kind, *step) in enumerate(CONVERSATION):
        if kind != "run":
            records.append(codex_message(kind, step[0]))
            continue
        call = {"name": "exec_command", "arguments": json.dumps({"cmd": step[0]}), "call_id": f"c{n}"}
        framed = (
            f"Chunk ID: 1a\nWall time: 0.1 seconds\nProcess exited with code {step[2]}\nOutput:\n{step[1]}"
        )
        records.append(codex("response_item", type="function_call", **call))
        records.append(codex("response_item", type="function_call_output", call_id=f"c{n}", output=framed))
    cli("import", write(folder / "rollout.jsonl", records))


def by_importing_gemini_cli(cli, folder):
    records = [{"sessionId": "s", "projectHash": "0"}]
    for n, (kind, *step) in enumerate(CONVERSATION):
        if kind != "run":
            records.append(gemini(f"m{n}", "user" if kind == "user" else "gemini", step[0]))
            continue
        status = f"\nExit Code: {step[2]}" if step[2] else ""
        call = gemini_shell(f"c{n}", step[0], f"Output: {step[1]}{status}\nProcess Group PGID: 7{n}")
        records += [gemini(f"m{n}", "gemini", ""), gemini(f"m{n}", "gemini", "", toolCalls=[call])]
        records.append(gemini(f"r{n}", "user", call["result"]))
    cli("import", write(folder / "session.jsonl", records))


def by_importing_opencode(cli, folder):
    said = [
        opencode(n, "assistant", opencode_shell(*step)) if kind == "run" else opencode(n, kind, text(step[0]))
        for n, (kind, *step) in enumerate(CONVERSATION)
    ]
    cli("import", write(folder / "export.json", [opencode_export(*said)]))


def by_sidecar(cli, folder):
    with Sidecar(evolution={"enabled": True}) as sidecar:
        chat = Chat(sidecar)
        for kind, *step in CONVERSATION:
            {"user": chat.prompt, "run": chat.run, "assistant": chat.reply}[kind](*step)


def by_hook(cli, folder):
    code = Code(folder)

    def run(command, output, status):
        call, words = (
            code.call("Bash", command=command),
            f"Exit code {status}\n{output}" if status else output,
        )
        if status:
            code.hook("PostToolUseFailure", error=words, **call)
        else:
            code.hook(
                "PostToolUse", tool_response={"stdout": output, "stderr": "", "interrupted": False}, **call
            )
        code.result(call, words, bool(status))

    for kind, *step in CONVERSATION:
        {"user": code.prompt, "run": run, "assistant": code.stop}[kind](*step)
    code.hook("SessionEnd")


IMPORTS = [by_importing_a_list, by_importing_codex, by_importing_gemini_cli, by_importing_opencode]


@pytest.mark.parametrize("record", [by_api, *IMPORTS, by_sidecar, by_hook])
def test_every_way_in_gives_the_same(record, cli, tmp_path, home, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    record(cli, tmp_path)
    settle(home)
    assert {name: cli.sql(query) for name, query in QUERIES.items()} == EXPECTED
