"""Conversations in each protocol, and what its provider demands of a request, without evolve's own code."""

import json
import re
from itertools import count

from hypothesis import strategies as st

MARKED = "<system-reminder>Mind the tests.</system-reminder>\n"
WORDS = st.sampled_from(
    ["Hello", " 你好 \r\n", "yes", f"{MARKED}Go on", f"Go on\n{MARKED}", "Stop hook feedback: lint"]
)
NOVEL = st.dictionaries(
    st.sampled_from(["novel", "x-trace"]), st.none() | st.just({"a": [1]}) | WORDS, max_size=1
)
ARGUMENTS = st.sampled_from([{}, {"command": "ls"}, {"z": [1.5, None], "a": "é"}])
PNG = "data:image/png;base64,AAAA"


def some(strategy, least=1):
    return st.lists(strategy, min_size=least, max_size=3)


def shaped(**fields):
    """An object with these fields, and maybe one that nobody knows yet."""
    known = {
        key: value if isinstance(value, st.SearchStrategy) else st.just(value)
        for key, value in fields.items()
    }
    return st.builds(lambda one, more: one | more, st.fixed_dictionaries(known), NOVEL)


def chat_step(draw, ids):
    part = shaped(type="text", text=WORDS) | shaped(type="image_url", image_url={"url": PNG, "detail": "low"})
    part |= shaped(type="file", file={"file_id": "f"})
    signed = {"extra_content": {"google": {"thought_signature": "c2ln"}}}
    calls = [
        draw(
            shaped(id=id, type="function", function=shaped(name="run", arguments=ARGUMENTS.map(json.dumps)))
            | shaped(id=id, type="custom", custom={"name": "patch", "input": "*** raw"})
        )
        | draw(st.sampled_from([{}, signed]))
        for id in ids
    ]
    thought = {"thinking_blocks": [{"type": "thinking", "thinking": "", "signature": "c2ln"}]}
    reasoning = st.sampled_from([{}, {"reasoning_content": ""}, {"reasoning_content": "Hm"}, thought])
    said = st.sampled_from([{}, {"content": None}, {"content": ""}]) if ids else st.just({"content": "Done."})
    reply = (
        draw(shaped(role="assistant")) | draw(said) | draw(reasoning) | ({"tool_calls": calls} if ids else {})
    )
    output = st.just("") | WORDS | some(shaped(type="text", text=WORDS))
    results = [draw(shaped(role="tool", tool_call_id=id, content=output)) for id in ids]
    return [
        draw(shaped(role=st.sampled_from(["user", "user", "developer"]), content=WORDS | some(part))),
        reply,
        *results,
    ]


def anthropic_step(draw, ids):
    text, source = (
        shaped(type="text", text=WORDS),
        {"type": "base64", "media_type": "image/png", "data": "AAAA"},
    )
    part = (
        text
        | shaped(type="image", source=source)
        | shaped(type="document", source={"type": "url", "url": "u"})
    )
    thought = shaped(type="thinking", thinking=st.just("") | WORDS, signature="c2ln") | shaped(
        type="redacted_thinking", data="ZGF0"
    )
    server = shaped(type="server_tool_use", id="srv", name="web_search", input={})
    calls = [draw(shaped(type="tool_use", id=id, name="run", input=ARGUMENTS)) for id in ids]
    reply = [*draw(some(thought | server, 0)), *draw(some(text, 0 if ids else 1)), *calls]
    more = st.sampled_from([{}, {"is_error": True}, {"is_error": False}])
    output = st.just({}) | st.fixed_dictionaries({"content": st.just("") | WORDS | some(part, 0)})
    results = [
        draw(shaped(type="tool_result", tool_use_id=id)) | draw(output) | draw(more)
        for id in draw(st.permutations(ids))
    ]
    step = [{"role": "user", "content": draw(WORDS | some(part))}, {"role": "assistant", "content": reply}]
    return step + ([{"role": "user", "content": results + draw(some(text, 0))}] if ids else [])


def responses_step(draw, ids):
    part = (
        shaped(type="input_text", text=WORDS)
        | shaped(type="input_image", image_url=PNG)
        | shaped(type="input_file", file_id="f")
    )
    typed = st.sampled_from([{}, {"type": "message"}])
    asked = draw(
        shaped(role=st.sampled_from(["user", "user", "developer"]), content=WORDS | some(part))
    ) | draw(typed)
    summary = some(shaped(type="summary_text", text=WORDS), 0)
    thought = shaped(
        type="reasoning", id="rs", summary=summary, encrypted_content=st.none() | st.just("ZW5j")
    )
    output = shaped(type="output_text", text=WORDS, annotations=[]) | shaped(type="refusal", refusal="No")
    said = shaped(type="message", id="msg", role="assistant", status="completed", content=some(output))
    said |= shaped(role="assistant", content=WORDS)
    reply = [
        *draw(some(thought | shaped(type="web_search_call", id="ws"), 0)),
        *draw(some(said, 0 if ids else 1)),
    ]
    results = []
    for id in ids:
        kind, call, given = draw(
            st.sampled_from(
                [
                    (
                        "function_call",
                        {"name": "run", "arguments": '{"a": 1}', "id": "fc"},
                        st.just("") | WORDS | some(part),
                    ),
                    ("custom_tool_call", {"name": "patch", "input": "*** raw"}, WORDS),
                    (
                        "shell_call",
                        {"action": {"commands": ["ls"]}},
                        some(shaped(stdout=WORDS, stderr="", outcome={"type": "exit"})),
                    ),
                    (
                        "computer_call",
                        {"action": {"type": "wait"}},
                        shaped(type="computer_screenshot", image_url=PNG),
                    ),
                ]
            )
        )
        reply.append(draw(shaped(type=kind, call_id=id, **call)))
        results.append(draw(shaped(type=f"{kind}_output", call_id=id, output=given)))
    return [asked, *reply, *draw(st.permutations(results))]


STEPS = {"openai": chat_step, "anthropic": anthropic_step, "responses": responses_step}


@st.composite
def conversations(draw, dialect):
    numbers = count()
    steps = [[f"call_{next(numbers)}" for _ in range(calls)] for calls in draw(some(st.integers(0, 3)))]
    return [item for ids in steps for item in STEPS[dialect](draw, ids)]


def unmarked(messages):
    """Anthropic's, less the breakpoints. Only a block can have one, and a string means one block."""
    return [
        message
        | {
            "content": [
                {key: value for key, value in block.items() if key != "cache_control"}
                for block in blocks_in(message)
            ]
        }
        for message in messages
    ]


def blocks_in(message):
    body = message["content"]
    return [{"type": "text", "text": body}] if isinstance(body, str) else body


def assert_accepted(messages, dialect):
    awaited = set()
    for item in messages:
        if dialect == "openai":
            assert (item["role"] == "tool") == bool(awaited)
            awaited -= {item.get("tool_call_id")}
            awaited |= {call["id"] for call in item.get("tool_calls") or ()}
            kinds = (
                {part["type"] for part in item["content"]} if isinstance(item.get("content"), list) else set()
            )
            assert kinds <= ({"text", "image_url", "file"} if item["role"] != "tool" else {"text"})
        elif dialect == "anthropic":
            blocks = blocks_in(item)
            assert item.keys() == {"role", "content"} and item["role"] in ("user", "assistant") and blocks
            assert {block.get("tool_use_id") for block in blocks[: len(awaited)]} == awaited
            awaited = {block["id"] for block in blocks if block["type"] == "tool_use"}
            assert all(re.fullmatch(r"[\w-]+", id) for id in awaited)
            assert all(block["text"].strip() for block in blocks if block["type"] == "text")
            assert all(block["signature"] == "c2ln" for block in blocks if block["type"] == "thinking")
            assert not any(re.search("put_|_url|^file", block["type"]) for block in blocks)
        elif "call_id" in item:
            awaited ^= {(item["type"].removesuffix("_output"), item["call_id"])}
        elif isinstance(item.get("content"), list):
            prefix = ("output_", "refusal") if item["role"] == "assistant" else "input_"
            assert all(part["type"].startswith(prefix) for part in item["content"])
    assert not awaited
    assert dialect != "anthropic" or 1 <= json.dumps(messages).count('"cache_control"') <= 4
