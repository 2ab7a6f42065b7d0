import json
import os

import pytest

from evolve import config
from tests.support.transcripts import (
    claude_chat,
    claw_chat,
    codex_chat,
    dsh,
    dsh_user,
    iso,
    lines,
    plain_chat,
    write,
)


@pytest.fixture
def folder(tmp_path):
    write(tmp_path / "in/a.jsonl", claude_chat("a", "one", "two"))
    write(tmp_path / "in/b.jsonl", claude_chat("b", "one", "two", "three"))
    write(tmp_path / "in/deeper/c.jsonl", codex_chat("c", "late", start=86_400))
    write(tmp_path / "in/README.md", "# Notes\n")
    write(tmp_path / "in/package.json", '{"name": "shop"}')
    return tmp_path / "in"


def counts(result):
    return result["sessions"], result["events"]


def test_only_what_is_new_is_counted_and_a_dry_run_agrees(cli, folder, home):
    assert counts(cli.json("import", folder, "--dry-run")) == (3, 7)
    assert not home.exists()
    closing = cli("import", folder).stdout
    assert "Added 3 sessions and 7 events." in closing
    assert "Skipped 2 files: not a transcript." in closing
    assert counts(cli.json("import", folder)) == (0, 0)
    assert "Already there: 3 sessions." in cli("import", folder).stdout


def test_since_goes_by_the_last_message_or_else_the_file(cli, folder, log):
    os.utime(write(folder / "undated.json", [plain_chat("old")]), (1, 1))
    assert cli.json("import", folder, "--since", iso(3600))["older"] == 3
    assert list(log.sessions()) == ["codex:c"]


def test_a_limit_counts_only_sessions_that_add_something(cli, folder):
    assert [cli.json("import", folder, "--limit", 2)["sessions"] for _ in range(3)] == [2, 1, 0]


def test_the_project_is_the_repository_unless_named(cli, log, tmp_path):
    (tmp_path / "repo/.git").mkdir(parents=True)
    for name, options in (("a", ()), ("b", ("--project", "shop"))):
        cli("import", write(tmp_path / name, claw_chat(name, "hi", cwd=str(tmp_path / "repo/src"))), *options)
    assert [log.start(session).project for session in log.sessions()] == [str(tmp_path / "repo"), "shop"]


def test_ignored_sessions_are_not_stored(cli, folder, home, log):
    config.store(home, "ignore_session_patterns", "claude-code:*")
    assert cli.json("import", folder)["ignored"] == 2
    assert list(log.sessions()) == ["codex:c"]


def test_without_a_path_it_looks_where_the_hosts_keep_transcripts(cli, log, tmp_path, monkeypatch):
    assert "Name a file or folder" in cli("import").stderr
    user = tmp_path / "user"
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "elsewhere"))
    write(tmp_path / "elsewhere/sessions/2026/rollout.jsonl", codex_chat("s", "hi"))
    write(user / ".claude/projects/shop/s.jsonl", claude_chat("s", "hi"))
    write(user / ".dsh/sessions/shop/s/session.v4.jsonl", dsh("s", dsh_user("hi")))
    write(user / ".openclaw/agents/main/sessions/s.jsonl.reset.1", claw_chat("s", "hi"))
    cli("import")
    assert list(log.sessions()) == ["claude-code:s", "codex:s", "dsh:s", "openclaw:s"]


def test_a_missing_path_is_an_error_before_anything_is_stored(cli, folder, home):
    assert "nowhere: no such file or folder" in cli("import", folder, folder / "nowhere", code=1).stderr
    assert not home.exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "it holds no records"),
        ("dear diary", "not JSON"),
        ('{"name": "shop"}', "no format that evolve knows"),
        (
            '[\n {"role": "user",\n  "content": oops}\n]',
            "bad:3: not a transcript: half-written or invalid JSON",
        ),
        (b"SQLite format 3\0" + b"junk" * 300, "the database cannot be read"),
    ],
)
def test_a_named_file_that_is_no_transcript_fails_and_stops_no_other(cli, folder, tmp_path, content, cause):
    result = cli("import", write(tmp_path / "bad", content), folder, "--json", code=1)
    assert cause in result.stderr
    assert json.loads(result.stdout)["sessions"] == 3


def test_problems_go_to_stderr_and_a_repeated_one_is_counted(cli, tmp_path):
    path = write(tmp_path / "a.jsonl", lines(claw_chat("s", "hi")) + '{"type": "hologram"}\n' * 8)
    result = cli("import", path, "--json")
    assert f"{path}:3: unknown record type 'hologram'" in result.stderr
    assert "3 more times" in result.stderr
    assert counts(json.loads(result.stdout)) == (1, 2)


def test_idle_sessions_are_sealed_afterwards(cli, folder, home, log):
    config.store(home, "seal_after_minutes", 0)
    cli("import", folder)
    assert (len(log.sessions()), log.hot()) == (3, {})
