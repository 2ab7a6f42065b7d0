import json
import sqlite3
from contextlib import closing

import pytest
import zstandard

from evolve.events import Boundary, Image, Thinking, Usage
from evolve.importing.ingest import import_paths
from tests.support.transcripts import (
    T0,
    asides,
    claw,
    claw_chat,
    claw_header,
    iso,
    messages,
    only,
    read,
    text,
    texts,
    write,
)

CALL = {"type": "toolCall", "id": "c", "name": "exec", "arguments": {"command": "ls"}}


@pytest.fixture
def parse(tmp_path):
    return lambda records: read(tmp_path / "s.jsonl", records)


def test_a_turn_with_a_failed_command_and_a_nested_call(parse):
    picture = {"type": "image", "mimeType": "image/png", "data": "AAAA"}
    thought = {"type": "thinking", "thinking": "hm", "thinkingSignature": "sig"}
    inner = {"toolCallId": "c:1", "toolName": "read", "input": {}, "result": {"content": [text("inner")]}}
    events = parse(
        [
            claw_header(),
            claw("u", None, "user", [text("see"), picture]),
            claw("a", "u", "assistant", [thought, CALL], usage={"input": 1, "cacheRead": 9, "output": 2}),
            claw("n", "a", "custom", "", details=inner, excludeFromContext=True),
            claw(
                "r", "n", "toolResult", [text("no")], toolCallId="c", isError=False, details={"exitCode": 2}
            ),
        ]
    ).events
    prompt, call, result = messages(events)
    assert prompt.blocks[1] == Image("data:image/png;base64,AAAA")
    assert (call.blocks[0], call.calls[0].arguments) == (Thinking("hm", "sig"), '{"command":"ls"}')
    assert (result.is_error, result.exit_code) == (False, 2)
    assert [m.text for m in asides(events)] == ["", "inner"]
    assert only(Usage, events)[0].input_tokens == 10


def test_commands_echoes_and_failures_are_not_conversation(parse):
    header = 'Sender (untrusted metadata):\n```json\n{"name": "Ann"}\n```\n\n'
    events = parse(
        [
            claw_header(),
            claw("1", None, "user", header + "hello"),
            claw("2", "1", "assistant", [], stopReason="error", errorMessage="400 too long"),
            claw("3", "2", "assistant", [text("wel")], stopReason="aborted"),
            claw("4", "3", "user", "/new"),
            {"type": "reset", "id": "5", "parentId": "4", "reason": "new"},
            claw("6", None, "assistant", [text("New session")], provider="openclaw", model="delivery-mirror"),
            claw("7", "6", "user", "Read HEARTBEAT.md if it exists."),
            {"type": "compaction", "id": "8", "parentId": "7", "summary": "So far."},
        ]
    ).events
    assert [m.text for m in messages(events) if m.origin in ("human", "model")] == ["hello", "wel"]
    assert [m.text for m in asides(events)] == ["400 too long", "New session", "So far."]
    assert [b.reason for b in only(Boundary, events)] == ["interrupt", "new", "compaction"]


@pytest.mark.parametrize("time", [T0, T0 // 1000, str(T0), iso(0), iso(0)[:19]])
def test_a_time_reads_the_same_however_it_is_written(parse, time):
    assert parse([claw_header(), claw("u", None, "user", "hi", 9, timestamp=time)]).events[1].at == T0


def test_entries_without_ids_are_numbered(parse):
    shell = {"role": "bashExecution", "command": "ls", "output": "a.py", "exitCode": 0}
    entries = [
        {"type": "message", "message": message} for message in ({"role": "user", "content": "hi"}, shell)
    ]
    said = messages(parse([claw_header(), *entries]).events)
    assert [(m.id, m.origin, m.text) for m in said] == [
        ("#1", "human", "hi"),
        ("#2", "harness", "$ ls\na.py"),
    ]


def test_a_branch_is_a_rewind_but_a_reappended_tail_is_nothing(parse):
    records = [
        claw_header(),
        claw("u", None, "user", "go"),
        claw("a", "u", "assistant", [CALL], 1),
        claw("r", "a", "toolResult", "long output", 2, toolCallId="c"),
        claw("z", "r", "assistant", "done", 3),
        claw("r2", "a", "toolResult", "[shortened]", 2, toolCallId="c"),
        claw("z2", "r2", "assistant", "done", 3),
        claw("left", "z2", "user", "left", 4),
        claw("right", "z2", "user", "right", 5),
    ]
    events = parse(records).events
    assert texts(events) == ["go", "", "long output", "done", "right"]
    assert [event.id for event in events[1:]] == ["u", "a", "r", "z", "left", "right"]


def test_sessions_json_gives_keys_and_parents(log, tmp_path):
    index = {
        "agent:ops:main": {"sessionId": "p"},
        "agent:ops:subagent:1": {"sessionId": "c", "spawnedBy": "agent:ops:main"},
    }
    write(tmp_path / "in/sessions.json", json.dumps(index))
    write(tmp_path / "in/c.jsonl", claw_chat("c", "brief"))
    write(tmp_path / "in/c.trajectory.jsonl", claw_chat("debug", "noise"))
    assert import_paths(log, [tmp_path / "in"]).sessions == 1
    start, brief = log.read("openclaw:c")
    assert (start.key, start.agent) == ("agent:ops:subagent:1", "ops")
    assert (start.parent_id, start.relation, brief.origin) == ("openclaw:p", "subagent", "harness")


def test_the_database_is_read_while_in_use_and_left_untouched(add, log, tmp_path):
    folder = tmp_path / "agent #1?"
    folder.mkdir()
    with closing(sqlite3.connect(folder / "openclaw-agent.sqlite", isolation_level=None)) as db:
        db.executescript(
            """pragma journal_mode = wal;
            create table transcript_events(session_id, seq, event_json, event_zstd, created_at);
            create table session_nodes(session_key, current_session_id, entry_json);
            create table session_windows(session_id, session_key, previous_session_id, parent_session_key);
            insert into session_windows values ('new', 'agent:main:main', 'old', null);"""
        )
        for session in ("old", "new"):
            for seq, record in enumerate(claw_chat(session, "hi", f"in {session}")):
                cells = (
                    (None, zstandard.compress(json.dumps(record).encode()))
                    if seq == 2
                    else (json.dumps(record), None)
                )
                db.execute("insert into transcript_events values (?, ?, ?, ?, 0)", (session, seq, *cells))
        db.execute("insert into transcript_events values ('new', 3, null, x'0102', 0)")
        before = {path: path.read_bytes() for path in folder.iterdir()}
        report = import_paths(log, [folder])
        assert {path: path.read_bytes() for path in folder.iterdir()} == before

    assert report.sessions == 2
    assert ["session new, row 3" in problem.reason for problem in report.problems] == [True]
    assert texts(log.read("openclaw:new")) == ["hi", "in new"]
    start = log.start("openclaw:new")
    assert (start.key, start.parent_id, start.relation) == ("agent:main:main", "openclaw:old", "rollover")
    assert add(claw_chat("old", "hi", "in old")).events == 0
    assert import_paths(log, [folder]).unchanged == 2
    assert [path.name for path in folder.iterdir()] == ["openclaw-agent.sqlite"]
