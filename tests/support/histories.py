"""Hypothesis strategies for sessions as hosts really deliver them."""

import json

from hypothesis import strategies as st

from evolve.events import (
    START,
    Boundary,
    Correction,
    Message,
    Observation,
    SessionStarted,
    Summary,
    Text,
    ToolCall,
    Usage,
)
from evolve.ids import message_id

SAID = ["Fix the login test please", "No, use pnpm instead of npm in this repo", "yes", "不对，请用 pnpm"]
COMMANDS = ["npm install", "pnpm install", "pytest -q"]
OUTPUTS = ["ok", "npm error code EUNSUPPORTEDPROTOCOL\n[exit code: 1]", "FAILED test_a\n[exit code: 1]", ""]
KINDS = ["human", "human", "step", "step", "step", "loop", "reply", "parts", "open", "late", "rewind"]
KINDS += ["boundary", "usage", "summary", "correction", "observation", "harness"]


@st.composite
def logs(draw, session="s"):
    """Events in order of arrival: with parts, repeated call ids, rewinds, and gaps that are filled late."""
    events, nodes, clock = [SessionStarted(id=START, host="test", project="shop")], [], 1_700_000_000_000

    def add(kind, **fields):
        nonlocal clock
        clock += draw(st.sampled_from([0, 1000, 1000, 1000, 3_600_000]))
        if kind in (Message, Boundary):
            fields.setdefault("after", nodes[-1] if nodes else None)
            nodes.append(f"e{len(events)}")
        events.append(kind(id=f"e{len(events)}", at=clock, **fields))

    def say(role, origin, *texts, **fields):
        add(Message, role=role, origin=origin, blocks=tuple(map(Text, texts)), **fields)

    def call(call_id, command, **fields):
        block = ToolCall(call_id, "bash", json.dumps({"command": command}))
        add(Message, role="assistant", origin="model", blocks=(block,), **fields)

    for kind in draw(st.lists(st.sampled_from(KINDS), max_size=14)):
        call_id, command = draw(st.sampled_from("ab")), draw(st.sampled_from(COMMANDS))
        output = draw(st.sampled_from(OUTPUTS))
        if kind in ("human", "rewind"):
            back = {"after": draw(st.sampled_from([START, *nodes]))} if kind == "rewind" else {}
            say("user", "human", draw(st.sampled_from(SAID)), **back)
        elif kind in ("step", "loop"):
            for _ in range(1 if kind == "step" else 5):
                call(call_id, command)
                say("tool", "tool", output, call_id=call_id)
        elif kind == "parts":
            response = f"r{len(events)}"
            call("a", command, response=response)
            first = nodes[-1]
            say("tool", "tool", output, call_id="a")
            call("b", command, response=response, after=first)
            say("tool", "tool", output, call_id="b")
        elif kind == "open":
            call(call_id, command)
        elif kind == "late":
            say("tool", "tool", output, call_id=call_id)
        elif kind in ("reply", "harness"):
            say(*(("assistant", "model") if kind == "reply" else ("user", "harness")), "Done.")
        elif kind == "boundary":
            add(Boundary, reason=draw(st.sampled_from(["new", "reset", "close", "interrupt"])))
        elif kind == "usage":
            add(Usage, input_tokens=len(events))
        elif kind == "correction":
            add(Correction, text=SAID[1])
        elif kind == "observation":
            add(Observation, call_id=call_id, exit_code=3)
        elif nodes:
            sources = (message_id(session, nodes[0]),)
            add(Summary, summary_id=f"sum_{session}", depth=0, sources=sources, text=f"take {len(events)}")

    if len(events) > 3 and draw(st.booleans()):
        start = draw(st.integers(1, len(events) - 2))
        gap = slice(start, start + draw(st.integers(1, 3)))
        late = events[gap]
        del events[gap]
        events += late
    return events


def pieces(draw, items):
    """The list, split at a few places."""
    cuts = sorted(draw(st.sets(st.integers(0, len(items)), max_size=3)))
    return [items[a:b] for a, b in zip([0, *cuts], [*cuts, len(items)], strict=True)]
