"""When a hook replaces a result, and when it must not. tests/real_hosts has what the hosts make of that."""

import json
import os
import re
import subprocess
import sys
from random import Random

import pytest

from evolve.bench.shortening import Saving
from evolve.hosts.hooks import claude_code, payload
from evolve.settings import Settings
from evolve.store.layout import Store
from tests.support.claude_code import Code, run, serving
from tests.support.transcripts import codex, codex_chat, read, write

pytestmark = pytest.mark.usefixtures("hooked")
LONG = "\n".join(f"module {n} was compiled" for n in range(1200))


@pytest.fixture
def code(tmp_path):
    code = Code(tmp_path)
    code.prompt("Build it.")
    return code


def shown(code, command="make", out=LONG, **more):
    """What takes the place of a command's output, if anything."""
    call = code.call("Bash", command=command)
    code.flush()
    data = {"stdout": out, "stderr": "", "interrupted": False} | more
    output = run(code.payload("PostToolUse", tool_response=data, **call))
    assert "systemMessage" not in output
    return output.get("hookSpecificOutput", {}).get("updatedToolOutput", {}).get("stdout")


def test_the_original_opens_before_and_after_the_host_records_its_replacement(code, cli, tmp_path):
    with serving() as server:
        short = shown(code)
        name = re.search(r"msg_\w+", short)[0]
        run(code.payload("PreToolUse", tool_use_id="s-0"))
        assert len(short) < len(LONG) // 2 and LONG in server.call("lcm_expand", id=name, tokenCap=20_000)
        code.result({"tool_use_id": "toolu_s1"}, short)
        code.stop()
        assert LONG in server.call("lcm_expand", id=name, tokenCap=20_000)
    assert cli.sql("select text from messages where role = 'tool'") == [(LONG,)]
    assert cli.json("import", tmp_path / "projects")["events"] == 0


def test_a_record_that_only_names_the_call_is_not_taken_for_its_message(code, home, monkeypatch):
    call = code.call("Bash", command="make")
    code.path.write_text(json.dumps({"type": "call-started", "toolUseId": call["tool_use_id"]}) + "\n")
    given = payload.read(json.dumps(code.payload("PreToolUse", **call)).encode(), os.getpid())
    waits = []
    monkeypatch.setattr(claude_code, "_LAG_SECONDS", 60)
    monkeypatch.setattr(claude_code.time, "sleep", lambda _: waits.append(code.flush()))
    claude_code.prepare(Store(home), given, 1000)
    assert len(waits) == 1


def test_only_a_live_server_of_this_host_on_this_store_counts(code, tmp_path, home):
    assert shown(code) is None
    with serving("--home", str(tmp_path / "other")):
        assert shown(code) is None
    with serving() as server:
        assert shown(code)
        server.kill()
        server.wait()
        assert shown(code) is None and not list(home.glob("hosts/mcp-*"))
    another_host = f"import subprocess as s; s.run([{sys.executable!r}, '-m', 'evolve', 'mcp'])"
    with serving(command=[sys.executable, "-c", another_host]):
        assert shown(code) is None
    with serving(command=[sys.executable, "-c", another_host, "mcp"]):  # as uvx starts it
        assert shown(code)


def test_what_cannot_be_stored_or_may_be_edited_stays_whole(code, cli, tmp_path, home):
    (outside := tmp_path / "secret.txt").write_text(LONG)
    with serving() as server:
        assert shown(code, "cat build.log")
        assert shown(code, "sed -n 1,1200p src/modules.txt") is None
        assert shown(code, persistedOutputPath=str(outside)) is None
        assert shown(code, isImage=True) is None
        cli("config", "set", "never_shorten", "make*")
        assert shown(code) is None
        cli("forget", "claude-code:s", "--yes")
        assert shown(code, "ninja") is None
        run(code.payload("PreToolUse", tool_use_id="s-0"))
        assert "not stored" in server.call("lcm_remember", lesson="Always build with ninja.")


def test_a_short_result_is_left_to_its_batch_which_sees_a_loop_of_edits(code, cli):
    contexts, words = [], "<tool_use_error>String to replace not found in file.</tool_use_error>"
    for _ in range(4):
        call = code.call("Edit", file_path="/a.py", old_string="x", new_string="y")
        contexts.append(code.hook("PostToolBatch", tool_calls=[call | {"tool_response": words}]))
        code.result(call, words, True)
    assert ["STRATEGY_RESET" in context for context in contexts] == [False, False, True, False]
    cli("audit", "--all")

    def loads_the_log(out):
        payload = code.payload(
            "PostToolUse", tool_response={"stdout": out}, **code.call("Bash", command="ls")
        )
        command = [sys.executable, "-X", "importtime", "-m", "evolve", "hook"]
        done = subprocess.run(command, input=json.dumps(payload), capture_output=True, text=True, check=True)
        return "evolve.log.log" in done.stderr

    assert not loads_the_log("a.py") and loads_the_log(LONG) and loads_the_log("长" * 3300)
    code.hook("SessionStart", source="resume")
    assert loads_the_log("a.py")


@pytest.mark.parametrize("first", "aа一", ids=["Latin", "Cyrillic", "Chinese"])
def test_codex_is_given_no_more_than_it_takes_in_any_script(first, tmp_path):
    random, letters = Random(0), [chr(ord(first) + n) for n in range(26)] + [" "] * 5
    lines = ["".join(random.choices(letters, k=50)) for _ in range(1000)]
    output = "\n".join(lines)
    ended = {"type": "CommandExecution", "id": "c", "aggregated_output": output, "exit_code": 2}
    records = [
        *codex_chat("s", "Build it."),
        codex(
            "response_item",
            type="function_call",
            name="exec_command",
            call_id="c",
            arguments='{"cmd": "make"}',
        ),
        codex("event_msg", type="item_completed", item=ended),
    ]
    rollout = write(tmp_path / "rollout-s.jsonl", records)
    payload = {"hook_event_name": "PostToolUse", "session_id": "s", "transcript_path": str(rollout)}
    payload |= {"tool_name": "Bash", "tool_use_id": "c", "tool_response": output[:10_000]}
    with serving() as server:
        short = run(payload)["stopReason"]
        assert short.startswith("Exit code: 2\n") and 4000 < len(short.encode()) < 10_000
        name = re.search(r"msg_\w+", short)[0]
        assert lines[500] in server.call("lcm_expand", {"threadId": "s"}, id=name, startLine=501, endLine=501)


def test_the_measure_counts_a_saving_in_each_request_until_a_compaction(code, tmp_path):
    for tool, failed in (("Bash", False), ("Bash", True), ("Read", False)):
        code.result(code.call(tool, command=f"make {failed}", file_path="/a"), LONG, failed)
    code.add("system", subtype="compact_boundary")
    code.add("assistant", "Done.")
    saving = Saving()
    saving.add(read(tmp_path / "s.jsonl", code.records).events, Settings())
    assert (saving.results, saving.shortened) == (3, 1)
    assert saving.input_tokens_saved == 2 * saving.result_tokens_saved > 0
