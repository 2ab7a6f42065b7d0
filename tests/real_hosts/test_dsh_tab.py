"""DSH's own web page in Chromium, with the benchmark's tab. Only the model is scripted."""

import csv
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx
import pytest
from playwright.sync_api import expect

from tests.real_hosts.browser import browsing
from tests.real_hosts.dsh import Dsh, bash, steps
from tests.real_hosts.openclaw import PATIENCE, until
from tests.support import waiting
from tests.support.model import Model, Refusal
from tests.support.scripted_agents import by_texts, reader

COMPOSER = """
export const inject = ["commands", "connection", "sessionController"];
export function apply(ctx) {
  let typed;
  const route = (path, fetch) =>
    ctx.connection.fetch.register({ path, methods: ["POST"], requestBody: "buffered", fetch });
  route("/api/test.abort", async () => (typed.abort(), new Response()));
  route("/api/test.command", async (request) => {
    const { session, line } = await request.json();
    const { agent } = await ctx.sessionController.resolveAgent(session);
    typed = new AbortController();
    const done = ctx.commands.execute(agent, line, [], typed.signal);
    return new Response(await done.then(({ result }) => result.text, () => "aborted"));
  });
}
"""
"""Runs a command and aborts it, as a client of DSH may."""

solver = by_texts(reader)


@pytest.fixture(scope="module")
def dsh(tmp_path_factory):
    """With a stored `session`, a `page` that has it open, and a `client` that has the cookie."""
    with Model() as model:
        dsh = Dsh(tmp_path_factory.mktemp("web"), model)
        dsh.install()
        dsh.override("web", "{bench: {maxTurns: 5}}")
        dsh.session = dsh.run("Hello there.").session
        (composer := dsh.root / "composer.mjs").write_text(COMPOSER)
        dsh.rows.append({"insert": [{"id": "composer", "name": str(composer)}]})
        with dsh.web() as address, browsing(address) as dsh.page:
            dsh.origin = address.partition("/?")[0]
            dsh.page.goto(address)
            dsh.page.get_by_role("dialog", name="Preview Notice").get_by_role("button").click()
            # On a busy machine, DSH's headless run ends before it has cached the title.
            dsh.page.get_by_role("treeitem", name=re.compile("Hello there|Untitled")).click()
            with httpx.Client(base_url=dsh.origin, trust_env=False, timeout=PATIENCE) as dsh.client:
                dsh.client.get(address)
                yield dsh
    dsh.settle()


@pytest.fixture
def tab(dsh):
    dsh.model.script = solver
    dsh.page.get_by_role("tab", name="Chat").click()
    dsh.page.get_by_role("tab", name="Benchmark").click()
    expect(dsh.page.get_by_role("button", name="Start", exact=True)).to_be_visible()
    return dsh.page.locator(".evolve-tab")


def type_in_chat(page, text):
    page.get_by_role("tab", name="Chat").click()
    box, send = page.get_by_role("textbox").last, page.get_by_role("button", name="Send message")

    def is_typed():
        if not box.inner_text().strip():
            box.click()
            page.keyboard.insert_text(text)
        return box.inner_text().strip() == text and send.is_enabled()

    until(is_typed)
    send.click()


def post(dsh, route, **given):
    return dsh.client.post(f"/api/{route}", json={"session": dsh.session} | given)


def stored(dsh):
    return post(dsh, "evolve.runs").json()["runs"]


@contextmanager
def stalling(dsh, answers=0):
    """The model answers so many requests, and then keeps silent. Yields an event for when it does."""
    stalled, over, before = threading.Event(), threading.Event(), len(dsh.model.requests)

    def script(request):
        if len(dsh.model.requests) - before > answers:
            stalled.set()
            over.wait(PATIENCE)
        return solver(request)

    dsh.model.script = script
    try:
        yield stalled
    finally:
        dsh.model.script = solver
        over.set()


def finish(tab):
    """Starts a run, and gives its report."""
    runs = tab.get_by_role("navigation").get_by_role("button")
    before = runs.count()
    tab.get_by_role("button", name="Start", exact=True).click()
    expect(runs).to_have_count(before + 1)
    return tab.get_by_role("article")


def test_the_tab_follows_a_run_and_cancels_it_while_the_model_is_silent(dsh, tab):
    before, status = len(stored(dsh)), tab.get_by_role("status")
    with stalling(dsh, answers=3) as stalled:  # in the run's last request
        tab.get_by_role("button", name="Start", exact=True).click()
        expect(status).to_have_text("Running: on-1: turn 2")
        expect(tab.get_by_role("progressbar")).to_have_attribute("value", "0.5")
        assert stalled.wait(PATIENCE)
        assert "running already" in post(dsh, "evolve.start").json()["error"]
        tab.get_by_role("button", name="Cancel").click()
        expect(status).to_contain_text("cancelled, and no report was kept")
    assert len(stored(dsh)) == before


def test_a_run_against_dshs_pruner_has_the_diff_the_ledger_and_the_downloads(dsh, tab):
    tab.get_by_label("Against").select_option("toolResultPruner")
    report = finish(tab)
    pruned, reduced = (request.results[0] for request in dsh.model.requests[-4:] if request.results)
    assert "tool result middle pruned" in pruned and "lcm_expand" in reduced
    saved = dsh.evolve("bench", "show")
    [trial] = saved["trials"]
    expect(report.get_by_role("heading", level=3)).to_have_text(saved["verdict"])
    measures = report.get_by_role("table", name="Measures")
    expect(measures.locator("th")).to_have_text(["Arm", "off: toolResultPruner", "on: evolve"])
    figures = [f"{saved['arms'][arm]['input_tokens']:,}" for arm in ("off", "on")]
    expect(measures.get_by_role("row", name="input tokens").locator("td")).to_have_text(
        ["input tokens", *figures]
    )

    expect(report.locator("ins")).to_contain_text("calibration key")
    assert report.locator("del").count() == 0 and 0 < trial["similarity"] < 1
    expect(report).to_contain_text(f"They are {trial['similarity']:.0%} alike")
    ledger = report.get_by_role("table", name="Ledger").locator("tbody tr")
    expect(ledger).to_contain_text(
        ["toolResultPruner", str(trial["arms"]["on"]["ledger"][0]["tokens_after"])]
    )
    assert report.get_by_role("img").evaluate("image => image.decode().then(() => image.naturalWidth)") > 0

    def download(name):
        with dsh.page.expect_download() as started:
            report.get_by_role("link", name=name).click()
        assert started.value.suggested_filename.startswith(saved["id"])
        return started.value.path().read_text("utf-8")

    assert json.loads(download("Report")) == saved
    assert download("Chart") == (dsh.root / f"store/runs/{saved['id']}.svg").read_text("utf-8")
    assert [row["Arm"] for row in csv.DictReader(download("Ledger").splitlines())] == ["off", "on"]


def test_the_limits_come_from_the_profiles_config_and_the_form_and_a_run_reopens(dsh, tab):
    dsh.model.script = lambda _: "<img src=x> <b>bold</b>"
    report = finish(tab)
    expect(report.locator("pre")).to_have_text("<img src=x> <b>bold</b>")

    dsh.model.script = solver
    tab.get_by_text("Limits for each arm").click()
    expect(tab.get_by_label("Model calls")).to_have_attribute("placeholder", "5")
    tab.get_by_label("Input tokens").fill("5000")
    asked = len(dsh.model.requests)
    expect(finish(tab)).to_contain_text("the off arm was budget-stopped (the limit on input tokens)")
    assert max(len(request.text) for request in dsh.model.requests[asked:]) < 4 * 5000
    limits = dsh.evolve("bench", "show")["limits"]
    assert (limits["input_tokens"], limits["turns"]) == (5000, 5)

    tab.get_by_role("navigation").get_by_role("button").nth(1).click()
    expect(report.locator("pre")).to_contain_text("bold")


def test_a_turn_and_the_command_typed_into_the_page(dsh):
    dsh.model.script = steps(bash("seq -f 'row %g' 20000"), "All rows are counted.")
    type_in_chat(dsh.page, "Count the rows.")
    expect(dsh.page.get_by_text("All rows are counted.")).to_be_visible()
    assert "lcm_expand" in dsh.model.requests[-1].results[-1]

    before, dsh.model.script = len(stored(dsh)), solver
    for _ in range(4):  # on a busy machine, DSH's page can drop a command that is sent as a turn ends
        type_in_chat(dsh.page, "/evolve bench --max-turns 1")
        with suppress(AssertionError):
            waiting.until(lambda: len(stored(dsh)) > before, 60, every=0.2)
            break
    assert len(stored(dsh)) == before + 1
    assert "the limit on turns" in stored(dsh)[0]["verdict"]


def test_aborting_the_command_ends_its_benchmark(dsh):
    runs, asked = len(stored(dsh)), len(dsh.model.requests)

    def bench():
        return post(dsh, "test.command", line="/evolve bench").text

    with ThreadPoolExecutor() as pool, stalling(dsh, answers=1) as stalled:
        typed = pool.submit(bench)
        assert stalled.wait(PATIENCE)
        post(dsh, "test.abort")
        assert typed.result() == "aborted"
        dsh.model.script = solver
        until(lambda: "has the figures" in bench())  # only one runs at a time
    assert (len(stored(dsh)), len(dsh.model.requests)) == (runs + 1, asked + 2 + 4)


def test_the_routes_say_what_is_wrong(dsh):
    def failure(**chosen):
        post(dsh, "evolve.start", **{"scenario": "large-read", "reducer": "evolve"} | chosen)
        return until(lambda: post(dsh, "evolve.job").json().get("failure"))

    assert httpx.post(f"{dsh.origin}/api/evolve.job", json={}, trust_env=False).status_code == 401
    assert "not found" in post(dsh, "evolve.runs", session="nobody").json()["error"]
    assert "no scenario" in failure(scenario=str(dsh.root / "patch.yml"))
    assert "no reducer" in failure(reducer="shredder")
    assert "no reducer" in failure(against="shredder")
    assert "bench.max_turns cannot be '0'" in failure(limits={"max_turns": "0"})
    dsh.model.script = lambda _: Refusal("Out of credit.")
    assert "Out of credit." in failure()
    assert "evolve: " not in (dsh.root / "web.log").read_text()
