"""What a search by words finds, and what comes with a hit."""

import re
import unicodedata

import pytest

import evolve
from tests.support.chats import assistant, call, result, shell, user

KEY = "sk-" + "Zq8Lm3Vt7Xw1Rb5Nc9Hd2Kf6"


@pytest.fixture
def memory():
    with evolve.open(evolution={"enabled": False}) as memory:
        yield memory


def holding(memory, *chats, id="s", project="shop"):
    session = memory.session(id, project=project)
    session.append(list(chats))
    return session


def ask(session, pattern, **more):
    return session.call("lcm_grep", {"pattern": pattern, "mode": "full_text", **more})


def parts(answer, tag="hit"):
    return re.findall(rf"<lcm_{tag} [^>]*>(.*?)</lcm_{tag}>", answer, re.S)


@pytest.mark.parametrize(
    ("written", "asked"),
    [
        ("Call validateRefreshToken first.", "refresh token"),
        ("Call validate_refresh_token first.", "validateRefreshToken"),
        ("The HTTPServerPool is full.", "server pool"),
        ("Ask José Núñez.", "Jose Nunez"),
        ("Ask Jose Nunez.", "Núñez"),
        (unicodedata.normalize("NFD", "Im Café Müller."), "café"),
        ("Im Café Müller.", unicodedata.normalize("NFD", "müller")),
        (unicodedata.normalize("NFD", "데이터베이스를 옮겼다"), "데이터베이스"),
        ("データベースを移行しました", "移行"),
        ("请先压缩日志再重启", "日志怎么压缩"),
        ("这里有一只猫在睡觉", "猫"),
        ("We migrated the invoices.", "migrating an invoice"),
    ],
)
def test_a_word_is_found_however_it_is_spelled(memory, written, asked):
    session = holding(memory, user("Something else entirely."), *shell("ls", "nothing"), assistant(written))
    assert parts(ask(session, asked)) == [written]


def test_a_hit_is_the_passage_of_a_long_message_that_answers(memory):
    filler = "".join(f"Paragraph {n} is about the weather and nothing more.\n\n" for n in range(200))
    session = holding(
        memory, assistant(f"{filler}The exporter writes Parquet, as CSV lost types.\n\n{filler}")
    )
    [hit] = parts(ask(session, "what does the exporter write"))
    assert "as CSV lost types" in hit and len(hit) < 3000


def test_a_question_comes_with_its_reply_and_a_proposal_with_its_verdict(memory):
    session = holding(
        memory,
        user("Which queue do the webhooks use?"),
        *shell("cat settings.py", "BROKER = 1"),
        assistant("RabbitMQ. I propose to shard it by tenant."),
        user("No, leave it."),
    )
    assert parts(ask(session, "webhooks"), "reply") == ["RabbitMQ. I propose to shard it by tenant."]
    answer = ask(session, "shard by tenant")
    assert parts(answer, "reply") == ["No, leave it."]
    assert parts(answer, "question") == ["Which queue do the webhooks use?"]


def test_a_remark_between_calls_comes_with_what_the_agent_found_next(memory):
    session = holding(
        memory,
        call("bash", "a", command="make") | {"content": "Let me see why the upload hangs."},
        result("a", "ok"),
        call("bash", "b", command="make") | {"content": "The proxy buffers chunked bodies."},
        result("b", "ok"),
    )
    assert parts(ask(session, "why does the upload hang"), "next") == ["The proxy buffers chunked bodies."]


def test_a_decision_comes_with_the_later_one_that_reversed_it(memory):
    first = "Should the config use url or remote? I suggest that the config use url, and not remote."
    session = holding(
        memory,
        assistant(first),
        *(chat for n in range(5) for chat in (user(f"Fix test {n}."), assistant("Fixed."))),
        user("Actually, switch the config to remote instead. The rest stays, and the docs can wait a week."),
    )
    answer = ask(session, "should the config use url or remote", limit=1)
    assert parts(answer) == [first] and "switch the config to remote" in parts(answer, "later")[0]


def test_speech_outranks_output_a_phrase_outranks_its_words_and_copies_count_once(memory):
    said, scattered = "We keep the retry budget low for the time being.", "Budget for a retry."
    output = "warning: the retry budget of the pool is spent"
    printed = [chat for _ in range(30) for chat in shell("make the whole of it again", output)]
    session = holding(memory, user(said), *printed, user(scattered))
    found = parts(ask(session, "retry budget"))
    assert found[0] == said and sorted(found[1:]) == [scattered, output]


def test_a_regex_that_matches_nothing_is_searched_by_its_words(memory, cli):
    session = holding(memory, user("We dropped Redis, says Núñez, for its licence."))
    for pattern in ("why did we drop redis?", "nunez"):
        answer = session.call("lcm_grep", {"pattern": pattern})
        assert answer.startswith("The regex matched nothing") and "licence" in answer
        shown = cli("grep", pattern)
        assert "matched nothing" in shown.stderr and "licence" in shown.stdout
    assert "matched nothing" not in session.call("lcm_grep", {"pattern": "drop+ed"})
    assert session.call("lcm_grep", {"pattern": "redis_password"}).startswith("No matches")


@pytest.mark.parametrize("mode", ["regex", "full_text"])
def test_a_search_keeps_to_an_origin(memory, cli, mode):
    session = holding(memory, user("Mind the cache."), *shell("ls", "cache"), assistant("The cache is fine."))
    assert parts(ask(session, "cache", mode=mode, origin="human")) == ["Mind the cache."]
    assert [hit["origin"] for hit in cli.json("grep", "cache", "--mode", mode, "--origin", "tool")] == [
        "tool"
    ]


def test_a_message_opens_with_its_neighbours(memory, cli):
    session = holding(memory, *(user(f"number{n}") for n in range(9)))
    id = re.search(r"msg_\w+", ask(session, "number4"))[0]
    wanted = [f"number{n}" for n in range(2, 7)]
    assert parts(session.call("lcm_expand", {"id": id, "around": 2}), "original") == wanted
    assert [row["text"] for row in cli.json("expand", id, "--around", 2)] == wanted


@pytest.mark.parametrize("folder", ["", "/srv/", "C:\\work\\"])
def test_a_project_is_named_the_same_way_in_every_command(memory, cli, folder):
    for name in ("shop", "shop-admin"):
        holding(memory, user(f"Invoices of {name}."), id=name, project=folder + name)
    for command in (["grep", "invoices"], ["grep", "invoices", "--mode", "full_text"], ["sessions", "list"]):
        for part, sessions in (
            ("shop", {"shop"}),
            ("admin", {"shop-admin"}),
            ("sho", {"shop", "shop-admin"}),
        ):
            assert {row["session_id"] for row in cli.json(*command, "--project", part)} == sessions
    for command in (["grep", "x"], ["sessions", "list"], ["experience", "list"], ["stuck", "list"]):
        assert "no project 'blog'" in cli(*command, "--project", "blog", code=1).stderr


def test_a_secret_stays_in_its_session(memory, cli):
    own = holding(memory, user(f"Deploy with {KEY} today."), *shell("env", f"deploy\nTOKEN={KEY}"), id="own")
    other = holding(memory, user("Hello."), id="other")
    id = re.search(r"msg_\w+", ask(own, "today"))[0]
    for name, arguments in (
        ("lcm_grep", {"pattern": "deploy"}),
        ("lcm_grep", {"pattern": KEY[:12]}),
        ("lcm_grep", {"pattern": "deploy", "mode": "full_text"}),
        ("lcm_describe", {"id": id}),
        ("lcm_expand", {"id": id, "around": 3}),
        ("lcm_expand_query", {"prompt": "How do we deploy?"}),
    ):
        crossed = other.call(name, arguments | {"allConversations": True})
        assert "[secret]" in crossed and KEY[-10:] not in crossed
        assert KEY in own.call(name, arguments)
    assert KEY in cli("grep", "deploy", "--mode", "full_text").stdout


@pytest.mark.parametrize("mode", ["regex", "full_text"])
def test_a_header_gives_away_a_cell_far_below_it(memory, mode):
    rows = [f"user{n},olive{n}x,{'Bergen' if n in (700, 900) else 'Oslo'}" for n in range(1000)]
    own = holding(memory, *shell("cat users.csv", "\n".join(["name,password,city", *rows])), id="own")
    other = holding(memory, user("Hello."), id="other")
    crossed = ask(other, "Bergen", mode=mode, allConversations=True)
    assert "00,[secret],Bergen" in crossed and "olive" not in crossed
    opened = other.call("lcm_expand", {"id": re.search(r"msg_\w+", crossed)[0], "startLine": 700})
    assert "user700,[secret],Bergen" in opened and "olive" not in opened
    assert "olive" in ask(own, "Bergen", mode=mode)


@pytest.mark.parametrize(
    ("mode", "pattern"), [("regex", "olive"), ("full_text", "olive5533"), ("full_text", "database password")]
)
def test_a_question_gives_away_its_answer(memory, mode, pattern):
    said = (
        user("Migrate."),
        assistant("What is the database password?"),
        user("olive5533"),
        assistant("Done."),
    )
    own, other = holding(memory, *said, id="own"), holding(memory, user("Hello."), id="other")
    crossed = ask(other, pattern, mode=mode, allConversations=True)
    assert "[secret]" in crossed and "olive5533" not in crossed
    opened = other.call("lcm_expand", {"id": re.search(r"msg_\w+", crossed)[0], "around": 2})
    assert "[secret]" in opened and "olive5533" not in opened
    assert "olive5533" in ask(own, pattern, mode=mode)


def test_what_was_said_outranks_output_that_has_the_words_more_often(memory):
    said = (
        "After some thought we settled on a remote entry for the config, since people already know the word."
    )
    session = holding(
        memory, assistant(said), *shell("cat a.go", "remote config remote.config(config.remote)")
    )
    assert parts(ask(session, "a config with a remote"))[0] == said


def test_passages_with_every_word_come_before_other_sessions_with_one(memory, cli):
    reasons = [f"We keep protocol seven for pushes, reason number {n}." for n in range(3)]
    holding(memory, *map(assistant, reasons), *(assistant(f"Step {n} is done.") for n in range(40)))
    for n in range(4):
        holding(memory, assistant(f"Keep the pin {n}. Keep it tidy."), id=f"later{n}")
    hits = cli.json("grep", "why keep seven for a push", "--mode", "full_text", "--limit", 3)
    assert sorted(hit["snippet"] for hit in hits) == reasons
