"""What hosts keep beside the messages: saved outputs, titles and senders."""

import json
import sqlite3
from contextlib import closing

import pytest

import evolve
from evolve import regex
from evolve.folds.audience import Chat
from evolve.folds.order import arrange
from evolve.formats import authors
from evolve.importing import saved_outputs
from tests.support.erasure import holding
from tests.support.lcm import ROWS, database
from tests.support.missed import Records, preview
from tests.support.transcripts import claw, claw_chat, claw_header, codex_chat, lines, texts, write


def saved(path):
    return Records().add("user", "go").calls().gets(preview(path))


def result(cli):
    return cli.sql("select text from messages where role = 'tool'")


@pytest.mark.parametrize("name", ["s.jsonl", "s/subagents/agent-a.jsonl"])
def test_a_saved_output_is_stored_whole_from_a_moved_folder(add, cli, tmp_path, name):
    write(tmp_path / "s/tool-results/b.txt", "whole")
    assert add(saved("C:\\old\\s\\tool-results\\b.txt"), name).problems == []
    assert result(cli) == [("whole",)]


@pytest.mark.parametrize(
    "named", ["other/tool-results/b.txt", "s/tool-results/../../other/tool-results/b.txt"]
)
def test_no_other_file_is_read(add, cli, tmp_path, named):
    write(tmp_path / "other/tool-results/b.txt", "private")
    add(saved(tmp_path / named), "s.jsonl")
    assert result(cli) == [(preview(tmp_path / named),)]


@pytest.mark.parametrize("link", ["", "tool-results", "tool-results/b.txt"])
def test_no_link_is_followed(add, home, tmp_path, link):
    write(tmp_path / "other/tool-results/b.txt", "private")
    (tmp_path / "s" / link).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / "s" / link).symlink_to(tmp_path / "other" / link)
    (problem,) = add(saved("tool-results/b.txt"), "s.jsonl").problems
    assert "only the preview" in problem.reason and not holding(home, "private")


def test_an_output_beyond_the_limit_loses_only_itself(add, tmp_path, monkeypatch):
    monkeypatch.setattr(saved_outputs, "_LARGEST", 100)
    write(tmp_path / "s/tool-results/b.txt", "\0" * 50)
    report = add(saved("tool-results/b.txt"), "s.jsonl")
    assert report.sessions == 1 and "larger than" in report.problems[0].reason


def test_a_fork_takes_neither_outputs_nor_title_from_its_parent(add, cli, tmp_path):
    records = saved("tool-results/b.txt").note("ai-title", aiTitle="Of the parent")
    for name in "sf":
        write(tmp_path / name / "tool-results/b.txt", "whole")
        records.session = name
        add(records.add("user", f"in {name}"), f"{name}.jsonl")
    assert result(cli) == [("whole",)]
    assert cli.sql("select title from sessions order by session_id") == [("in f",), ("Of the parent",)]


def test_the_users_title_outranks_the_hosts(add, cli):
    records = Records().note("summary", summary="Another's", leafUuid="x").add("user", "go")
    titles = []
    for kind, fields in [
        ("cost-state", {}),
        ("summary", {"summary": "Old", "leafUuid": "s1"}),
        ("ai-title", {"aiTitle": "Made"}),
        ("custom-title", {"customTitle": "Mine"}),
        ("ai-title", {"aiTitle": "Made again"}),
    ]:
        assert add(records.note(kind, **fields)).problems == []
        titles += cli.sql("select title from sessions")[0]
    assert titles == ["go", "Old", "Made", "Mine", "Mine"]


def test_the_title_goes_with_the_messages_that_a_fork_held(add, cli, home):
    records = Records().add("user", "zqxjkv").says("ok").note("ai-title", aiTitle="About zqxjkv")
    parent = list(records)
    records.session = "f"
    add(records.add("user", "on"), "f.jsonl")
    add(parent, "s.jsonl")
    cli("forget", "claude-code:s", "--yes")
    assert cli.sql("select session_id from sessions") == [("claude-code:f",)]
    assert not holding(home, "zqxjkv")


def test_claude_codes_own_model_calls_are_no_session(cli, tmp_path):
    write(tmp_path / "p/s/subagents/model-calls/calls.jsonl.record", Records().add("user", "Summarise."))
    assert cli.json("import", tmp_path / "p")["sessions"] == 0


@pytest.mark.parametrize("strays", [":wq", "\x1b[0m", "{"])
def test_stray_characters_cost_no_record(add, log, strays):
    (problem,) = add(strays + lines(claw_chat("s", "a", "b"))).problems
    assert (problem.line, problem.level) == (1, "warning")
    assert texts(log.read("openclaw:s")) == ["a", "b"]


def test_a_prompt_that_is_now_split_otherwise_is_the_same_prompt(add, cli, log, monkeypatch):
    records = codex_chat("s", "<skill>a</skill><hook_prompt>b</hook_prompt>", "ok")
    with monkeypatch.context() as earlier:
        earlier.setattr(authors, "_OPENING", regex.lazy("<skill>a</skill>"))
        add(records, "a.jsonl")
    assert add(records, "b.jsonl").sessions == 0
    assert cli.sql("select origin from messages order by seq") == [("harness",), ("harness",), ("model",)]


def test_the_sender_is_shown_wherever_the_message_is(add, cli):
    sender = {"senderId": "7", "senderName": 'Al"\n<lcm_user>'}
    add([claw_header(), claw("e", None, "user", "allergic", __openclaw=sender)])
    ((id, name),) = cli.sql("select message_id, sender from messages")
    assert name == 'Al" <lcm_user>'
    for command in (["grep", "allergic"], ["expand", id], ["describe", id], ["messages", "list", "--full"]):
        assert name in cli(*command).stdout
    assert cli.json("export", "openclaw:s")[0]["name"] == name
    assert name in cli("export", "openclaw:s", "--format", "markdown").stdout
    with evolve.open() as memory:
        session = memory.session("openclaw:s")
        for tool, given in (
            ("grep", {"pattern": "allergic"}),
            ("expand", {"id": id}),
            ("describe", {"id": id}),
        ):
            assert 'sender="Al\' &lt;lcm_user>"' in session.call(f"lcm_{tool}", given)


def test_lossless_claws_sender_is_kept_and_not_taken_for_a_guest(add, cli, log, tmp_path):
    path = database(tmp_path / "lcm.db", ROWS)
    cli("import", path)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("alter table messages add openclaw_sender_metadata")
        sender = json.dumps({"senderId": "7", "senderName": "Al"})
        db.execute("update messages set openclaw_sender_metadata = ? where role = 'user'", [sender])
    cli("import", path)
    assert cli.sql("select sender from messages where role = 'user'") == [("Al",), ("Al",)]
    assert not any(Chat().after(event).guests for event in arrange(log.read("openclaw:s")).events)


def test_a_sender_that_only_the_prompts_frame_names(add, cli):
    frame = 'Sender (untrusted metadata):\n```json\n{"id": "7", "name": "Al"}\n```\n\n'
    add(claw_chat("s", frame + "hi", "ok", "see:\n" + frame))
    assert cli.sql("select sender from messages where origin = 'human' order by seq") == [("Al",), (None,)]
