"""Codex's code mode, and its subagents."""

import pytest

from evolve.events import Opaque
from evolve.folds.actions import action_of
from evolve.hosts.hooks.key_facts import key_facts
from evolve.session.state import fold
from evolve.settings import Settings
from tests.support.missed import between_agents, ran, script, spawned, spent
from tests.support.transcripts import codex, codex_chat, codex_message, messages, read

CHANGE = {"type": "FileChange", "changes": {"a.py": {"type": "update", "unified_diff": "@@\n-a\n+b\n"}}}
MISSING = ran("python t.py", 127, "bash: python: command not found")


def test_a_scripts_calls_have_their_commands_codes_and_paths(add, cli):
    declined = ran("rm -r x", -1, "") | {"status": "declined"}
    asked = {"type": "McpToolCall", "server": "db", "tool": "ask", "error": {"message": "down"}}
    failed = script("b", output="Script failed\nWall time 0.0 seconds\nOutput:\nScript error:\nboom")
    add([*codex_chat("s", "go"), *script("a", MISSING, CHANGE, declined, asked), *failed])
    assert cli.sql("select kind, command, path, exit_code, is_error from tool_calls order by seq") == [
        ("other", None, None, None, False),
        ("shell", "python t.py", None, 127, True),
        ("edit", None, "a.py", None, False),
        ("shell", "rm -r x", None, None, False),
        ("other", None, None, None, True),
        ("other", None, None, None, True),
    ]


def test_loops_and_remedies_are_seen_through_scripts(add, cli):
    tries = [record for n in range(4) for record in script(f"c{n}", MISSING)]
    add([*codex_chat("s", "Run it."), *tries, *script("d", ran("python3 t.py", 0, "ok"))])
    ((kind, evidence),) = cli.sql("select kind, evidence from stuck_signals")
    assert kind == "repeated-error" and "python t.py" in evidence
    assert cli.sql("from experiences where kind = 'failure-pattern' and text like '%python3%'")


def test_the_record_of_the_work_has_what_scripts_did(tmp_path):
    declined = ran("make clean", -1, "") | {"status": "declined"}
    events = read(
        tmp_path / "r.jsonl", [*codex_chat("s", "go"), *script("a", CHANGE, MISSING, declined)]
    ).events
    record = key_facts(fold("s", events, Settings()).window)
    assert all(fact in record for fact in ("a.py", "python t.py", "exit 127")) and "make clean" not in record


def turn(time, second=0):
    return codex("event_msg", second, type="task_started", turn_id=f"0190000{time}-0000-7000-8000-0")


PARENT = [*codex_chat("p", "Fix it.", "Fixed."), spent(1000, 1000)]
OWN = [codex_message("user", "Review.", 9), codex_message("assistant", "Fine.", 9), spent(500, 1500, 9)]
TIMED = "01900005-0000-7000-8000-0"
CHILDREN = {
    "ordinals": [
        record | {"ordinal": n}
        for n, record in enumerate([spawned("k", "p", subagent_history_start_ordinal=3), *PARENT[2:], *OWN])
    ],
    "older records": [spawned("k", "p", 9), *PARENT, spent(1000, 1000, 9), *OWN],
    "older turns": [spawned(TIMED, "p"), turn(1), *PARENT[2:], turn(6), *OWN],
    "no marks": [spawned("k", "p", forked_from_id="p"), *PARENT[1:], *OWN],
    "no copy": [spawned("k", "p"), *OWN],
}


@pytest.mark.parametrize("child", CHILDREN.values(), ids=CHILDREN)
def test_a_subagent_has_only_its_own_part(add, cli, child):
    add(PARENT, "p.jsonl")
    add(child, "k.jsonl")
    assert add(child, "again.jsonl").events == 0
    own = "select text, origin from messages join sessions using (session_id) where relation = 'subagent'"
    assert cli.sql(f"{own} order by seq") == [("Review.", "harness"), ("Fine.", "model")]
    assert cli.sql("select sum(input_tokens)::int from usage") == [(1500,)]


def test_a_task_that_is_really_encrypted_is_kept_as_it_is(tmp_path):
    part = {"type": "encrypted_content", "encrypted_content": "gAAAAA" + "x_" * 50}
    (task,) = messages(read(tmp_path / "k.jsonl", [spawned("k", "p"), between_agents(part)]).events)
    assert task.blocks == (Opaque(part),)


def test_a_script_that_only_recalls_is_recall():
    recall, shell = "text(await tools.mcp__evolve__lcm_grep({}))", "await tools.exec_command({})"
    kinds = [action_of("exec", code).kind for code in (recall, f"{recall}; {shell}", "text(1)")]
    assert kinds[0] == "recall" and "recall" not in kinds[1:]
