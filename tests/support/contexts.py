"""What every context must satisfy, checked without evolve's own code."""

import json
import re


def ruler(messages):
    total = 0
    for message in messages:
        text = text_of([message]) + "".join(c["function"]["name"] for c in message.get("tool_calls", []))
        total += 4 + (len(text) + 3 * len(re.findall("[\u4e00-\u9fff]", text))) / 4
    return total


def text_of(messages):
    texts = []
    for message in messages:
        content = message["content"] or ""
        texts += [content] if isinstance(content, str) else [part.get("text", "") for part in content]
        texts += [call["function"]["arguments"] for call in message.get("tool_calls", [])]
    return "\n".join(filter(None, texts))


def assert_acceptable(messages, budget):
    assert ruler(messages) <= budget
    awaited, used = [], set()
    for message in messages:
        if message["role"] == "tool":
            assert awaited and message["tool_call_id"] == awaited.pop(0)
            continue
        assert not awaited
        assert message["content"] or message.get("tool_calls")
        for call in message.get("tool_calls", []):
            assert call["id"] not in used
            json.loads(call["function"]["arguments"])
            used.add(call["id"])
            awaited.append(call["id"])
    assert not awaited


def summary_ids(messages):
    return re.findall(r'<lcm_summary id="(sum_\w+)"', text_of(messages))
