"""Real processes that are killed, run out of room, or race each other."""

import os
import shutil
import sys
import time
from itertools import count

import pytest

from evolve.log.log import Log
from evolve.log.sealing import seal
from evolve.upkeep.repair import repair
from tests.support.chats import events_of, user
from tests.support.durability import (
    assert_sound,
    contents,
    files_in,
    projector,
    run,
    segments_in,
    start,
    talk,
    texts,
    transcript,
)

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs RLIMIT_FSIZE")


def killed(child, lines, delay):
    """What it had acknowledged."""
    try:
        first = [child.stdout.readline().strip() for _ in range(lines)]
        time.sleep(delay)
        assert child.poll() is None, child.stderr.read()
    finally:
        child.kill()
    with child:
        return first + child.stdout.read().split()


def assert_kept(home, session, prefix, acknowledged):
    """The one that was under way may be there too."""
    stored = [text.strip() for text in texts(home, session) if text.startswith(f"{prefix}-")]
    assert stored in (acknowledged, [*acknowledged, f"{prefix}-{len(acknowledged)}"])


def test_writers_killed_while_they_append(home):
    acknowledged = {}
    for round in range(6):
        acknowledged[f"r{round}"] = killed(start("write", "s", f"r{round}"), 1 + round, round / 1000)
        if round % 2:
            projector(home).catch_up()
    for prefix, said in acknowledged.items():
        assert_kept(home, "s", prefix, said)
    assert_sound(home)


@pytest.mark.parametrize(("lines", "delay"), [(1, 0.45), (3, 0.05)])
def test_a_process_killed_while_it_projects(home, lines, delay):
    Log(home).append("other", talk("other"))
    assert_kept(home, "s", "p", killed(start("write", "s", "p", "and project"), lines, delay))
    assert_sound(home)


def each_death(home, job):
    """The store as the job leaves it when it is killed before each of its steps."""
    shutil.copytree(home, pristine := home.with_name("pristine"))
    for step in count():
        if (ended := run("die_at", step, job)).returncode == 0:
            assert step > 2
            return
        assert not ended.stderr
        yield
        shutil.rmtree(home)
        shutil.copytree(pristine, home)


def test_a_seal_killed_at_each_step(home):
    log, events = Log(home), {name: talk(name, large=True) for name in "ab"}
    for name in events:
        log.append(name, events[name][:-1])
    projector(home).catch_up()
    for _ in each_death(home, "seal"):
        for name in events:
            assert Log(home).append(name, events[name]) == 1
        assert contents(home) == events
        seal(Log(home))
        assert contents(home) == events
        assert len(list((home / "log" / "sealed").iterdir())) == 2 * len(segments_in(home))
        assert_sound(home)


def test_a_repair_killed_at_each_step_can_be_run_again(home):
    log, events = Log(home), {"a": talk("a", large=True), "b": talk("b")}
    for name in events:
        log.append(name, events[name])
    seal(log)
    next((home / "log" / "blobs").rglob("*.gz")).unlink()
    del events["a"][-2]
    for _ in each_death(home, "repair"):
        assert Log(home).read("b") == events["b"]
        repair(home)
        assert contents(home) == events
    assert_sound(home)


@posix
def test_appending_to_a_full_disk_fails_whole_and_goes_on_when_there_is_room(home):
    ended = run("fill", "s", 10_000)
    assert ended.returncode == 0 and ended.stderr.count("File too large") == 2
    assert [text.strip() for text in texts(home, "s")] == ended.stdout.split()
    assert len(ended.stdout.split()) > 5 and not list(home.rglob("*.tmp"))
    assert_sound(home)


def starved(size, *command):
    ended = run("starved", size, *command)
    assert ended.returncode == 1 and "Traceback" not in ended.stderr, ended.stderr
    assert "File too large" in ended.stderr + ended.stdout
    return ended.stderr


@posix
def test_a_seal_without_room_changes_nothing(home):
    Log(home).append("a", talk("a"))
    before = files_in(home / "log")
    starved(1000, "seal", "--all")
    assert files_in(home / "log") == before


@posix
@pytest.mark.parametrize("projected", [False, True])
def test_projecting_without_room(home, projected):
    log, events = Log(home), talk("a", 20)
    log.append("a", events[:9])
    if projected:
        projector(home).catch_up()
    log.append("a", events)
    starved(13_000, "project")
    assert contents(home) == {"a": events}
    assert_sound(home)


@posix
def test_a_query_is_answered_when_only_the_write_ahead_log_has_room(home):
    events = events_of([user("Hello"), *(user(os.urandom(30_000).hex()) for _ in range(5))])
    Log(home).append("a", events[:2])
    projector(home).catch_up()
    Log(home).append("a", events)
    size = (home / "evolve.duckdb").stat().st_size
    ended = run("starved", size, "sql", "select count(*) * 111 from messages")
    assert "666" in ended.stdout and list(home.glob("projections/*.wal")), ended.stderr
    assert_sound(home)


@posix
def test_doctor_without_room_for_its_copy_says_so(home):
    Log(home).append("a", talk("a", 1))
    projector(home).catch_up()
    assert "The log is intact" in starved(13_000, "doctor")


@posix
def test_an_import_without_room_is_finished_by_the_next(home, tmp_path, cli):
    said = {"a": ["Hello.", "Hi."], "b": [os.urandom(1000).hex() for _ in range(20)], "c": ["Bye.", "Bye."]}
    for name in said:
        transcript(tmp_path / "in", name, said[name])
    starved(20_000, "import", tmp_path / "in")
    assert (texts(home, "claude-code:a"), texts(home, "claude-code:b")) == (said["a"], [])
    cli("import", tmp_path / "in")
    assert {name: texts(home, f"claude-code:{name}") for name in said} == said
    assert_sound(home)


@pytest.mark.parametrize("sessions", ["ssssssss", "abcdefgh"])
def test_eight_writers_race_a_sealer_a_reader_doctor_and_forget(home, cli, sessions):
    log = Log(home)
    for name in {*sessions, "unwanted"}:
        log.append(name, talk(name, 1))
    seal(log)
    projector(home).catch_up()
    chores = [["project"], ["doctor"], ["forget", "unwanted", "--yes"]]
    sealer = start("keep_sealing")
    writers = [start("race", name, f"w{n}") for n, name in enumerate(sessions)]
    followers = {name: (log.stream(name), []) for name in sessions}
    try:
        while True:
            running = any(writer.poll() is None for writer in writers)
            for stream, seen in followers.values():
                seen += stream.read()
            if chores and all(len(seen) > 6 for _, seen in followers.values()):
                cli(*chores.pop(0))
            elif not running:
                break
            if not chores:
                (home / "enough").touch()
            time.sleep(0.03)
        assert sealer.poll() is None, sealer.stderr.read()
    finally:
        for child in (sealer, *writers):
            child.kill()
        outputs, errors = zip(*(child.communicate() for child in (*writers, sealer)), strict=True)
    assert [writer.returncode for writer in writers] == [0] * 8, errors
    assert "unwanted" not in Log(home).sessions()
    for name, (_, seen) in followers.items():
        own = [output.split() for output, theirs in zip(outputs, sessions, strict=False) if theirs == name]
        stored = [text.strip() for text in texts(home, name)[5:]]
        assert sorted(stored) == sorted(set().union(*own))
        for said in map(dict.fromkeys, own):
            assert [text for text in stored if text in said and text[0] == "w"] == [*said][::2]
        assert seen == Log(home).read(name)
    assert_sound(home)
