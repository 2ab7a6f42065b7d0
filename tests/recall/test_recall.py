import json
import re

import jsonschema
import pytest

import evolve
from evolve.events import START, SessionStarted
from evolve.log.log import Log
from evolve.tokens import tokens
from tests.support.chats import assistant, call, events_of, result, shell, step, user
from tests.support.contexts import summary_ids

EARLY = [
    user("The staging database listens on port 6543, behind the bastion."),
    user("请先压缩日志，再重启redis服务"),
    call("bash", "w", command='grep "retry_limit" 配置.toml') | {"content": "Checking the settings."},
    result("w", "retry_limit = 7"),
    assistant("We chose exponential backoff because the payment gateway throttles bursts."),
]


@pytest.fixture
def memory():
    with evolve.open(evolution={"enabled": False}) as memory:
        yield memory


@pytest.fixture
def session(memory):
    session = memory.session("s", project="shop", budget=4000)
    for chat in EARLY + [
        m for n in range(40) for m in shell(f"build {n}", f"built target {n} of the app\n" * 20)
    ]:
        session.append(chat)
    assert summary_ids(session.context())
    return session


def grep(session, pattern, **more):
    return session.call("lcm_grep", {"pattern": pattern, **more})


def first_hit(text):
    return re.search(r"<lcm_hit [^>]*>(.*?)</lcm_hit>", text, re.S)[1]


def test_the_schemas_are_valid_and_use_lossless_claws_names(memory):
    tools = {tool["function"]["name"]: tool["function"]["parameters"] for tool in memory.session("s").tools}
    assert list(tools) == ["lcm_grep", "lcm_describe", "lcm_expand", "lcm_expand_query", "lcm_remember"]
    assert tools.pop("lcm_remember")["required"] == ["lesson"]
    for schema in tools.values():
        jsonschema.Draft202012Validator.check_schema(schema)
        assert {"allConversations", "conversationId", "tokenCap"} <= schema["properties"].keys()
    jsonschema.validate({"pattern": "x", "mode": "full_text", "scope": "both", "limit": 5}, tools["lcm_grep"])
    jsonschema.validate({"summaryIds": ["a"], "maxDepth": 2, "includeMessages": True}, tools["lcm_expand"])


@pytest.mark.parametrize(
    ("pattern", "mode", "found"),
    [
        (r"PORT \d+", "regex", "listens on port 6543, behind"),
        ("(bastion|nothing)+", "regex", "bastion"),
        ('grep "retry_limit" 配置', "regex", "配置.toml"),
        ("压缩", "regex", "压缩日志"),
        ("压缩", "full_text", "压缩日志"),
        ("启", "full_text", "重启"),
        ("redis", "full_text", "重启redis服务"),
        ("我们什么时候需要压缩那些日志？", "full_text", "压缩日志"),
        ("Why was the gateway throttling our payments?", "full_text", "exponential backoff"),
        ("limit", "full_text", "retry_limit"),
        ('built "port 6543"', "full_text", "port 6543"),
        ("error: foo( a/b.py: [bastion", "full_text", "bastion"),
    ],
)
def test_grep_finds_summarised_text_with_its_surroundings(session, pattern, mode, found):
    assert found in first_hit(grep(session, pattern, mode=mode))


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("lcm_grep", {"pattern": "foo("}, "bad pattern"),
        ("lcm_grep", {"pattern": "(?<=a)b"}, "lookaround"),
        ("lcm_grep", {"pattern": "((a{999}){999}){999}"}, "bad pattern"),
        ("lcm_grep", {"pattern": ""}, "pattern"),
        ("lcm_grep", {}, "pattern"),
        ("lcm_grep", '{"pattern": ', "bad arguments"),
        ("lcm_grep", {"pattern": "a", "since": "last week"}, "ISO"),
        ("lcm_describe", {"id": "sum_nope"}, "no message or summary"),
        ("lcm_expand", {}, "give an id"),
        ("lcm_forget", {}, "no tool"),
    ],
)
def test_a_mistake_is_an_error_that_names_its_cause(memory, name, arguments, cause):
    answer = memory.session("s").call(name, arguments)
    assert answer.startswith("Error:") and cause in answer


def test_a_pattern_that_makes_backtracking_explode_returns(memory):
    session = memory.session("s")
    session.append(user("a" * 100_000 + "!"))
    assert grep(session, "^(a+)+$").startswith("No matches")


def test_a_long_line_that_is_spelled_out_comes_back_whole_and_a_wildcard_does_not(memory):
    line = ",".join(f"flag{n}" for n in range(200))
    session = memory.session("s")
    session.append(user(f"usage\n{line}\nend"))
    assert line in grep(session, line)
    assert line not in grep(session, "flag0.*")


def test_every_matching_line_of_a_large_result_is_named(memory):
    lines = [f"FATAL code {n}" if n % 4000 == 10 else f"tick {n}" for n in range(1, 9000)]
    session = memory.session("s")
    for chat in shell("cat log", "\n".join(lines)):
        session.append(chat)
    found = grep(session, "fatal")
    assert "FATAL code 10" in found and "4010: FATAL code 4010" in found and "lines 4010, 8010]" in found
    assert re.search(r"lines \d+(, \d+){9} and \d{4} more", grep(session, "tick"))
    assert "FATAL code 8010" in session.call("lcm_expand", {"query": "8010"})


def test_sql_in_a_pattern_is_only_text(session):
    assert all(
        grep(session, "'; drop table sessions; --", mode=m).startswith("No") for m in ("regex", "full_text")
    )


def test_the_oldest_message_and_the_end_of_a_huge_result_are_found(memory, home):
    chats = [user("needle_at_the_start"), *step("bash", "hay\n" * 300_000 + "needle_at_the_end", command="x")]
    Log(home).append("s", events_of(chats + [user(f"chatter {n}") for n in range(12_000)]))
    found = grep(memory.session("s"), "needle_at")
    assert "needle_at_the_start" in found and 'line="300001"' in found


def test_grep_does_not_find_its_own_calls_and_results(session):
    for chat in (call("lcm_grep", "g", pattern="6543"), result("g", grep(session, "6543", scope="messages"))):
        session.append(chat)
    assert grep(session, "6543", scope="messages").startswith("1 of 1 ")


def test_grep_says_how_many_it_left_out_and_keeps_to_its_cap(session):
    found = grep(session, "built target", scope="messages", tokenCap=500)
    assert tokens(found) <= 500 and re.match(r"\d of 40 matches", found) and "target 39" in first_hit(found)
    assert grep(session, "built", before="2001-01-01").startswith("No matches")


def test_expanding_a_summary_by_pages_gives_every_message_once(session, cli):
    (summary,) = summary_ids(session.context())
    pages = []
    while not pages or "to go on" in pages[-1]:
        pages.append(
            session.call("lcm_expand", {"summaryIds": [summary], "tokenCap": 900, "page": len(pages) + 1})
        )
    assert len(pages) > 3 and all(tokens(page) <= 900 for page in pages)
    assert re.findall(r'<lcm_original id="(\w+)"', "".join(pages)) == [
        row["id"] for row in cli.json("expand", summary)
    ]
    assert EARLY[0]["content"] in pages[0]


def test_a_message_opens_by_pages_that_join_to_the_original(memory):
    session, text = memory.session("s"), "".join(f"line {n} 中文\n" for n in range(900)) + "x" * 5000
    name, pages = session.append(user(text)), []
    while not pages or "to go on" in pages[-1]:
        pages.append(
            session.call("lcm_describe", {"id": f"[see {name}]", "tokenCap": 1000, "page": len(pages) + 1})
        )
    assert all(tokens(page) <= 1000 for page in pages)
    assert "".join(re.search(r">\n(.*)\n</lcm_original>", page, re.S)[1] for page in pages) == text


def test_describe_gives_a_summary_with_its_sources(session, cli):
    (summary,) = summary_ids(session.context())
    described = session.call("lcm_describe", json.dumps({"id": summary, "tokenCap": 9000}))
    assert (
        all(source in described for source in cli.json("describe", summary)["sources"])
        and "6543" in described
    )


def test_a_blob_opens_by_its_hash(memory, cli):
    session = memory.session("s")
    session.append(user("first line\n" + "x" * 300_000))
    ((blob,),) = cli.sql("select blob from events where blob is not null")
    assert "\nfirst line\n" in session.call("lcm_describe", {"id": blob, "endLine": 1})


def test_a_question_gets_the_best_passages_without_a_model(session):
    answer = session.call("lcm_expand_query", {"prompt": "Which port does the staging database use?"})
    assert "6543" in first_hit(answer) and "msg_" in answer


@pytest.mark.parametrize("works", [True, False])
def test_a_question_gets_an_answer_with_cited_ids_or_the_passages_if_the_model_fails(session, works):
    def model(*, model, system, prompt, max_tokens):
        source, port = re.search(r'id="(msg_\w+)"[^<]*port (\d+)', prompt).groups()
        return f"{model} says {port} ({source}, msg_invented)" if works else 1 / 0

    with evolve.open(model=model, expansion_model="big") as memory:
        answer = memory.session("s").call("lcm_expand_query", {"prompt": "Which port is staging on?"})
    assert re.search(r"big says 6543 .*\nCited: msg_[0-9a-f]+$" if works else r"(?s)No model.*6543", answer)


def test_recall_keeps_to_the_conversation_then_the_project_then_what_the_config_allows(memory, home, cli):
    others = {"same": ("shop", None), "elsewhere": ("bank", None), "other-agent": ("shop", "guest")}
    ids = {
        n: memory.session(n, project=p, agent=a).append(user(f"secret {n}")) for n, (p, a) in others.items()
    }
    memory.session("me", project="shop").append(user("secret mine"))

    def reached(**more):
        with evolve.open() as opened:
            session = opened.session("me")
            opens = {name for name in ids if "secret" in session.call("lcm_expand", {"id": ids[name]})}
            return set(re.findall(r"secret ([\w-]+)", grep(session, "secret", **more))), opens

    assert reached() == ({"mine"}, {"same"})
    assert reached(allConversations=True) == ({"mine", "same"}, {"same"})
    assert reached(conversationId="same")[0] == {"same"}
    assert reached(conversationId="elsewhere")[0] == set()
    cli("config", "set", "recall_other_projects", "true")
    assert reached(allConversations=True) == ({"mine", "same", "elsewhere"}, {"same", "elsewhere"})
    cli("config", "set", "recall_other_agents", "true")
    assert reached(allConversations=True, mode="full_text")[0] == {"mine", *others}


def test_a_conversation_spans_its_rollovers(memory, home):
    for name, key in (("monday", "main"), ("tuesday", "main"), ("group", "group")):
        start = SessionStarted(id=START, host="openclaw", key=key)
        Log(home).append(name, [start, *events_of([user(f"said on {name}")])[1:]])
    assert set(re.findall(r"said on (\w+)", grep(memory.session("tuesday"), "said"))) == {"monday", "tuesday"}


def test_the_command_line_searches_the_whole_store(session, memory, cli):
    memory.session("t", project="bank").append(user("port 6543 port 6543"))
    hits = cli.json("grep", "port 6543", "--mode", "full_text", "--scope", "messages")
    assert [hit["session_id"] for hit in hits] == ["t", "s"]
    assert [row["text"] for row in cli.json("expand", hits[1]["id"])] == [EARLY[0]["content"]]
    assert len(cli.json("grep", "built", "--limit", 3)) == 3
    assert "bad pattern" in cli("grep", "foo(", code=1).stderr


@pytest.mark.parametrize(
    ("pattern", "how"), [("C++", "plain text"), ("render(", "plain text"), ("engine render(", "words")]
)
def test_the_tool_searches_for_what_is_no_regex_and_says_so(memory, pattern, how):
    session = memory.session("engine")
    session.append(user("The engine is in C++, so call render(scene) once."))
    answer = grep(session, pattern)
    assert answer.startswith(f"Searched for as {how}, since it is a bad pattern") and "scene" in answer
