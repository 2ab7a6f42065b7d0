"""What `evolve doctor` says of the plugins. The engine that it starts is the real one."""

import json
import os
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from evolve.hosts.install import codex_trust
from evolve.hosts.install.hook_file import HookFile
from evolve.hosts.install.installers import HOSTS, installer
from evolve.hosts.install.plugin import FOLDER
from evolve.store.layout import Store
from tests.hosts.test_install import each_host, put
from tests.support.sidecar import Chat, Sidecar

HOUR = 3600
MOVED = "- {id: evolve, config: {command: [/gone/python, -P, -m, evolve]}}\n"


def check(cli, code=0):
    report = cli.json("doctor", code=code)
    assert report["ok"] == (code == 0)
    (found,) = report["plugins"]
    return found


def edit(host, old, new):
    path = installer(host).config_path()
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def trust():
    """As Codex's /hooks would. tests/real_hosts holds these hashes to Codex's own."""
    hooks = HookFile(installer("codex").config_path())
    for at in (hook.at for event in hooks.events for hook in hooks.ours(event)):
        key = json.dumps(f"{hooks.draft.path}:{codex_trust._place(at)}")
        with hooks.draft.path.with_name("config.toml").open("a") as config:
            config.write(f'\n[hooks.state.{key}]\ntrusted_hash = "{codex_trust._hash(hooks, at)}"\n')


def host_runs(host, at):
    folder = installer(host).config_path().parent
    name = {
        "dsh": "sessions/--p--/s/session.v4.jsonl.zstd",
        "openclaw": "agents/main/agent/openclaw-agent.sqlite",
        "claude-code": "projects/-p/s.jsonl",
        "codex": "sessions/2026/01/01/rollout-s.jsonl",
    }[host]
    (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
    if host == "openclaw":
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            database.execute("create table if not exists transcript_events(created_at)")
            database.execute("insert into transcript_events values (?)", [int(at * 1000)])
    else:
        path.touch()
        os.utime(path, (at, at))


def test_hosts_without_evolve_are_not_checked_even_if_their_files_are_broken(cli):
    for host in HOSTS:
        put(host, "{[")
    assert cli.json("doctor")["plugins"] == []
    put("claude-code", '{"hooks": evolve hook')
    assert "settings.json cannot be used" in check(cli, 1)["problems"][0]


@each_host
def test_a_host_that_runs_without_recording_fails_the_check(cli, home, host):
    host_runs(host, time.time() - HOUR)
    cli("install", host)
    trust()
    assert check(cli)["state"] == "waiting" and Store(home).last(host, "loaded") is None
    host_runs(host, time.time() + 5)
    assert "never loaded" in check(cli, 1)["problems"][0]
    Store(home).note(host, "loaded")
    Store(home).note(host, "recorded")
    assert f"{host}: The plugin is loaded and recording" in cli("doctor").stdout
    host_runs(host, time.time() + HOUR)
    assert "newer than the latest recording" in cli("doctor", code=1).stdout


def test_the_plugins_own_store_is_the_one_that_counts(cli, tmp_path, monkeypatch):
    monkeypatch.delenv("EVOLVE_HOME")
    cli("install", "openclaw", "--home", store := tmp_path / "other")
    with Sidecar(storageRoot=str(store)) as sidecar:
        Chat(sidecar).turn("Hello")
    found = check(cli)
    assert (found["state"], found["store"]) == ("recording", str(store))


def test_sessions_that_the_user_has_it_skip_are_no_fault(cli, home):
    cli("install", "openclaw")
    edit("openclaw", '"evolution"', '"ignoreSessionPatterns": ["agent:*:cron:**"], "colour": 1, "evolution"')
    Store(home).note("openclaw", "loaded")
    host_runs("openclaw", time.time() + HOUR)
    unused, skipped = check(cli)["notes"]
    assert "colour" in unused and "skip" in skipped


@pytest.mark.parametrize(
    ("host", "old", "new", "cause"),
    [
        ("dsh", "dsh.js", "gone.js", "gone.js is missing"),
        ("dsh", "    config:", "    disabled: true\n    config:", "disabled: true"),
        ("dsh", Path(sys.executable).name, "no-python", "cannot be started"),
        ("dsh", "enabled: true\n", "enabled: true\n- {id: evolve, disabled: true}\n", "disabled: true"),
        ("dsh", "enabled: true\n", f"enabled: true\n{MOVED}", "cannot be started"),
        ("openclaw", '"contextEngine": "evolve"', '"contextEngine": "legacy"', "contextEngine"),
        ("openclaw", '"slots"', '"allow": ["other"], "slots"', "plugins.allow"),
        ("openclaw", '"entries": {', '"entries": {"lossless-claw": {},', "lossless-claw is enabled too"),
        ("openclaw", json.dumps(str(FOLDER)), "", "plugins.load.paths"),
        ("openclaw", json.dumps(str(FOLDER)), '"/gone/evolve/hosts/plugin"', "files are not in"),
        ("claude-code", '"PostToolUseFailure"', '"Notification"', "no hook for PostToolUseFailure"),
    ],
)
def test_a_missing_piece_is_named_and_installing_again_mends_it(cli, host, old, new, cause):
    cli("install", host)
    edit(host, old, new)
    (problem,) = check(cli, 1)["problems"]
    assert cause in problem
    cli("install", host)
    assert check(cli)["state"] == "waiting"


@pytest.mark.parametrize(
    ("host", "old", "new", "cause"),
    [
        ("dsh", "      evolution:", "      budget: plenty\n      evolution:", "budget cannot be 'plenty'"),
        ("dsh", "      - evolve\n", "      - evolved\n", "No module named evolved"),
        ("openclaw", '"slots"', '"deny": ["evolve"], "slots"', "plugins.deny"),
        ("openclaw", '"evolution"', '"enabled": false, "evolution"', "nothing is recorded"),
        ("claude-code", '"hooks": {', '"disableAllHooks": true, "hooks": {', "disableAllHooks"),
    ],
)
def test_a_fault_in_the_users_own_settings_is_named(cli, host, old, new, cause):
    cli("install", host)
    edit(host, old, new)
    (problem,) = check(cli, 1)["problems"]
    assert cause in problem


@pytest.mark.skipif(os.name == "nt", reason="needs sh")
def test_a_hook_that_the_user_wrote_is_started_through_the_shell(cli):
    cli("install", "claude-code")
    edit("claude-code", '"command": "', '"command": "LANG=C ')
    assert check(cli)["state"] == "waiting"


def profile_patch(name, text):
    (folder := installer("dsh").config_path().parent / "profiles" / name).mkdir(parents=True)
    (folder / "cordis.patch.yml").write_text(text)


def test_a_profiles_override_is_checked_and_mended(cli):
    cli("install", "dsh")
    profile_patch("web", MOVED)
    shared, web = cli.json("doctor", code=1)["plugins"]
    assert shared["problems"] == [] and "evolve install dsh" in web["problems"][0]
    cli("install", "dsh")
    assert [found["state"] for found in cli.json("doctor")["plugins"]] == ["waiting"] * 2


def test_a_profile_that_runs_without_it_is_no_fault(cli):
    cli("install", "dsh")
    profile_patch("web", "- {id: evolve, disabled: true}")
    host_runs("dsh", time.time() + HOUR)
    assert check(cli)["notes"] == ["The profile web has it disabled."]
    assert cli.json("install", "dsh")["changes"] == []
