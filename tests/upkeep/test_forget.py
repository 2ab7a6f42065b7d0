"""`evolve forget`: what it erases, what it spares, and that nothing brings a session back."""

import json
import os
import pty
import shutil
import subprocess
import sys
import time

import duckdb
import pytest

import evolve
from evolve.errors import Forgotten
from evolve.events import DECISIONS, ERASED, Erasure, Injection, Message, Summary
from evolve.log.log import Log
from tests.support import lcm
from tests.support.chats import assistant, events_of, shell, user
from tests.support.claude_code import Code, settle
from tests.support.erasure import assert_sound, everything, files_of, holding, places
from tests.support.folding import NPM_ERROR
from tests.support.forgetting import RULE, SECRET, chatter, forget, recall
from tests.support.living import (
    INSTALL,
    approved,
    loop,
    only_id,
    play,
    record,
    statuses,
    task,
    teach,
    text_of,
)
from tests.support.sidecar import Chat, Sidecar
from tests.support.transcripts import claude_chat, claw_chat, codex_chat, only, plain_chat, texts, write


def test_it_is_gone_from_every_kind_of_file_and_the_others_are_whole(cli, home):
    with evolve.open() as memory:
        for name in ("private", "other"):
            mark = SECRET if name == "private" else "harmless"
            with memory.session(name, project="shop", budget=4000) as session:
                play(
                    session, user(f"{mark} first"), shell("cat big", f"{mark} " + "x" * 300_000), chatter(12)
                )
        cli("seal", "--all")
    teach(RULE, name="private")
    task("other", user("Anything new?"), assistant("No."))
    cli("grep", SECRET, "--mode", "full_text")
    (home / "log/sealed/.0123456789abcdef.tmp").write_text(SECRET)
    hot = Log(home).stream("private").path
    shutil.copy(hot, hot.with_stem(hot.stem + " copy"))
    assert places(home, SECRET) >= {
        *("log/hot", "log/sealed", "log/blobs", "tables"),
        *("projections/snapshots", "projections/lessons"),
    }
    before = everything(home)

    report = forget(cli, "priv")

    assert (report["sessions"], report["events"]) == (["private"], len(before.pop("private")))
    assert holding(home, SECRET) == set()
    assert holding(home / "log", "private") == set()
    assert everything(home) == before
    assert cli.sql("select session_id from sessions") == [("other",)]
    assert_sound(cli)
    assert "forgotten already" in cli("forget", "private", "--yes").stdout


def test_a_blob_stays_while_another_session_names_it(cli, home):
    for name in "ab":
        Log(home).append(name, events_of([user(SECRET * 60_000)]))
    forget(cli, "a")
    assert texts(Log(home).read("b")) == [SECRET * 60_000]
    forget(cli, "b")
    assert holding(home, SECRET) == set()


def test_it_previews_and_changes_nothing_without_consent(cli, home):
    teach(RULE)
    task("pupil", user(INSTALL), assistant("Done."))
    before = files_of(home / "log")
    shown = cli.json("forget", "teach", "--dry-run")
    assert (shown["sessions"], shown["quotations"]) == (["teach"], {"pupil": 1})
    assert shown["experiences"] == [only_id(cli)]
    refused = cli("forget", "teach", code=1, input="y\n")
    assert "Will erase" in refused.stderr and "--yes" in refused.stderr
    assert "no session" in cli("forget", "teach", "nobody", "--yes", code=1).stderr
    assert "no session" in cli("forget", DECISIONS, "--yes", code=1).stderr
    assert "no session" in cli("forget", "", "--yes", code=1).stderr
    cli("forget", code=2)
    cli("forget", "teach", "--older-than", "1d", code=2)
    assert files_of(home / "log") == before
    assert forget(cli, "teach") == shown | {"dry_run": False}


@pytest.mark.parametrize(("answer", "left"), [("y", []), ("n", ["s"])])
def test_it_asks_at_a_terminal(home, answer, left):
    record(home, "s", user("Hello"))
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{answer}\n".encode())
    command = [sys.executable, "-m", "evolve", "forget", "s"]
    done = subprocess.run(command, stdin=terminal, capture_output=True, text=True, timeout=120)
    os.close(keyboard), os.close(terminal)
    assert "cannot be undone" in done.stderr
    assert list(everything(home)) == left


def test_a_forgotten_name_does_not_fall_on_a_longer_one(cli, home):
    record(home, "s1", user("One"))
    record(home, "s10", user("Ten"))
    assert "several" in cli("forget", "s", "--yes", code=1).stderr
    assert [forget(cli, "s1")["sessions"] for _ in range(2)] == [["s1"], []]
    assert list(everything(home)) == ["s10"]


@pytest.mark.parametrize("sealed", [False, True])
def test_lessons_go_from_injections_skills_and_decisions(cli, home, sealed):
    teach(RULE)
    assert SECRET in task("pupil", user(INSTALL), assistant("Done."))
    first = approved(cli)
    assert SECRET in task("skilled", user(INSTALL), assistant("Done."), evolution={"skill_injection": True})
    cli("experience", "retract", only_id(cli), "--reason", f"it names {SECRET}")
    teach("No, always run the linter before you commit", "Commit this", name="kept")
    second = approved(cli)
    if sealed:
        cli("seal", "--all")
    before = everything(home)

    report = forget(cli, "teach")

    assert report["skills"] == [first] and set(report["quotations"]) == {"pupil", "skilled", DECISIONS}
    assert holding(home, SECRET) == set()
    assert statuses(cli) == {first: "rolled_back", second: "active"}
    after = everything(home)
    for name in ("pupil", "skilled"):
        assert [event.id for event in after[name][:-1]] == [event.id for event in before[name]]
        assert only(Message, after[name]) == only(Message, before[name])
        assert [injection.text for injection in only(Injection, after[name])] == [ERASED]
    assert after["kept"] == before["kept"]
    assert_sound(cli)


def test_a_lesson_with_other_evidence_lives_on(cli, home):
    teach(name="one")
    teach(name="two")
    forget(cli, "one")
    assert "pnpm" in task("pupil", user(INSTALL), assistant("Done."))
    record(home, "unrelated", user("Hello"))
    assert forget(cli, "unrelated")["quotations"] == {}


def test_what_worked_goes_from_a_reset_and_from_the_result_that_the_host_stored_it_in(cli, home):
    fix = f"npm install --legacy-peer-deps --tag {SECRET}"
    task("teach", user(INSTALL), loop(1), shell(fix, "added 9 packages"), assistant("Done."), project="/shop")
    with Sidecar(evolution={}) as sidecar:
        chat = Chat(sidecar)
        chat.prompt("Get it running")
        assert SECRET in "".join(chat.run("npm install", NPM_ERROR, 1) for _ in range(4))
        chat.reply()
    assert any(SECRET in text for text in texts(Log(home).read("openclaw:s")))
    forget(cli, "teach")
    assert holding(home, SECRET) == set()
    assert sum(NPM_ERROR in text for text in texts(Log(home).read("openclaw:s"))) == 4
    assert cli.json("import", write(home.parent / "s.jsonl", chat.records))["events"] == 0
    assert_sound(cli)


def test_recall_results_go_with_their_summaries_and_quotations_of_them(cli, home):
    task("private", user(f"The vault code is {SECRET}"), assistant("Noted."))
    with evolve.open() as memory:
        with memory.session("asker", project="shop", budget=3000) as session:
            session.append(user("Please find the code"))
            name = recall(session, "lcm_grep", "c1", pattern="vault", allConversations=True)
            play(session, shell("evolve grep vault", cli("grep", "vault code").stdout), chatter(10))
        with memory.session("second", project="shop") as session:
            session.append(user("And you?"))
            recall(session, "lcm_expand", "c2", id=name)
    cli("seal", "--all")
    before = everything(home)

    assert set(forget(cli, "private")["quotations"]) == {"asker", "second"}

    assert holding(home, SECRET) == set()
    after = Log(home).read("asker")
    assert [event.id for event in after[:-1]] == [event.id for event in before["asker"]]
    assert only(Summary, after) != only(Summary, before["asker"])
    assert "Please find the code" in task("asker", budget=3000)
    assert_sound(cli)


def test_an_open_session_loses_its_quotation_and_saves_no_snapshot_of_it(cli, home):
    task("private", user(f"The vault code is {SECRET}"), assistant("Noted."))
    with evolve.open() as memory, memory.session("asker", project="shop") as session:
        session.append(user("Find it"))
        recall(session, "lcm_grep", "c1", pattern="vault", allConversations=True)
        assert SECRET in play(session, assistant("Found."))
        forget(cli, "private")
        assert SECRET not in play(session, user("Thanks"), assistant("Welcome."))
    assert holding(home, SECRET) == set()
    assert texts(Log(home).read("asker")) == ["Find it", "", ERASED, "Found.", "Thanks", "Welcome."]
    assert len(only(Erasure, Log(home).read("asker"))) == 1


def test_a_session_under_a_forgotten_id_runs_on_unstored_and_is_told(cli, home, caplog):
    with evolve.open() as memory:
        with memory.session("chat") as session:
            play(session, user(f"{SECRET} one"), assistant("Yes."))
            forget(cli, "chat")
            assert f"{SECRET} one" in play(session, user(f"{SECRET} two"), assistant("Yes."))
        with memory.session("chat") as session:
            assert text_of(session) == ""
            assert play(session, user(f"{SECRET} three")) == f"{SECRET} three"
    assert caplog.text.count("chat was forgotten") == 2
    with pytest.raises(Forgotten):
        Log(home).append("chat", events_of([user(SECRET)]))
    assert holding(home, SECRET) == set()


def test_a_plugin_that_sends_everything_again_stores_nothing(cli, home):
    with Sidecar() as sidecar:
        chat = Chat(sidecar)
        chat.turn(f"{SECRET} one")
        forget(cli, "openclaw:s")
        chat.turn(f"{SECRET} two")
        chat.sent = 0
        assert len(chat.turn(f"{SECRET} three")) >= 4
    assert holding(home, SECRET) == set()


def test_a_hook_stores_nothing_more_nor_does_a_later_subagent(cli, home, tmp_path):
    code = Code(tmp_path, lag=1)
    code.prompt(f"{SECRET} one")
    code.add("assistant", "Yes.")
    code.prompt(f"{SECRET} two")
    settle(home)
    assert "projections/claude-code" in places(home, SECRET)
    forget(cli, "claude-code:s")
    code.prompt(f"{SECRET} three")
    agent = Code(tmp_path, agent="a")
    agent.add("user", f"{SECRET} brief")
    agent.hook("SubagentStop")
    settle(home)
    assert cli.json("import", tmp_path / "projects")["forgotten"] == 2
    assert holding(home, SECRET) == set()


@pytest.mark.parametrize(
    "records",
    [
        claude_chat("s", SECRET, "b"),
        codex_chat("s", SECRET, "b"),
        claw_chat("s", SECRET),
        plain_chat(SECRET, "b"),
    ],
)
def test_an_import_does_not_bring_it_back(cli, home, tmp_path, records):
    path = write(tmp_path / "chat.jsonl", records)
    cli("import", path)
    report = forget(cli, *everything(home))
    assert report["unreached"] == [f"{path}: the host's own file"]
    again = cli.json("import", path.rename(tmp_path / "moved.jsonl"))
    assert (again["events"], again["forgotten"]) == (0, 1)
    assert holding(home, SECRET) == set()


def test_nor_does_lossless_claws_database(cli, home, tmp_path):
    cli("import", write(tmp_path / "s.jsonl", lcm.TRANSCRIPT))
    forget(cli, "openclaw:s")
    assert cli.json("import", lcm.database(tmp_path / "lcm.db", lcm.ROWS))["forgotten"] == 1
    assert everything(home) == {}


def test_a_renamed_copy_goes_with_its_original_and_a_stranger_of_that_id_stays(cli, home, tmp_path):
    write(tmp_path / "in/1.jsonl", codex_chat("s", SECRET, "b"))
    write(tmp_path / "in/2.jsonl", codex_chat("s", SECRET, "c"))
    write(tmp_path / "in/3.jsonl", codex_chat("s", "x", "y"))
    copy, stranger = cli.json("import", tmp_path / "in")["renamed"]
    assert forget(cli, "codex:s")["sessions"] == ["codex:s", copy]
    write(tmp_path / "in/3.jsonl", codex_chat("s", "x", "y", "z"))
    assert cli.json("import", tmp_path / "in")["forgotten"] == 2
    assert {name: texts(events) for name, events in everything(home).items()} == {stranger: ["x", "y", "z"]}
    forget(cli, stranger)
    assert cli.json("import", tmp_path / "in")["forgotten"] == 3


def test_a_renamed_copy_can_be_forgotten_alone(cli, home, tmp_path):
    write(tmp_path / "in/1.jsonl", codex_chat("s", "a", "b"))
    write(tmp_path / "in/2.jsonl", codex_chat("s", "a", SECRET))
    forget(cli, *cli.json("import", tmp_path / "in")["renamed"])
    write(tmp_path / "in/1.jsonl", codex_chat("s", "a", "b", "c"))
    cli("import", tmp_path / "in")
    assert {name: texts(events) for name, events in everything(home).items()} == {"codex:s": ["a", "b", "c"]}


FORKS = {
    "claude-code": lambda name, *said, parent=None: claude_chat(name, *said),
    "codex": lambda name, *said, parent=None: codex_chat(name, *said, forked_from_id=parent),
}


@pytest.mark.parametrize("host", FORKS)
def test_a_fork_keeps_only_its_own_part_whenever_it_is_imported(cli, home, tmp_path, host):
    def add(name, *said, parent=None):
        cli("import", write(tmp_path / f"{name}.jsonl", FORKS[host](name, *said, parent=parent)))

    add("root", "r1", "r2")
    add("middle", "r1", "r2", SECRET, "m2", parent="root")
    add("early", "r1", "r2", SECRET, "m2", "e1", parent="middle")
    assert forget(cli, f"{host}:middle")["forks"] == [f"{host}:early", f"{host}:root"]
    add("early", "r1", "r2", SECRET, "m2", "e1", "e2", parent="middle")
    add("late", "r1", "r2", SECRET, "l1", parent="middle")
    found = {name.partition(":")[2]: texts(events) for name, events in everything(home).items()}
    assert found == {"root": ["r1", "r2"], "early": ["e1", "e2"], "late": ["l1"]}
    assert holding(home, SECRET) == set()


def test_a_transcript_that_quotes_it_is_imported_without_the_quotation(cli, home, tmp_path):
    task("private", user(f"The vault code is {SECRET}"), assistant("Noted."))
    chats = [user("Find it"), *shell("evolve grep vault", cli("grep", "vault").stdout), assistant("Done.")]
    for name in ("before", "after"):
        write(tmp_path / f"{name}.json", [{"id": name, "messages": chats}])
    cli("import", tmp_path / "before.json")
    forget(cli, "private")
    report = cli.json("import", tmp_path / "before.json", tmp_path / "after.json")
    assert (report["sessions"], report["unchanged"], report["renamed"]) == (1, 1, {})
    assert holding(home, SECRET) == set()


def test_old_sessions_go_and_each_segment_is_written_once(cli, home, monkeypatch):
    now, log = int(time.time() * 1000), Log(home)
    for number in range(120):
        old = number % 3
        log.append(f"s{number}", events_of([user(SECRET if old else "new")], start=1000 if old else now))
        if number % 40 == 39:
            cli("seal", "--all")
    kept = {name: events for name, events in everything(home).items() if texts(events) == ["new"]}
    written, write_segment = [], type(log.segments).write
    monkeypatch.setattr(type(log.segments), "write", lambda *a: written.append(write_segment(*a)))
    assert len(forget(cli, "--older-than", "30d")["sessions"]) == 80
    assert len(written) == 3
    assert everything(home) == kept and holding(home, SECRET) == set()
    assert "No session is that old" in cli("forget", "--older-than", "30d").stdout


def test_subagents_go_with_their_parent_and_a_recent_one_keeps_it(cli, home, tmp_path):
    for name in ("done", "busy"):
        for code in (Code(tmp_path, name), Code(tmp_path, name, agent=f"{name}-helper")):
            code.add("user", "Hello")
            if code.agent == "busy-helper":
                code.records[0]["timestamp"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
            code.flush()
    cli("import", tmp_path / "projects")
    assert forget(cli, "--older-than", "7d")["sessions"] == [
        "claude-code:done",
        "claude-code:done:done-helper",
    ]
    assert len(forget(cli, "busy")["sessions"]) == 2


def test_it_lists_a_held_database_and_a_backup_keeps_the_tombstone(cli, home, tmp_path):
    path = write(tmp_path / "chat.jsonl", claw_chat("s", SECRET))
    cli("import", path)
    with duckdb.connect(held := cli.json("status")["database"], read_only=True):
        unreached = "\n".join(forget(cli, "s")["unreached"])
    assert held in unreached and places(home, SECRET) == set()
    cli("restore", cli.json("backup")["file"], "--home", tmp_path / "restored")
    assert cli.json("import", path, "--home", tmp_path / "restored")["forgotten"] == 1


def test_a_report_loses_its_text_and_keeps_its_figures(cli, home):
    record(home, "private", [user(f"{SECRET} {n} " + "and so on " * 30) for n in range(40)], chatter(3))
    before = cli.json("bench", "replay", "--budget", 1000, "--with-text")
    assert "runs" in places(home, SECRET)
    forget(cli, "private")
    assert holding(home, SECRET) == set()
    assert cli.json("bench", "show", before["id"])["arms"] == before["arms"]


def test_kept_logs_that_hold_it_go_and_other_runs_stay(cli, home):
    record(home, "private", user(SECRET))
    record(home / "runs/one", "private", user(SECRET))
    record(home / "runs/two", "arm", user("Hello"))
    (home / "runs/stray.json").write_text(json.dumps([1]))
    forget(cli, "private")
    assert sorted(path.name for path in (home / "runs").iterdir()) == ["stray.json", "two"]


def test_a_damaged_session_can_be_forgotten(cli, home):
    record(home, "private", user("one"), assistant("two"), user(SECRET))
    path = Log(home).stream("private").path
    path.write_bytes(path.read_bytes().replace(b"two", b"twp"))
    forget(cli, "private")
    assert holding(home, SECRET) == set()
    assert_sound(cli)


def test_a_damaged_segment_holds_the_job_up_until_it_is_repaired(cli, home):
    record(home, "other", user("Hello"))
    record(home, "private", user(SECRET))
    cli("seal", "--all")
    (index,) = home.glob("log/sealed/*.json")
    index.write_bytes(index.read_bytes()[:-9])
    assert "not finished" in cli("forget", "private", "--yes", code=1).stderr
    cli("doctor", code=1)
    cli("doctor", "--repair")
    cli("forget")
    assert all(name.startswith("backups/damaged") for name in holding(home, SECRET))
    assert list(everything(home)) == ["other"]
    assert_sound(cli)


def test_an_age_that_could_mean_months_is_refused(cli):
    assert "minutes or months" in cli("forget", "--older-than", "6m", "--yes", code=2).stderr


def test_a_quotation_in_a_damaged_session_goes_once_that_is_repaired(cli, home):
    with evolve.open() as memory:
        with memory.session("private", project="shop") as session:
            session.append(user(f"The code is {SECRET}."))
        with memory.session("other", project="shop") as session:
            session.append(user("What was it?"))
            recall(session, "lcm_grep", "c", pattern="code is", allConversations=True)
    path = Log(home).stream("other").path
    path.write_bytes(path.read_bytes().replace(b"What was", b"What wAs"))
    assert any("not searched" in line for line in forget(cli, "private")["unreached"])
    cli("doctor", "--repair")
    shutil.rmtree(home / "backups")
    assert not holding(home, SECRET)
