"""The Python API in OpenAI's two protocols and in Anthropic's."""

import asyncio
import json
from itertools import count

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import evolve
from tests.support.chats import assistant, call, result, system, user
from tests.support.dialects import STEPS, assert_accepted, blocks_in, conversations, unmarked

MARK = {"cache_control": {"type": "ephemeral"}}
NAMES = (f"s{number}" for number in count())


@pytest.fixture
def memory():
    with evolve.open(evolution={"enabled": False}, recipe="baseline") as memory:
        yield memory


def less_nulls(value):
    if isinstance(value, dict):
        return {key: less_nulls(item) for key, item in value.items() if item is not None}
    return list(map(less_nulls, value)) if isinstance(value, list) else value


@pytest.mark.parametrize("dialect", STEPS)
@settings(max_examples=60, phases=[Phase.generate])
@given(data=st.data())
def test_what_went_in_comes_back_and_any_provider_takes_it(memory, dialect, data):
    said, name = data.draw(conversations(dialect)), next(NAMES)
    session = memory.session(name, dialect=dialect)
    if data.draw(st.booleans()):
        session.sync(said)
    else:
        for item in said:
            session.append(item)
    plain = unmarked if dialect == "anthropic" else list
    resumed = memory.session(name, dialect=dialect)
    resumed.sync(said)
    # A later system message changes what Claude's thinking was bound to.
    if not any("thinking_blocks" in item for item in said):
        assert plain(session.context()) == plain(resumed.context())
        same = list if dialect == "openai" else less_nulls
        assert same(plain(session.context())) == same(plain(said))
    for other in STEPS:
        assert_accepted(memory.session(name, dialect=other).context(), other)


def step(n, output="ok", **arguments):
    thought = {"type": "thinking", "thinking": "", "signature": f"sig{n}"}
    use = {"type": "tool_use", "id": f"t{n}", "name": "bash", "input": arguments or {"command": f"make {n}"}}
    answer = {"type": "tool_result", "tool_use_id": f"t{n}", "content": output}
    return {"role": "assistant", "content": [thought, use]}, {"role": "user", "content": [answer]}


def whole(reply, model):
    return reply | {
        "type": "message",
        "id": "m",
        "model": model,
        "usage": {"input_tokens": 9, "output_tokens": 1},
    }


def signatures(messages):
    return [
        block["signature"] for message in messages for block in blocks_in(message) if "signature" in block
    ]


@pytest.mark.parametrize("dialect", STEPS)
def test_calls_results_and_origins_are_the_same_in_each(memory, cli, dialect):
    made, answer = {
        "openai": (call("bash", "t0", command="make 0"), result("t0", "ok")),
        "anthropic": step(0),
        "responses": (
            {"type": "function_call", "call_id": "t0", "name": "bash", "arguments": '{"command":"make 0"}'},
            {"type": "function_call_output", "call_id": "t0", "output": "ok"},
        ),
    }[dialect]
    session = memory.session("s")
    for message in (user("Build"), made, answer, user("Stop hook feedback: lint")):
        session.append(message)
    session.append(user("No, always use make"), origin="harness")
    assert cli.sql("select origin from messages order by seq") == [
        (o,) for o in ("human", "model", "tool", "harness", "harness")
    ]
    assert cli.sql("select command, result_seq from tool_calls") == [("make 0", 2)]
    assert cli.sql("from corrections") == []


def test_a_whole_response_brings_its_usage_and_model(memory, cli):
    session, said = (
        memory.session("s"),
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "b"}]},
    )
    session.append({"model": "a", "choices": [{"message": assistant("a")}], "usage": {"prompt_tokens": 10}})
    for _ in range(2):
        session.append(
            {
                "model": "b",
                "output": [said],
                "usage": {"input_tokens": 10, "input_tokens_details": {"cached_tokens": 8}},
            }
        )
    session.append(whole(assistant("c"), "c") | {"usage": {"input_tokens": 2, "cache_read_input_tokens": 8}})
    rows = cli.sql("select model, input_tokens, cache_read_tokens from usage order by seq")
    assert rows == [("a", 10, 0), ("b", 10, 8), ("b", 10, 8), ("c", 10, 8)]
    assert session.context() == list(map(assistant, "abbc"))


def test_tools_and_the_system_prompt_are_in_the_dialect(memory):
    session = memory.session("s", dialect="anthropic")
    session.append([system("Be brief."), user("Hi")])
    assert (session.system, session.context()) == (
        "Be brief.",
        [user([{"type": "text", "text": "Hi"} | MARK])],
    )
    assert session.tools[0].keys() == {"name", "description", "input_schema"}
    assert memory.session("s", dialect="responses").tools[0].keys() == {
        "type",
        "name",
        "description",
        "parameters",
        "strict",
    }
    with pytest.raises(evolve.InvalidInput, match="dialect"):
        memory.session("s", dialect="gemini")


def test_of_too_many_breakpoints_the_latest_stay(memory):
    session = memory.session("s", dialect="anthropic")
    for role in ("system", *["user", "assistant"] * 3):
        session.append({"role": role, "content": [{"type": "text", "text": role} | MARK]})
    assert "cache_control" in session.system[0]
    assert ["cache_control" in message["content"][0] for message in session.context()] == [False] * 3 + [
        True
    ] * 3


@pytest.mark.parametrize("model", [None, "claude-sonnet-4-5-20250929", "claude-opus-5-5"])
def test_thinking_is_sent_only_after_what_it_followed_and_with_the_latest_call(memory, model):
    session, followed, cuts, most = memory.session("s", dialect="anthropic", budget=3000), {}, 0, 0
    session.append(user("Build it"))

    def bare(messages):
        return [
            [block for block in message["content"] if "signature" not in block]
            for message in unmarked(messages)
        ]

    for n in range(40):
        sent = session.context()
        for index, message in enumerate(sent):
            for signature in signatures([message]):
                if bare(sent[:index]) != followed[signature]:
                    assert model != "claude-opus-5-5" and index == len(sent) - 2
        if n and "tool_result" in json.dumps(sent[-1]):
            assert signatures(sent[-2:]) == [f"sig{n - 1}"]
        assert not n or f"output {n - 1} " in json.dumps(sent[-1])
        before = followed.get(f"sig{n - 1}", [])
        cuts += bare(sent[: len(before)]) != before
        most = max(most, len(signatures(sent)) if cuts else 0)
        followed[f"sig{n}"], (reply, answer) = bare(sent), step(n, f"output {n} " * 50)
        session.append(whole(reply, model) if model else reply)
        session.append(answer)
    assert cuts > 1 and most > 1


def test_another_models_thinking_is_dropped(memory):
    session = memory.session("s", dialect="anthropic")
    session.append(user("Go"))
    for n, model in enumerate(
        ["claude-opus-4-1", "claude-sonnet-4-5-20250929", "claude-sonnet-4-5-20250929"]
    ):
        session.append(whole(step(n)[0], model))
        session.append(step(n)[1])
    assert (
        signatures(session.context()) == signatures(session.context("claude-sonnet-4-5")) == ["sig1", "sig2"]
    )
    assert signatures(session.context("claude-haiku-4-5")) == ["sig2"]


@pytest.mark.parametrize("thinking", [10, 9000])
def test_a_call_that_is_clipped_keeps_its_providers_fields_or_is_not_sent(memory, thinking):
    session, (reply, answer) = (
        memory.session("s", dialect="anthropic", budget=2000),
        step(0, text="row\n" * 5000),
    )
    reply["content"][0]["thinking"] = "hm " * thinking
    session.append([user("Write it"), reply, answer])
    sent = [message["content"][0] for message in session.context() if message["role"] == "assistant"]
    assert sent == (reply["content"][:1] if thinking == 10 else [])

    session, made = memory.session("t", budget=2000), call("write", "c", text="row\n" * 5000)
    made["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": "c2ln" * 500}}
    session.append([user("Write it"), made | {"reasoning_content": "hm " * thinking}, result("c", "ok")])
    *_, sent, _ = session.context()
    assert (
        sent["reasoning_content"] == ""
        and sent["tool_calls"][0]["extra_content"] == made["tool_calls"][0]["extra_content"]
    )


@pytest.mark.parametrize("dialect", STEPS)
@pytest.mark.parametrize("arguments", ['{"path": "a', "", "[1]"])
def test_broken_arguments_are_stored_and_not_sent(memory, cli, dialect, arguments):
    session, made = memory.session("s", dialect=dialect), call("write", "functions.write:0")
    made["tool_calls"][0]["function"]["arguments"] = arguments
    session.append([user("Write"), made, result("functions.write:0", "Error")])
    assert_accepted(sent := session.context(), dialect)
    given = (
        sent[1]["content"][0]["input"]
        if dialect == "anthropic"
        else json.loads(sent[1].get("arguments") or sent[1]["tool_calls"][0]["function"]["arguments"])
    )
    assert given == ({"invalid_json": arguments} if arguments else {})
    assert cli.sql("select arguments from tool_calls") == [(arguments,)]


def test_calls_can_be_awaited_and_keep_their_order():
    async def talk():
        async with evolve.open() as memory, memory.session("s") as session:
            await asyncio.gather(*(session.append(user(f"walrus {n}")) for n in range(20)))
            return await session.context(), await session.call("lcm_grep", {"pattern": "walrus 7"})

    context, found = asyncio.run(talk())
    assert context == [user(f"walrus {n}") for n in range(20)] and "walrus 7" in found


def test_the_awaited_calls_belong_to_no_event_loop(memory):
    session = memory.session("s")

    async def talk(word):
        await asyncio.gather(*(session.aio.append(user(word)) for _ in range(3)))

    for word in "ab":
        asyncio.run(talk(word))
    assert session.context() == list(map(user, "aaabbb"))


@pytest.mark.parametrize(
    "given",
    [
        [{"type": "text", "text": "Hi"}],
        {"type": "tool_result", "tool_use_id": "t", "content": "ok"},
        {"type": "output_text", "text": "Hi"},
        {"type": "response.completed", "response": {"output": []}},
        {"type": "message_stop"},
        {"type": "human", "content": "Hi"},
    ],
)
def test_a_block_or_an_event_is_not_taken_for_a_message(memory, given):
    with pytest.raises(evolve.InvalidInput, match="is no message"):
        memory.session("s").append(given)
    assert memory.log.read("s") == []


def test_a_step_that_is_told_as_text_keeps_its_attachments(memory):
    session = memory.session("s", dialect="anthropic")
    document = {"type": "document", "source": {"type": "url", "url": "u"}}
    reply, answer = step(0, [document])
    for message in (user("Read"), whole(reply, "claude-opus-5-5"), answer, system("Be brief.")):
        session.append(message)
    assert session.context()[-1]["content"][1] == document


def test_a_clipped_response_has_no_reasoning_without_what_it_led_to(memory):
    session = memory.session("s", dialect="responses", budget=2000)
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "ZW5j"}
    made = {"type": "function_call", "id": "fc_1", "call_id": "c", "name": "write"}
    made["arguments"] = json.dumps({"text": "row\n" * 5000})
    answer = {"type": "function_call_output", "call_id": "c", "output": "ok"}
    session.append([user("Write it"), thought, {"type": "web_search_call", "id": "ws_1"}, made, answer])
    sent = session.context()
    assert [item.get("call_id") for item in sent[-2:]] == ["c", "c"]
    assert not any("id" in item for item in sent)
