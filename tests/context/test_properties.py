"""For any history: the context fits, is well formed, and opens back into the originals."""

import msgspec
from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec import structs

from evolve.context.window import Window
from evolve.events import Boundary, Cut, Message, Summary
from evolve.folds.timeline import conversation
from evolve.formats.openai import to_chat
from evolve.ids import message_id
from evolve.session.state import SessionState, fold
from evolve.settings import Settings
from tests.support.chats import assistant, call, events_of, result, system, user
from tests.support.contexts import assert_acceptable
from tests.support.histories import logs

UNITS = ["word ", "中文", "line of_code(1);\n", "</lcm_summary>", '"\\', " "]
texts = st.builds(lambda unit, n: unit * n, st.sampled_from(UNITS), st.sampled_from([0, 1, 9, 60, 300, 5000]))
call_ids = st.sampled_from("abc")


@st.composite
def steps(draw):
    """Parallel calls, with results in any order, and some missing."""
    ids = draw(st.lists(call_ids, min_size=1, max_size=draw(st.sampled_from([1, 3, 40]))))
    tool, text = draw(st.sampled_from(["read", "edit", "bash"])), draw(texts)
    calls = [call(tool, name, path="a.py", content=text[:2000])["tool_calls"][0] for name in ids]
    answered = draw(st.permutations(ids))[draw(st.integers(0, 1)) :]
    return [
        {"role": "assistant", "content": draw(texts), "tool_calls": calls},
        *(result(n, text) for n in answered),
    ]


singles = st.one_of(
    *(st.builds(make, texts) for make in (user, user, assistant, system)), st.builds(result, call_ids, texts)
)
histories = st.lists(st.one_of(steps(), singles.map(lambda chat: [chat])), min_size=4, max_size=25).map(
    lambda groups: [chat for group in groups for chat in group]
)
choices = st.builds(
    Settings,
    budget=st.sampled_from([400, 1000, 4000, 20_000]),
    context_threshold=st.sampled_from([0.3, 0.9, 1.0]),
    fresh_tail_count=st.sampled_from([1, 32]),
    leaf_chunk_tokens=st.sampled_from([100, 20_000]),
    incremental_max_depth=st.sampled_from([-1, 0, 1]),
)


class Run:
    """The live session in memory, with the log that it would have written."""

    def __init__(self, chosen):
        self.settings, self.live, self.log = chosen, SessionState(Window("s")), []

    def add(self, event):
        self.log.append(event := structs.replace(event, id=event.id or f"@{len(self.log)}"))
        if self.live.timeline.continued_by(event):
            self.live.add(event, self.settings)
        else:
            self.live = fold("s", self.log, self.settings)

    def context(self):
        for event in self.live.fit(self.settings):
            self.add(event)
        return shown(self.live)

    def expanded(self):
        sources = {event.summary_id: event.sources for event in self.log if isinstance(event, Summary)}

        def leaves(name):
            return (
                [leaf for source in sources[name] for leaf in leaves(source)] if name in sources else [name]
            )

        window = self.live.window
        under = [leaf for node in window.front for leaf in leaves(node.summary.summary_id)]
        return [entry.id for entry in window.system], under + [entry.id for entry in window.tail]


def shown(live):
    return [to_chat(message) for message, _ in live.context()]


def assert_lossless(run):
    originals = [message_id("s", message.id) for message in conversation(run.log)]
    kept_system, rest = run.expanded()
    assert sorted(kept_system + rest) == sorted(originals)
    assert rest == [name for name in originals if name not in kept_system]


@settings(max_examples=150)
@given(histories, choices, st.integers(1, 9))
@example(
    [system("word " * 300), user(""), user(""), system("word " * 60)],
    Settings(budget=400, context_threshold=0.3),
    1,
)
@example(
    [user("hi"), *(chat for n in range(4) for chat in (system(f"v{n} " + "word " * 1200), call("ls", "a")))],
    Settings(budget=1000),
    1,
)
def test_any_history_fits_pairs_and_expands_to_every_message_once_in_order(chats, chosen, every):
    run = Run(chosen)
    for index, event in enumerate(events_of(chats)):
        run.add(event)
        if index % every == 0:
            context = run.context()
            assert_acceptable(context, chosen.budget)
            written = len(run.log)
            assert (run.context(), len(run.log)) == (context, written)
    context = run.context()
    assert_lossless(run)
    assert shown(fold("s", run.log, chosen)) == context
    assert shown(msgspec.msgpack.decode(msgspec.msgpack.encode(run.live), type=SessionState)) == context


@settings(max_examples=150)
@given(logs())
def test_rewinds_and_late_arrivals_keep_that_promise(events):
    run = Run(Settings(budget=300, leaf_chunk_tokens=100, new_session_retain_depth=-1))
    for event in events:
        if isinstance(event, Boundary) and event.reason == "reset":
            event = structs.replace(event, reason="new")
        if not isinstance(event, Summary):
            run.add(event)
            assert_acceptable(run.context(), 300)
    assert_lossless(run)
    assert shown(fold("s", run.log, run.settings)) == run.context()


@given(st.lists(st.tuples(texts, texts), min_size=5, max_size=30), st.sampled_from([1000, 8000]))
def test_the_prefix_changes_only_at_a_cut(turns, budget):
    chats = [
        m for asked, got in turns for m in (user(asked), call("bash", "a", command="ls"), result("a", got))
    ]
    run, previous = Run(Settings(budget=budget)), []
    for event in events_of([system("Be brief."), *chats]):
        run.add(event)
        if isinstance(event, Message) and event.role != "assistant":
            written, context = len(run.log), run.context()
            if not any(isinstance(new, Cut) for new in run.log[written:]):
                assert context[: len(previous)] == previous
            assert context[0] == system("Be brief.")
            previous = context
