import json
import os
import subprocess
import sys

import pytest

from evolve.events import START, SessionStarted, Summary
from evolve.log.log import Log
from evolve.log.sealing import seal
from tests.support.chats import assistant, events_of, shell, user

DAY = 86_400_000
CHATS = [user("Fix the ```fenced``` <b>bug</b>"), *shell("pytest", "1 failed", code=1), assistant("Fixed.")]


@pytest.fixture
def log(home):
    log = Log(home)
    log.append("api:older", events_of(CHATS, project="shop", start=20_000 * DAY))
    log.append(
        "api:newer", events_of([user(f"note {n}") for n in range(70)], project="bank", start=20_100 * DAY)
    )
    return log


def test_an_empty_store_says_what_to_do_next(cli):
    assert "evolve import" in cli("status").stdout
    assert "evolve import" in cli("sessions", "list").stdout
    assert cli.json("sessions", "list") == cli.json("messages", "tail") == cli.json("grep", "x") == []
    assert cli.json("grep", "x", "--mode", "full_text") == []


def test_status_counts_and_names_the_database(log, cli, home):
    status = cli.json("status")
    assert (status["sessions"], status["messages"], status["tool_calls"]) == (2, 74, 1)
    assert status["database"] == str((home / "evolve.duckdb").resolve())


def test_home_goes_before_or_after_the_subcommand(log, cli, tmp_path):
    other = tmp_path / "别的 store"
    assert (
        cli.json("--home", other, "status")["sessions"]
        == cli.json("status", "--home", other)["sessions"]
        == 0
    )


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], ["api:newer", "api:older"]),
        (["--project", "shop"], ["api:older"]),
        (["--host", "codex"], []),
        (["--since", "2024-12-01"], ["api:newer"]),
        (["--before", "2024-12-01"], ["api:older"]),
        (["--limit", 1, "--offset", 1], ["api:older"]),
    ],
)
def test_sessions_are_filtered_and_paged(log, cli, flags, expected):
    assert [row["session_id"] for row in cli.json("sessions", "list", *flags)] == expected


def test_a_session_is_named_by_any_unique_part_of_its_id(log, cli):
    shown = cli.json("sessions", "show", "old")
    assert (shown["session_id"], shown["turns"], shown["failed_calls"]) == ("api:older", 1, 1)
    assert "several" in cli("sessions", "show", "api", code=1).stderr
    assert "no session" in cli("sessions", "show", "nope", code=1).stderr


def test_messages_are_listed_in_bounded_pages_and_tailed(log, cli):
    assert [row["seq"] for row in cli.json("messages", "list", "newer")] == list(range(50))
    assert "--offset 50" in cli("messages", "list", "--session", "newer").stderr
    assert [row["text"] for row in cli.json("messages", "tail", "-n", 2)] == ["note 68", "note 69"]
    assert [row["seq"] for row in cli.json("messages", "list", "--role", "tool")] == [2]
    assert "bash: pytest" in cli("messages", "list", "older", "--full").stdout


def test_summaries_are_listed_and_shown(log, cli):
    cli("compact", "newer", "--budget", 300)
    (row,) = cli.json("summaries", "list", "--depth", 0)
    shown = cli.json("summaries", "show", row["summary_id"])
    assert shown["sources"] == [message["id"] for message in cli.json("expand", row["summary_id"])]
    assert shown["text"] in cli("summaries", "show", row["summary_id"]).stdout


@pytest.mark.parametrize(
    "args",
    [
        ["nope"],
        ["sessions", "list", "--limit", 10**6],
        ["sessions", "list", "--since", "soon"],
        ["compact", "--budget", 1],
    ],
)
def test_wrong_usage_exits_2(cli, args):
    assert "Usage" in cli(*args, code=2).stderr


def test_an_export_imports_as_the_same_messages(log, cli, tmp_path):
    cli("export", "older", "-o", path := tmp_path / "out.json")
    assert os.name == "nt" or not path.stat().st_mode & 0o077
    assert json.loads(path.read_text()) == CHATS
    cli("import", path, "--home", tmp_path / "other")
    assert cli.json("export", "openai", "--home", tmp_path / "other") == CHATS


def test_markdown_keeps_transcript_text_out_of_its_markup(log, cli):
    assert (
        f"## User\n\n````text\n{CHATS[0]['content']}\n````"
        in cli("export", "older", "--format", "markdown").stdout
    )


def test_doctor_passes_a_sound_store_and_names_each_kind_of_damage(log, cli, home):
    seal(log)
    log.append("hot", events_of(CHATS))
    assert cli.json("doctor")["ok"]
    (segment,) = (home / "log" / "sealed").glob("*.parquet")
    for path in (segment, segment.with_suffix(".json"), log.stream("hot").path):
        whole = path.read_bytes()
        path.write_bytes(whole[:100] + bytes([whole[100] ^ 0x80]) + whole[101:])
        assert path.name in cli("doctor", code=1).stdout
        path.write_bytes(whole)
    orphan = Summary(id="x", summary_id="sum_x", depth=0, sources=("msg_gone",), text="")
    log.append("odd", [SessionStarted(id=START, host="test"), orphan])
    assert "msg_gone" in cli("doctor", code=1).stdout


def test_the_demo_shows_each_part_and_leaves_the_users_store_alone(cli, home):
    shown = cli.json("demo")
    assert "EUNSUPPORTEDPROTOCOL" in shown["stuck_signals"][0]["evidence"]
    assert any("pnpm" in experience["text"] for experience in shown["experiences"])
    assert "integer cents" in shown["summary"]["text"]
    arms = shown["replay"]["arms"]
    assert 0 < arms["on"]["input_tokens"] < arms["off"]["input_tokens"]
    assert " import && " in cli("demo").stdout.splitlines()[-1]
    assert not home.exists()


def test_help_loads_no_heavy_library():
    script = """
import sys
from evolve.cli.main import main
main(["--help"], standalone_mode=False)
print(*{"duckdb", "pyarrow", "polars", "httpx", "rich", "portalocker"} & sys.modules.keys(), file=sys.stderr)
"""
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stderr.strip() == b""
    )
