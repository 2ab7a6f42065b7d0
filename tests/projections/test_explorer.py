"""The explorer shows what the model is sent, whether it resumes from a snapshot or folds the whole log."""

import json
from itertools import pairwise
from random import Random

import msgspec
import pytest
from hypothesis import given, settings

import evolve
from evolve.errors import NotFound
from evolve.events import Summary
from evolve.log.log import Log
from evolve.memory import Memory
from evolve.projections.build.projector import Projector
from evolve.projections.views import explorer
from evolve.projections.views.dag import spans
from evolve.projections.views.milestones import milestones
from evolve.projections.views.sizes import sizes
from evolve.session.state import fold
from evolve.settings import Settings
from tests.support.chats import assistant, call, events_of, result, shell, system, user
from tests.support.histories import logs
from tests.support.living import INSTALL, loop, play, record, teach
from tests.support.pages import LOG, SESSION, worked

STEPS = {
    "ask": lambda session, n: play(session, user(f"{INSTALL} {n}")),
    "talk": lambda session, n: play(session, assistant(" ".join(f"word{n}x{k}" for k in range(250)))),
    "read": lambda session, n: play(session, shell(f"cat {n}.log", LOG)),
    "loop": lambda session, n: play(session, loop(3)),
    "unanswered": lambda session, n: play(session, call("bash", f"c{n}", command="ls")),
    "stray": lambda session, n: play(session, result("nobody", "late")),
    "system": lambda session, n: play(session, system(f"Rule {n % 2}. " * 60)),
    "new": lambda session, n: session.new(),
    "reset": lambda session, n: session.reset(),
}


def assert_as_folded(home, name):
    log = Log(home)
    whole = [size for _, size in fold(name, log.read(name), Settings()).context()]
    context = explorer.context_of(log, name, Settings())
    assert [part.tokens for part in context.parts] == whole
    assert context.tokens == sum(whole) == sum(context.by_kind.values())
    return context


def test_a_live_session_is_shown_as_it_is_sent(home, cli):
    worked()
    stamps = Log(home).sessions()
    context = assert_as_folded(home, SESSION)
    assert context.cuts > 2 and {"system", "summary", "user", "assistant", "tool"} <= context.by_kind.keys()
    assert Log(home).sessions() == stamps
    stored = {
        name for (name,) in cli.sql("select message_id from messages union select summary_id from summaries")
    }
    assert {part.id for part in context.parts if part.id} <= stored
    assert json.loads(msgspec.json.encode(context))["parts"][0]["text"] == "Be brief."


def test_any_live_session_is_shown_as_it_is_sent(home, monkeypatch):
    teach()
    monkeypatch.setattr(Memory, "task_ended", lambda *_: None)  # or each /new would project
    random, names = Random(1), [f"s{number}" for number in range(16)]
    with evolve.open() as memory:
        for name in names:
            session = memory.session(name, project="shop", budget=1500)
            for number, step in enumerate(["ask", *random.choices([*STEPS, "talk", "talk", "ask"], k=25)]):
                STEPS[step](session, number)
            session.flush()
        contexts = [assert_as_folded(home, name) for name in names]
    assert any({"summary", "injection"} <= context.by_kind.keys() for context in contexts)


@settings(max_examples=8)
@given(logs())
def test_any_short_session_is_shown_as_it_folds(home, events):
    name = f"s{len(Log(home).sessions())}"
    Log(home).append(name, events)
    assert_as_folded(home, name)


def test_a_summary_that_was_reworded_after_its_cut_is_shown_as_it_was(home):
    worked(turns=12)
    before = assert_as_folded(home, SESSION)
    summaries = [event for event in Log(home).read(SESSION) if isinstance(event, Summary)]
    Log(home).append(SESSION, [msgspec.structs.replace(summaries[-1], id="again", text="Reworded.")])
    assert assert_as_folded(home, SESSION) == before


def test_a_rewind_past_a_cut_brings_the_originals_back(home, cli):
    chats = [chat for n in range(9) for chat in (user(f"Ask {n}"), assistant(f"word{n} " * 400))]
    events = events_of([*chats, user("Another way")])
    Log(home).append("s", events[:-1])
    cli("compact", "--budget", 2000)
    assert "summary" in assert_as_folded(home, "s").by_kind
    Log(home).append("s", [msgspec.structs.replace(events[-1], after="#3")])
    context = assert_as_folded(home, "s")
    assert (context.cuts, len(context.parts)) == (0, 5)


def test_a_long_uncompacted_session_is_counted_and_not_all_listed(home, monkeypatch):
    record(home, "s", system("Be brief."), [[user(f"Ask {n}"), shell(f"ls {n}", "a b")] for n in range(100)])
    whole = assert_as_folded(home, "s")
    monkeypatch.setattr(explorer, "MOST_LISTED", 10)
    explorer._context.cache_clear()
    some = explorer.context_of(Log(home), "s", Settings())
    assert some.by_kind == whole.by_kind and len(some.parts) <= 11
    assert len(some.parts) + some.unlisted == 301


def test_an_unknown_session_is_named(home):
    with pytest.raises(NotFound, match="nope"):
        explorer.context_of(Log(home), "nope", Settings())


def drawn(home, name):
    with Projector(Log(home), Settings()).reading() as tables:
        return sizes(tables, name, milestones(tables, name), spans(tables, name), Settings()).logged


def test_the_chart_falls_at_each_cut(home):
    worked()
    points, context = drawn(home, SESSION), explorer.context_of(Log(home), SESSION, Settings())
    assert sum(after < before for (_, before), (_, after) in pairwise(points)) >= context.cuts - 1
    assert points[-1][1] == pytest.approx(context.tokens, rel=0.15)


def test_the_chart_of_a_long_session_has_few_points_and_keeps_its_peak(home, cli):
    record(home, "s", [[user(f"Ask {n}"), assistant("Done.")] for n in range(2000)])
    cli("compact", "--budget", 4000)
    points = drawn(home, "s")
    assert len(points) <= 900 and points[-1][1] < 4000
    assert (
        max(points, key=lambda point: point[1])
        == cli.sql("select max(seq), sum(tokens) from messages where seq < 3999")[0]
    )
