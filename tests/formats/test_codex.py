import pytest

from evolve.events import Boundary, Thinking, ToolCall, Usage
from tests.support.transcripts import (
    asides,
    codex,
    codex_chat,
    codex_message,
    iso,
    messages,
    only,
    read,
    texts,
)


@pytest.fixture
def parse(tmp_path):
    return lambda records: read(tmp_path / "rollout.jsonl", records)


def tokens(total, last):
    usage = {"input_tokens": last, "cached_input_tokens": 60, "output_tokens": 9}
    info = {"total_token_usage": {"input_tokens": total}, "last_token_usage": usage}
    return codex("event_msg", type="token_count", info=info)


def test_a_turn_is_read_once_from_what_the_model_saw(parse):
    events = parse(
        [
            codex("session_meta", id="s", base_instructions={"text": "You are Codex."}),
            codex("turn_context", model="gpt"),
            codex_message("developer", "Be careful."),
            codex_message("user", "<environment_context><cwd>/x</cwd></environment_context>"),
            codex_message("user", "# Context from my IDE setup:\nmain.py\n## My request for Codex:\nfix it"),
            codex("event_msg", type="user_message", message="fix it"),
            codex("response_item", type="reasoning", summary=[], content=None),
            codex("response_item", type="reasoning", summary=[{"text": "hm"}], encrypted_content="xyz"),
            codex("response_item", type="web_search_call", action={"query": "docs"}),
            codex(
                "response_item",
                type="function_call",
                name="exec_command",
                arguments='{"cmd": "x"}',
                call_id="1",
            ),
            codex(
                "response_item", type="custom_tool_call", name="apply_patch", input="*** Begin", call_id="2"
            ),
            tokens(100, 100),
            codex("event_msg", type="exec_command_end", call_id="1", exit_code=127),
            codex("response_item", type="function_call_output", call_id="1", output="not found"),
            codex("response_item", type="custom_tool_call_output", call_id="2", output="ok"),
            tokens(100, 100),
            codex_message("assistant", "done"),
            tokens(200, 100),
        ]
    ).events
    said = messages(events)
    assert [m.origin for m in said[:4]] == ["harness", "harness", "harness", "human"]
    assert said[3].text == "fix it"
    thought, call, patch, failed, patched, done = said[4:]
    assert thought.blocks == (Thinking("hm", "xyz"),)
    assert patch.blocks == (ToolCall("2", "apply_patch", "*** Begin"),)
    assert thought.response == call.response == patch.response != done.response
    assert (failed.exit_code, failed.is_error, patched.exit_code) == (127, None, None)
    assert [(u.model, u.input_tokens, u.cache_read_tokens) for u in only(Usage, events)] == [
        ("gpt", 100, 60)
    ] * 2
    instructions, search = asides(events)
    assert (instructions.text, search.calls[0].tool) == ("You are Codex.", "web_search")


@pytest.mark.parametrize(("turns", "kept"), [(1, ["a", "b", "c", "d"]), (2, ["a", "b"]), (9, [])])
def test_a_rollback_abandons_so_many_turns(parse, turns, kept):
    records = [
        *codex_chat("s", "a", "b", "c", "d", "e", "f"),
        codex("event_msg", 7, type="thread_rolled_back", num_turns=turns),
        codex_message("user", "again", 8),
    ]
    assert texts(parse(records).events) == [*kept, "again"]


def test_compaction_does_not_repeat_the_history(parse):
    history = [codex_message("user", "a")["payload"]]
    records = [
        *codex_chat("s", "a", "b"),
        codex("compacted", 2, message="So far: a.", replacement_history=history),
        codex("event_msg", 3, type="turn_aborted", reason="interrupted"),
    ]
    events = parse(records).events
    assert texts(events) == ["a", "b"]
    assert [m.text for m in asides(events)] == ["So far: a."]
    assert [b.reason for b in only(Boundary, events)] == ["compaction", "interrupt"]


def test_a_subagents_brief_is_not_human(parse):
    transcript = parse(
        codex_chat("c", "brief", source={"subagent": {"thread_spawn": {"parent_thread_id": "p"}}})
    )
    assert (transcript.start.parent_id, transcript.start.relation) == ("codex:p", "subagent")
    assert messages(transcript.events)[0].origin == "harness"


def test_early_rollouts_have_bare_records(parse):
    header = {"id": "old", "timestamp": iso(0), "instructions": None}
    transcript = parse([header, {"record_type": "state"}, codex_message("user", "hi")["payload"]])
    assert (transcript.session_id, texts(transcript.events)) == ("codex:old", ["hi"])
