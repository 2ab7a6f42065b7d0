"""All that a person typed is theirs, once, and nothing else is."""

import json

import pytest

from evolve.events import Text
from evolve.folds.timeline import conversation, moments
from evolve.formats.authors import split_by_author
from tests.support.claude_code import Code
from tests.support.missed import REJECTED, RULE, Records
from tests.support.transcripts import (
    claw,
    claw_chat,
    codex,
    codex_chat,
    dsh,
    dsh_reply,
    dsh_user,
    read,
    texts,
)


def working():
    return Records().add("user", "go").calls().queue("enqueue", "also")


ONCE = ["go", "", "out", "also", "ok"]
NEVER = ["go", "", "out", "ok"]
LATER = ["go", "", "out", "ok", "also"]
QUEUES = {
    "removed": (working().gets("out").queue("remove").says("ok"), ONCE),
    "removed before the result": (working().queue("remove").gets("out").says("ok"), ONCE),
    "attached after": (working().queue("remove").gets("out").attach("also").says("ok"), ONCE),
    "attached before": (working().gets("out").attach("also").queue("remove", "also").says("ok"), ONCE),
    "never removed": (working().gets("out").says("ok"), ONCE),
    "taken back": (working().queue("popAll", "also").gets("out").says("ok"), NEVER),
    "taken back late": (working().gets("out").says("ok").queue("popAll", "also"), NEVER),
    "cancelled": (working().queue("dequeue").gets("out").says("ok"), NEVER),
    "dropped": (working().queue("remove", "also", reason="cancelled").gets("out").says("ok"), NEVER),
    "the next turn": (working().gets("out").says("ok").queue("dequeue").add("user", "also"), LATER),
    "said again": (working().gets("out").queue("remove").says("ok").add("user", "also"), [*ONCE, "also"]),
    "twice": (
        working().queue("enqueue", "also").gets("out").queue("remove").queue("remove").says("ok"),
        ["go", "", "out", "also", "also", "ok"],
    ),
}


@pytest.mark.parametrize(("records", "said"), QUEUES.values(), ids=QUEUES)
def test_a_queued_prompt_is_stored_where_it_took_effect(add, log, records, said):
    for end in range(1, len(records) + 1):
        add(records[:end])
    assert texts(log.read("claude-code:s")) == said
    assert not any(moment.abandoned for moment in moments(log.read("claude-code:s")))


@pytest.mark.parametrize("case", ["removed", "attached after", "the next turn"])
def test_the_hook_stores_the_same(tmp_path, log, add, case):
    records, said = QUEUES[case]
    code = Code(tmp_path)
    for end in (3, len(records) - 2, len(records)):
        code.records = records[:end]
        code.hook("Stop")
    assert texts(log.read("claude-code:s")) == said
    assert add(records).events == 0


def typed(tmp_path, records):
    return [m.text for m in conversation(read(tmp_path / "t.jsonl", records).events) if m.origin == "human"][
        1:
    ]


def test_a_rejection_is_a_correction_and_no_failure(add, cli):
    records = Records().add("user", "Add dates.").calls("a", id="m", command="npm i")
    first = records.last
    records.gets(REJECTED + RULE, "a", True).last = first
    add(records.calls("b", id="m", command="ls").gets("x", "b").says("Right."))
    assert cli.sql("select is_error, rejected from tool_calls order by position") == [
        (False, True),
        (False, False),
    ]
    assert cli.sql("select text from corrections") == [(RULE,)]
    assert cli.sql("select count(*) from usage") == [(2,)]
    exported = [(m["role"], m["content"]) for m in cli.json("export", "claude-code:s")]
    assert exported[2:] == [("tool", REJECTED + RULE), ("tool", "x"), ("user", RULE), ("assistant", "Right.")]


BY_USER = {"permissionDecision": {"decision": "reject", "source": "user_reject"}}


@pytest.mark.parametrize(
    ("words", "failed", "more", "theirs"),
    [
        (REJECTED + "no\n\nNote: The user's next message may contain a correction.", True, {}, ["no"]),
        (
            REJECTED.partition("To tell")[0]
            + "The user provided the following reason for the rejection:  no",
            True,
            {},
            ["no"],
        ),
        (REJECTED + "The user wants to clarify these questions.", True, {}, []),
        ("no", True, BY_USER | {"holdsPersonsWords": True}, ["no"]),
        ("Permission denied", True, BY_USER, []),
        (REJECTED + "a file says so", False, {}, []),
        (REJECTED + "a server says so", True, {"permissionDecision": {"decision": "accept"}}, []),
        ('{"answers": {"a": "a quiz"}}', False, {"toolUseResult": {"answers": {"a": "a quiz"}}}, []),
    ],
)
def test_only_the_users_words_come_out_of_a_result(tmp_path, words, failed, more, theirs):
    assert typed(tmp_path, Records().add("user", "go").calls().gets(words, failed=failed, **more)) == theirs


@pytest.mark.parametrize(
    ("data", "theirs"),
    [
        (None, ["pg\nsmall"]),
        ({"answers": {"A?": 'a "b", "c"'}, "annotations": {"A?": {"notes": "soon"}}}, ['a "b", "c"\nsoon']),
        ({"answers": {"A?": "pg"}, "afkTimeoutMs": 9}, []),
    ],
)
def test_answers_to_claude_codes_questions(tmp_path, data, theirs):
    words = 'User has answered your questions: "A?"="pg", "B?"="small". You can now continue.'
    records = Records().add("user", "go").calls(tool="AskUserQuestion").gets(words, toolUseResult=data)
    assert typed(tmp_path, records) == theirs


def test_answers_on_other_hosts(tmp_path):
    output = json.dumps({"answers": {"db": {"answers": ["pg", "user_note: small"]}}})
    rollout = [
        *codex_chat("s", "go"),
        codex("response_item", type="function_call", name="request_user_input", call_id="c", arguments="{}"),
        codex("response_item", type="function_call_output", call_id="c", output=output),
    ]
    output = json.dumps({"answers": [{"id": "db", "selected": ["pg"], "custom": "small"}]})
    call = {"type": "tool-call", "id": "c", "name": "ask_user_question", "arguments": "{}"}
    log = dsh("s", dsh_user("go"), dsh_reply("r", call), ("tool/result", {"callId": "c", "content": output}))
    output = json.dumps({"status": "answered", "answers": {"answers": {"db": ["pg", "small"]}}}, indent=2)
    entries = [
        *claw_chat("s", "go"),
        claw("a", "e0", "assistant", [{"type": "toolCall", "id": "c", "name": "ask_user"}], 1),
        claw("b", "a", "toolResult", f"DB: pg\n\n{output}", 2, toolCallId="c"),
    ]
    assert [typed(tmp_path, records) for records in (rollout, log, entries)] == [["pg\nsmall"]] * 3


@pytest.mark.parametrize(
    ("words", "origin"),
    [
        ("<returncode>1</returncode>\n<output>\nno\n</output>", "harness"),
        ('{\n  "returncode": 0,\n  "output": "a"\n}', "harness"),
        ("OBSERVATION:\nok", "harness"),
        ("EXECUTION RESULT of [execute_bash]:\nok", "harness"),
        ("a.py\n(Open file: n/a)\n(Current directory: /r)\nbash-$", "harness"),
        ("PostToolUse:Edit hook blocking error from command: no", "harness"),
        ("SubagentStop hook feedback:\nno", "harness"),
        ("Solve it.\nISSUE:\nx\n(Open file: n/a)\n(Current directory: /r)\nbash-$", "human"),
        ("Observation: the tests are slow", "human"),
        ("The hook feedback: I find it noisy", "human"),
        ("Why is <returncode>1</returncode> shown?", "human"),
    ],
)
def test_a_harness_in_the_user_role(words, origin):
    assert list(split_by_author(Text(words), "human")) == [(origin, Text(words))]
