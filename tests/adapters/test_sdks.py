"""What the providers' SDKs return, in each form that a loop may keep it, goes back to them."""

import json

import anthropic
import openai
import pytest
from openai.types.chat import ParsedChatCompletion
from openai.types.responses import ResponseFunctionToolCall
from pydantic import BaseModel

from tests.adapters.errands import look, stored
from tests.support.chats import assistant, result, user
from tests.support.model import Call
from tests.support.provider import BINDING

ANSWER = '{"day": "Monday"}'
KEPT = {
    "object": lambda value: value,
    "dump": lambda value: value.model_dump(warnings=False),
    "json": lambda value: json.loads(
        json.dumps(value.model_dump(mode="json", warnings=False), sort_keys=True)
    ),
}
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


class Answer(BaseModel):
    day: str


class Year(BaseModel):
    year: int


def streamed(manager, final):
    with manager as stream:
        return getattr(stream, final)()


@pytest.mark.parametrize("kept", KEPT)
@pytest.mark.parametrize("how", ["create", "parse", "stream", "beta"])
def test_anthropics_replies(provider, memory, home, how, kept):
    client, session, history = (
        anthropic.Anthropic(),
        memory.session("dates", dialect="anthropic"),
        [user("Go")],
    )
    send = {
        "create": client.messages.create,
        "parse": lambda **request: client.messages.parse(**request, output_format=Answer),
        "stream": lambda **request: streamed(client.messages.stream(**request), "get_final_message"),
        "beta": lambda **request: client.beta.messages.parse(**request, output_format=Answer),
    }[how]
    provider.replies += [[ANSWER, Call("look", {"z": 1, "a": None}, "c")], ANSWER]
    for answer in ([{"type": "tool_result", "tool_use_id": "c", "content": "ok"}], "Thanks"):
        session.sync(history)
        reply = send(model=BINDING, max_tokens=99, system=session.system, messages=session.context())
        history += [assistant([KEPT[kept](block) for block in reply.content]), user(answer)]
    session.sync(history)
    memory.session("dates", dialect="anthropic").sync(
        json.loads(json.dumps(history, default=KEPT["json"], sort_keys=True))
    )
    sent = provider.requests[1].body["messages"][1]["content"]
    assert [block["type"] for block in sent] == ["thinking", "text", "tool_use"]
    assert sent[2]["input"] == {"z": 1, "a": None}
    assert (len(stored(home)[0]), stored(home, abandoned=True)[0]) == (5, [])


@pytest.mark.parametrize("kept", KEPT)
@pytest.mark.parametrize("how", ["create", "parse", "stream"])
def test_openais_responses(provider, memory, home, how, kept):
    client, session = openai.OpenAI().responses, memory.session("dates", dialect="responses")
    parsed = {"text_format": Answer, "tools": [openai.pydantic_function_tool(Year, name="show_year")]}
    send = {
        "create": client.create,
        "parse": lambda **request: client.parse(**request, **parsed),
        "stream": lambda **request: streamed(client.stream(**request, **parsed), "get_final_response"),
    }[how]
    provider.replies += [[ANSWER, call := look(1901)], ANSWER]
    history = [user("Go")]
    for answer in ({"type": "function_call_output", "call_id": call.id, "output": "ok"}, user("Thanks")):
        session.sync(history)
        response = send(model="gpt-5.5", input=session.context())
        session.append(KEPT[kept](response))
        history += [*response.output, answer]
    session.sync(history)
    sent = provider.requests[1].body["input"]
    assert [item.get("id") for item in sent] == [None, "rs_0", "msg_0_0", "fc_0_1", None]
    messages, usage = stored(home)
    assert (len(messages), len(usage), stored(home, abandoned=True)[0]) == (8, 2, [])


def test_a_field_goes_by_its_name_on_the_wire(memory):
    session, call = memory.session("s", dialect="responses"), {"type": "function_call", "async": True}
    call |= {"call_id": "c", "name": "look", "arguments": "{}"}
    session.append(ResponseFunctionToolCall.model_validate(call))
    assert session.context()[0] == call


def test_a_parsed_completion_goes_back_without_what_the_sdk_added(memory):
    session, function = memory.session("s"), {"name": "look", "arguments": ANSWER}
    made = {"id": "c", "type": "function", "function": function}
    parsed = made | {"function": function | {"parsed_arguments": Answer(day="Monday")}}
    message = assistant(ANSWER) | {"parsed": Answer(day="Monday"), "tool_calls": [parsed]}
    choice = {"index": 0, "finish_reason": "stop", "message": message}
    head = {"id": "1", "created": 1, "model": "gpt-5.5", "object": "chat.completion"}
    session.append([ParsedChatCompletion[Answer](**head, choices=[choice]), result("c", "ok")])
    assert session.context()[0] == assistant(ANSWER) | {"tool_calls": [made]}


MARKED = {"type": "text", "text": "a", "cache_control": {"type": "ephemeral"}}
USE = {"type": "tool_use", "id": "c", "name": "look", "input": {}}


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda reply: [user("Stop"), assistant(reply), user("b")], "changed prefix"),
        (lambda reply: [user("Go"), assistant([USE]), user("b")], "unpaired"),
        (lambda reply: [user([MARKED] * 5)], "four cache marks"),
        (lambda reply: [user([MARKED | {"parsed_output": 1}])], "unknown field"),
        (lambda reply: [user("Go"), assistant([USE | {"caller": None}]), user("b")], "may not be null"),
    ],
)
def test_the_scripted_anthropic_refuses(provider, change, complaint):
    send, request = anthropic.Anthropic().messages.create, {"model": BINDING, "max_tokens": 99}
    provider.replies.append("Yes.")
    reply = send(**request, messages=[user("Go")])
    with pytest.raises(anthropic.BadRequestError, match=complaint):
        send(**request, messages=change(reply.content))


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda thought, call: [thought, user("b")], "without its following item"),
        (lambda thought, call: [call], "without its reasoning"),
        (lambda thought, call: [thought, call], "unpaired"),
        (lambda thought, call: [thought.model_dump(), call], "may not be null"),
    ],
)
def test_the_scripted_openai_refuses(provider, change, complaint):
    send = openai.OpenAI().responses.create
    provider.replies.append(look(1901))
    output = send(model="gpt-5.5", input=[user("Go")]).output
    with pytest.raises(openai.BadRequestError, match=complaint):
        send(model="gpt-5.5", input=change(*output))
