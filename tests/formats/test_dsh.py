import pytest

from evolve.events import Boundary, Thinking, ToolCall, Usage
from evolve.importing.ingest import import_paths
from tests.support.transcripts import (
    T0,
    asides,
    dsh,
    dsh_reply,
    dsh_user,
    messages,
    only,
    read,
    text,
    texts,
    write,
)

CALL = {"type": "tool-call", "id": "c", "name": "bash", "arguments": '{"command": "ls"}'}
RESULT = {"toolCallId": "c", "content": [text("out")], "isError": True}


@pytest.fixture
def parse(tmp_path):
    return lambda records: read(tmp_path / "session.jsonl", records)


@pytest.mark.parametrize(
    "data",
    [
        {"message": {"id": "r", "role": "tool", **RESULT}},
        {"message": {"id": "r", "role": "user", "content": [{"type": "tool-result", **RESULT}]}},
        {"callId": "c", "content": [text("out")], "isError": True},
    ],
)
def test_every_format_gives_one_call_and_one_result(parse, data):
    usage = {"inputTokens": 10, "cacheReadTokens": 90, "outputTokens": 5}
    records = dsh(
        "s",
        dsh_user("go"),
        ("text-chunks", {"texts": ["h", "m"]}),
        dsh_reply("a", {"type": "reasoning", "text": "hm"}, CALL, usage=usage),
        ("tool/call", {"callId": "c", "name": "bash"}),
        ("tool/result", data, {"surfaceOp": "append"}),
        ("tool/result", data, {"surfaceOp": {"op": "replace", "startSeq": 4, "endSeq": 4}}),
    )
    events = parse(records).events
    _, call, result = messages(events)
    assert call.blocks == (Thinking("hm"), ToolCall("c", "bash", '{"command": "ls"}'))
    assert (result.call_id, result.text, result.is_error) == ("c", "out", True)
    assert [(u.model, u.input_tokens) for u in only(Usage, events)] == [("flash", 100)]


def test_origins_compaction_nested_calls_and_interrupts(parse):
    kind, summary, _ = dsh_user("So far.", "compact-checkpoint")
    inner = {"subCallId": "c:1", "name": "read", "arguments": {"file_path": "a"}, "content": [text("A")]}
    records = dsh(
        "s",
        dsh_user("go"),
        dsh_user("cwd is /shop", "runtime-context"),
        dsh_user("try pnpm", "evolve"),
        ("tool/code-dispatch", inner),
        (kind, summary, {"surfaceOp": {"op": "replace"}}),
        ("turn/end", {"reason": {"kind": "aborted"}}),
    )
    events = parse(records).events
    assert [m.origin for m in messages(events)] == ["human", "harness", "evolve"]
    assert [(m.role, m.text) for m in asides(events)] == [
        ("assistant", ""),
        ("tool", "A"),
        ("user", "So far."),
    ]
    assert [b.reason for b in only(Boundary, events)] == ["compaction", "interrupt"]


@pytest.mark.parametrize("header", [{"isSeeded": True}, {"seedLength": 3}])
def test_a_fork_skips_all_that_it_was_seeded_with(parse, header):
    marker = ("session/end-seed", {"inherited": True})
    rows = [dsh_user("grandparent"), marker, dsh_user("parent"), marker, dsh_user("brief")]
    transcript = parse(dsh("s", *rows, parentSession="p", origin="subagent", createdAt=T0 + 3, **header))
    assert [(m.text, m.origin) for m in messages(transcript.events)] == [("brief", "harness")]
    assert (transcript.start.parent_id, transcript.start.inherited) == ("dsh:p", 2)


def test_a_migrated_log_is_the_same_session(add, log, tmp_path):
    add(dsh("s", ("assistant/chunk", {}), dsh_user("one")), "s/session.jsonl")
    write(tmp_path / "s/session.v4.jsonl", dsh("s", dsh_user("one"), dsh_user("two")))
    report = import_paths(log, [tmp_path / "s"])
    assert (report.sessions, report.grown, report.unchanged) == (0, 1, 0)
    assert texts(log.read("dsh:s")) == ["one", "two"]
