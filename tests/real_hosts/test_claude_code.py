"""The real Claude Code after `evolve install claude-code`, judged by what the model's server receives."""

import re
import sys

import pytest

from evolve.projections.search.project_tools import functions
from tests.real_hosts.coding_agents import BUILD, KEY, RULE, ClaudeCode, expansion, lines_in, shortened_id
from tests.support.model import Call, Model

SERVER = """
from mcp.server import MCPServer
server = MCPServer("other")
@server.tool(structured_output=False)
def logs() -> str:
    return "".join(f"request {n} was served\\n" for n in range(2000))
server.run()
"""


@pytest.fixture
def claude(tmp_path):
    with Model() as model:
        claude = ClaudeCode(tmp_path, model)
        claude.evolve("install", "claude-code")
        yield claude


def test_long_output_is_shortened_and_comes_back_whole_and_a_file_is_not(claude):
    assert claude.checked()["state"] == "waiting"
    source = claude.work / "cart.py"
    source.write_text("".join(f"price_{n} = {n}\n" for n in range(1500)))
    claude.command("claude", "mcp", "add", "other", "--", sys.executable, "-c", SERVER)
    requests = claude.run(
        "Build it.",
        claude.shell(BUILD.format(800)),
        expansion(claude, 1, 800),
        claude.shell(BUILD.format(20_000)),  # which Claude Code moves to a file
        expansion(claude, 9999, 10_001),
        claude.recall("lcm_grep", pattern="module 12345 "),
        Call("Read", {"file_path": str(source)}),
        claude.shell("cat cart.py"),
        Call("ToolSearch", {"query": "select:mcp__other__logs"}),
        Call("mcp__other__logs", {}),
        expansion(claude, 1001, 1001),
    )
    assert {f"mcp__evolve__{tool['name']}" for tool in functions()} <= set(requests[0].tools)
    short, opened, moved, reopened, found, read, printed, _, served, unserved = requests[-1].results
    for text in (short, moved):
        assert shortened_id(text) and "error: cannot link" in text
    assert len(short) < 13_000 and len(moved) <= 2500
    assert len(lines_in(short)) < 600 and len(lines_in(opened)) == 799 and KEY in opened
    assert "module 10000 " not in moved and "module 10000 " in reopened and "module 12345 " in found
    assert all(f"price_{n} = {n}" in text for text in (read, printed) for n in range(1500))
    assert shortened_id(served) and "request 1000 " not in served and "request 1000 " in unserved
    assert claude.sql("select count(*) from reductions") == [(3,)]
    assert claude.checked()["state"] == "recording"
    claude.imports_nothing()

    search = Call("Grep", {"pattern": "price", "output_mode": "content", "head_limit": 0})
    claude.evolve("config", "set", "budget", 16_000)
    source.write_text("".join(f"price_{n} = {n}\n" for n in range(600)))
    assert shortened_id(claude.run("Find them.", search, flags=["--tools", "Grep"])[-1].results[0])

    claude.evolve("uninstall", "claude-code")
    first, last = claude.run("Build it.", claude.shell(BUILD.format(800)))
    assert "lcm_" not in str(first.body) and len(lines_in(last.results[0])) == 799
    assert claude.sql("select count(*) from sessions") == [(2,)]


@pytest.mark.parametrize("flags", [["--strict-mcp-config"], ["--disallowedTools", "mcp__evolve__lcm_expand"]])
def test_nothing_is_shortened_without_recall(claude, flags):
    first, last = claude.run("Build it.", claude.shell(BUILD.format(800)), flags=flags)
    assert "mcp__evolve__lcm_expand" not in first.tools and len(lines_in(last.results[0])) == 799


def test_a_subagent_gets_shortened_output_only_if_it_has_recall(claude):
    agents = '{"bare": {"description": "Builds", "prompt": "Build.", "tools": ["Bash"]}}'

    def delegate(kind):
        return Call(
            "Agent", {"description": "b", "prompt": "Go.", "subagent_type": kind, "run_in_background": False}
        )

    build = claude.shell(BUILD.format(800)), claude.shell(BUILD.format(800))
    steps = delegate("bare"), build[0], "Built.", delegate("Explore"), build[1], expansion(claude, 1, 401)
    requests = claude.run("Have it built.", *steps, flags=["--agents", agents])
    assert len(lines_in(requests[2].results[0])) == 799
    assert shortened_id(requests[5].results[0]) and all(
        part in requests[6].results[1] for part in (KEY, "module 400 ")
    )
    claude.imports_nothing()


def test_loops_of_failing_edits_and_commands_get_one_reset_each(claude):
    (source := claude.work / "cart.py").write_text("total = 1\n")
    edit = {"file_path": str(source), "old_string": "sum = 1", "new_string": "sum = 2"}
    read = Call("Read", {"file_path": str(source)})
    requests = claude.run("Fix the cart.", read, *(Call("Edit", edit) for _ in range(5)))
    assert [request.text.count("STRATEGY_RESET") for request in requests] == [0, 0, 0, 0, 1, 1, 1]
    requests = claude.run("Start it.", *(claude.shell("sh build.sh") for _ in range(4)))
    assert [request.text.count("STRATEGY_RESET") for request in requests] == [0, 0, 0, 1, 1]
    assert claude.sql("select type from injections") == [("reset",)] * 2
    claude.imports_nothing()


def test_the_tasks_state_goes_to_the_summariser_and_comes_back(claude):
    claude.run("Port the cart to the heron API, and keep the old prices.", claude.shell("sh build.sh"))
    (summarising,) = claude.run("/compact", "<summary>Some work.</summary>", flags=["--continue"])
    (state,) = re.findall(r"(?s)<evolve-task-state>.*</evolve-task-state>", summarising.text)
    assert "heron API" in state and "sh build.sh" in state
    (request,) = claude.run("Go on.", flags=["--continue"])
    (facts,) = re.findall(r"(?s)<evolve-key-facts>.*</evolve-key-facts>", request.text)
    assert "Some work." in request.text and "heron API" in facts and "sh build.sh" in facts
    assert claude.sql("select count(*) from messages where origin = 'human'") == [(2,)]
    claude.imports_nothing()


def test_the_same_holds_when_claude_code_compacts_by_itself(claude):
    claude.env["CLAUDE_CODE_AUTO_COMPACT_WINDOW"] = "100000"
    steps = claude.shell("sh build.sh"), ["word " * 70_000, claude.shell("true")]
    requests = claude.run("Port the cart to the heron API.", *steps, "<summary>Some work.</summary>")
    assert [n for n, request in enumerate(requests) if "<evolve-task-state>" in request.text] == [2]
    assert re.search(r"(?s)<evolve-key-facts>.*heron API.*sh build.sh", requests[3].text)


def test_what_is_remembered_is_told_at_a_prompt_and_a_notification_is_no_prompt(claude):
    first, last = claude.run(RULE, claude.recall("lcm_remember", lesson=RULE, quote=RULE))
    assert "mcp__evolve__lcm_remember" in first.tools and last.results[0].startswith("Remembered as")
    job = {
        "command": "sleep 0.5",
        "description": "Install the dependencies with npm",
        "run_in_background": True,
    }
    requests = claude.run("Install the dependencies.", Call("Bash", job), claude.shell("sleep 1.5"))
    assert re.search(r"(?s)<evolve-.*pnpm", requests[0].text) and "<task-notification>" in requests[-1].text
    assert claude.sql("select count(*) from messages where origin = 'human'") == [(2,)]
    assert claude.sql("select seq from injections") == [(0,)]
    claude.imports_nothing()
