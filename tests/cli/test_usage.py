"""What was spent, in tokens and in money."""

import re
import shlex
import subprocess
import sys
from datetime import UTC, date, datetime
from pathlib import Path

import genai_prices
import pytest
from pytest import approx

import evolve
from evolve.cli.commands.demo import SAMPLES
from evolve.projections.prices import Billed, cost_of, rates_for
from tests.support.billing import DAY, SONNET, Billing, used
from tests.support.living import rebuilds_alike
from tests.support.transcripts import T0

DOCS = Path(__file__).parents[2] / "docs"
DOLLAR_FIFTY = used(1, 99_999, read=40)
"""To within a hundredth of a cent."""


def costs(cli, by, *filters):
    key = "session_id" if by == "session" else by
    rows = cli.json("usage", "--by", by, *filters)
    return [(row[key], row["cost"] and round(row["cost"], 3)) for row in rows]


def test_each_kind_of_token_has_its_price(cli, add):
    add(Billing().turn(used(1000, 2000, read=100_000, written=4000, hourly=5000)).records)
    (row,) = cli.json("usage", "--by", "model")
    assert (row["model"], row["input_tokens"], row["output_tokens"]) == (SONNET, 110_000, 2000)
    parts = [row[f"{kind}_cost"] for kind in ("uncached", "output", "cache_read", "cache_write")]
    assert parts == approx([0.003, 0.03, 0.03, 0.015 + 0.03]) and row["cost"] == approx(0.108)
    assert "$0.11" in (shown := cli("usage").stdout) and "list prices" in shown


@pytest.mark.parametrize("size", [1000, 200_000, 200_001, 300_000])
@pytest.mark.parametrize(
    "model", [SONNET, "claude-opus-4-6", "gpt-5.4", "gpt-4o", "gemini-2.5-pro", "deepseek-chat", "o3"]
)
def test_prices_agree_with_the_library_at_any_size_time_and_speed(model, size):
    counts = {"input_tokens": size, "output_tokens": 70, "cache_read_tokens": 500}
    counts |= {"cache_write_tokens": 300, "cache_write_1h_tokens": 100}
    for at in (1_745_000_000_000, 1_745_040_000_000, 1_775_000_000_000):
        for speed in (None, "fast"):
            billed, when = Billed(model, at, speed, **counts), datetime.fromtimestamp(at / 1000, UTC)
            theirs = genai_prices.calc_price(
                genai_prices.Usage(**counts),
                model,
                genai_request_timestamp=when,
                price_context=speed and {"speed": speed},
            )
            assert sum(cost_of(billed, rates_for(billed, ()))) == approx(float(theirs.total_price))


@pytest.mark.parametrize("model", [f"anthropic/{SONNET}", f"us.anthropic.{SONNET}-v1:0", SONNET.upper()])
def test_a_model_is_known_by_other_names(model):
    assert 3 <= rates_for(Billed(model, T0, None, 1, 0, 0, 0, 0), ()).input * 1e6 <= 3.31


def test_groups_and_filters(cli, add):
    first, second, last = (f"{date.fromtimestamp(T0 / 1000 + day * DAY)}" for day in (0, 1, 30))
    add(Billing("a").turn(DOLLAR_FIFTY).turn(DOLLAR_FIFTY, day=30).records, "a.jsonl")
    add(Billing("b", "/Users/a/blog").turn(DOLLAR_FIFTY, "claude-haiku-4-5", day=1).records, "b.jsonl")
    assert costs(cli, "day") == [(first, 1.5), (second, 0.5), (last, 1.5)]
    assert costs(cli, "month") == [("2025-10", 2), ("2025-11", 1.5)]
    assert costs(cli, "model") == [(SONNET, 3), ("claude-haiku-4-5", 0.5)]
    assert costs(cli, "project") == [("/Users/a/shop", 3), ("/Users/a/blog", 0.5)]
    assert costs(cli, "session") == [("claude-code:a", 3), ("claude-code:b", 0.5)]
    for filters, cost in {
        f"--since {second}": 2,
        f"--before {second}": 1.5,
        "--project blog": 0.5,
        "--session code:a --since 2025-11-01": 1.5,
    }.items():
        assert costs(cli, "host", *filters.split()) == [("claude-code", cost)]
    assert costs(cli, "host", "--host", "codex") == []


def test_an_unknown_model_is_unpriced_until_the_user_prices_it(cli, add, home):
    add(Billing().turn(DOLLAR_FIFTY).turn(used(10**6, 10**6, read=10**6), "Qwen3-Coder-mine").records)
    assert costs(cli, "model") == [(SONNET, 1.5), ("Qwen3-Coder-mine", None)]
    shown = cli("usage", "--by", "model").stdout
    assert re.search("mine .* unpriced\nTotal .* ≥ \\$1.50", shown) and "Qwen3-Coder-mine (1 of 2" in shown

    (home / "config.toml").write_text(
        re.search("```toml\n(.*?)```", (DOCS / "operations.md").read_text("utf-8"), re.S)[1]
    )
    assert costs(cli, "model") == [("Qwen3-Coder-mine", 2.04), (SONNET, 1.5)]
    cli("config", "set", "model_prices", '[{"model": "claude-*", "input": 0, "output": 0}]')
    assert dict(costs(cli, "model")) == {"Qwen3-Coder-mine": None, SONNET: 0}
    assert "claude-*" in cli("config", "get", "model_prices").stdout
    refused = cli("config", "set", "model_prices", '[{"model": "x", "input": -1, "output": 0}]', code=1)
    assert "model_prices" in refused.output and ">= 0" in refused.output


def test_what_has_no_model_or_no_usage_is_said_to_be_left_out(cli):
    assert "evolve import" in cli("usage").stdout and cli.json("usage") == []
    with evolve.open() as memory:
        memory.session("a").append({"role": "assistant", "content": "Hi."}, usage={"prompt_tokens": 9})
        memory.session("b").append({"role": "assistant", "content": "Hello."})
    assert costs(cli, "model") == [(None, None)]
    shown = cli("usage").stdout
    assert "no model named (1 of 1" in shown and "no usage: 1." in shown and "$" not in shown


def test_a_loop_costs_from_where_it_is_noticed_to_where_it_ends(cli, add):
    session = Billing().fail(6, DOLLAR_FIFTY)
    for end in (8, None):  # the tables catch up in the middle of it
        add(session.records[:end])
        (row,) = cli.json("usage")
    assert (row["responses"], row["loop_responses"], round(row["loop_cost"], 2)) == (7, 4, 6)
    assert rebuilds_alike(cli)


def test_a_fork_does_not_pay_again_for_what_it_copied(cli, add):
    original = Billing("a").turn(DOLLAR_FIFTY).turn(DOLLAR_FIFTY)
    fork = Billing("b")
    fork.records, fork.second = list(original.records), 100
    add(original.records, "a.jsonl")
    add(fork.turn(DOLLAR_FIFTY).records, "b.jsonl")
    assert costs(cli, "session") == [("claude-code:a", 3), ("claude-code:b", 1.5)]


def test_importing_again_adds_the_surcharges_that_were_not_stored(cli, add):
    add(Billing().turn(used(written=100_000)).records)
    assert costs(cli, "host") == [("claude-code", 0.375)]
    whole = Billing().turn(used(hourly=100_000, speed="fast")).records
    assert [add(whole).events for _ in range(2)] == [1, 0]
    assert costs(cli, "host") == [("claude-code", 0.6)] and cli.sql("select speed from usage") == [("fast",)]


def test_the_price_list_is_loaded_only_to_price_something():
    code = (
        "import sys, evolve.cli.commands.usage, evolve.cli.web.app; sys.exit('genai_prices' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-P", "-c", code]).returncode == 0


def long_session(turns=30, model=SONNET, cached=True):
    """Each turn adds 500 tokens by the ruler and 1,000 by the provider, to a system prompt of 5,000."""
    session = Billing()
    for n in range(turns):
        before = 5000 + 1000 * n
        usage = used(0, 100, read=before, written=1000) if cached else used(before + 1000, 100)
        session.turn(usage, model, asked=" ".join(f"word{n:02}x{k:02}" for k in range(196)))
    return session


def test_a_replay_that_changes_nothing_costs_what_was_billed(cli, add):
    add(long_session().records)
    report, (spent,) = cli.json("bench", "replay"), cli.json("usage")
    bill = report["recorded"]["bill"]
    assert (bill["requests"], bill["output_dollars"]) == (30, approx(spent["output_cost"]))
    billed = approx(spent["cost"] - spent["output_cost"])
    assert bill["input_dollars"] == billed and report["arms"]["on"]["input_dollars"] == billed
    assert "$" not in report["verdict"]


def test_the_saving_is_in_the_providers_tokens_and_spares_the_system_prompt(cli, add):
    add(long_session(cached=False).records)
    report = cli.json("bench", "replay", "--budget", 4000)
    on, billed = report["arms"]["on"], report["recorded"]["bill"]["input_dollars"]
    assert on["input_dollars"] == approx((30 * 5000 + 2 * on["input_tokens"]) * 3e-6, rel=0.08)
    assert report["verdict"].endswith(f"would have saved about ${billed - on['input_dollars']:.2f}.")


def test_cuts_that_lose_the_cache_can_cost_money(cli, add):
    add(long_session(12).records)
    assert "would have added about $" in cli.json("bench", "replay", "--budget", 5000)["verdict"]


def test_what_the_host_compacted_is_not_saved_again(cli, add):
    session = long_session(20, cached=False)
    for n in range(10):
        session.turn(used(6000 + 1000 * n, 100), asked=" ".join(f"more{n:02}x{k:02}" for k in range(196)))
    add(session.records)
    report = cli.json("bench", "replay")
    never_compacted = sum(6000 + 1000 * n for n in range(30)) * 3e-6
    assert report["arms"]["off"]["input_dollars"] == approx(never_compacted, rel=0.03)
    assert report["recorded"]["bill"]["input_dollars"] < 0.7 * never_compacted


def test_a_replay_prices_only_what_it_can(cli, add):
    add(long_session(12, "mystery").records)
    report = cli.json("bench", "replay", "--budget", 4000)
    assert "$" not in report["verdict"] and report["arms"]["on"]["input_dollars"] is None
    add(long_session(12, "mystery").turn(DOLLAR_FIFTY).records)
    assert "the 1 of 13 requests that" in cli.json("bench", "replay", "--budget", 4000)["verdict"]


def test_a_replay_of_a_period(cli, add):
    add(Billing("a").turn(DOLLAR_FIFTY).records, "a.jsonl")
    add(Billing("b").turn(DOLLAR_FIFTY, day=30).records, "b.jsonl")
    for option, name in {"--since": "b", "--before": "a"}.items():
        (session,) = cli.json("bench", "replay", option, "2025-11-01")["sessions"]
        assert session["session_id"] == f"claude-code:{name}"
    assert "no stored session" in cli("bench", "replay", "--since", "2030-01-01", code=1).output


def next_steps(result):
    return [shlex.split(line, comments=True)[1:] for line in result.stdout.split("\nNext:\n")[1].splitlines()]


def test_each_next_step_can_be_pasted(cli, tmp_path):
    named = ["--home", str(tmp_path / "my store")]
    assert next_steps(cli("import")) == [["import", "PATH"], ["demo"]]
    assert cli("import", SAMPLES, "--dry-run").stdout.endswith("without --dry-run.\n")
    usage, replay = next_steps(cli("import", SAMPLES, *named))
    assert "Nothing is stored" not in cli(*usage).stdout
    assert next_steps(cli(*replay))[-1] == [*named, "install"]


def test_a_replay_that_changes_nothing_leads_to_one_that_does(cli, add):
    add(long_session(12).records)
    assert "compression sends" in cli(*next_steps(cli("bench", "replay"))[0]).stdout


def test_a_replay_says_where_its_saving_cannot_be_had(cli, add):
    add(long_session(12).records)
    said = "cannot compact in claude-code, which ran 1 of these 1 sessions"
    assert said in cli("bench", "replay", "--budget", 3000).stdout
    assert "cannot compact" not in cli("bench", "replay").stdout


def test_a_sessions_subagents_are_mentioned_with_its_cost_and_folded_only_where_they_are(cli, add):
    add(Billing("a").turn(DOLLAR_FIFTY).records, "a.jsonl")
    add(Billing("b", cwd="/srv/blog").turn(DOLLAR_FIFTY).records, "b.jsonl")
    errand = Billing("errand").turn(DOLLAR_FIFTY).turn(DOLLAR_FIFTY).records
    add(
        [record | {"sessionId": "a", "isSidechain": True, "agentId": "x"} for record in errand],
        "agent-x.jsonl",
    )
    assert "subagents cost $3.00 more" in cli("usage", "--session", "claude-code:a").stdout
    assert "subagents" not in cli("usage", "--session", "claude-code:b").stdout
    assert "folded" in cli("sessions", "list", "--project", "shop").stderr
    assert "folded" not in cli("sessions", "list", "--project", "blog").stderr
    assert "No session matches" in cli("sessions", "list", "--since", "2030-01").output
