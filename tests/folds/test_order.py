import pytest
from hypothesis import given

from evolve.events import START, Boundary, Message, Observation, Text, ToolCall
from evolve.folds.order import arrange
from evolve.folds.timeline import IDLE_MS, Timeline, conversation
from tests.support.histories import logs


def human(name, after, at=None):
    return Message(id=name, after=after, at=at, role="user", origin="human", blocks=(Text(name),))


def model(name, after, at=None, call=None, response=None):
    block = ToolCall(call, "bash", "{}") if call else Text(name)
    return Message(
        id=name, after=after, at=at, role="assistant", origin="model", blocks=(block,), response=response
    )


def result(name, after, call):
    return Message(id=name, after=after, role="tool", origin="tool", call_id=call, blocks=(Text(name),))


def names(events, **options):
    return " ".join(message.id for message in conversation(events, **options))


def test_a_gap_filled_late_takes_its_place():
    arrived = [human("a", None), model("b", "a"), model("e", "d"), human("f", "e"), human("d", "b")]
    assert names(arrived) == "a b d e f"


def test_an_earlier_stretch_with_no_link_is_placed_by_time():
    assert names([human("c", "lost", 30), model("d", "c", 40), human("a", None, 10)]) == "a c d"


def test_a_rewind_abandons_a_branch_and_keeps_it():
    arrived = [human("a", None), model("b", "a"), human("c", "b"), model("d", "c"), human("e", "b")]
    assert (names(arrived), names(arrived, everything=True)) == ("a b e", "a b c d e")
    assert names([*arrived, human("f", "d")]) == "a b c d f"
    assert names([*arrived, human("g", START)]) == "g"


def test_parallel_calls_fork_the_chain_and_abandon_nothing():
    arrived = [human("a", None), model("b", "a", call="1", response="r"), result("c", "b", "1")]
    arrived += [model("d", "b", call="2", response="r"), result("e", "d", "2"), model("f", "c")]
    assert names(arrived) == "a b c e f"
    assert [call.call_id for call in conversation(arrived)[1].calls] == ["1", "2"]


def test_a_ring_of_predecessors_loses_nothing():
    assert names([human("a", "b"), human("b", "a"), human("c", "c")], everything=True) == "a b c"


def test_what_a_hook_saw_joins_the_right_occurrence_of_a_call_id():
    arrived = [Observation(id="o", call_id="1", occurrence=1, exit_code=2, text="whole")]
    arrived += [
        model("a", None, call="1"),
        result("b", "a", "1"),
        model("c", "b", call="1"),
        result("d", "c", "1"),
    ]
    results = [
        (message.text, message.exit_code) for message in conversation(arrived) if message.role == "tool"
    ]
    assert results == [("b", None), ("whole", 2)]


def test_a_reused_call_id_is_answered_at_its_latest_call():
    timeline = Timeline()
    moments = [
        timeline.add(e)
        for e in (model("a", None, call="1"), model("b", "a", call="1"), result("c", "b", "1"))
    ]
    assert moments[-1].result.call.event_id == "b"


@pytest.mark.parametrize(
    ("between", "gap", "task", "talk"),
    [(None, 1, 0, 0), (None, IDLE_MS, 1, 0), ("interrupt", 1, 0, 0), ("new", 1, 1, 0), ("reset", 1, 1, 1)],
)
def test_what_ends_a_task_or_a_conversation(between, gap, task, talk):
    timeline = Timeline()
    timeline.add(human("a", None, 0))
    if between:
        timeline.add(Boundary(id="x", reason=between))
    moment = timeline.add(human("b", "a", gap))
    assert (moment.seq, moment.turn, moment.task, moment.conversation) == (1, 2, task, talk)


@given(logs())
def test_an_event_that_continues_the_thread_goes_last_and_changes_nothing_before_it(arrived):
    before, after = arrange(arrived[:-1]), arrange(arrived)
    list((timeline := Timeline()).walk(before))
    assert sorted(event.id for event in after.events) == sorted(event.id for event in arrived)
    if timeline.continued_by(arrived[-1]):
        assert after.events == [*before.events, arrived[-1]]
        assert after.abandoned == before.abandoned
