import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evolve.events import Message, Text
from evolve.log.log import Log
from evolve.log.sealing import seal
from evolve.projections.build import checkpoints
from evolve.projections.build.projector import Projector
from evolve.projections.sql import content_digest
from evolve.projections.tables import (
    TABLES,
    VIEWS,
    CorrectionRow,
    MessageRow,
    StuckSignalRow,
    ToolCallRow,
    UsageRow,
)
from evolve.settings import Settings
from tests.support.chats import assistant, call, events_of, result, shell, user
from tests.support.histories import logs, pieces

CHATS = [user("Run the tests"), *shell("pytest", "1 failed", code=1), assistant("One fails."), user("Fix it")]


def digest(log, rebuild=False):
    projector = Projector(log, Settings())
    assert not projector.catch_up(rebuild=rebuild).damaged
    with projector.reading() as connection:
        return content_digest(connection)


def update(log, saved):
    (only,) = checkpoints.updates(log, "s", "", saved, Settings())
    return only


@settings(max_examples=12)
@given(logs("a"), logs("b"), st.data())
def test_any_increments_any_sealing_and_a_rebuild_give_the_same_tables(first, second, data):
    with tempfile.TemporaryDirectory() as folder:
        stepwise, at_once = Log(Path(folder) / "stepwise"), Log(Path(folder) / "at-once")
        for session, events in (("a", first), ("b", second)):
            for piece in pieces(data.draw, events):
                stepwise.append(session, piece)
                if data.draw(st.booleans()):
                    seal(stepwise)
                Projector(stepwise, Settings()).catch_up()
        at_once.append("b", second)
        at_once.append("a", first)
        assert digest(stepwise) == digest(at_once) == digest(stepwise, rebuild=True)


@settings(max_examples=150)
@given(logs())
def test_catching_up_after_every_event_gives_the_rows_of_one_fold(events):
    """The same promise without DuckDB, which makes room for many more cases."""
    with tempfile.TemporaryDirectory() as folder:
        log, saved, rows = Log(Path(folder)), None, {}
        stream = log.stream("s")
        for event in events:
            stream.write([event])
            new = update(log, saved)
            saved = new.rows[-1].state
            for table in (MessageRow, ToolCallRow, UsageRow, CorrectionRow, StuckSignalRow):
                kept = [row for row in rows.get(table, []) if row.seq < (new.replaces[0] or -9)]
                rows[table] = kept + [row for row in new.rows if type(row) is table]
        whole = update(log, None).rows
        assert rows == {table: [row for row in whole if type(row) is table] for table in rows}


@settings(max_examples=10)
@given(logs("a"), st.integers(0, 1500))
def test_a_session_that_is_folded_in_pieces_gives_the_same_tables(events, size):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        log = Log(Path(folder))
        log.append("a", events)
        whole = digest(log)
        patch.setattr(checkpoints, "PIECE_BYTES", size)
        assert digest(log, rebuild=True) == whole


@settings(max_examples=15)
@given(logs("s"))
def test_learning_apart_gives_the_same_rows_and_checkpoint(events):
    def rows(saved=None):
        *others, checkpoint = update(log, saved).rows
        return others, checkpoint.state

    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        log = Log(Path(folder))
        log.append("s", events)
        whole, saved = rows()
        patch.setattr(checkpoints, "LONG_SESSION", 0)
        apart, saved_apart = rows()
        assert apart == whole
        log.append("s", [Message(id="more", role="user", origin="human", blocks=(Text("No, use pnpm."),))])
        assert rows(saved_apart)[0] == rows(saved)[0]


def test_events_are_the_logs_own_bytes_in_a_client_that_has_only_the_file(home, cli, tmp_path):
    odd = [*map(chr, range(0x100)), "\u2028", "\ufeff", "\uffff", "压缩 🙂", "\\u001b", '"', "</a>"]
    log = Log(home)
    log.append("s", events_of([*CHATS, user("message"), *(user(f"a {text} z") for text in odd)]))
    stored = [(record.data.decode(),) for record, _ in log.stream("s").scan()]
    cli("project")
    copy = shutil.copy(home / "evolve.duckdb", tmp_path / "copy.duckdb")
    shutil.rmtree(home)
    with duckdb.connect() as client:
        client.execute(f"attach '{copy}' as other (read_only)")
        assert client.execute("select data from other.events order by log_offset").fetchall() == stored
        twice = "select count(*) from other.internal.events where contains(data, 'Run the tests')"
        assert client.execute(twice).fetchone() == (0,)


def test_the_digest_sees_a_change_in_any_table(home, cli):
    Log(home).append("s", events_of(CHATS))
    cli("project")
    with duckdb.connect(home / "evolve.duckdb") as connection:
        digests = {content_digest(connection)}
        for table in TABLES:
            connection.execute(f"insert into {'internal.' * (table in VIEWS)}{table} default values")
            digests.add(content_digest(connection))
    assert len(digests) == len(TABLES) + 1


def test_catching_up_reads_only_the_latest_turn(home):
    log, events = Log(home), events_of([*CHATS * 50, assistant("Done.")])
    log.append("s", events[:-1])
    saved = update(log, None).rows[-1].state
    log.append("s", events[-1:])
    assert sum(type(row) is MessageRow for row in update(log, saved).rows) == 2


def test_calls_are_one_row_each_with_their_outcome(home, cli):
    chats = [user("Go"), call("bash", "x", command="true"), result("x", "fine")]
    chats += [
        call("bash", "x", command="false"),
        result("x", "[exit code: 1]"),
        call("bash", "x", command="hang"),
    ]
    Log(home).append("s", events_of(chats))
    assert cli.sql("select seq, command, result_seq, is_error, exit_code from tool_calls order by seq") == [
        (1, "true", 2, False, None),
        (3, "false", 4, True, 1),
        (5, "hang", None, False, None),
    ]


def test_the_tables_can_be_deleted_or_damaged(home, cli):
    Log(home).append("s", events_of(CHATS))
    expected = cli.json("project")["digest"]
    shutil.rmtree(home / "projections")
    assert cli.json("project")["digest"] == expected
    (home / "evolve.duckdb").write_bytes(b"not a database")
    assert cli.json("project")["digest"] == expected


def test_a_changed_threshold_projects_again(home, cli):
    Log(home).append(
        "s", events_of([user("Go"), *(m for _ in range(2) for m in shell("make", "boom", code=2))])
    )
    assert cli.sql("select count(*) from stuck_signals") == [(0,)]
    cli("config", "set", "stuck.repeats", "2")
    assert cli.sql("select count(*) from stuck_signals") == [(1,)]


def test_a_damaged_session_is_reported_and_the_others_are_projected(home, cli):
    log = Log(home)
    for session in ("bad", "good"):
        log.append(session, events_of(CHATS))
    cli("project")
    path = log.stream("bad").path
    path.write_bytes(path.read_bytes().replace(b"Run the", b"Ran the"))
    assert path.name in cli("project", code=1).stderr
    assert path.name in cli("project", "--rebuild", code=1).stderr
    assert path.name in cli("sql", "select 1").stderr
    assert cli.sql("select session_id from sessions") == [("good",)]


HOLDER = """
import sys, duckdb
connection = duckdb.connect(sys.argv[1], read_only=sys.argv[2] == "True")
print("open", flush=True)
sys.stdin.read()
print(connection.execute("select count(*) from messages").fetchone()[0])
"""


@contextmanager
def held_by_a_process(path, read_only):
    command = [sys.executable, "-c", HOLDER, path, str(read_only)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        assert holder.stdout.readline() == "open\n"
        yield
        assert int(holder.communicate()[0]) == len(CHATS)


@contextmanager
def held_here(path, read_only):
    with duckdb.connect(path, read_only=read_only) as connection:
        yield
        assert connection.execute("select count(*) from messages").fetchone() == (len(CHATS),)


@pytest.mark.parametrize("hold", [held_by_a_process, held_here])
@pytest.mark.parametrize("read_only", [True, False])
def test_holding_the_database_open_blocks_nothing(home, cli, hold, read_only):
    log = Log(home)
    log.append("s", events_of(CHATS))
    cli("project")
    with hold(home / "evolve.duckdb", read_only):
        log.append("t", events_of(CHATS))
        assert cli.json("project")["sessions"] == 1
        assert cli.sql("select count(*) from sessions") == [(2,)]
        assert len(list((home / "projections").glob("*.duckdb"))) == 2
    cli("project")
    assert list((home / "projections").glob("*.duckdb")) == [(home / "evolve.duckdb").resolve()]


def test_no_process_writes_into_a_file_that_evolves_own_program_holds(home):
    log = Log(home)
    log.append("s", events_of(CHATS))
    digest(log)
    with held_here(path := (home / "evolve.duckdb").resolve(), read_only=True):
        digest(log)  # which could free the program's lock
        log.append("t", events_of(CHATS))
        subprocess.run([sys.executable, "-m", "evolve", "project"], check=True, capture_output=True)
        assert (home / "evolve.duckdb").resolve() != path


def test_one_readers_settings_do_not_reach_the_next(home):
    log = Log(home)
    log.append("s", events_of(CHATS))
    with Projector(log, Settings()).reading() as connection:
        connection.execute("set TimeZone = 'Asia/Kathmandu'")
    with Projector(log, Settings()).reading() as connection:
        assert connection.execute("select current_setting('TimeZone')").fetchall() != [("Asia/Kathmandu",)]


def test_every_table_and_column_has_a_comment(home, cli):
    cli("project")
    with duckdb.connect(home / "evolve.duckdb", read_only=True) as connection:
        query = " union all ".join(
            f"select comment from duckdb_{of}" for of in ("tables", "views", "columns")
        )
        comments = [comment for (comment,) in connection.execute(query).fetchall()]
    assert len(comments) > len(TABLES) and all(comments)
