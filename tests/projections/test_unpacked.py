"""A search over text that was kept in memory answers like one that reads the tables."""

import pytest
from msgspec import structs

import evolve
from evolve.bench.speed import synthetic
from evolve.events import Summary
from evolve.log.log import Log
from evolve.projections.build.projector import Projector
from evolve.projections.search import unpacked
from evolve.projections.search.finding import search
from evolve.recall.history import Query
from evolve.settings import Settings
from tests.support.chats import assistant, user

QUERIES = [
    Query("timeout|缓存|walrus"),
    Query("pytest lib", limit=5),
    Query("database migration walrus", "full_text"),
    Query("缓存 walrus", "full_text", sort="recency", scope="messages"),
    Query("error", "full_text", session="b"),
    Query("error", scope="summaries"),
    Query("error", "full_text", limit=3),
]


@pytest.fixture
def memory(monkeypatch):
    monkeypatch.setattr(unpacked, "_BLOCK", 16)
    monkeypatch.setattr(unpacked, "_BYTES", range(1, 10**9))
    monkeypatch.setattr(unpacked, "_kept", None)
    with evolve.open(evolution={"enabled": False}, budget=4000) as memory:
        for seed, id in enumerate("ab"):
            session = memory.session(id)
            for chat in synthetic.messages(60, seed):
                session.append(chat)
            session.context()
        yield memory


def agreed(home, queries=QUERIES):
    with Projector(Log(home), Settings()).reading() as connection:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(unpacked, "_BYTES", range(0))
            streamed = [search(connection, query, None) for query in queries]
        assert [search(connection, query, None) for query in queries] == streamed
    assert len(unpacked._kept.messages)
    return streamed


def test_kept_text_follows_the_tables(memory, home):
    assert all(hits.total for hits in agreed(home))
    for number, id in enumerate("abab", 1):
        memory.session(id).append(user("A walrus.") if number < 3 else assistant("The walrus again."))
        assert agreed(home, [Query("walrus", scope="messages"), QUERIES[2]])[0].total == number


def test_a_reworded_summary_is_found(memory, home):
    agreed(home, QUERIES[:1])
    old = next(event for event in Log(home).read("a") if isinstance(event, Summary))
    Log(home).append("a", [structs.replace(old, id="reworded", at=old.at + 1, text="A walrus.")])
    assert [hit.id for hit in agreed(home, [Query("walrus")])[0].best] == [old.summary_id]


def test_a_new_turn_unpacks_only_the_end(memory, home, monkeypatch):
    agreed(home, QUERIES[:1])
    firsts, documents = [], unpacked.Scope.documents
    monkeypatch.setattr(
        unpacked.Scope, "documents", lambda s, first=0: firsts.append(first) or documents(s, first)
    )
    memory.session("b").append(user("A walrus."))
    agreed(home, QUERIES[:1])
    assert max(firsts) >= 96


def test_what_was_forgotten_is_not_found_in_memory(memory, home, cli):
    memory.session("a").append(user("A walrus."))
    assert agreed(home, [Query("walrus")])[0].total == 1
    memory.close()
    cli("forget", "a", "--yes")
    assert agreed(home, [Query("walrus")])[0].total == 0


@pytest.mark.parametrize("text", ["İstanbul", "ÉCOLE Ärger", "ΟΔΟΣ", "Привет МИР", "RETRY_LIMIT"])
def test_ranked_search_ignores_case_in_any_script(memory, home, text):
    memory.session("a").append(user(f"It says {text} there."))
    queries = [Query(f'"{spelling}"', "full_text") for spelling in (text, text.lower())]
    assert [hits.total for hits in agreed(home, queries)] == [1, 1]


def test_a_short_list_is_the_start_of_a_long_one(memory, home):
    short, long = agreed(home, [Query("the error file", "full_text", limit=limit) for limit in (4, 500)])
    assert (short.best, short.total) == (long.best[:4], long.total)
