"""What the scripted model does in a run, and what the store must then hold."""

import calendar
import json

from evolve.events import Message, Usage
from evolve.folds.timeline import moments
from evolve.log.log import Log
from tests.support.model import Call

BUDGET = 3000
PROMPT = "Answer from the calendar."


def show_year(year: int) -> str:
    """The calendar of a year."""
    return calendar.calendar(year)


def look(year):
    return Call("show_year", {"year": year})


def errand(provider, year):
    """A question that takes more than the budget. Its answer is the same each time, as short ones are."""
    steps = [["Looking.", look(year), look(year + 1)], *(look(year + n) for n in range(2, 7))]
    provider.replies += [*steps, Call("lcm_grep", {"pattern": r"^ +1901$"}), "Done."]
    return f"What about {year}?"


def stored(home, *, abandoned=False):
    events = [m.event for m in moments(Log(home).read("dates")) if m.abandoned == abandoned]
    return [e for e in events if isinstance(e, Message)], [e for e in events if isinstance(e, Usage)]


def said(home, **options):
    """Each call by its tool, and the first line of each text."""
    messages, _ = stored(home, **options)
    lines = ([m.text.strip().split("\n")[0], *(call.tool for call in m.calls)] for m in messages)
    return [line for found in lines for line in found if line]


def assert_errands_done(provider, home, years):
    messages, usage = stored(home)
    expected = [PROMPT]
    for year in years:
        expected += [f"What about {year}?", "Looking.", "Done."]
    assert [m.text for m in messages if m.role != "tool" and m.text] == expected
    calls = {call.call_id: call for message in messages for call in message.calls}
    results = [(calls.pop(m.call_id), m.text) for m in messages if m.role == "tool"]
    assert not calls and len(results) == 8 * len(years) and stored(home, abandoned=True) == ([], [])
    for call, text in results:
        assert text == show_year(**json.loads(call.arguments)) if call.tool == "show_year" else "1901" in text
    assert [m.thinking for m in messages if m.thinking] == [f"Thought {n}" for n in range(8 * len(years))]
    assert [(u.model, u.input_tokens, u.output_tokens, u.cache_read_tokens) for u in usage] == provider.billed

    read, bodies = provider.read, [json.dumps(request.body) for request in provider.requests]
    assert len(read) == 8 * len(years) and not provider.replies
    assert all(text.count(PROMPT) == 1 and len(text) <= 4 * BUDGET for text in read)
    assert all({"lcm_grep", "lcm_expand", "show_year"} <= set(request.tools) for request in provider.requests)
    assert "<lcm_summary" in read[7] and show_year(1901) not in read[6]
    assert all("What about 1901?" in text for text in read[:9])
    assert " matches" in read[7]
    uncut = [n for n in range(len(read) - 1) if read[n + 1].startswith(read[n])]
    assert len(uncut) > 2 and all(f"Thought {n}" in bodies[n + 1] for n in uncut)
