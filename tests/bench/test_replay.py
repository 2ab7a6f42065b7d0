import json

import pytest
from msgspec.structs import replace

from evolve.bench.replay.playback import replay
from evolve.bench.replay.policies import Compressed
from evolve.bench.replay.recording import literals, recording
from evolve.bench.replay.replaying import run_replay
from evolve.bench.watch import Watch
from evolve.cli.commands.demo import SAMPLES
from evolve.events import Boundary
from evolve.log.log import Log
from evolve.settings import Settings
from tests.support.chats import assistant, events_of, shell, step, user

WISH = "Keep the public names as they are, please."
LINE = "the quick brown fox jumps over it"


def forgetful():
    """A name and a line in the middle of a long output, which the agent uses after many more."""
    rows = [f"row {index} holds item_{index}_name" for index in range(900)]
    rows[450] = f"row 450 holds\n{LINE}"
    chats = [user(WISH), *shell("./report", "\n".join(rows))]
    for index in range(12):
        chats += shell(f"./part {index}", f"part {index} is fine. " * 40)
    edit = step("edit", "Edited.", path="a", old_string=LINE, new_string="item_451_name")
    return [*chats, *edit, assistant("Done.")]


@pytest.fixture
def store(home):
    def keep(**sessions):
        for name, chats in sessions.items():
            Log(home).append(name, events_of(chats))

    return keep


def timeless(report):
    return {key: value for key, value in report.items() if key not in ("id", "created_at", "seconds")}


def files(home):
    return {
        path: path.read_bytes() for path in home.rglob("*") if path.is_file() and path.parent.name != "runs"
    }


def test_tokens_and_cost_are_as_worked_out_by_hand(cli, store, monkeypatch):
    # Each message is 10 + 4 tokens. The requests hold one and three, of which one is cached.
    store(short=[user("a" * 40), assistant("b" * 40), user("c" * 40), assistant("d" * 40)])
    report = cli.json("bench", "replay")
    off = report["arms"]["off"]
    assert (off["input_tokens"], off["peak_context"]) == (56, 42)
    assert off["cached_cost"] == pytest.approx(42 * 1.25 + 14 * 0.1)
    assert report["arms"]["on"] == off and "changes nothing" in report["verdict"]
    assert cli.json("bench", "--prices", "deepseek")["arms"]["off"]["cached_cost"] == pytest.approx(42.28)
    monkeypatch.setenv("EVOLVE_PRICES_CACHED", "1")
    assert cli.json("benchmark")["arms"]["off"]["cached_cost"] == pytest.approx(42 * 1.25 + 14)


def test_literals_are_the_distinctive_words():
    text = "plain ordinary snake_case a.b main.py camelCase abc123 123456 ended."
    assert literals(text) == {"snake_case", "main.py", "camelCase", "abc123"}


def test_a_replay_is_deterministic_and_leaves_the_store_alone(cli, home):
    cli("import", SAMPLES)
    before = files(home)
    stored = cli.json("bench", "replay", "--budget", 3000)
    assert files(home) == before
    assert timeless(stored) == timeless(cli.json("bench", "replay", SAMPLES, "--budget", 3000))
    on = stored["arms"]["on"]
    assert on["compactions"] and on["peak_context"] <= 3000
    assert on["input_tokens"] == sum(session["arms"]["on"]["input_tokens"] for session in stored["sessions"])
    assert on["tokens_ratio"]["low"] < on["tokens_ratio"]["value"] < on["tokens_ratio"]["high"]


def test_the_stores_own_summaries_do_not_change_a_replay(cli, store):
    store(long=forgetful())
    before = cli.json("bench", "replay", "--budget", 20_000)
    cli("compact", "--budget", 1000)
    assert cli.sql("from summaries")
    assert timeless(cli.json("bench", "replay", "--budget", 20_000)) == timeless(before)


def test_the_baselines_trade_as_they_should(cli):
    arms = cli.json("bench", "replay", SAMPLES, "--budget", 4000, "--policy", "all")["arms"]
    assert list(arms) == ["off", "on", "sliding", "stepped", "pruned", "masked"]
    sliding, stepped = arms["sliding"], arms["stepped"]
    assert sliding["peak_context"] <= 4000 and stepped["peak_context"] <= 4000
    assert sliding["cached_cost"] > 2 * stepped["cached_cost"]
    assert stepped["hidden"]["user_words"]["count"] > 0 == arms["masked"]["hidden"]["user_words"]["count"]
    assert arms["masked"]["over_budget"] and arms["masked"]["input_tokens"] < arms["off"]["input_tokens"]


def test_the_recommended_budget_is_the_cheapest_that_hides_little(cli, store):
    store(long=[user(WISH), *forgetful()[3:]])
    report = cli.json("bench", "replay", "--budget", 50_000, "--budget", 1000)
    costs = {result["budget"]: result["arms"]["on"]["cached_cost"] for result in report["budgets"]}
    assert list(costs) == [50_000, 1000] and len(set(costs.values())) == 2
    assert report["recommended_budget"] == min(costs, key=costs.get)


def test_a_cheaper_budget_that_hides_much_is_not_recommended(cli, store):
    rule = "    return invoice.total_cents * {} // 100".format
    chats = [user(WISH)]
    for index in range(20):
        chats += step("read", "\n".join(rule(100 * index + row) for row in range(40)), path=f"m{index}.py")
    chats += step("edit", "Edited.", path="m0.py", old_string=rule(20), new_string="")
    store(long=chats)
    report = cli.json("bench", "replay", "--budget", 1000, "--budget", 50_000)
    small, large = (result["arms"]["on"] for result in report["budgets"])
    assert small["hidden"]["lines"]["count"] == 1 and large["hidden"]["lines"]["count"] == 0
    assert small["cached_cost"] < large["cached_cost"] and report["recommended_budget"] == 50_000


def test_a_miss_names_its_request_its_message_and_what_hid_it(cli, store):
    store(long=forgetful())
    report = cli.json("bench", "replay", "--budget", 1000, "--with-text")
    miss = next(miss for miss in report["misses"] if miss["text"] == "item_451_name")
    assert (miss["kind"], miss["request"], miss["recovered"]) == ("literals", 14, True)
    assert miss["hidden_by"].startswith("reduction:")
    assert "item_451_name" in cli.json("expand", miss["message_id"])[0]["text"]
    assert report["arms"]["off"]["hidden"]["literals"] == {"count": 0, "of": 1}
    assert report["arms"]["on"]["hidden"]["literals"] == {"count": 1, "of": 1}
    assert report["recorded"] == {"requests": 15, "turns": 1, "tool_success": {"count": 14, "of": 14}}


def test_a_summary_is_not_blamed_for_what_it_kept(cli, home):
    events = events_of([*forgetful(), user("Next."), assistant("Yes.")])
    reset = Boundary(id="reset", after=events[-3].id, reason="reset")
    Log(home).append("long", [*events[:-2], reset, replace(events[-2], after="reset"), events[-1]])
    report = cli.json("bench", "replay", "--budget", 1000)
    assert report["arms"]["on"]["compactions"]
    assert not [miss for miss in report["misses"] if miss["kind"] == "user_words"]
    assert report["arms"]["off"]["hidden"]["user_words"]["count"] == 0


def test_reports_hold_no_text_or_path(cli, store, home, tmp_path):
    store(**{str(tmp_path / "named-by-path"): forgetful()})
    printed = cli("bench", "replay", "--budget", 1000).stdout
    assert printed.startswith("At a budget of 1,000") and "The worst misses" in printed
    saved = printed + "".join(path.read_text() for path in (home / "runs").iterdir())
    for private in (WISH, LINE, "item_451_name", str(tmp_path)):
        assert private not in saved


def test_sessions_can_be_picked(cli, store):
    store(long=forgetful(), short=[user("Hello."), assistant("Hello.")])
    for options, chosen in ((["--session", "short"], "short"), (["--min-requests", 2], "long")):
        assert [s["session_id"] for s in cli.json("bench", "replay", *options)["sessions"]] == [chosen]


def test_check_fails_on_a_regression_and_refuses_other_recordings(cli, store, tmp_path, monkeypatch):
    store(long=forgetful())
    baseline = tmp_path / "baseline.json"
    baseline.write_text(json.dumps(cli.json("bench", "replay", "--budget", 4000, "--prices", "deepseek")))
    assert "No regression" in cli("bench", "replay", "--check", baseline).stderr
    with monkeypatch.context() as changed:
        changed.setenv("EVOLVE_CONTEXT_THRESHOLD", "0.3")
        assert "Regression: cached cost at 4000" in cli("bench", "replay", "--check", baseline, code=1).stderr
    assert "other prices" in cli("bench", "--check", baseline, "--prices", "anthropic", code=1).stderr
    assert "lacks: 4000" in cli("bench", "--check", baseline, "--budget", 90_000, code=1).stderr
    store(short=[user("Hello."), assistant("Hello.")])
    assert "other recordings" in cli("bench", "replay", "--check", baseline, code=1).stderr


def test_bad_input_is_named(cli, tmp_path):
    assert "nothing to replay" in cli("bench", code=1).stderr
    assert "gone.jsonl" in cli("bench", "replay", tmp_path / "gone.jsonl", code=1).stderr
    assert "--budget" in cli("bench", "replay", "--budget", 0, code=2).stderr
    (tmp_path / "bad.json").write_text("{}")
    assert "not a report" in cli("bench", "replay", "--check", tmp_path / "bad.json", code=1).stderr


def on_and_stepped(cli, budget):
    arms = cli.json("bench", "replay", "--budget", budget, "--policy", "stepped")["arms"]
    return arms["on"], arms["stepped"]


def chores(count):
    return [chat for n in range(count) for chat in shell(f"./part {n}", f"part {n} is fine. " * 40)]


def test_the_dialogue_is_counted_by_its_sentences_at_each_request(cli, store):
    reply = (
        "The totals are wrong because each line is rounded. Fine. We will round once, at the end of the bill."
    )
    store(long=[user(WISH), assistant(reply), user("Go"), *chores(30)])
    on, stepped = (arm["hidden"]["dialogue"] for arm in on_and_stepped(cli, 3000))
    assert on == {"count": 0, "of": 1 + 3 * 30} and stepped["of"] == on["of"]
    assert stepped["count"] > 30
    assert "dialogue: of the sentences" in cli("bench", "show").stdout


def test_the_plan_is_the_open_items_of_the_latest_list(cli, store):
    todos = [{"content": "Write the parser", "status": "completed"}, {"content": "Wire the CLI"}]
    lists = step("todo_write", "ok", todos=[{"content": "An older step"}]) + step(
        "todo_write", "ok", todos=todos
    )
    store(long=[user(WISH), *lists, *chores(30)])
    on, stepped = (arm["hidden"]["plan"] for arm in on_and_stepped(cli, 3000))
    assert on == {"count": 0, "of": 1 + 30} and 0 < stepped["count"] < 30


def test_a_request_that_follows_a_reread_is_charged_twice(cli, store, home):
    page = "\n".join(f"Line {n} of the page says what the others say." for n in range(300))
    store(long=[user(WISH), *step("fetch", page, url="a"), *step("fetch", page, url="a"), assistant("Done.")])
    recorded = recording("long", Log(home).read("long"))
    settings = Settings(budget=16_000)
    counts = replay(recorded, Compressed("long", settings), settings)
    on, stepped = on_and_stepped(cli, 16_000)
    assert (on["rereads"], stepped["rereads"]) == (1, 0)
    assert on["input_tokens"] == sum(counts.sizes) + counts.sizes[-1]


@pytest.mark.parametrize(("idle", "setting", "cached"), [(4, 5, 14), (6, 5, 0), (6, 60, 14)])
def test_the_cache_lapses_by_the_recordings_clock(cli, home, idle, setting, cached):
    events = events_of([user("a" * 40), assistant("b" * 40), user("c" * 40), assistant("d" * 40)])
    Log(home).append("s", events[:3] + [replace(event, at=event.at + idle * 60_000) for event in events[3:]])
    cli("config", "set", "cache_minutes", setting)
    cost = cli.json("bench", "replay")["arms"]["off"]["cached_cost"]
    assert cost == pytest.approx((56 - cached) * 1.25 + cached * 0.1)


def test_a_report_from_before_these_measures_opens_and_serves_as_a_baseline(cli, store, tmp_path):
    def earlier(fields):
        return {k: v for k, v in fields.items() if k not in ("dialogue", "plan", "rereads", "cache_minutes")}

    store(long=forgetful())
    report = cli.json("bench", "replay", "--budget", 3000)
    (old := tmp_path / "old.json").write_text(json.dumps(json.loads(json.dumps(report), object_hook=earlier)))
    assert report["verdict"] in cli("bench", "show", old).stdout
    measures = [change["measure"] for change in cli.json("bench", "compare", old, report["id"])["changes"]]
    assert "hidden literals at 3000" in measures and "hidden dialogue at 3000" not in measures
    assert "no worse" in cli("bench", "compare", old, report["id"]).stdout
    cli("bench", "replay", "--check", old)


def test_the_share_counts_the_sessions_that_are_replayed_or_passed_over():
    chats = [[user("Hello."), *[assistant("Hello.")] * (n != 1)] for n in range(4)]
    recordings = [recording(f"s{n}", events_of(chat)) for n, chat in enumerate(chats)]
    shares = []
    watch = Watch(lambda _: shares.append(watch.share))
    run_replay(recordings, Settings(), watch=watch, expected=4)
    assert all((share or 0) <= before / 4 for share, before in zip(shares, (0, 2, 3), strict=True))
    assert watch.share == 1
