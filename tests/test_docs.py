"""The manual says what the code does."""

import json
import re
from pathlib import Path
from typing import get_args

import msgspec
import pytest

import evolve
from evolve import config
from evolve.cli.commands.demo import SAMPLES
from evolve.cli.main import main
from evolve.events import Event, Unknown
from evolve.log import records
from evolve.projections.tables import TABLES
from evolve.settings import Settings

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text("utf-8")


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.S)


def rows(text):
    """The table rows that start with code, by that code."""
    return {key: rest.split(" | ") for key, rest in re.findall(r"^\| `([^`]+)` \| (.*) \|$", text, re.M)}


def test_each_query_finds_something(cli):
    cli("import", SAMPLES)
    with evolve.open() as memory:
        memory.session("billed").append({"role": "assistant", "content": "Done."}, usage={"prompt_tokens": 9})
    queries = blocks("tables", "sql")
    assert len(queries) >= 10
    assert [query for query in queries if not cli.sql(query)] == []


def test_the_tables_are_listed_with_their_columns():
    listed = {name: columns.split(", ") for name, (_, columns) in rows(page("tables")).items()}
    assert listed == {name: list(table.columns) for name, table in TABLES.items()}


def test_the_settings_are_listed_with_their_defaults():
    listed = {key: json.loads(default.strip("`")) for key, (default, _) in rows(page("settings")).items()}
    assert listed == config.flatten(json.loads(msgspec.json.encode(Settings())))


def test_the_log_format_has_every_kind_and_a_valid_line():
    kinds = {kind.__struct_config__.tag for kind in get_args(Event) if kind is not Unknown}
    assert set(rows(page("log-format").partition("### Ids")[0])) == kinds
    session, record = records.from_line(blocks("log-format", "json")[0].encode())
    assert (session, records.decode(record.data).reason) == ("fix-login", "close")


def test_every_command_is_listed():
    listed = set(re.findall(r"(?:^\| |, )`(\w+)", page("commands"), re.M))
    assert set(main.list_commands(None)) <= listed


def test_the_agent_loop_runs(cli):
    def calling(name, **arguments):
        function = {"name": name, "arguments": json.dumps(arguments)}
        return {"role": "assistant", "tool_calls": [{"id": name, "type": "function", "function": function}]}

    replies = [calling("bash", command="pytest"), calling("lcm_grep", pattern="KeyError")]
    replies.append({"role": "assistant", "content": "Fixed."})
    given = {"complete": lambda *_: replies.pop(0), "run": lambda *_: "KeyError: 'user'", "my_tools": []}
    exec(blocks("python-api", "python")[0], given)
    own, recalled = cli.sql("select text from messages where role = 'tool' order by seq")
    assert own[0] in recalled[0] and "1 of 1 matches" in recalled[0]


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text("utf-8")):
        found = path.parent / target if target else path
        assert found.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", found.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
