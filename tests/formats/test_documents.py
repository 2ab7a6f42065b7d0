"""ATIF trajectories, and lists of OpenAI and Anthropic messages."""

import json

import pytest

from evolve.events import Usage
from evolve.formats.openai import to_chat
from tests.support import chats
from tests.support.transcripts import iso, messages, only, plain_chat, read, text, texts

CHAT = [chats.system("Be brief."), chats.user("list"), *chats.shell("ls", "a.py"), chats.assistant("a.py")]


def trajectory(*steps, **more):
    return [{"schema_version": "ATIF-v1.6", "session_id": "t", "agent": {}, "steps": list(steps), **more}]


def calling(call_id, output=None, **more):
    step = {"source": "agent", "tool_calls": [{"tool_call_id": call_id, "function_name": "Bash"}], **more}
    results = [{"source_call_id": call_id, "content": output}]
    return step | {"observation": {"results": results}} if output else step


def test_the_steps_of_one_response_share_it_and_its_reasoning(tmp_path):
    shared = {"timestamp": iso(1), "reasoning_content": "hm"}
    document = trajectory(
        {"source": "user", "message": "go"},
        {"source": "agent", "message": "", "metrics": {"prompt_tokens": 0}},
        {"source": "agent", "message": "", "metrics": {"prompt_tokens": 70, "cached_tokens": 50}, **shared},
        calling("0", "first", **shared),
        calling("1", "second", extra={"tool_result_is_error": True}, **shared),
        calling("0", timestamp=iso(2)),
    )
    events = read(tmp_path / "t.json", document).events
    replies = [m for m in messages(events) if m.role == "assistant"]
    assert [m.thinking for m in replies] == ["hm", "", "", ""]
    assert replies[0].response == replies[1].response == replies[2].response != replies[3].response
    assert [(m.text, m.is_error) for m in messages(events) if m.role == "tool"] == [
        ("first", None),
        ("second", True),
    ]
    assert [u.input_tokens for u in only(Usage, events)] == [70]


def test_a_step_that_later_gets_its_result_only_grows(add, log):
    add(trajectory(calling("0")))
    report = add(trajectory(calling("0", "out")))
    assert (report.sessions, report.events, texts(log.read("atif:t"))) == (0, 1, ["", "out"])


def test_embedded_subagents_and_observations_without_a_call(add, log):
    child = {"trajectory_id": "c", "steps": [{"source": "user", "message": "brief"}]}
    step = {"source": "agent", "message": "ls", "observation": {"results": [{"content": "screen"}]}}
    add(trajectory(step, subagent_trajectories=[child]))
    assert [(m.origin, m.text) for m in messages(log.read("atif:t"))] == [
        ("model", "ls"),
        ("harness", "screen"),
    ]
    assert log.start("atif:t:c").parent_id == "atif:t"


@pytest.mark.parametrize(
    "records", [[CHAT], [{"messages": CHAT}], CHAT, [[CHAT]], json.dumps(CHAT, indent=2)]
)
def test_a_list_is_the_same_session_however_it_is_laid_out(tmp_path, records):
    transcript = read(tmp_path / "chat.json", records)
    assert [to_chat(message) for message in messages(transcript.events)] == CHAT
    assert transcript.session_id == read(tmp_path / "other.json", [CHAT]).session_id


def test_conversations_that_open_alike_stay_apart(add, log):
    same = {"messages": plain_chat("hi", "hello")}
    assert add([same, same, same | {"id": 7}]).sessions == 3
    assert texts(log.read("openai:7")) == ["hi", "hello"]
    report = add([plain_chat("hi", "go away")], "other.json")
    assert (report.sessions, report.renamed) == (1, {})


def test_an_anthropic_list_is_one_session_before_and_after_its_first_call(add, log):
    use = {"type": "tool_use", "id": "c", "name": "ls", "input": {}}
    answer = {"type": "tool_result", "tool_use_id": "c", "content": [text("denied")], "is_error": True}
    add(plain_chat("list"))
    add(plain_chat("list", [use], [answer, text("use sudo")]))
    (session,) = log.sessions()
    said = messages(log.read(session))
    assert [(m.origin, m.text) for m in said] == [
        ("human", "list"),
        ("model", ""),
        ("tool", "denied"),
        ("human", "use sudo"),
    ]
    assert (said[1].calls[0].tool, said[2].is_error) == ("ls", True)


def test_anthropics_system_prompt_is_kept(tmp_path):
    transcript = read(tmp_path / "a.json", [{"system": [text("Be brief.")], "messages": plain_chat("hi")}])
    assert transcript.session_id.startswith("anthropic:")
    assert texts(transcript.events) == ["Be brief.", "hi"]


def test_a_bad_message_loses_only_itself(add, log):
    report = add(
        [{"id": "x", "messages": [chats.user("a"), {"role": "wizard", "content": "b"}, chats.user("c")]}]
    )
    assert texts(log.read("openai:x")) == ["a", "c"]
    (problem,) = report.problems
    assert "message 2" in problem.reason and "wizard" in problem.reason


def test_a_result_that_is_an_object_is_kept_as_its_json(tmp_path, cli):
    path = tmp_path / "chat.json"
    path.write_text(
        json.dumps([chats.user("Warm?"), chats.call("weather", "a"), chats.result("a", {"temp": 3})])
    )
    cli("import", path)
    assert cli.sql("select text from messages where role = 'tool'") == [('{"temp":3}',)]
