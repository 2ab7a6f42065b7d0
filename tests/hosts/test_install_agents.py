"""Installing into Claude Code and Codex, whose hooks and MCP server are in two files each."""

import json
import shlex
import tomllib
from pathlib import Path

import pytest

from evolve.hosts.install.plugin import COMMAND
from tests.hosts.test_install import files, put
from tests.hosts.test_install_doctor import check, trust

RELEASED = (
    "SessionStart UserPromptSubmit PostToolUse PostToolUseFailure Stop SubagentStop PreCompact SessionEnd"
)


def write(name, text):
    (path := Path.home() / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def test_the_releases_hooks_and_a_server_added_by_hand_are_upgraded_on_their_store(cli, monkeypatch, home):
    hook = {"type": "command", "command": shlex.join([*COMMAND, "hook", "--home", str(home)])}
    put("claude-code", json.dumps({"hooks": {event: [{"hooks": [hook]}] for event in RELEASED.split()}}))
    server = {"type": "stdio", "command": "/old/python", "args": [*COMMAND[1:], "mcp", "--project", "shop"]}
    state = write(".claude.json", json.dumps({"userID": "u", "mcpServers": {"evolve": server}}))
    monkeypatch.delenv("EVOLVE_HOME")
    assert "no hook for PreToolUse, PostToolBatch" in check(cli)["notes"][0]
    cli("install", "claude-code")
    assert (check(cli)["state"], check(cli)["store"]) == ("waiting", str(home))
    new = {"command": COMMAND[0], "args": [*server["args"], "--home", str(home)], "alwaysLoad": True}
    assert json.loads(state.read_text())["mcpServers"] == {"evolve": server | new}
    cli("uninstall", "claude-code")
    assert json.loads(state.read_text()) == {"userID": "u"}


@pytest.mark.parametrize(
    "text",
    [
        '# mine\nmodel = "m" # now\n\n[mcp_servers.d]\ncommand = "d"\n\n# last\n[tui]\nx = [\n  [1],\n]\n',
        'model = "m"',
        'mcp_servers = { docs = { command = "docs" } }\n',
        'mcp_servers.docs.command = "docs"\n',
        'notes = """\n[mcp_servers.evolve]\n"""\n',
    ],
)
def test_codexs_config_keeps_its_form_and_is_never_given_trust(cli, text):
    config = write(".codex/config.toml", text)
    cli("install", "codex")
    value = tomllib.loads(config.read_text())
    assert value["mcp_servers"]["evolve"]["required"] and "trusted_hash" not in config.read_text()
    assert "/hooks" in check(cli, 1)["problems"][0]
    cli("uninstall", "codex")
    assert tomllib.loads(config.read_text()) == tomllib.loads(text)
    assert "{" in text or "notes" in text or config.read_text() == text


def test_what_is_added_behind_evolves_table_stays(cli):
    config = write(".codex/config.toml", 'model = "m"\n')
    cli("install", "codex")
    later = '\n# the docs\n[mcp_servers.docs]\ncommand = "docs"\n'
    config.write_text(config.read_text() + '\n[mcp_servers.evolve.env]\nA = "1"\n' + later)
    config.write_text(config.read_text() + "\n[hooks.state]\n")
    trust()
    cli("uninstall", "codex")
    assert config.read_text() == 'model = "m"\n' + later


@pytest.mark.parametrize(
    ("host", "name", "text", "cause"),
    [
        ("codex", ".codex/config.toml", "model = ", "config.toml cannot be used"),
        ("codex", ".codex/config.toml", "mcp_servers = 3", "mcp_servers is not a table"),
        ("codex", ".codex/config.toml", '[mcp_servers.evolve]\nurl = "u"', "another MCP server"),
        ("claude-code", ".claude.json", '{"mcpServers": {"evolve": {"command": "x"}}}', "another MCP server"),
        ("claude-code", ".claude.json", "{", ".claude.json cannot be used"),
    ],
)
def test_nothing_is_written_unless_both_files_can_be(cli, tmp_path, host, name, text, cause):
    write(name, text)
    before = files(tmp_path)
    assert cause in cli("install", host, code=1).stderr and files(tmp_path) == before


@pytest.mark.parametrize(
    ("host", "name", "old", "new", "cause"),
    [
        ("claude-code", ".claude.json", '"evolve": {', '"renamed": {', "no MCP server"),
        ("claude-code", ".claude.json", "true", "false", "alwaysLoad"),
        ("claude-code", ".claude.json", '/store"', '/other"', "another store"),
        ("codex", ".codex/config.toml", "required = true", "", "required"),
        ("codex", ".codex/config.toml", "required = true", "required = true\nenabled = false", "enabled"),
        ("codex", ".codex/config.toml", 'command = "', 'command = "/gone', "is not there"),
    ],
)
def test_a_fault_of_the_server_is_named_and_installing_again_mends_it(cli, host, name, old, new, cause):
    cli("install", host)
    trust()
    write(name, (Path.home() / name).read_text().replace(old, new))
    (problem,) = check(cli, 1)["problems"]
    assert cause in problem
    cli("install", host)
    assert check(cli)["state"] == "waiting"


def test_without_a_name_it_asks_for_each_host_that_it_finds(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "no host was found" in cli("install", code=1).stderr
    write(".codex/config.toml", "")
    (tmp_path / "claude").touch(0o700)
    before = files(tmp_path)
    assert "nobody to ask" in cli("install", code=1).stderr
    assert [report["host"] for report in cli.json("install", "--dry-run")] == ["claude-code", "codex"]
    assert files(tmp_path) == before
    assert "Install evolve into claude-code?" in cli("install", input="n\ny\n").stderr
    assert [one["host"] for one in cli.json("doctor", code=1)["plugins"]] == ["codex"]
    write(".claude.json", "{")
    assert [report["host"] for report in cli.json("install", "--yes", code=1)] == ["codex"]


def test_a_comment_behind_a_table_that_the_user_wrote_for_evolve_stays(cli):
    later = '# for work\n[profiles.a]\nmodel = "m"\n'
    config = write(".codex/config.toml", f'[mcp_servers.evolve]\ncommand = "evolve"\nargs = ["mcp"]\n{later}')
    cli("install", "codex")
    assert config.read_text().endswith(later) and "required" in config.read_text()
    cli("uninstall", "codex")
    assert config.read_text() == later


@pytest.mark.parametrize(
    "line", ["touch {0}; evolve hook", "touch {0} && evolve hook", "evolve hook | tee {0}"]
)
def test_a_hook_that_also_runs_the_users_commands_is_neither_run_nor_removed(cli, tmp_path, line):
    line = line.format(shlex.quote(str(tmp_path / "ran")))
    hooks = [{"command": line}, {"command": "evolve hook 2>&1 || true"}]
    path = put("claude-code", json.dumps({"hooks": {"Stop": [{"hooks": hooks}]}}))
    assert "also runs commands of yours" in cli("uninstall", "claude-code").stdout
    assert json.loads(path.read_text()) == {"hooks": {"Stop": [{"hooks": hooks[:1]}]}}
    assert "Next:\n  evolve doctor" in cli("install", "claude-code").stdout
    assert check(cli)["state"] == "waiting" and not (tmp_path / "ran").exists()


def test_a_linked_file_is_still_json_after_uninstalling(cli):
    target, link = write("dotfiles/claude.json", "{}\n"), put("claude-code", "")
    link.unlink()
    link.symlink_to(target)
    cli("install", "claude-code")
    cli("uninstall", "claude-code")
    assert link.is_symlink() and json.loads(target.read_text()) == {}


def test_a_rule_that_denies_the_tools_is_named(cli):
    put("claude-code", json.dumps({"permissions": {"deny": ["Bash(rm *)", "mcp__evolve"]}}))
    assert "permissions.deny" in cli("install", "claude-code").stdout
    assert "permissions.deny" in check(cli, 1)["problems"][0]
