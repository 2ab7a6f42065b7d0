"""The real Codex after `evolve install codex`, judged by what the model's server receives."""

import json
import re

import pytest

from evolve.projections.search.project_tools import functions
from tests.real_hosts.coding_agents import BUILD, KEY, RULE, Codex, expansion, lines_in, shortened_id
from tests.support.model import Call, Model

PATCH = "*** Begin Patch\n*** Update File: cart.py\n@@\n-sum = 1\n+sum = 2\n*** End Patch"
only_direct = pytest.mark.parametrize("codex", ["direct"], indirect=True)
only_scripts = pytest.mark.parametrize("codex", ["scripts"], indirect=True)


@pytest.fixture(params=["direct", "scripts"])
def codex(request, tmp_path):
    with Model() as model:
        codex = Codex(tmp_path, model, direct=request.param == "direct")
        codex.evolve("install", "codex")
        codex.trust()
        yield codex


def resets(requests):
    return [request.text.count("STRATEGY_RESET") for request in requests]


def test_hooks_wait_for_the_users_trust_and_uninstall_leaves_that_of_others(tmp_path):
    with Model() as model:
        codex = Codex(tmp_path, model, direct=True)
        before = codex.config.read_text()
        assert "/hooks" in codex.evolve("install", "codex")["notes"][-1]
        assert {hook["trustStatus"] for hook in codex.hooks()} == {"untrusted"}
        codex.run("Hello.")
        assert "not trusted" in codex.checked()["problems"][0] and codex.sql("from sessions") == []

        file = codex.config.with_name("hooks.json")
        hooks = json.loads(file.read_text())
        hooks["hooks"]["Stop"].append({"hooks": [{"type": "command", "command": "true"}]})
        file.write_text(json.dumps(hooks))
        codex.trust()
        assert codex.checked()["state"] == "waiting"
        codex.run("Hello.")
        assert codex.checked()["state"] == "recording"
        file.write_text(file.read_text().replace('"timeout": 3}', '"timeout": 2}'))
        assert "for SessionEnd in" in codex.checked()["problems"][0]

        codex.evolve("uninstall", "codex")
        assert [(hook["command"], hook["trustStatus"]) for hook in codex.hooks()] == [("true", "trusted")]
        assert codex.config.read_text().startswith(before) and "lcm_" not in str(codex.run("Hello.")[0].body)


def test_calls_are_recorded_as_they_end_and_can_be_recalled(codex):
    def recorded(_):
        assert codex.sql("select exit_code from tool_calls where command like 'echo%'") == [(3,)]
        return "Done."

    codex.env["EVOLVE_HOME"] = str(codex.root / "another store")
    requests = codex.run(
        "Which port?",
        codex.shell("echo port $((6542 + 1)); exit 3"),
        codex.recall("lcm_grep", pattern="port 654."),
        recorded,
    )
    assert all(tool["name"] in str(requests[0].body) for tool in functions())
    assert re.search(r"(?s)<lcm_hit.*port 6543", requests[-1].results[-1])
    assert "lcm_grep(" not in requests[-1].results[-1]
    assert codex.sql("select distinct origin from messages where text like '%<lcm_hit%'") == [("evolve",)]
    codex.imports_nothing()


@only_direct
def test_long_output_is_shortened_and_comes_back_whole_and_a_file_is_not(codex):
    (codex.work / "cart.py").write_text("".join(f"price_{n} = {n}\n" for n in range(500)))
    codex.evolve("config", "set", "budget", 16_000)
    steps = (
        codex.shell(BUILD.format(800) + "; exit 2"),
        expansion(codex, 1, 800),
        codex.shell("cat cart.py"),
    )
    short, opened, printed = codex.run("Build it.", *steps)[-1].results
    assert short.startswith("Exit code: 2\n") and shortened_id(short) and "error: cannot link" in short
    assert len(lines_in(short)) < 600 and len(lines_in(opened)) == 799 and KEY in opened
    assert all(f"price_{n} = {n}" in printed for n in range(500))
    assert codex.sql("select exit_code from tool_calls where kind = 'shell' order by seq") == [(2,), (0,)]
    codex.imports_nothing()

    codex.evolve("config", "set", "budget", 128_000)
    (short,) = codex.run("Build it.", codex.shell(BUILD.format(800)))[-1].results
    assert shortened_id(short) and "truncated" not in short
    off = ["-c", "mcp_servers.evolve.enabled=false"]
    assert "Shortened" not in codex.run("Build it.", codex.shell(BUILD.format(800)), flags=off)[-1].text


@only_scripts
def test_a_script_gets_its_output_as_it_is(codex):
    assert len(lines_in(codex.run("Build it.", codex.shell(BUILD.format(800)))[-1].results[0])) == 799
    assert codex.sql("from reductions") == []


def test_loops_of_failing_commands_and_patches_get_one_reset_each(codex):
    assert resets(codex.run("Start it.", *(codex.shell("sh build.sh") for _ in range(4)))) == [0, 0, 0, 1, 1]
    (codex.work / "cart.py").write_text("total = 1\n")

    def patch(_):
        return (
            codex.shell(f"apply_patch <<'E'\n{PATCH}\nE")
            if codex.direct
            else codex.call("apply_patch", PATCH)
        )

    assert resets(codex.run("Fix the cart.", *[patch] * 5)) == [0, 0, 0, 0, 1, 1]
    assert codex.sql("select type from injections") == [("reset",)] * 2
    assert codex.sql("from messages where text like '%STRATEGY_RESET%'") == []
    codex.imports_nothing()


@only_scripts
def test_the_tasks_state_is_back_after_a_compaction_within_a_turn(codex):
    brief, flags = "Port the cart to the heron API.", ["-c", "model_auto_compact_token_limit=100000"]
    steps = codex.shell("sh build.sh"), ["word " * 90_000, codex.shell("true")], "Some work."
    *_, summarising, request = codex.run(brief, *steps, flags=flags)
    assert "evolve-key-facts" not in summarising.text and not request.results
    (facts,) = re.findall(r"(?s)<evolve-key-facts>.*</evolve-key-facts>", request.text)
    assert "heron API" in facts and "sh build.sh" in facts and "truncated output" not in request.text
    codex.imports_nothing()


def test_what_is_remembered_is_told_in_the_next_session_even_if_that_is_not_kept(codex):
    first, last = codex.run(RULE, codex.recall("lcm_remember", lesson=RULE, quote=RULE))
    assert "lcm_remember" in str(first.body) and "Remembered as" in last.results[0]
    (request,) = codex.run("Install the dependencies.", flags=["--ephemeral"] * codex.direct)
    assert re.search(r"(?s)<evolve-.*pnpm", request.text)
    assert codex.sql("select count(*) from sessions") == [(1 if codex.direct else 2,)]
    codex.imports_nothing()


@only_scripts
def test_a_subagent_and_a_fork_are_sessions_of_their_own(codex):
    agent = {"task_name": "review", "message": "Review the cart."}
    parent = iter([("spawn_agent", agent), ("wait_agent", {"timeout_ms": 60_000})])
    child = iter([codex.shell("exit 4")])

    def step(request):
        if "x-openai-subagent" in request.headers:
            return next(child, "It is fine.")
        return Call(*call, namespace="collaboration") if (call := next(parent, None)) else "Done."

    codex.run("Have it reviewed.", *[step] * 6)
    ((first,),) = codex.sql("select session_id from sessions where parent_id is null")
    codex.run("Now the till.", flags=["fork", first.removeprefix("codex:")])
    related = codex.sql("select relation, parent_id from sessions where parent_id is not null order by 1")
    assert related == [("fork", first), ("subagent", first)]
    said = codex.sql("select text from messages where origin = 'human' order by 1")
    assert said == [("Have it reviewed.",), ("Now the till.",)]
    assert codex.sql("select exit_code from tool_calls where kind = 'shell'") == [(4,)]
    codex.imports_nothing()
