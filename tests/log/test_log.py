import json
import os
import stat
import time
from zlib import crc32

import duckdb
import pytest

from evolve.errors import DamagedLog, InvalidInput, NewerFormat
from evolve.events import Image, Message, Text, Thinking, Unknown
from evolve.log import records
from evolve.log.log import Log
from evolve.log.sealing import seal
from evolve.log.stream import Diverged
from tests.support.chats import events_of, user

EVENTS = events_of([user("yes"), user("yes"), user("line\u2028separator \x00 and 中文")])


def more(name, text="more"):
    return Message(id=name, role="user", origin="human", blocks=(Text(text),))


@pytest.fixture
def log(home):
    log = Log(home)
    log.append("s", EVENTS)
    return log


def test_events_come_back_and_a_second_append_adds_nothing(log, home):
    assert log.append("s", EVENTS) == 0
    assert log.append("s", [*EVENTS, more("x"), more("x")]) == 1
    assert Log(home).read("s") == [*EVENTS, more("x")]


def test_a_line_is_json_with_a_version_and_a_checksum_of_what_follows(log):
    line = log.stream("s").path.read_bytes().split(b"\n")[1]
    stored = json.loads(line)
    assert (stored["v"], stored["session"], stored["offset"]) == (1, "s", 1)
    assert int(stored["crc"], 16) == crc32(line[line.index(b'"session"') :])


@pytest.mark.parametrize("session", ["../../escape", "A", "a", "会话 一", "con", "x" * 500])
def test_any_printable_id_is_its_own_stream_inside_the_store(log, home, session):
    log.append(session, [more("only")])
    assert log.read(session) == [more("only")]
    assert log.stream(session).path.parent == home / "log" / "hot"
    assert set(Log(home).sessions()) == {"s", session}


@pytest.mark.parametrize("session", ["", "a\nb", "\ud800", "x" * 513, 7])
def test_a_bad_id_is_refused(log, session):
    with pytest.raises(InvalidInput, match="session id"):
        log.append(session, EVENTS)


def test_an_event_that_could_not_be_read_back_is_refused_with_its_batch(log):
    with pytest.raises(InvalidInput, match="role"):
        log.append("s", [more("good"), Message(id="bad", role="robot", origin="human")])
    assert log.read("s") == EVENTS


def test_a_flipped_byte_anywhere_is_reported(log):
    path = log.stream("s").path
    whole = path.read_bytes()
    for position in range(len(whole)):
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 0x40]) + whole[position + 1 :])
        with pytest.raises(DamagedLog, match=path.name):
            log.read("s")


def test_a_missing_line_is_reported(log):
    path = log.stream("s").path
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(lines[:1] + lines[2:]))
    with pytest.raises(DamagedLog, match="event 1 is missing"):
        log.read("s")


def test_a_later_format_is_refused_and_left_untouched(log):
    path = log.stream("s").path
    path.write_bytes(later := path.read_bytes().replace(b'{"v":1,', b'{"v":2,'))
    for attempt in (lambda: log.read("s"), lambda: log.append("s", [more("x")]), lambda: seal(log)):
        with pytest.raises(NewerFormat, match="upgrade"):
            attempt()
    assert path.read_bytes() == later


def test_a_sealed_session_reads_the_same_and_can_be_resumed(log, home):
    assert seal(log).events == len(EVENTS)
    assert not list((home / "log" / "hot").iterdir())
    assert log.append("s", [*EVENTS, more("x")]) == 1
    assert Log(home).read("s") == [*EVENTS, more("x")]
    assert seal(log).events == 1
    assert Log(home).read("s") == [*EVENTS, more("x")]


def test_any_parquet_reader_opens_a_segment_of_many_sessions_in_order(log, home):
    log.append("a", EVENTS[:2])
    seal(log)
    (segment,) = (home / "log" / "sealed").glob("*.parquet")
    rows = duckdb.execute(
        "select session_id, \"offset\", event ->> 'kind' from read_parquet(?)", [str(segment)]
    )
    assert rows.fetchall()[:3] == [("a", 0, "session"), ("a", 1, "message"), ("s", 0, "session")]


def test_sessions_that_span_row_groups_are_read_whole(home):
    log, sessions = (
        Log(home),
        {name: [more(f"{name}{n}", name * 200_000) for n in range(9)] for name in "abc"},
    )
    for name, events in sessions.items():
        log.append(name, events)
    seal(log)
    assert len(next(iter(log.segments.indexes.values())).row_groups) > 1
    assert {name: Log(home).read(name) for name in sessions} == sessions


def test_only_idle_sessions_are_sealed_and_project_does_it_unasked(log, cli):
    log.append("idle", EVENTS)
    os.utime(log.stream("idle").path, (0, time.time() - 3 * 86_400))
    cli("project")
    assert list(log.hot()) == ["s"]
    assert cli.json("seal") == {"sessions": 0, "events": 0}
    assert cli.json("seal", "--all") == {"sessions": 1, "events": len(EVENTS)}


def test_a_seal_that_died_before_removing_the_hot_file_doubles_nothing(log, home):
    path = log.stream("s").path
    before = path.read_bytes()
    seal(log)
    path.write_bytes(before)
    log.append("s", [more("x")])
    assert log.read("s") == [*EVENTS, more("x")]
    assert seal(log).events == 1
    assert Log(home).read("s") == [*EVENTS, more("x")]


def test_a_reader_keeps_its_place_across_a_seal(log):
    stream = log.stream("s")
    stream.read()
    log.append("s", [more("x")])
    seal(log)
    log.append("s", [more("y")])
    assert stream.read() == [more("x"), more("y")]


def test_a_writer_notices_what_others_did_since_its_last_line(log):
    stream = log.stream("s")
    stream.read()
    stream.write([more("x")])
    assert stream.read() == []
    log.append("s", [more("y")])
    assert stream.read() == [more("y")]
    with stream.path.open("ab") as file:
        file.write(b'{"v":1,"cut')
    assert stream.read() == []
    stream.write([more("z")])
    assert log.read("s") == [*EVENTS, *map(more, "xyz")]

    # Another history, whose lines are as long.
    stream.path.unlink()
    log.append("s", [*EVENTS, *map(more, "abc")])
    with pytest.raises(Diverged):
        stream.read()


def test_a_cursor_from_another_history_is_noticed(log, tmp_path):
    stream = log.stream("s")
    stream.read()
    other = Log(tmp_path / "other")
    other.append("s", [more(name) for name in "abcdef"])
    with pytest.raises(Diverged):
        other.stream("s", stream.cursor).read()


def test_an_unknown_kind_survives_sealing_byte_for_byte(log):
    data = b'{"kind":"dream","id":"d","mood":{"calm":true}}'
    with log.stream("s").path.open("ab") as file:
        file.write(records.to_line("s", len(EVENTS), data)[0])
    seal(log)
    assert log.read("s")[-1] == Unknown(id="d")
    assert [record.data for record, _ in log.stream("s").scan()][-1] == data


def test_a_very_large_event_goes_to_a_blob_and_comes_back_exactly(log, home):
    blocks = (Thinking("hm", "c2ln"), Text("x" * 400_000), Image("data:image/png;base64,AAAA"))
    large = Message(id="large", role="assistant", origin="model", blocks=blocks)
    log.append("s", [large])
    assert log.stream("s").path.stat().st_size < 2000
    seal(log)
    assert log.read("s")[-1] == large
    (blob,) = (home / "log" / "blobs").rglob("*.gz")
    blob.write_bytes(blob.read_bytes()[:-20])
    with pytest.raises(DamagedLog, match=blob.name):
        log.read("s")


def test_a_damaged_session_does_not_stop_the_others_from_being_sealed(log):
    log.append("other", EVENTS)
    path = log.stream("s").path
    path.write_bytes(damaged := path.read_bytes().replace(b"yes", b"yet", 1))
    sealed = seal(log)
    assert (sealed.sessions, len(sealed.damaged), path.read_bytes()) == (1, 1, damaged)


def test_the_store_is_private(log, home, cli):
    log.append("large", [more("x", "x" * 400_000)])
    seal(log)
    log.append("s", [more("y")])
    cli("project")
    exposed = [
        p for p in [home, *home.rglob("*")] if stat.S_IMODE(p.stat().st_mode) & 0o077 and p.stat().st_size
    ]
    assert exposed == []
