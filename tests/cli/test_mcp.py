"""`evolve mcp` as a real process, through the SDK's own client."""

import asyncio
import json
import re
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters

import evolve
from tests.support.chats import assistant, step, user

RULE = "No, always use pnpm for installing dependencies here."


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """A repository with one recorded session, beside another project's."""
    folder = tmp_path / "shop"
    (folder / ".git").mkdir(parents=True)
    monkeypatch.chdir(folder)
    with evolve.open() as memory:
        session = memory.session("own")
        session.append(user("Install the dependencies. 数据库 is on port 6543."))
        session.append(assistant("I will use npm."))
        session.correct(RULE)
        memory.session("other", project="bank").append(user("The vault is on port 9999."))
    return folder


def talk(home, cwd, conversation, *flags, mode="auto"):
    async def connected():
        program = ["-c", "from evolve.cli.main import main; main()", "mcp", "--home", str(home), *flags]
        server = StdioServerParameters(command=sys.executable, args=program, cwd=cwd)
        async with Client(server, mode=mode) as client:

            async def ask(name, **arguments):
                result = await client.call_tool(name, arguments)
                assert result.is_error == result.content[0].text.startswith("Error:")
                return result.content[0].text

            await conversation(client, ask)

    asyncio.run(connected())


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_a_client_searches_and_opens_its_own_project(home, shop, mode):
    async def conversation(client, ask):
        names = [tool.name for tool in (await client.list_tools()).tools]
        assert names == [
            "lcm_grep",
            "lcm_describe",
            "lcm_expand",
            "lcm_expand_query",
            "lcm_remember",
            "lcm_experiences",
        ]
        stated = {"lesson": "数据库 listens on port 6543.", "quote": "数据库 is on port 6543"}
        assert (await ask("lcm_remember", **stated)).startswith("Remembered")
        assert "candidate" in await ask(
            "lcm_remember", lesson="The vault is on 9999.", quote="vault is on port 9999"
        )
        found, *together = await asyncio.gather(*(ask("lcm_grep", pattern=r"port \d+") for _ in range(4)))
        assert "6543" in found and "9999" not in found and set(together) == {found}
        assert "数据库" in await ask("lcm_expand", id=re.search(r"msg_\w+", found)[0])
        assert "6543" in await ask("lcm_expand_query", prompt="Which port?")
        assert "within reach" in await ask("lcm_grep", pattern="port", conversationId="other")
        assert "bad pattern" in await ask("lcm_grep", pattern="(")
        assert "no tool" in await ask("lcm_nothing")

        with evolve.open() as memory:
            memory.session("later").append(user("The cache is on port 7000."))
        assert "7000" in await ask("lcm_grep", pattern="cache")

    (shop / "src").mkdir()
    talk(home, shop / "src", conversation, mode=mode)


def test_a_client_finds_experiences_until_they_are_retracted(home, shop, cli):
    async def conversation(_, ask):
        found = await ask("lcm_experiences", query="install the dependencies")
        assert "pnpm" in found
        assert "pnpm" not in await ask("lcm_experiences", query="draw a logo")
        assert "needs a query" in await ask("lcm_experiences")
        cli("experience", "retract", re.search(r'id="(\w+)"', found)[1])
        assert "pnpm" not in await ask("lcm_experiences", query="install the dependencies")

    talk(home, shop, conversation)


def test_another_project_is_served_by_name(home, shop):
    async def conversation(_, ask):
        found = await ask("lcm_grep", pattern="port")
        assert "9999" in found and "6543" not in found
        assert "pnpm" not in await ask("lcm_experiences", query="install the dependencies")

    talk(home, shop, conversation, "--project", "bank")


def test_what_the_tools_return_is_not_taken_for_new_history(cli):
    with evolve.open() as memory:
        for chat in [*step("mcp__evolve__lcm_experiences", RULE), *step("mcp__evolve__lcm_grep", RULE)]:
            memory.session("s").append(chat)
    assert cli.sql("select distinct origin from messages where role = 'tool'") == [("evolve",)]


def test_bad_requests_and_a_bad_config_get_errors_and_the_list_of_tools_loads_nothing_slow(home):
    home.mkdir()
    (home / "config.toml").write_text("budget = ")
    later = {"_meta": {"io.modelcontextprotocol/protocolVersion": "2099-01-01"}}
    requests = [
        {"method": "notifications/initialized"},
        {"id": 1, "method": "resources/list"},
        {"id": 2, "method": "tools/call", "params": {"arguments": 3}},
        {"id": 3, "method": "tools/list", "params": later},
        {"id": 4, "method": "tools/list"},
    ]

    def answers(*lines):
        command = [sys.executable, "-X", "importtime", "-m", "evolve", "mcp"]
        done = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True, check=True)
        return list(map(json.loads, done.stdout.splitlines())), done.stderr

    replies, loaded = answers("{", "[1]", *map(json.dumps, requests))
    codes = {reply["error"]["code"] for reply in replies if "error" in reply}
    assert codes == {-32700, -32600, -32601, -32602, -32022} and len(replies) == 6
    assert any(reply.get("result", {}).get("tools") for reply in replies) and "duckdb" not in loaded
    (reply,), _ = answers(json.dumps({"id": 1, "method": "tools/call", "params": {"name": "lcm_grep"}}))
    assert reply["result"]["isError"] and "config.toml" in reply["result"]["content"][0]["text"]
    assert not list(home.glob("hosts/*"))
