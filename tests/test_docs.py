"""The manual says what the code does."""

import json
import re
from pathlib import Path
from typing import get_args

import pytest

import evolve
from evolve import config
from evolve.cli.commands.demo import SAMPLES
from evolve.cli.main import main
from evolve.events import Event, Unknown
from evolve.log import records
from evolve.projections.tables import TABLES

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
    queries = blocks("operations", "sql")
    assert queries and [query for query in queries if not cli.sql(query)] == []


def test_the_reference_has_every_command_setting_and_table():
    listed = {name.split()[0] for name in rows(page("reference"))}
    assert listed >= {*main.list_commands(None), *config.KEYS, *TABLES}


def test_the_readme_quotes_a_real_context(cli):
    readme, name = (ROOT / "README.md").read_text("utf-8"), "openclaw:prices-in-cents"
    cli("import", SAMPLES)
    cli("compact", "--budget", "3000")
    original = cli.sql(f"select text, tokens from messages where session_id = '{name}' order by seq")
    with evolve.open() as memory, memory.session(name, budget=3000) as session:
        context = session.context()
    assert f"{len(original)} messages and {sum(tokens for _, tokens in original):,} tokens" in readme
    assert f"gets {len(context)} messages" in readme
    texts = [text for text, _ in original], [message["content"] or "" for message in context]
    for quoted, real in zip(re.findall(r"```text\n(.*?)```", readme, re.S), texts, strict=True):
        pieces = [re.escape(piece.strip()) for piece in re.split("[…\n]", quoted) if piece.strip()]
        assert re.search(".*?".join(pieces), "\n".join(real), re.S)


def test_the_sample_report_is_what_its_command_prints(cli, monkeypatch):
    monkeypatch.chdir(ROOT)
    command, *lines = blocks("benchmarks", "console")[0].splitlines()
    assert set(lines) <= set(cli(*command.split()[2:]).stdout.splitlines())


def test_the_log_format_has_every_kind_and_a_valid_line():
    kinds = {kind.__struct_config__.tag for kind in get_args(Event) if kind is not Unknown}
    assert set(rows(page("log-format").partition("### Ids")[0])) == kinds
    session, record = records.from_line(blocks("log-format", "json")[0].encode())
    assert (session, records.decode(record.data).reason) == ("fix-login", "close")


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
