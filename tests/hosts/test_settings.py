"""Each way of setting something for a host works, or says that it does not."""

import json

import pytest

from evolve.errors import InvalidInput
from evolve.hosts.install.installers import installer
from evolve.hosts.sidecar.configuration import configured
from tests.hosts.test_engine import chatter
from tests.hosts.test_install_doctor import profile_patch
from tests.support.sidecar import Chat, Failed, Sidecar, said

ON, OFF = ({"evolution": {"enabled": value}} for value in (True, False))


@pytest.mark.parametrize(
    ("entry", "stored", "variable", "offers"),
    [
        (ON, "false", None, False),
        (OFF, "true", None, False),
        ({}, "true", None, True),
        ({}, None, "true", True),
        (OFF, "false", "true", True),
        (ON, "true", "false", False),
    ],
)
def test_who_decides_on_experiences(cli, monkeypatch, entry, stored, variable, offers):
    if stored:
        cli("config", "set", "evolution.enabled", stored)
    if variable:
        monkeypatch.setenv("EVOLVE_EVOLUTION_ENABLED", variable)
    chosen = configured(entry)
    assert chosen.settings.evolution.enabled == chosen.mines == offers


def test_config_set_reaches_a_running_engine_and_its_open_sessions(cli, home):
    task = "Install the dependencies with npm."
    with Sidecar(**ON) as sidecar:
        first, waiting = Chat(sidecar, "first"), Chat(sidecar, "waiting")
        first.turn("Install the dependencies.")
        first.ask("command", line="correct Use pnpm instead of npm to install dependencies in this repo")
        cli("project")
        waiting.sync()
        assert "pnpm" in said(Chat(sidecar, "before").turn(task))

        cli("config", "set", "evolution.enabled", "false")
        assert said(waiting.turn(task)) == said(Chat(sidecar, "after").turn(task)) == ""
        assert "Experiences: off (config.toml)" in first.ask("command", line="status")["text"]
        assert sidecar.notices == []

        cli("config", "set", "stuck.repeats", "4")
        first.ask("assemble")
        (home / "config.toml").write_text("budget = ")
        assert "Experiences: off" in first.ask("command", line="status")["text"]
        late, broken = sidecar.notices
        assert "stuck holds for new sessions" in late and "not valid TOML" in broken


@pytest.mark.parametrize(
    ("variables", "entry", "key", "value"),
    [
        ({"LCM_MAX_ASSEMBLY_TOKEN_BUDGET": "9000"}, {"budget": 5000}, "budget", 9000),
        ({"LCM_MAX_ASSEMBLY_TOKEN_BUDGET": "9000", "EVOLVE_BUDGET": "7000"}, {}, "budget", 7000),
        (
            {"LCM_SUMMARY_PROVIDER": "acme"},
            {"summaryModel": "s", "summaryProvider": "x"},
            "summary_model",
            "acme/s",
        ),
        ({"LCM_SUMMARY_MODEL": "s"}, {"summaryProvider": "acme"}, "summary_model", "acme/s"),
        (
            {"LCM_EXPANSION_PROVIDER": "acme", "LCM_EXPANSION_MODEL": "acme/s"},
            {},
            "expansion_model",
            "acme/s",
        ),
        (
            {"LCM_SKIP_STATELESS_SESSIONS": "false"},
            {"statelessSessionPatterns": ["a"]},
            "unstored_patterns",
            (),
        ),
        ({"LCM_ENABLED": "true"}, {"enabled": False}, "unstored_patterns", ()),
    ],
)
def test_lossless_claws_variables(monkeypatch, variables, entry, key, value):
    for name, text in variables.items():
        monkeypatch.setenv(name, text)
    chosen = configured(entry)
    assert (getattr(chosen.in_force, key), chosen.notices) == (value, [])


@pytest.mark.parametrize(
    ("variables", "entry", "words"),
    [
        ({"LCM_LEAF_MIN_FANOUT": "8"}, {}, "no effect: LCM_LEAF_MIN_FANOUT"),
        ({"LCM_SUMMARY_PROVIDER": "acme"}, {}, "(LCM_SUMMARY_PROVIDER) has no effect unless summary_model"),
        ({}, {"summaryProvider": "a", "summaryModel": "s", "endpoint": {"url": "u"}}, "since endpoint.url"),
        ({}, {"evolution": {"commons": {"enabled": True}}}, "`evolve config set commons.enabled true`"),
        ({}, {"evolution": {"reflectionModel": "m"}}, "needs endpoint.url"),
        ({}, {"endpoint": {"url": "u", "keyVariable": "ACME_KEY"}}, "ACME_KEY does not reach the engine"),
    ],
)
def test_what_has_no_effect_says_so(monkeypatch, variables, entry, words):
    for name, text in variables.items():
        monkeypatch.setenv(name, text)
    [notice] = configured(entry).notices
    assert words in notice


def test_lcm_enabled_switches_the_plugin_off(cli, monkeypatch):
    monkeypatch.setenv("LCM_ENABLED", "false")
    with Sidecar() as sidecar:
        chat = Chat(sidecar)
        assert chat.turn("Hello.") is None
        assert "switched off by LCM_ENABLED" in chat.ask("command", line="")["text"]
    assert "LCM_ENABLED is false" in sidecar.notices[0] and cli.sql("from events") == []
    monkeypatch.setenv("LCM_ENABLED", "perhaps")
    with pytest.raises(InvalidInput, match="LCM_ENABLED"):
        configured({})


def test_config_shows_each_hosts_value_and_its_source(cli, monkeypatch):
    for host in ("dsh", "openclaw", "claude-code"):
        cli("install", host)
    profile_patch(
        "web", "- {id: evolve, config: {budget: 9000, colour: red, 7: on, evolution: {routing: false}}}"
    )
    claw = installer("openclaw").config_path()
    written = json.loads(claw.read_text())
    del written["plugins"]["entries"]["evolve"]["config"]["evolution"]
    claw.write_text(json.dumps(written))
    monkeypatch.setenv("LCM_FRESH_TAIL_COUNT", "9")
    assert "dsh, profile web has budget = 9000" in cli("config", "set", "budget", 50_000).stderr

    rows = {(row["host"], row["key"]): (row["value"], row["from"]) for row in cli.json("config")}
    shared = installer("dsh").config_path()
    web = str(shared.parent / "profiles/web/cordis.patch.yml")
    assert rows["dsh", "budget"] == rows["claude-code", "budget"] == (50_000, "config.toml")
    assert rows["dsh, profile web", "budget"] == (9000, web)
    assert rows["dsh, profile web", "evolution.enabled"] == (True, str(shared))
    assert rows["claude-code", "evolution.enabled"] == rows[None, "evolution.enabled"] == (True, "default")
    assert rows["openclaw", "fresh_tail_count"] == (9, "LCM_FRESH_TAIL_COUNT")
    cli("config", "set", "model_prices", '[{"model": "m", "input": 1, "output": 2}]')
    shown = cli("config").stdout
    assert "claude-code has these values." in shown
    assert f"budget = 9000 ({web})" in shown and "no effect: colour" in shown
    assert "openclaw has these values, except:\n  evolution.enabled = false (no `evolution` section" in shown


def test_the_hosts_own_prompt_and_tools_count_against_the_budget():
    with Sidecar(budget=8000) as sidecar:
        chat = Chat(sidecar)
        for _ in range(10):
            chat.turn("Describe the next part.", "Nothing of note here. " * 100)
        assert chat.ask("assemble")["tokens"] > 4000
        assert chat.ask("assemble", overhead=4000)["tokens"] <= 4000
        assert "take 4,000 more, of a budget of 8,000" in chat.ask("command", line="")["text"]
        assert sidecar.notices == []
        squeezed = [chat.ask("assemble", overhead=9000) for _ in range(2)]
        assert squeezed[0] == squeezed[1] and 0 < squeezed[0]["tokens"] <= 2000
        [notice] = sidecar.notices
        assert "take 9,000 tokens of a budget of 8,000" in notice


def test_doctor_apply_has_the_hosts_model_redo_what_fell_back(cli):
    def away(*_):
        raise Failed("no credit")

    with Sidecar(serve=away, budget=3000, summaryModel="host") as sidecar:
        chat = Chat(sidecar)
        chatter(chat, 12)
        assert "`doctor apply` asks it again" in chat.ask("command", line="doctor")["text"]
        assert "no credit" in chat.ask("command", line="doctor apply")["text"]
    story = {"message": {"role": "assistant", "content": "The agent went through the parts."}}
    with Sidecar(serve=lambda *_: story, summaryModel="host") as chat.sidecar:
        chat.sent = 0
        chat.sync()
        [(count,)] = cli.sql("select count(*) from summaries where fallback")
        assert f"{count} of {count} summaries got" in chat.ask("command", line="doctor apply")["text"]
        assert "nothing to repair" in chat.ask("command", line="doctor apply")["text"]
    assert cli.sql("select distinct fallback, contains(text, 'went through') from summaries") == [
        (False, True)
    ]


def test_lossless_claws_other_commands_name_what_does_their_work(cli):
    with Sidecar() as sidecar:
        Chat(sidecar, "nightly", "agent:main:cron:nightly").turn("Tidy up.")
        chat = Chat(sidecar)
        chat.turn("Hello.")
        for line, expected in {
            "doctor clean apply cron_sessions": "Nothing was erased",
            "doctor apply 42 confirm-offline": "`evolve doctor --repair`",
            "doctor apply rollover-splits confirm": "none needs rejoining",
            "doctor maintenance": "no debt",
            "doctor who": "There are `doctor`",
            "rotate": "`compact`",
            "focus the parser": "`lcm_expand_query`",
            "backup /elsewhere": "Nothing was done",
        }.items():
            assert expected in chat.ask("command", line=line)["text"]
        listed = chat.ask("command", line="doctor clean")["text"]
    assert "1 cron sessions, with 2 messages" in listed and "`evolve forget" in listed
    assert cli.sql(listed.split('"')[1]) == [("openclaw:nightly",)]
