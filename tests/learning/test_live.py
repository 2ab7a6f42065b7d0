"""Learning from end to end, through the public API."""

import json
import shutil
import subprocess
import sys

import pytest

import evolve
from evolve.log.log import Log
from tests.support.chats import assistant, call, result, shell, user
from tests.support.living import (
    INSTALL,
    PNPM,
    TOKEN,
    approved,
    loop,
    only_id,
    play,
    rebuilds_alike,
    task,
    teach,
    text_of,
)

RESET = "STRATEGY_RESET"


def test_a_loop_gets_one_reset(cli):
    assert RESET not in task("short", user("Go"), loop(2))
    assert task("long", user("Go"), loop(12)).count(RESET) == 1
    assert cli.sql("select session_id, seq, type from injections") == [("long", 6, "reset")]


def test_the_baseline_only_records(cli):
    with evolve.open() as memory, memory.session("s", recipe="baseline") as session:
        assert RESET not in play(session, user("Go"), loop(8))
    assert [row["reset"] for row in cli.json("stuck", "list")] == [None]


@pytest.mark.parametrize("snapshots", [True, False])
def test_the_cooldown_and_the_caps_hold_across_a_resume(home, cli, snapshots):
    with evolve.open(stuck={"resets_per_turn": 9}) as memory:
        play(memory.session("s", project="shop"), user("Go"))
        for _ in range(25):  # each is opened anew, and none ends the task
            session = memory.session("s")
            play(session, loop(1))
            memory.session("s").close()
            if not snapshots:
                shutil.rmtree(home / "projections" / "snapshots")
        assert text_of(session).count(RESET) == 3
    assert cli.sql("select seq from injections order by seq") == [(6,), (16,), (26,)]
    cli("audit", "limits")


def test_a_reset_says_what_worked_in_an_earlier_session_until_that_is_retracted(cli):
    task("first", user("Set up"), loop(1), shell("pnpm install", "Done"), assistant("Done."))
    assert "pnpm" not in task("elsewhere", user("Go"), loop(3), project="blog")
    with evolve.open() as memory, memory.session("second", project="shop") as session:
        assert "`pnpm install` worked" in play(session, user("Go"), loop(3)).partition(RESET)[2]
        cli("experience", "retract", only_id(cli, "--kind", "failure-pattern", "--status", "active"))
        assert RESET in text_of(session) and "pnpm" not in text_of(session)


@pytest.mark.parametrize("explicit", [True, False])
def test_one_correction_is_offered_for_the_next_similar_task_only(explicit):
    teach() if explicit else task("teach", user(INSTALL), assistant("I ran npm."), user(PNPM))
    assert "use pnpm here" in task("similar", user("Add the zod package"))
    assert "pnpm" not in task("unrelated", user("Fix the typo in the README"))
    assert "pnpm" not in task("other", user("Add the zod package"), project="blog")


def test_the_next_task_need_not_wait_for_the_store_to_close(monkeypatch):
    monkeypatch.setattr("evolve.memory._WAIT_FOR_LESSONS", None)
    with evolve.open() as memory, memory.session("s", project="shop") as session:
        play(session, user(INSTALL), assistant("Done."))
        session.correct(PNPM)
        session.reset()
        assert "use pnpm here" in play(session, user(INSTALL))


def test_a_correction_that_is_both_detected_and_declared_counts_once(cli):
    teach("No, use pnpm here, not npm. Our lockfile comes from pnpm workspaces.")
    assert [row["confidence"] for row in cli.json("experience", "list")] == [0.8, 0.8]


def test_an_offer_keeps_the_prefix_and_is_gone_after_the_task():
    teach()
    with evolve.open() as memory:
        with memory.session("s", project="shop") as session:
            contexts = []
            for chats in ([user("Hello")], [assistant("Hi."), user(INSTALL)], shell("ls"), shell("pwd")):
                play(session, chats)
                contexts.append(session.context())
                assert len(contexts) == 1 or contexts[-1][: len(contexts[-2])] == contexts[-2]
            assert text_of(session).count("use pnpm here") == 1
            assert memory.session("s").context() == contexts[-1]
        assert "pnpm" not in play(memory.session("s"), user("Fix the typo in the README"))


def test_a_retracted_lesson_leaves_a_running_task_and_stays_away(home, cli):
    teach()
    teach("Always install dependencies with --frozen-lockfile", name="second")
    (pnpm,) = (
        row["experience_id"] for row in cli.json("experience", "search", "pnpm") if "pnpm" in row["text"]
    )
    with evolve.open() as memory, memory.session("s", project="shop") as session:
        assert "pnpm" in play(session, user(INSTALL), shell("ls"))
        cli("experience", "retract", pnpm)
        assert "pnpm" not in text_of(session) and "frozen-lockfile" in text_of(session)
        assert memory.session("s").context() == session.context()
        cli("experience", "retract", only_id(cli, "--status", "active"))
        assert [chat["role"] for chat in session.context()] == ["user", "assistant", "tool"]
    assert cli.sql("select count(*) from events where kind = 'withdrawal'") == [(2,)]
    cli("seal", "--all")
    assert rebuilds_alike(cli)
    assert cli.sql("select distinct status from experiences") == [("retracted",)]
    assert "pnpm" not in task("later", user(INSTALL))


def test_nothing_is_learned_from_what_evolve_said(cli):
    task("first", user("Check it"), shell("make test", "ok"), assistant("Fine."))
    teach()
    before = cli.sql("select experience_id, text, confidence from experiences order by 1")
    with evolve.open() as memory, memory.session("s", project="shop") as session:
        shown = play(
            session, user("Run the tests"), shell("make test", "ok"), assistant("Fine."), user(INSTALL)
        )
        assert "`make test`" in shown and "use pnpm here" in shown
        recalled = session.call("lcm_grep", {"pattern": "pnpm", "allConversations": True})
        assert PNPM in recalled
        play(session, call("lcm_grep", "r", pattern="pnpm"), result("r", recalled))
        assert RESET in play(session, [shell("ls", "a") for _ in range(3)])
    assert cli.sql("select experience_id, text, confidence from experiences order by 1") == before
    assert cli.sql("select session_id from corrections") == [("teach",)]


def test_a_correction_that_only_shares_a_topic_does_not_count_against_a_lesson(cli):
    task("first", user("Check it"), shell("make test", "ok"), assistant("Fine."))
    task("second", user("Write tests"), assistant("Done."), user("No, that's wrong, the tests are too slow"))
    assert cli.sql("select status from experiences where text like '%make test%'") == [("active",)]


def test_secrets_are_masked_in_all_that_is_derived(home, cli):
    failing = [shell(f"API_TOKEN={TOKEN} npm install", f"error: bad token {TOKEN}", 1) for _ in range(3)]
    task("first", user("Set up"), failing, shell(f"API_TOKEN={TOKEN} pnpm install", "Done"))
    teach(f"Always use pnpm. The token is {TOKEN}")
    approved(cli)
    offered = task("second", user(INSTALL))
    assert "Always use pnpm" in offered and TOKEN not in offered
    for table in ("experiences", "stuck_signals", "injections", "mutations"):
        rows = str(cli.sql(f"from {table}"))
        assert len(rows) > 50 and TOKEN[4:].lower() not in rows.lower()
    (file,) = Log(home).store.lessons.iterdir()
    assert TOKEN[4:].lower() not in file.read_text().lower()
    cli("audit", "--all")


@pytest.mark.parametrize("switch", ["enabled", "mining"])
def test_with_a_switch_off_nothing_is_mined_or_offered(cli, switch):
    teach()
    cli("config", "set", f"evolution.{switch}", "false")
    shown = task("s", user(INSTALL), loop(3))
    assert "pnpm" not in shown and RESET in shown
    assert cli.json("experience", "list") == []
    cli("config", "set", f"evolution.{switch}", "true")
    assert cli.json("experience", "search", "pnpm")


def test_offering_and_routing_open_no_database(cli):
    teach()
    approved(cli)
    script = f"""
import sys, evolve
session = evolve.open(evolution={{"skill_injection": True}}).session("s", project="shop")
session.append({user(INSTALL)})
assert "pnpm" in session.context()[0]["content"] and session.context()
assert "duckdb" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_an_imported_lesson_reaches_the_very_next_task(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("evolve.memory._WAIT_FOR_LESSONS", None)
    (path := tmp_path / "chat.json").write_text(json.dumps([user("Never rebase here."), assistant("OK.")]))
    cli("import", path, "--project", "shop")
    assert "Never rebase" in task("next", user("Hello there"))
