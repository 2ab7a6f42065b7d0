"""Anthropic's Messages and OpenAI's Responses on loopback, which think, and refuse what the real ones do.

The fields that each takes are read from its SDK's request types.
"""

import json
from collections import deque
from functools import cache, partial
from hashlib import sha256
from itertools import count, groupby
from typing import get_args, get_type_hints

from anthropic import types as claude
from anthropic.types.beta import BetaRequestToolAdditionBlockParam
from openai.types import responses
from openai.types.responses.response_input_param import AdditionalTools, FunctionCallOutput

from tests.support.dialects import blocks_in
from tests.support.model import Call, Model, Refusal

TAKEN = {
    "text": claude.TextBlockParam,
    "image": claude.ImageBlockParam,
    "document": claude.DocumentBlockParam,
    "thinking": claude.ThinkingBlockParam,
    "redacted_thinking": claude.RedactedThinkingBlockParam,
    "tool_use": claude.ToolUseBlockParam,
    "tool_result": claude.ToolResultBlockParam,
    "message": responses.ResponseOutputMessageParam,
    "input_text": responses.ResponseInputTextParam,
    "input_image": responses.ResponseInputImageParam,
    "input_file": responses.ResponseInputFileParam,
    "output_text": responses.ResponseOutputTextParam,
    "additional_tools": AdditionalTools,
    "tool_addition": BetaRequestToolAdditionBlockParam,
    "reasoning": responses.ResponseReasoningItemParam,
    "function_call": responses.ResponseFunctionToolCallParam,
    "function_call_output": FunctionCallOutput,
}
BINDING = "claude-opus-5-5"
"""It checks what a thinking block followed. Other models want the latest call's thinking back."""


class Refused(Exception):
    pass


def demand(condition, complaint):
    if not condition:
        raise Refused(complaint)


@cache
def fields_of(kind):
    demand(kind in TAKEN, f"no such type: {kind}")
    return get_type_hints(TAKEN[kind])


def check_fields(part):
    known = fields_of(kind := part.get("type", "message"))
    for key, value in part.items():
        demand(key in known, f"{kind}.{key}: unknown field")
        demand(value is not None or type(None) in get_args(known[key]), f"{kind}.{key}: may not be null")
    for key in ("content", "output") if kind != "reasoning" else ():
        for inner in part[key] if isinstance(part.get(key), list) else ():
            check_fields(inner)


def plain(value):
    """Less the cache marks, and with a string as the block that it means."""
    if isinstance(value, list):
        return list(map(plain, value))
    if not isinstance(value, dict):
        return value
    value = value | {"content": blocks_in(value)} if "content" in value else value
    return {key: plain(item) for key, item in value.items() if key != "cache_control"}


def seal(body, turns):
    said = [[plain(block) for block in blocks if "thinking" not in block["type"]] for _, blocks in turns]
    tools = [tool for tool in body.get("tools", ()) if not tool.get("defer_loading")]
    before = [plain({"content": body.get("system", "")}), plain(tools), said]
    return sha256(json.dumps(before, sort_keys=True).encode()).hexdigest()[:16]


def turns_of(body):
    runs = groupby(body["messages"], lambda message: message["role"])
    return [(role, [block for message in run for block in blocks_in(message)]) for role, run in runs]


def check_messages(body):
    turns, awaited, used = turns_of(body), set(), set()
    demand(turns and turns[0][0] == "user" and turns[-1][0] != "assistant", "no user's message to answer")
    demand(all(m.keys() == {"role", "content"} and m["content"] for m in body["messages"]), "bad message")
    demand(json.dumps(body).count('"cache_control": {') <= 4, "more than four cache marks")
    for index, (_, blocks) in enumerate(turns):
        results = [block.get("tool_use_id") for block in blocks if block["type"] == "tool_result"]
        demand(sorted(results) == sorted(awaited), "unpaired call or result")
        demand(all("tool_use_id" in block for block in blocks[: len(results)]), "results must come first")
        awaited = {block["id"] for block in blocks if block["type"] == "tool_use"}
        demand(used.isdisjoint(awaited), "a call's id repeats")
        used |= awaited
        for block in blocks:
            check_fields(block)
            demand(block["type"] != "text" or block["text"].strip(), "blank text")
            if block["type"] == "thinking" and body["model"] == BINDING:
                demand(block["signature"] == seal(body, turns[:index]), "thinking after a changed prefix")
        if awaited and index == len(turns) - 2 and body["model"] != BINDING:
            demand(blocks[0]["type"] == "thinking", "the latest call lacks its thinking")


def check_items(body, led_to):
    """`led_to` has, by the id of each reasoning item, that of the item after it."""
    items, awaited = body["input"], set()
    ids = [item["id"] for item in items if item.get("id")]
    demand(len(ids) == len(set(ids)), "an item's id repeats")
    for before, item, after in zip([{}, *items], items, [*items[1:], {}], strict=False):
        check_fields(item)
        if item.get("type") == "reasoning":
            demand(item.get("encrypted_content") == f"sealed {item['id']}", "reasoning was changed")
            demand(after.get("id") == led_to[item["id"]], "reasoning without its following item")
        elif item.get("id") in led_to.values():
            demand(led_to.get(before.get("id")) == item["id"], "an item without its reasoning")
        if item.get("type") == "function_call":
            awaited.add(item["call_id"])
        elif item.get("type") == "function_call_output":
            demand(item["call_id"] in awaited, "unpaired result")
            awaited.remove(item["call_id"])
    demand(not awaited, "unpaired call")


def texts(value):
    """All that the model reads in some part of a request."""
    if isinstance(value, dict):
        keys = "system", "instructions", "messages", "input", "content", "output", "text", "arguments"
        return [text for key in keys for text in texts(value.get(key))]
    if isinstance(value, list):
        return [text for item in value for text in texts(item)]
    return [value] if isinstance(value, str) else []


class Provider(Model):
    """Gives its `replies` in order: a text, a `Call`, a list of those, or a `Refusal`."""

    def __init__(self):
        super().__init__(self._answer)
        self.replies, self.billed = deque(), []
        self._numbers, self._led_to = count(), {}

    @property
    def read(self):
        """The text of each request."""
        return ["\n".join(texts(request.body)) for request in self.requests]

    def _answer(self, request):
        body, is_claude = request.body, "messages" in request.body
        try:
            check_messages(body) if is_claude else check_items(body, self._led_to)
        except Refused as refused:
            return Refusal(str(refused))
        if isinstance(reply := self.replies.popleft(), Refusal):
            return reply
        said, sent = reply if isinstance(reply, list) else [reply], len("".join(texts(body))) // 4 + 8
        self.billed.append((body["model"], sent, 5, 3))
        whole = (self._message if is_claude else self._response)(body, said, sent, next(self._numbers))
        if not body.get("stream"):
            return whole
        events = enumerate(message_events(whole) if is_claude else response_events(whole))
        numbered = (event if is_claude else event | {"sequence_number": n} for n, event in events)
        return "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in numbered).encode()

    def _message(self, body, said, sent, number):
        blocks = [
            {"type": "thinking", "thinking": f"Thought {number}", "signature": seal(body, turns_of(body))}
        ]
        blocks += [
            {"type": "tool_use", "id": one.id, "name": one.name, "input": one.arguments}
            if isinstance(one, Call)
            else {"type": "text", "text": one}
            for one in said
        ]
        return {
            "id": f"msg_{number}",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": blocks,
            "stop_reason": "tool_use" if isinstance(said[-1], Call) else "end_turn",
            "usage": {"input_tokens": sent - 3, "cache_read_input_tokens": 3, "output_tokens": 5},
        }

    def _response(self, body, said, sent, number):
        name, summary = f"rs_{number}", [{"type": "summary_text", "text": f"Thought {number}"}]
        items = [{"type": "reasoning", "id": name, "summary": summary, "encrypted_content": f"sealed {name}"}]
        for index, one in enumerate(said):
            if isinstance(one, Call):
                item = {"type": "function_call", "id": f"fc_{number}_{index}", "call_id": one.id}
                item |= {"name": one.name, "arguments": json.dumps(one.arguments)}
            else:
                item = {"type": "message", "id": f"msg_{number}_{index}", "role": "assistant"}
                item |= {"content": [{"type": "output_text", "text": one, "annotations": []}]}
            items.append(item | {"status": "completed"})
        self._led_to[name] = items[1]["id"]
        usage = {"input_tokens": sent, "output_tokens": 5, "total_tokens": sent + 5}
        usage["input_tokens_details"] = {"cached_tokens": 3, "cache_write_tokens": 0}
        usage["output_tokens_details"] = {"reasoning_tokens": 1}
        head = {"id": f"resp_{number}", "object": "response", "created_at": 1, "status": "completed"}
        choices = {"tools": [], "tool_choice": "auto", "parallel_tool_calls": True}
        return head | choices | {"model": body["model"], "output": items, "usage": usage}


def message_events(whole):
    yield {"type": "message_start", "message": whole | {"content": [], "stop_reason": None}}
    for index, block in enumerate(whole["content"]):
        if block["type"] == "tool_use":
            start = block | {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        else:
            start = dict.fromkeys(block, "") | {"type": block["type"]}
            deltas = [{"type": f"{key}_delta", key: block[key]} for key in block if key != "type"]
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": whole["stop_reason"]}, "usage": whole["usage"]}
    yield {"type": "message_stop"}


def item_event(kind, **data):
    return {"type": f"response.{kind}", **data}


def response_events(whole):
    yield {
        "type": "response.created",
        "response": whole | {"output": [], "usage": None, "status": "in_progress"},
    }
    for index, item in enumerate(whole["output"]):
        event = partial(item_event, output_index=index, item_id=item["id"])
        empty = {key: type(item[key])() for key in item.keys() & {"content", "summary", "arguments"}}
        start = {key: value for key, value in (item | empty).items() if key != "encrypted_content"}
        yield event("output_item.added", item=start)
        for part in item.get("summary", ()):
            yield event("reasoning_summary_part.added", summary_index=0, part=part | {"text": ""})
            yield event("reasoning_summary_text.delta", summary_index=0, delta=part["text"])
        for part in item.get("content", ()):
            yield event("content_part.added", content_index=0, part=part | {"text": ""})
            yield event("output_text.delta", content_index=0, delta=part["text"], logprobs=[])
            yield event("output_text.done", content_index=0, text=part["text"], logprobs=[])
        if "arguments" in item:
            yield event("function_call_arguments.delta", delta=item["arguments"])
        yield event("output_item.done", item=item)
    yield {"type": "response.completed", "response": whole}
