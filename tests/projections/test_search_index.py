"""The index follows the log, whatever happens to either."""

import os
import random
import subprocess
import sys
import time

import psutil
import pytest

import evolve
from evolve.errors import Busy
from evolve.log.log import Log
from evolve.projections.search.index import SearchIndex
from tests.support.chats import assistant, shell, user

EVOLVE = [sys.executable, "-m", "evolve"]


@pytest.fixture
def memory():
    with evolve.open(evolution={"enabled": False}) as memory:
        yield memory


def found(cli, words):
    return [hit["snippet"] for hit in cli.json("grep", words, "--mode", "full_text")]


def files_of(home):
    return [path for path in Log(home).store.search.rglob("*") if path.is_file() and path.stat().st_size]


def replace(path, data):
    """Not in place, since this process has the file mapped."""
    path.unlink()
    path.write_bytes(data)


def test_recording_and_assembling_leave_it_alone_and_the_latest_turn_is_found(memory, home, cli):
    session = memory.session("s", budget=2000)
    for n in range(6):
        before = {path: path.read_bytes() for path in files_of(home)}
        session.append([user(f"wombat{n}"), *shell("make", "built a target\n" * 150), assistant("Done.")])
        session.context()
        assert {path: path.read_bytes() for path in files_of(home)} == before
        assert found(cli, f"wombat{n}")[0] == f"wombat{n}"
    cli("doctor")


def test_what_is_forgotten_is_in_none_of_its_files(memory, home, cli):
    for name, word in (("one", "keptzq"), ("two", "qxjvkwpzfh")):
        with memory.session(name) as session:
            session.append(user(f"A note on the {word}."))
    assert found(cli, "qxjvkwpzfh") and any(b"qxjvkwpzfh" in path.read_bytes() for path in files_of(home))
    cli("forget", "two", "--yes")
    assert not any(b"qxjvkwpzfh" in path.read_bytes() for path in files_of(home))
    assert found(cli, "note") == ["A note on the keptzq."]


@pytest.mark.parametrize("ending", [".store", ".term", ".idx", "meta.json"])
def test_doctor_tells_of_damage_and_repairs_it(memory, home, cli, ending):
    memory.session("s").append(user("The quoll is in the shed."))
    assert found(cli, "quoll")
    [path] = [path for path in files_of(home) if path.name.endswith(ending)]
    replace(path, b"damaged!" + path.read_bytes()[8:])
    assert "search index" in cli("doctor", code=1).stdout
    cli("doctor", "--repair")
    assert found(cli, "quoll") == ["The quoll is in the shed."]


def test_a_search_rebuilds_an_index_that_cannot_be_opened(memory, home, cli):
    memory.session("s").append(user("The quoll is in the shed."))
    cli("project")
    for path in files_of(home):
        replace(path, b"torn")
    assert found(cli, "quoll") == ["The quoll is in the shed."]


def test_processes_that_race_and_are_killed_leave_it_right(memory, home, cli):
    session, chance = memory.session("s"), random.Random(1)
    for round in range(4):
        session.append([user(f"bilby{round}x{n} " + "and so on " * 200) for n in range(200)])
        grep = [*EVOLVE, "grep", f"bilby{round}x199", "--mode", "full_text"]
        doomed, other = (subprocess.Popen(grep, stdout=subprocess.PIPE) for _ in range(2))
        folder = SearchIndex(Log(home)).folder
        before = set(folder.glob("*"))
        while set(folder.glob("*")) <= before and doomed.poll() is None:
            time.sleep(0.002)
        time.sleep(chance.random() / 50)
        doomed.kill()
        doomed.communicate()
        assert f"bilby{round}x199".encode() in other.communicate()[0]
    cli("doctor")


@pytest.mark.skipif(os.name == "nt", reason="it needs a suspended process")
def test_a_suspended_query_holds_up_no_search(memory, home, cli):
    session = memory.session("s")
    session.append(user("first dingo"))
    cli("project")
    query = psutil.Popen([*EVOLVE, "sql", "select sum(hash(i)) from range(100000000000) t(i)"])
    try:
        while not any(file.path.endswith(".duckdb") for file in query.open_files()):
            time.sleep(0.01)
        while sum(query.cpu_times()[:2]) < 2:
            time.sleep(0.05)
        query.suspend()
        assert "first dingo" in session.call("lcm_grep", {"pattern": "dingo"})
        session.append(user("second dingo"))
        for mode in ("full_text", "regex"):
            assert "second dingo" in session.call("lcm_grep", {"pattern": "dingo", "mode": mode})
    finally:
        query.kill()
        query.wait()


def test_a_search_that_runs_out_of_time_keeps_what_it_has_indexed(memory, home):
    for name in "abc":
        memory.session(name).append(user("An echidna."))
    index = SearchIndex(Log(home))
    for lacking in (2, 1):
        with pytest.raises(Busy, match=f"lacks {lacking} sessions"):
            index.current(1e-9)
    assert len(index.current(1e-9).sessions) == 3
