"""A loop of your own on Anthropic's SDK: python with_anthropic.py "On which day did 1999 end?" """

import calendar
import sys

import anthropic

import evolve

MODEL = "claude-opus-5-5"
CALENDAR = {
    "name": "show_year",
    "description": "The calendar of a year.",
    "input_schema": {"type": "object", "properties": {"year": {"type": "integer"}}, "required": ["year"]},
}

client = anthropic.Anthropic()
with evolve.open() as memory, memory.session("dates", dialect="anthropic") as session:
    session.append({"role": "system", "content": "Answer from the calendar."}, id="prompt")
    session.append({"role": "user", "content": sys.argv[1]})
    while True:
        with client.messages.stream(
            model=MODEL,
            max_tokens=4096,
            system=session.system,
            messages=session.context(MODEL),
            tools=[CALENDAR, *session.tools],
        ) as stream:
            reply = stream.get_final_message()
        session.append(reply)
        results = []
        for call in (block for block in reply.content if block.type == "tool_use"):
            is_own = call.name == "show_year"
            text = calendar.calendar(call.input["year"]) if is_own else session.call(call.name, call.input)
            results.append({"type": "tool_result", "tool_use_id": call.id, "content": text})
        if not results:
            break
        session.append({"role": "user", "content": results})
print("".join(block.text for block in reply.content if block.type == "text"))
