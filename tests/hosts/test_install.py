import json
import os
import shutil
import subprocess
import sys
from codecs import BOM_UTF8
from pathlib import Path

import json5
import pytest
import yaml

from evolve.hosts.install import plugin
from evolve.hosts.install.installers import HOSTS, installer
from evolve.hosts.install.plugin import COMMAND, FOLDER

MINE = {
    "dsh": "# mine\n- id: tool-web # offline\n  disabled: !!js '!ctx.get(\"x\")'\n",
    "openclaw": """// mine
{
    gateway: { port: 18789 }, /* ours */
    plugins: {
        allow: ['memory-core'],
        slots: {
            memory: "none" // for now
        },
    },
}
""",
    "claude-code": json.dumps(
        {"model": "é", "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "co-evolve hook"}]}]}},
        indent="\t",
        ensure_ascii=False,
    ),
    "codex": json.dumps({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say"}]}]}}, indent=2),
}
each_host = pytest.mark.parametrize("host", HOSTS)


def put(host, text):
    path = installer(host).config_path()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def plugins():
    return json5.loads(installer("openclaw").config_path().read_text())["plugins"]


@each_host
@pytest.mark.parametrize("saved", [str.encode, lambda text: BOM_UTF8 + text.replace("\n", "\r\n").encode()])
def test_install_is_repeatable_and_uninstall_gives_back_every_byte(cli, tmp_path, host, saved):
    path = put(host, saved(MINE[host]))
    before = files(tmp_path)
    preview = cli.json("install", host, "--dry-run")
    assert files(tmp_path) == before and "evolve" in preview["changes"][-1]["diff"]
    assert cli.json("install", host)["changes"] == preview["changes"]
    assert path.read_bytes() == saved(path.read_text("utf-8-sig"))
    assert cli.json("install", host)["changes"] == []
    installed = files(tmp_path)
    assert "dry run" in cli("uninstall", host, "--dry-run").stdout and files(tmp_path) == installed
    cli("uninstall", host)
    assert files(tmp_path) == before
    assert cli.json("uninstall", host)["changes"] == []


@each_host
def test_without_a_file_uninstall_makes_none_and_install_makes_a_private_one(cli, tmp_path, host):
    cli("uninstall", host)
    assert files(tmp_path) == {}
    assert installer(host).HOME.variable in cli("install", host).stdout
    assert os.name == "nt" or installer(host).config_path().stat().st_mode & 0o077 == 0
    cli("uninstall", host)
    assert set(files(tmp_path).values()) <= {b"{}\n"}


@each_host
@pytest.mark.skipif(os.name == "nt", reason="needs links and modes")
def test_links_and_modes_stay_and_a_read_only_file_is_refused(cli, tmp_path, host):
    link = put(host, MINE[host])
    real = link.rename(tmp_path / "dotfile")
    link.symlink_to(real)
    real.chmod(0o440)
    assert "read-only" in cli("install", host, code=1).stderr
    real.chmod(0o640)
    cli("install", host)
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o640 and len(installer(host).entries()) == 1


@pytest.mark.parametrize(
    ("host", "text", "cause"),
    [
        ("dsh", "- id: a\n - b: [\n", "line 2"),
        ("dsh", "id: a\n", "not a list"),
        ("dsh", "- id: é".encode("utf-16"), "not UTF-8"),
        ("openclaw", "{\n  gateway: {,}", "line 2"),
        ("openclaw", "{plugins: {entries: []}}", "plugins.entries is not an object"),
        ("openclaw", "{plugins: {$include: 'gone.json5'}}", "gone.json5"),
        ("openclaw", "{$include: 'openclaw.json'}", "circle"),
        ("claude-code", '{"hooks": {},\n}', "line"),
        ("claude-code", '{"hooks": {"Stop": {}}}', "hooks.Stop is not a list"),
        ("claude-code", "[]", "not an object"),
    ],
)
def test_a_file_that_cannot_be_used_is_named_and_left_alone(cli, tmp_path, host, text, cause):
    path = put(host, text)
    before = files(tmp_path)
    for command in ("install", "uninstall"):
        said = cli(command, host, code=1).stderr
        assert str(path) in said and cause in said
    assert files(tmp_path) == before


def test_the_hosts_variables_say_where_the_files_are(cli, tmp_path, monkeypatch):
    for name in ("DSH_HOME", "OPENCLAW_STATE_DIR", "CLAUDE_CONFIG_DIR", "CODEX_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))
    written = [Path(cli.json("install", host)["changes"][-1]["file"]) for host in HOSTS]
    assert [path.relative_to(tmp_path).as_posix() for path in written] == [
        "DSH_HOME/cordis.patch.yml",
        "OPENCLAW_STATE_DIR/openclaw.json",
        "CLAUDE_CONFIG_DIR/settings.json",
        "CODEX_HOME/hooks.json",
    ]
    assert (tmp_path / "CLAUDE_CONFIG_DIR/.claude.json").exists()
    monkeypatch.setenv("OPENCLAW_CONFIG_PATH", str(tmp_path / "elsewhere.json5"))
    cli("install", "openclaw")
    assert plugins()["slots"]["contextEngine"] == "evolve" and (tmp_path / "elsewhere.json5").exists()


def test_dsh_gets_one_row_and_the_store_only_if_one_was_chosen(cli, monkeypatch, home):
    monkeypatch.delenv("EVOLVE_HOME")
    assert "turns experiences on" in cli("install", "dsh").stdout
    config, path = {"command": COMMAND, "evolution": {"enabled": True}}, installer("dsh").config_path()
    row = {"id": "evolve", "name": str(FOLDER / "dsh.js"), "config": config}
    assert yaml.safe_load(path.read_text()) == [{"insert": [row]}]
    cli("install", "dsh", "--home", home)
    assert yaml.safe_load(path.read_text())[0]["insert"][0]["config"] == config | {"storageRoot": str(home)}


def test_dsh_keeps_the_users_edits_while_the_paths_are_renewed(cli):
    path = put(
        "dsh",
        """- insert:
    - {id: other, name: other}
    - id: evolve
      name: /old/evolve/hosts/plugin/dsh.js
      config:
        command: [/old/python, -P, -m, evolve]
        budget: !!js 2 * 4000 # small
""",
    )
    assert "Experiences are off" in cli("install", "dsh").stdout
    text = path.read_text()
    assert "/old" not in text and "budget: !!js 2 * 4000 # small\n" in text and "evolution" not in text
    cli("uninstall", "dsh")
    assert path.read_text() == "- insert:\n    - {id: other, name: other}\n"


def test_dsh_rows_may_use_aliases(cli):
    mine = "- id: a\n  config: &shared {budget: 9000}\n"
    path = put("dsh", mine + "- insert:\n  - id: evolve\n    config: *shared\n")
    assert "alias" in cli("install", "dsh", code=1).stderr
    cli("uninstall", "dsh")
    assert path.read_text() == mine


def test_dsh_is_not_given_the_plugin_twice(cli):
    profile = put("dsh", "[]").parent / "profiles/web"
    profile.mkdir(parents=True)
    (profile / "package.json").write_text('{"dsh": {"profile": {"bundles": ["evolve-memory"]}}}')
    way = "dsh plugin --profile web remove evolve-memory"
    assert way in cli("install", "dsh").stdout and way in cli("uninstall", "dsh").stdout
    assert installer("dsh").config_path().read_text() == "[]"
    [entry] = installer("dsh").entries()
    assert (entry.profile, entry.config["command"]) == ("web", COMMAND)
    assert cli.json("install", "dsh")["changes"] == []
    put("dsh", "- insert: [{id: evolve}]")
    assert way in cli("install", "dsh", code=1).stderr


def test_openclaw_gets_all_that_it_needs(cli, home):
    put("openclaw", MINE["openclaw"])
    cli("install", "openclaw")
    config = {"command": COMMAND, "storageRoot": str(home), "evolution": {"enabled": True}}
    assert plugins() == {
        "allow": ["memory-core", "evolve"],
        "slots": {"memory": "none", "contextEngine": "evolve"},
        "load": {"paths": [str(FOLDER)]},
        "entries": {"evolve": {"enabled": True, "config": config}},
    }


@pytest.mark.parametrize(
    ("config", "notes"),
    [
        ({"tools": {"profile": "coding"}}, ["Custom plugin UI"]),
        ({"tools": {"allow": ["read"]}}, ["tools.allow", "Custom plugin UI"]),
        (
            {
                "tools": {"allow": ["lcm_*"]},
                "gateway": {"controlUi": {"experimental": {"customPlugins": True}}},
            },
            [],
        ),
    ],
)
def test_what_is_for_openclaws_operator_to_allow_is_only_named(cli, config, notes):
    path = put("openclaw", json.dumps(config))
    said = " ".join(cli("install", "openclaw").stdout.split())
    assert [note for note in ("tools.allow", "Custom plugin UI") if note in said] == notes
    assert json.loads(path.read_text()) == config | {"plugins": plugins()}


@pytest.mark.parametrize("allow", [[], ["evolve"]])
def test_openclaws_allow_list_never_changes_its_meaning(cli, allow):
    put("openclaw", json.dumps({"plugins": {"allow": allow}}))
    for command in ("install", "uninstall"):
        cli(command, "openclaw")
        assert plugins()["allow"] == allow


def test_openclaw_keeps_the_users_edits_while_the_paths_are_renewed(cli, home):
    config = {"command": ["uvx", "evolve"], "budget": 9000, "storageRoot": str(home)}
    paths = ["/mine", "/old/evolve/hosts/plugin"]
    put(
        "openclaw",
        json.dumps({"plugins": {"load": {"paths": paths}, "entries": {"evolve": {"config": config}}}}),
    )
    cli("install", "openclaw")
    assert plugins()["entries"]["evolve"]["config"] == config
    assert plugins()["load"]["paths"] == ["/mine", str(FOLDER)]


def test_a_user_of_lossless_claw_is_taken_across_and_back(cli):
    theirs = {"freshTailCount": 12, "summaryModel": "a/b", "dbPath": "/data/my lcm.db", "enabled": True}
    entry = {"enabled": True, "llm": {"allowModelOverride": True}, "config": theirs}
    text = json.dumps(
        {"plugins": {"slots": {"contextEngine": "lossless-claw"}, "entries": {"lossless-claw": entry}}}
    )
    path = put("openclaw", text)
    assert f'evolve import "{Path("/data/my lcm.db")}"' in cli("install", "openclaw").stdout
    cli("install", "openclaw")
    ours = plugins()["entries"]["evolve"]
    assert ours["config"]["freshTailCount"] == 12
    assert (ours["config"]["summaryModel"], ours["llm"]) == ("a/b", entry["llm"])
    assert "dbPath" not in ours["config"]
    assert plugins()["entries"]["lossless-claw"] == entry | {"enabled": False}
    cli("uninstall", "openclaw")
    assert path.read_text() == text


def test_a_slot_that_the_user_has_given_away_since_stays_given(cli):
    path = put("openclaw", '{plugins: {slots: {contextEngine: "first"}}}')
    cli("install", "openclaw")
    path.write_text(path.read_text().replace('contextEngine: "evolve"', 'contextEngine: "second"'))
    cli("uninstall", "openclaw")
    assert plugins() == {"slots": {"contextEngine": "second"}}


@pytest.mark.parametrize(
    "root", ["{plugins: {$include: './plugins.json5'}}", "{$include: ['./rest.json5', './all.json5']}"]
)
def test_a_change_goes_to_the_included_file_that_owns_the_key(cli, tmp_path, root):
    folder = put("openclaw", root).parent
    (folder / "rest.json5").write_text("{gateway: {}}")
    (folder / "all.json5").write_text("{plugins: {$include: './plugins.json5'}}")
    (folder / "plugins.json5").write_text("{allow: ['a'], entries: {$include: 'entries.json5'}}")
    (folder / "entries.json5").write_text("// mine\n{a: {}}")
    before = files(tmp_path)
    cli("install", "openclaw")
    assert (folder / "openclaw.json").read_text() == root
    assert json5.loads((folder / "plugins.json5").read_text())["allow"] == ["a", "evolve"]
    assert list(json5.loads((folder / "entries.json5").read_text())) == ["a", "evolve"]
    assert installer("openclaw").entries()[0].problems == []
    cli("uninstall", "openclaw")
    assert files(tmp_path) == before


def test_a_config_that_another_tool_manages_is_only_previewed(cli, monkeypatch):
    path = put("openclaw", "{}")
    monkeypatch.setenv("OPENCLAW_CONFIG_READONLY", "1")
    assert "OPENCLAW_CONFIG_READONLY" in cli("install", "openclaw", code=1).stderr
    assert "contextEngine" in cli("install", "openclaw", "--dry-run").stdout and path.read_text() == "{}"


def test_openclaw_is_not_given_hard_links(cli, tmp_path, monkeypatch):
    folder = shutil.copytree(FOLDER, tmp_path / "site/evolve/hosts/plugin")
    monkeypatch.setattr(plugin, "FOLDER", folder)
    cli("install", "openclaw")
    (tmp_path / "cached").hardlink_to(folder / "openclaw.js")
    assert "hard links" in installer("openclaw").entries()[0].problems[0]
    cli("install", "openclaw")
    assert installer("openclaw").entries()[0].problems == []
    assert (folder / "openclaw.js").read_bytes() == (tmp_path / "cached").read_bytes()


def hook_lines():
    hooks = json.loads(installer("claude-code").config_path().read_text())["hooks"]
    return {event: [hook["command"] for group in hooks[event] for hook in group["hooks"]] for event in hooks}


def test_claude_code_keeps_the_users_edits_while_the_paths_are_renewed(cli, home):
    lines = ["'/old place/python' -P -m evolve hook --home '/old store' 2>>log", "nice ~/bin/evolve hook"]
    groups = [{"matcher": "Bash", "hooks": [{"command": line, "timeout": 3} for line in [*lines, "lint"]]}]
    path = put("claude-code", json.dumps({"hooks": {"PostToolUse": groups}}))
    cli("install", "claude-code")
    renewed, own, other = hook_lines()["PostToolUse"]
    assert renewed == f"{hook_lines()['Stop'][0]} 2>>log" and own.startswith(lines[1]) and other == "lint"
    assert len(hook_lines()) == 10
    cli("uninstall", "claude-code")
    left = {"matcher": "Bash", "hooks": [{"command": "lint", "timeout": 3}]}
    assert json.loads(path.read_text()) == {"hooks": {"PostToolUse": [left]}}


@pytest.mark.skipif(os.name == "nt", reason="needs links and sh")
def test_the_hook_records_from_odd_paths_in_a_project_with_a_module_named_evolve(cli, tmp_path):
    (prefix := tmp_path / "it's $a b").symlink_to(sys.prefix)
    store, transcript = tmp_path / 'my "store"; x', tmp_path / "s.jsonl"
    python = prefix / Path(sys.executable).relative_to(sys.prefix)
    subprocess.run([python, "-P", "-m", "evolve", "install", "claude-code", "--home", store], check=True)
    (tmp_path / "evolve.py").write_text("raise SystemExit(9)")
    record = {"type": "user", "uuid": "u", "parentUuid": None, "sessionId": "s", "cwd": str(tmp_path)}
    record |= {"timestamp": "2026-01-01T00:00:00Z", "message": {"role": "user", "content": "Hello"}}
    transcript.write_text(json.dumps(record) + "\n")
    payload = {"hook_event_name": "Stop", "session_id": "s", "transcript_path": str(transcript), "cwd": "."}
    (line,) = hook_lines()["Stop"]
    assert "$a b" in line
    subprocess.run(line, shell=True, input=json.dumps(payload), text=True, cwd=tmp_path, check=True)
    assert [row["text"] for row in cli.json("sql", "select text from messages", "--home", store)] == ["Hello"]
    (check,) = cli.json("doctor")["plugins"]
    assert (check["state"], check["store"]) == ("recording", str(store))
