"""Short ways to write OpenAI chat messages and the events that they become."""

import json
from itertools import count

from evolve.events import START, SessionStarted
from evolve.formats.openai import from_chat

_ids = count()


def system(text):
    return {"role": "system", "content": text}


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def call(tool, call_id, /, **arguments):
    function = {"name": tool, "arguments": json.dumps(arguments)}
    calls = [{"id": call_id, "type": "function", "function": function}]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def result(call_id, text):
    return {"role": "tool", "content": text, "tool_call_id": call_id}


def step(tool, output, /, **arguments):
    """A call and its result."""
    call_id = f"call_{next(_ids)}"
    return [call(tool, call_id, **arguments), result(call_id, output)]


def shell(command, output="", code=0):
    return step("bash", output + (f"\n[exit code: {code}]" if code else ""), command=command)


def events_of(chats, project="shop", start=1_760_000_000_000):
    """A session of these messages, a second apart."""
    events = [SessionStarted(id=START, at=start, host="test", project=project)]
    for index, chat in enumerate(chats):
        after = f"#{index - 1}" if index else None
        events.append(from_chat(chat, id=f"#{index}", after=after, at=start + 1000 * index))
    return events
