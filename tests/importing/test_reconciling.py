"""Nothing is doubled and nothing is lost, whatever the log already holds."""

import os
import subprocess
import sys
from itertools import permutations

import pytest

from evolve.events import Message, Usage
from evolve.importing.ingest import import_paths
from evolve.log.log import Log
from evolve.log.sealing import seal
from tests.support import transcripts
from tests.support.transcripts import (
    claude_chat,
    claw,
    claw_chat,
    codex_chat,
    dsh,
    dsh_user,
    only,
    plain_chat,
    texts,
    write,
)

CHATS = {
    "codex": lambda *said: codex_chat("s", *said),
    "openclaw": lambda *said: claw_chat("s", *said),
    "dsh": lambda *said: dsh(
        "s", *(dsh_user(words, id=f"m{n}") for n, words in enumerate(said)), timed=False
    ),
    "list": plain_chat,
}
FORKS = {
    "claude-code": lambda id, parent, *said: claude_chat(id, *said),
    "codex": lambda id, parent, *said: codex_chat(id, *said, start=ord(id), forked_from_id=parent),
    "openclaw": lambda id, parent, *said: claw_chat(
        id, *said, ids=id, parentSession=parent and f"C:\\a\\{parent}.jsonl"
    ),
}


def conversations(log):
    return sorted(texts(log.read(session)) for session in log.sessions())


def everything(log):
    return sorted(message.text for session in log.sessions() for message in only(Message, log.read(session)))


@pytest.mark.parametrize("host", CHATS)
def test_a_grown_file_adds_only_its_tail(add, log, host):
    chat = CHATS[host]
    assert add(chat("yes", "ok")).events == 3
    seal(log)
    assert add(chat("yes", "ok")).unchanged == 1
    report = add(chat("yes", "ok", "yes", "ok"), "moved.jsonl")
    assert (report.sessions, report.grown, report.events) == (0, 1, 2)
    assert add(chat("yes")).events == 0
    assert conversations(log) == [["yes", "ok", "yes", "ok"]]


@pytest.mark.parametrize("host", ["codex", "dsh", "list"])
def test_transcripts_that_share_an_id_and_part_ways_are_other_sessions(add, log, host):
    versions = [["a", "b", "c"], ["a", "x", "c"], ["a", "x", "y"]]
    assert [len(add(CHATS[host](*said)).renamed) for said in versions] == [0, *[host != "list"] * 2]
    assert [add(CHATS[host](*said)).events for said in versions] == [0, 0, 0]
    assert add(CHATS[host]("a", "x", "y", "z")).events == 1
    assert conversations(log) == [["a", "b", "c"], ["a", "x", "c"], ["a", "x", "y", "z"]]


def test_a_host_that_cannot_branch_does_not(add, log):
    add(dsh("s", dsh_user("a"), dsh_user("b")))
    add(dsh("s", dsh_user("a"), dsh_user("c")))
    assert conversations(log) == [["a", "b"], ["a", "c"]]


@pytest.mark.parametrize("ids", ["e", "other"])
def test_a_transcript_with_nothing_in_common_is_another_session(add, log, ids):
    add(claw_chat("s", "a", "b"))
    assert [add(claw_chat("s", "x", "y", ids=ids)).sessions for _ in range(2)] == [1, 0]
    assert conversations(log) == [["a", "b"], ["x", "y"]]


def test_a_redacted_copy_and_a_tail_on_its_own_are_the_same_session(add, log):
    add(claw_chat("s", "key is 123", "b", "c"))
    assert add(claw_chat("s", "key is ***", "b", "c")).events == 0
    add([transcripts.claw_header(), claw("e3", "e2", "assistant", "d", 3)])
    assert conversations(log) == [["key is 123", "b", "c", "d"]]


def test_a_transcript_rewritten_with_new_ids_adds_only_what_is_new(add, log):
    def chat(ids, count):
        records = claw_chat("s", *["yes", "ok"] * count, ids=ids)
        for record in records[2::2]:
            record["message"]["usage"] = {"input": 5}
        return records

    add(chat("old", 2))
    assert add(chat("new", 2)).events == 0
    assert [add(chat("new", 3)).events for _ in range(2)] == [3, 0]
    assert conversations(log) == [["yes", "ok"] * 3]
    assert len(only(Usage, log.read("openclaw:s"))) == 3


@pytest.mark.parametrize("host", FORKS)
def test_a_fork_stores_only_its_own_part(add, log, host):
    add(FORKS[host]("p", None, "a", "b", "c", "d"))
    copy = [record | {"forkedFrom": {"sessionId": "p"}} for record in FORKS[host]("f", "p", "a", "b")]
    assert add(copy).sessions == 0
    add(FORKS[host]("f", "p", "a", "b", "x"))
    start = log.start(f"{host}:f")
    assert (start.parent_id, start.relation, start.inherited) == (f"{host}:p", "fork", 2)
    log.stream(f"{host}:p").path.unlink()
    assert add(FORKS[host]("f", "p", "a", "b", "x", "y")).events == 1
    assert conversations(log) == [["x", "y"]]


@pytest.mark.parametrize("host", FORKS)
@pytest.mark.parametrize("third", [("p", None, *"ab"), ("g", "p", *"abcz")])
def test_a_family_holds_each_message_once_in_any_order(tmp_path, host, third):
    family = [("p", None, *"abcde"), ("f", "p", *"abcdxy"), third]
    paths = [write(tmp_path / f"{n}.jsonl", FORKS[host](*member)) for n, member in enumerate(family)]
    for number, order in enumerate(permutations(paths)):
        log = Log(tmp_path / f"store{number}")
        for path in order:
            import_paths(log, [path])
        assert import_paths(log, paths).events == 0, order
        assert everything(log) == sorted({*"abcdexy", *third[2:]}), order


@pytest.mark.parametrize("host", FORKS)
def test_a_parent_that_has_grown_keeps_what_a_new_fork_copied(add, log, tmp_path, host):
    add(FORKS[host]("p", None, *"ab"))
    write(tmp_path / "in/f.jsonl", FORKS[host]("f", "p", *"abcdx"))
    write(tmp_path / "in/p.jsonl", FORKS[host]("p", None, *"abcde"))
    import_paths(log, [tmp_path / "in"])
    assert conversations(log) == [list("abcde"), ["x"]]


@pytest.mark.parametrize("host", ["codex", "openclaw"])
def test_a_fork_of_a_fork_stores_only_its_own_part(add, log, host):
    for member in (("p", None, *"abc"), ("f", "p", *"abxy"), ("g", "f", *"abxz")):
        add(FORKS[host](*member))
    assert conversations(log) == [["a", "b", "c"], ["x", "y"], ["z"]]


def test_a_resumed_file_is_read_after_its_parent_and_keeps_its_own_id(log, tmp_path):
    parent = claude_chat("p", "a", "b")
    old = write(tmp_path / "in/ffffffff-0000-4000-8000-000000000000.jsonl", parent)
    write(
        tmp_path / "in/00000000-0000-4000-8000-000000000000.jsonl",
        parent + claude_chat("r", "a", "b", "c")[2:],
    )
    os.utime(old, (1, 1))
    import_paths(log, [tmp_path / "in"])
    assert (texts(log.read("claude-code:p")), texts(log.read("claude-code:r"))) == (["a", "b"], ["c"])


def test_stored_sessions_are_not_read_again_for_each_new_one(log, tmp_path, monkeypatch):
    for batch in ("old", "new"):
        for number in range(30):
            write(tmp_path / batch / f"{number}.jsonl", claude_chat(f"{batch}{number}", f"{batch}{number}"))
    import_paths(log, [tmp_path / "old"])
    reads, read = [], log.read
    monkeypatch.setattr(log, "read", lambda session: reads.append(session) or read(session))
    assert import_paths(log, [tmp_path / "new"]).sessions == 30
    assert len(reads) == len(set(reads))


def test_a_damaged_stored_session_fails_only_itself(add, log, tmp_path):
    add(claude_chat("p", "first", "second", "third"), "in/1.jsonl")
    path = log.stream("claude-code:p").path
    path.write_bytes(path.read_bytes().replace(b"second", b"sEcond"))
    write(tmp_path / "in/1.jsonl", claude_chat("p", "first", "second", "third", "fourth"))
    write(tmp_path / "in/2.jsonl", claude_chat("q", "other"))
    report = import_paths(log, [tmp_path / "in"])
    (problem,) = report.problems
    assert (problem.path.name, problem.level, report.sessions) == ("1.jsonl", "error", 1)
    assert "damaged" in problem.reason


def test_imports_that_run_at_once_double_nothing(log, tmp_path):
    said = [["hi", f"reply {number}"] for number in range(40)]
    paths = [str(write(tmp_path / f"{number}.jsonl", plain_chat(*chat))) for number, chat in enumerate(said)]
    command = [sys.executable, "-c", "from evolve.cli.main import main; main()", "import"]
    running = [subprocess.Popen([*command, *order], cwd=tmp_path) for order in (paths, paths[::-1])]
    assert [process.wait() for process in running] == [0, 0]
    assert conversations(log) == sorted(said)
