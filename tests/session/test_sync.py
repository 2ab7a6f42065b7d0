"""`Session.sync`, for a loop that keeps its own list."""

from copy import deepcopy
from itertools import count

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import evolve
from evolve.formats import dialects
from tests.support.chats import assistant, call, result, system, user
from tests.support.contexts import summary_ids
from tests.support.dialects import STEPS, conversations, unmarked

NAMES = (f"s{number}" for number in count())
STORED = "select text, abandoned from messages order by seq"


@pytest.fixture
def memory():
    with evolve.open(evolution={"enabled": False}, recipe="baseline") as memory:
        yield memory


def gist(messages):
    """Less what a rewrite may leave as it was first stored."""
    return [(m.role, m.text, m.call_id, len(m.calls)) for m in dialects.read(messages, "openai").pieces]


@pytest.mark.parametrize("dialect", STEPS)
@settings(max_examples=40, phases=[Phase.generate])
@given(data=st.data())
def test_after_any_rewrite_the_context_is_that_of_the_list(memory, dialect, data):
    session, history = memory.session(name := next(NAMES), dialect=dialect), []
    for _ in range(3):
        more = data.draw(conversations(dialect))
        history = history[: data.draw(st.integers(0, len(history)))] + more[: data.draw(st.integers(0, 9))]
        if data.draw(st.booleans()):
            session = memory.session(name, dialect=dialect)
        session.sync(history)
        (fresh := memory.session(next(NAMES), dialect=dialect)).append(history)
        plain = unmarked if dialect == "anthropic" else list
        ours, theirs = (
            [m for m in gist(plain(s.context())) if m[0] != "system" and "lcm_tool_output" not in m[1]]
            for s in (session, fresh)
        )
        assert ours == theirs


def test_a_change_in_place_is_a_branch_from_its_step(memory, cli):
    history = [user("Go"), call("bash", "c"), result("c", "old"), assistant("Done")]
    (session := memory.session("s")).sync(history)
    history[2]["content"] = "new"
    session.sync(history)
    session.sync(history)
    assert session.context() == history
    assert cli.sql(STORED) == [
        ("Go", False),
        *((t, True) for t in ("", "old", "Done")),
        *((t, False) for t in ("", "new", "Done")),
    ]


def test_only_what_is_new_is_read(memory, monkeypatch):
    session, history, read, seen = memory.session("s"), [user(f"m{n}") for n in range(50)], dialects.read, []
    session.sync(history)
    monkeypatch.setattr(dialects, "read", lambda given, *rest: seen.append(given) or read(given, *rest))
    monkeypatch.setattr(type(memory.log), "read", None)
    session.append(reply := assistant("Done"))
    session.sync([*deepcopy(history), reply, user("More")])
    assert seen == [reply, reply, user("More")] and len(session.context()) == 52


def test_a_list_need_not_hold_the_prompt_a_correction_or_what_came_before_a_reset(memory, cli):
    (session := memory.session("s")).append(system("Be brief."))
    session.sync([user("a"), assistant("b")])
    session.correct("c")
    session.sync([user("a"), assistant("b"), assistant("d")])
    session.reset()
    for history in ([user("a")], [user("a"), assistant("e")]):
        memory.session("s").sync(history)
    assert cli.sql(STORED) == [(text, False) for text in ("Be brief.", *"abcdae")]


def test_a_prompt_that_changes_does_not_repeat_the_conversation(memory, cli):
    session, said = memory.session("s"), []
    for day in ("Monday", "Tuesday", "Monday"):
        said += [user(day), assistant("Yes")]
        session.sync([system(f"It is {day}."), *said])
        assert session.context() == [system(f"It is {day}."), *said]
    assert len(cli.sql(STORED)) == 7


def test_a_list_may_go_on_from_the_context(memory, cli):
    session, messages = memory.session("s", budget=1500), []
    for n in range(30):
        session.sync([*messages, user(f"Question {n} " + "and so on " * 30), assistant(f"Answer {n}")])
        messages = session.context()
    assert summary_ids(messages) and [abandoned for _, abandoned in cli.sql(STORED)] == [False] * 60


def test_a_bad_item_stores_nothing(memory):
    session = memory.session("s")
    with pytest.raises(evolve.InvalidInput, match="role"):
        session.sync([user("a"), {"content": "b"}])
    assert session.context() == []
    session.sync([user("a")])
    assert session.context() == [user("a")]
