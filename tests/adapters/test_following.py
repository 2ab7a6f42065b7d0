"""What is new in a framework's list, whatever part of the conversation that holds."""

import pytest

import evolve
from evolve.adapters.relay import Relay
from evolve.formats import dialects
from tests.adapters.errands import said
from tests.support.chats import assistant, call, result, user

LONG = "It was a Friday, as the calendar of that year shows."
FIRST = [user("a"), call("look", "c1"), result("c1", "r1"), assistant("Done.")]
SECOND = [user("b"), call("look", "c2"), result("c2", "r2"), assistant(LONG)]
BOTH = ["a", "look", "r1", "Done.", "b", "look", "r2", LONG]


def follow(history):
    with evolve.open(evolution={"enabled": False}) as memory:
        Relay(memory.session("dates"), lambda item: dialects.read(item, "openai")).context(
            None, history, None
        )


@pytest.mark.parametrize(
    "history",
    [
        pytest.param([*FIRST, *SECOND], id="whole"),
        pytest.param([], id="none"),
        pytest.param(SECOND[2:], id="trimmed"),
        pytest.param([user("a"), assistant("Done."), user("b"), assistant(LONG)], id="without tools"),
        pytest.param([user("A summary"), user("b, reworded"), *SECOND[1:]], id="summarised"),
    ],
)
def test_only_what_follows_the_latest_known_reply_is_added(home, history):
    follow([*FIRST, *SECOND])
    for _ in range(2):
        follow([*history, user("a")])
    assert (said(home), said(home, abandoned=True)) == ([*BOTH, "a"], [])


def test_a_turn_that_was_missed_is_added_although_it_ends_in_the_same_words(home):
    follow(FIRST)
    follow([*FIRST, user("b"), assistant("Done."), user("c")])
    assert said(home) == [*BOTH[:5], "Done.", "c"]


@pytest.mark.parametrize(("then", "left"), [(user("b"), BOTH[5:]), (user("c"), BOTH[4:])])
def test_going_back_is_a_branch(home, then, left):
    follow([*FIRST, *SECOND])
    follow([*FIRST, then])
    assert (said(home), said(home, abandoned=True)) == ([*BOTH[:4], then["content"]], left)


@pytest.mark.parametrize("before", [[], FIRST])
def test_a_call_that_a_person_edited_takes_the_place_of_the_models(home, before):
    follow([*FIRST, *SECOND[:2]])
    follow([*before, user("b"), call("peek", "c2"), result("c2", "r2")])
    assert (said(home), said(home, abandoned=True)) == ([*BOTH[:5], "peek", "r2"], ["look"])


def test_a_history_from_before_a_reset_stays_out_of_the_context(home):
    follow(FIRST)
    with evolve.open() as memory:
        memory.session("dates").correct("No")
        memory.session("dates").reset()
        follow([*FIRST, user("No")])
        assert memory.session("dates").context() == [user("No")]
    assert said(home) == [*BOTH[:4], "No", "No"]


def test_a_long_run_is_not_read_again_at_each_step():
    history, seen = [user("a")], []
    for number in range(50):
        history += [call("look", f"c{number}"), result(f"c{number}", "r")]
    with evolve.open(evolution={"enabled": False}) as memory:
        relay = Relay(
            memory.session("dates"), lambda item: seen.append(item) or dialects.read(item, "openai")
        )
        relay.context(None, history[:-1], None)
        seen.clear()
        relay.context(None, history, None)
    assert seen == [history[0], history[-1], history[-2]]
