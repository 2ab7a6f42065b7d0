"""The `stuck` and `experience` commands."""

import pytest
from msgspec import structs

from evolve.log.log import Log
from tests.support.chats import assistant, events_of, shell, user
from tests.support.folding import HOUR, flat
from tests.support.living import INSTALL, PNPM, TOKEN, loop, only_id, record, task, teach

FIXED = [user(INSTALL), loop(1), shell("pnpm install", "Done")]


@pytest.mark.parametrize(
    "command",
    [
        "stuck list",
        "experience list",
        "experience search x",
        "skills list",
        "skills distill",
        "mutations list",
        "commons list",
    ],
)
def test_an_empty_store_says_so(cli, command):
    assert cli.json(*command.split()) == [] and cli(*command.split()).stdout.strip()


@pytest.mark.parametrize(
    "command",
    [
        "stuck show",
        "experience show",
        "experience retract",
        "experience backtest",
        "skills export",
        "skills distill",
        "mutations show",
        "mutations approve",
        "mutations reject",
        "mutations rollback",
    ],
)
def test_an_unknown_id_is_named(cli, command):
    assert "there is no" in cli(*command.split(), "nothing", code=1).stderr


def test_signals_are_listed_filtered_and_shown(home, cli):
    record(home, "old", user("Go"), [shell("ls", "a \x1b[2J") for _ in range(3)], project="blog")
    task("new", user("Go"), loop(4))

    def listed(*filters):
        return [row["session_id"] for row in cli.json("stuck", "list", *filters)]

    assert listed() == ["new", "old"]
    assert (
        listed("--kind", "repeated-call") == listed("--project", "blog") == listed("--offset", 1) == ["old"]
    )
    assert listed("--since", "1d") == listed("--session", "new") == listed("--limit", 1) == ["new"]
    shown = cli.json("stuck", "show", "new", 6)
    assert [row["call"] for row in shown["calls"]] == ["npm install"] * 3 and "STRATEGY_RESET" in shown[
        "reset"
    ]
    printed = cli("stuck", "show", "old").stdout
    assert "No reset" in printed and "\x1b" not in printed
    cli("stuck", "show", "new", 5, code=1)


def test_a_sweep_agrees_with_the_tables_under_each_threshold(home, cli):
    for count in (2, 3, 4):
        record(home, f"s{count}", user("Go"), loop(count))
    trials = cli.json("stuck", "sweep", "--repeats", 2, "--repeats", 4)["trials"]
    assert [(t["signals"], t["gained"], t["lost"]) for t in trials] == [(2, 0, 0), (3, 1, 0), (1, 0, 1)]
    assert "s2" in cli("stuck", "sweep", "--repeats", 2).stdout
    assert cli.json("stuck", "sweep", "--session", "s4")["calls"] == 4
    for trial in trials:
        cli("config", "set", "stuck.repeats", trial["thresholds"]["repeats"])
        assert len(cli.json("stuck", "list")) == trial["signals"]
    assert cli.json("mutations", "list") == []


def test_a_plain_sweep_stays_within_each_range(cli):
    cli("config", "set", "stuck.repeats", 2)
    assert {t["thresholds"]["repeats"] for t in cli.json("stuck", "sweep")["trials"]} == {2, 3}


@pytest.mark.parametrize(
    "arguments",
    [
        "--repeats 1",
        "--propose",
        "--repeats 3 --propose",
        "--repeats 2 --repeats 4 --propose",
        " ".join(f"--waits {n} --errors {n}" for n in range(2, 9)),
    ],
)
def test_a_sweep_refuses_wrong_usage(cli, arguments):
    cli("stuck", "sweep", *arguments.split(), code=2)


def test_experiences_are_found_and_shown_with_their_evidence(home, cli):
    record(home, "a", FIXED)
    record(home, "b", user("Go"), shell("npm install", "added 3"), hour=1)
    teach("Always round half up", "Write the invoice export", project="blog")
    name = only_id(cli, "--status", "deprecated")
    shown = cli.json("experience", "show", name[4:10])
    assert [row["call"] for row in shown["evidence"]] == ["npm install", "pnpm install"]
    assert [row["session_id"] for row in shown["against"]] == ["b"]
    assert "Against" in cli("experience", "show", name).stdout

    def found(*words):
        return [row["project"] for row in cli.json("experience", "search", *words)]

    assert found("add", "lodash") == found("unsupported") == ["shop"]
    assert found("invoice export") == ["blog"]
    assert found("weather") == found("%") == found(" ") == found("pnpm", "--project", "blog") == []
    assert "several ids" in cli("experience", "show", "exp_", code=1).stderr


def test_a_retraction_takes_one_lesson_of_those_that_share_a_message(home, cli):
    record(home, "s", user("Check it"), shell("make lint && make test", "ok"))
    first, second = (row["experience_id"] for row in cli.json("experience", "list"))
    for _ in range(2):
        retracted = cli.json("experience", "retract", first, "--reason", f"leaks {TOKEN}")
    assert retracted["retracted_because"] == "leaks [secret]"
    assert only_id(cli, "--status", "active") == second
    assert cli.sql("select count(*) from events where kind = 'retraction'") == [(1,)]


def offers(cli, *arguments):
    return [(o["session_id"], o["outcome"]) for o in cli.json("experience", "backtest", *arguments)["offers"]]


def test_a_backtest_offers_only_what_was_known_and_tells_what_followed(home, cli):
    record(home, "before", user(INSTALL), assistant("Done."), hour=0)
    record(home, "source", FIXED, hour=1)
    record(home, "fine", user(INSTALL), shell("pnpm install", "Done"), hour=2)
    record(home, "again", FIXED, hour=3)
    record(home, "unrelated", user("Fix the typo"), assistant("Done."), hour=4)
    record(home, "elsewhere", FIXED, hour=4, project="blog")
    record(home, "mended", user(INSTALL), shell("npm install", "added 3"), hour=5)
    record(home, "after", user(INSTALL), assistant("Done."), hour=6)
    expected = [("fine", "quiet"), ("again", "recurred"), ("mended", "contradicted")]
    assert offers(cli) == offers(cli, only_id(cli, "--project", "shop")) == expected
    assert offers(cli, "--outcome", "recurred") == offers(cli, "--offset", 1, "--limit", 1) == expected[1:2]
    assert "1 of 2 experiences would have been offered, 3 times" in cli("experience", "backtest").stdout
    assert cli.sql("select count(*) from injections") == [(0,)]


def test_a_backtest_goes_by_the_time_of_each_offer(home, cli):
    """One session asks before and after another's correction, and is then corrected in a later task."""
    turn = [user(INSTALL), assistant("Done.")]
    start, *messages = events_of([*turn, *turn, *turn, user(PNPM)])
    hours = [0, 0, 2, 2, 4, 4, 4]
    timed = [structs.replace(m, at=m.at + hour * HOUR) for m, hour in zip(messages, hours, strict=True)]
    Log(home).append("long", [start, *timed])
    record(home, "short", turn, user(PNPM), hour=1)
    found = cli.json("experience", "backtest")["offers"]
    assert [(o["seq"], o["outcome"], o["outcome_seq"]) for o in found] == [
        (2, "quiet", None),
        (4, "recurred", 6),
    ]


def test_a_backtest_matches_the_live_session_and_leaves_out_sessions_without_times(home, cli):
    teach()
    task("live", user("Hello"), assistant("Hi."), user(INSTALL), assistant("Done."))
    Log(home).append("undated", [structs.replace(e, at=None) for e in events_of(flat(FIXED))])
    report = cli.json("experience", "backtest")
    found = [(o["session_id"], o["seq"], [o["experience_id"]]) for o in report["offers"]]
    assert found == cli.sql("select session_id, seq, sources from injections") != []
    assert report["undated"] == 1
