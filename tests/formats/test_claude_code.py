import pytest

from evolve.events import Boundary, Image, Opaque, Thinking, Usage
from evolve.folds.order import Thread, arrange
from tests.support.transcripts import asides, claude, claude_chat, messages, only, read, text, texts


@pytest.fixture
def parse(tmp_path):
    return lambda records: read(tmp_path / "s.jsonl", records)


def use(call_id):
    return [{"type": "tool_use", "id": call_id, "name": "Bash", "input": {"command": "ls"}}]


def answer(call_id, content, **more):
    return [{"type": "tool_result", "tool_use_id": call_id, "content": content, **more}]


def test_a_response_in_parts_with_parallel_calls_is_no_rewind(parse):
    usage = {"input_tokens": 5, "cache_read_input_tokens": 90, "cache_creation_input_tokens": 5}
    response = {"id": "r", "model": "opus", "usage": usage | {"output_tokens": 1}}
    final = response | {"usage": usage | {"output_tokens": 40}}
    transcript = parse(
        [
            {"type": "file-history-snapshot", "messageId": "u"},
            claude("u", None, "user", "look"),
            claude(
                "t",
                "u",
                "assistant",
                [{"type": "thinking", "thinking": "", "signature": "s"}],
                message=response,
            ),
            claude("a", "t", "assistant", use("1"), message=response),
            claude("b", "a", "assistant", use("2"), message=final),
            claude("p", "a", "progress"),
            claude("rb", "b", "user", answer("2", "two"), second=2),
            claude("ra", "p", "user", answer("1", "Exit code 1", is_error=True), second=1),
            claude("z", "ra", "assistant", [text("done")], second=3, message={"id": "r2"}),
        ]
    )
    events = transcript.events
    assert (transcript.session_id, transcript.start.platform) == ("claude-code:s", "darwin")
    assert [m.id for m in messages(events)] == ["u", "t", "a", "b", "rb", "ra", "z"]
    assert [m.response for m in messages(events) if m.role == "assistant"] == ["r", "r", "r", "r2"]
    assert messages(events)[1].blocks == (Thinking("", "s"),)
    assert [m.is_error for m in messages(events) if m.role == "tool"] == [False, True]
    assert [(u.input_tokens, u.output_tokens) for u in only(Usage, events)] == [(100, 1), (100, 40)]
    thread = Thread()
    for event in events:
        assert thread.continued_by(event)
        thread.add(event)


def test_a_result_written_before_its_call_follows_it(parse):
    records = [
        claude("u", None, "user", "look"),
        claude("r", "call", "user", answer("1", "out"), second=3),
        claude("a", "u", "assistant", [text("looking")], second=1, message={"id": "m"}),
        claude("call", "a", "assistant", use("1"), second=2, message={"id": "m"}),
        claude("z", "r", "assistant", [text("done")], second=4),
    ]
    assert [m.id for m in messages(parse(records).events)] == ["u", "a", "call", "r", "z"]


def test_a_rewind_is_found_through_bookkeeping(parse):
    records = [
        *claude_chat("s", "one", "two"),
        claude("hook", "two", "system", subtype="turn_duration"),
        claude("wrong", "hook", "user", "wrong", second=3),
        claude("oops", "wrong", "assistant", "oops", second=4),
        claude("right", "hook", "user", "right", second=5),
    ]
    events = parse(records).events
    assert texts(events) == ["one", "two", "right"]
    assert arrange(events).abandoned == {"wrong", "oops"}


def test_editing_the_first_prompt_rewinds_to_the_beginning(parse):
    records = [
        claude("hook", None, "attachment", attachment={"type": "hook_additional_context", "content": ["x"]}),
        claude("a", "hook", "user", "frist"),
        claude("b", "hook", "user", "first", second=1),
    ]
    assert texts(parse(records).events) == ["first"]


def test_compaction_keeps_the_history_and_sets_its_summary_aside(parse):
    records = [
        *claude_chat("s", "one", "two"),
        claude("cut", None, "system", subtype="compact_boundary", logicalParentUuid="two", second=3),
        claude("sum", "cut", "user", "So far: one, two.", isCompactSummary=True, second=3),
        claude_chat("s", "one", "two")[1],
        claude("three", "sum", "user", "three", second=4),
    ]
    events = parse(records).events
    assert texts(events) == ["one", "two", "three"]
    assert [m.text for m in asides(events)] == ["So far: one, two."]
    assert [b.reason for b in only(Boundary, events)] == ["compaction"]


@pytest.mark.parametrize(
    ("content", "more", "origins"),
    [
        ("<b>bold</b> is broken", {}, ["human"]),
        ("/tmp is full", {}, ["human"]),
        ("what does <system-reminder>x</system-reminder> mean?", {}, ["human"]),
        ("/compact keep the names", {}, ["harness"]),
        ("<command-name>/exit</command-name>\n <command-args></command-args>", {}, ["harness"]),
        ("<task-notification>done</task-notification>", {}, ["harness"]),
        ("Base directory for this skill", {"isMeta": True}, ["harness"]),
        ("wake up", {"origin": {"kind": "scheduler"}}, ["harness"]),
        ("<evolve-experiences>use pnpm</evolve-experiences>\ninstall", {}, ["evolve", "human"]),
        ("<system-reminder>a</system-reminder>\nfix it", {}, ["harness", "human"]),
        ("fix it\n<system-reminder>a</system-reminder>\n", {}, ["human", "harness"]),
    ],
)
def test_only_what_a_person_typed_is_human(parse, content, more, origins):
    said = messages(parse([claude("u", None, "user", content, **more)]).events)
    assert [m.origin for m in said] == origins
    assert "".join(block.text for m in said for block in m.blocks) == content


def test_a_record_with_several_messages_gives_its_id_to_the_last(parse):
    picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    odd = {"type": "document", "title": "plan"}
    blocks = [text("<ide_selection>line 3</ide_selection>"), text("why?"), picture, odd]
    note, question = messages(parse([claude("u", None, "user", blocks)]).events)
    assert (note.id, note.origin, question.id, question.after) == ("u/0", "harness", "u", "u/0")
    assert question.blocks[1:] == (Image("data:image/png;base64,AAAA"), Opaque(odd))


def test_queued_text_interrupts_and_api_errors(parse):
    queued = {"type": "queued_command", "prompt": "also lint", "commandMode": "prompt"}
    records = [
        *claude_chat("s", "one", "two"),
        claude("q", "two", "attachment", attachment=queued, second=2),
        claude("e", "q", "assistant", [text("API Error: 529")], isApiErrorMessage=True, second=3),
        claude("i", "e", "user", [text("[Request interrupted by user]")], second=4),
    ]
    events = parse(records).events
    assert [m.origin for m in messages(events)] == ["human", "model", "human", "harness"]
    assert [m.text for m in asides(events)] == ["API Error: 529"]
    assert events[-1].reason == "interrupt"


def test_a_subagent_is_a_session_of_its_own(parse):
    transcript = parse([claude("u", None, "user", "find it", isSidechain=True, agentId="a1")])
    assert transcript.session_id == "claude-code:s:a1"
    assert (transcript.start.parent_id, transcript.start.relation) == ("claude-code:s", "subagent")
    assert messages(transcript.events)[0].origin == "harness"


def test_a_subagent_inside_the_main_file_is_set_aside(parse):
    records = [
        claude("u", None, "user", "go"),
        claude("a", "u", "assistant", use("1")),
        claude("s1", None, "user", "brief", isSidechain=True),
        claude("s2", "s1", "assistant", "found", isSidechain=True),
        claude("r", "a", "user", answer("1", "report")),
    ]
    events = parse(records).events
    assert texts(events) == ["go", "", "report"]
    assert [m.text for m in asides(events)] == ["brief", "found"]
