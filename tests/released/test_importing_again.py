"""Importing a file again makes of a release's store what a first import makes."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.erasure import holding
from tests.support.missed import RULE, write_all
from tests.support.transcripts import claude, claw, claw_header, write

QUERIES = ["select * exclude (source) from sessions", "from messages", "from tool_calls", "from usage"]


@pytest.fixture
def folder(home, tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "upgrade/2b90612.zip", home)
    return write_all(tmp_path / "transcripts")


def tables(cli):
    return [cli.sql(f"{query} order by all") for query in QUERIES]


def test_what_was_missed_is_added_in_its_place(folder, cli, monkeypatch, tmp_path):
    before = tables(cli)
    assert cli.json("import", folder)["sessions"] == 0
    upgraded = tables(cli)
    assert all(old != new for old, new in zip(before, upgraded, strict=True))
    assert cli.json("import", shutil.copytree(folder, tmp_path / "copy"))["events"] == 0
    typed = cli.sql(
        "select text from messages where origin = 'human' and session_id = 'claude-code:s' order by seq"
    )
    assert typed == [("Add dates.",), (RULE,), ("And times.",), ("Thanks.",)]
    assert cli.sql("select sum(input_tokens)::int from usage") == [(5 * 100 + 1000 + 2 * 500,)]
    assert cli.sql("select session_id from sessions where host = 'pi'") == [("openclaw:pi",)]
    cli("doctor")

    monkeypatch.setenv("EVOLVE_HOME", str(tmp_path / "fresh"))
    cli("import", folder)
    assert tables(cli) == upgraded


@pytest.mark.parametrize("into", ["old", "fresh"])
def test_an_upgraded_store_merges_with_others(folder, cli, home, monkeypatch, tmp_path, into):
    shutil.copytree(home, tmp_path / "old")
    cli("import", folder)
    upgraded = tables(cli)
    monkeypatch.setenv("EVOLVE_HOME", str(tmp_path / into))
    if into == "fresh":
        cli("import", folder)
    cli("import", home)
    assert tables(cli) == upgraded


def test_a_subagent_that_was_taken_for_a_fork_goes_with_its_parent(folder, cli, home):
    cli("import", folder)
    cli("forget", "codex:p", "--yes")
    assert not holding(home, "Review the cart")


def test_a_fork_brings_back_nothing_that_was_typed_in_a_forgotten_session(folder, cli, home):
    cli("forget", "claude-code:s", "--yes")
    copied = [json.loads(line) | {"sessionId": "f"} for line in (folder / "s.jsonl").read_text().splitlines()]
    own = claude("own", copied[-1]["uuid"], "user", "Go on.", second=60, session="f")
    cli("import", write(folder / "f.jsonl", [*copied, own]))
    assert cli.sql("select text from messages where session_id = 'claude-code:f'") == [("Go on.",)]
    assert not holding(home, "Dates for the shop")


def test_a_forgotten_pi_session_stays_forgotten(folder, cli, tmp_path):
    cli("forget", "openclaw:pi", "--yes")
    again = write(
        tmp_path / ".pi/agent/sessions/x.jsonl", [claw_header("pi"), claw("f0", None, "user", "hi")]
    )
    assert cli.json("import", again)["forgotten"] == 1
