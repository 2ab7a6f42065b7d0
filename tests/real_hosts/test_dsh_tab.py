"""The benchmark's tab, on the real DSH's web profile.

DSH's own page does not start in this wheel. So the tab's module, as DSH serves it, is mounted by a stand-in
for the page's loader and slots. React, the routes, the session and the engine are real.
"""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest
from playwright.sync_api import expect

from tests.real_hosts.browser import browsing
from tests.real_hosts.dsh import HOSTS, Dsh
from tests.real_hosts.openclaw import PATIENCE, until
from tests.support.model import Model, Refusal
from tests.support.scripted_agents import by_texts, reader

STAND_IN = """(session) => {
  const root = ReactDOM.createRoot(document.body.appendChild(document.createElement("div")));
  const register = (view, Tab) => root.render(React.createElement(Tab, view.inject(session)));
  const slots = { inject: (_, then) => then(), register };
  const require = (name) => ({ react: React })[name];
  window.__ModuleLoader__ = { load: ({ factory }) => factory(require).apply({ slots }) };
}"""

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
"""Runs a command and aborts it, as the page's composer would."""


solver = by_texts(reader)


@pytest.fixture(scope="module")
def dsh(tmp_path_factory):
    """With a stored `session` that is not open yet, and a `client` that has the cookie."""
    with Model() as model:
        dsh = Dsh(tmp_path_factory.mktemp("web"), model)
        dsh.install()
        dsh.session = dsh.run("Hello.").session
        (composer := dsh.root / "composer.mjs").write_text(COMPOSER)
        dsh.rows.append({"insert": [{"id": "composer", "name": str(composer)}]})
        with dsh.web() as dsh.address:
            dsh.origin = dsh.address.partition("/?")[0]
            with httpx.Client(base_url=dsh.origin, trust_env=False, timeout=PATIENCE) as dsh.client:
                dsh.page = dsh.client.get(dsh.address, follow_redirects=True).text
                yield dsh
    dsh.settle()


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


def mount(dsh, page):
    page.context.add_cookies(
        [{"name": n, "value": v, "url": dsh.origin} for n, v in dsh.client.cookies.items()]
    )
    page.route(
        f"{dsh.origin}/", lambda route: route.fulfill(content_type="text/html", body="<!doctype html>")
    )
    page.goto(f"{dsh.origin}/")
    for name in ("react", "react-dom"):
        page.add_script_tag(path=HOSTS / f"react/node_modules/{name}/umd/{name}.production.min.js")
    page.evaluate(STAND_IN, dsh.session)
    page.add_script_tag(url=re.search(r'"id":"evolve-memory","url":"([^"]+)"', dsh.page)[1])


def test_dshs_own_page_fails_for_reasons_other_than_the_tab(dsh):
    """When a wheel's page starts, this fails, and the stand-in can go."""
    with browsing(dsh.address) as page:
        page.goto(dsh.address)
        failures = page.get_by_text("did not activate").inner_text()
    assert "dsh-client-ui-workspace" in failures
    assert "evolve-memory" in dsh.page and "evolve" not in failures


def test_the_tab_starts_follows_cancels_and_reopens_runs(dsh):
    with browsing(dsh.address) as page:
        mount(dsh, page)
        start, status = page.get_by_role("button", name="Start"), page.get_by_role("status")
        runs, report = page.get_by_role("navigation").get_by_role("button"), page.get_by_role("article")
        expect(start).to_be_visible()
        before = runs.count()

        with stalling(dsh, answers=3) as stalled:  # in the run's last request
            start.click()
            expect(status).to_have_text("Running: on-1: turn 2")
            assert stalled.wait(PATIENCE)
            assert "running already" in post(dsh, "evolve.start").json()["error"]
            page.get_by_role("button", name="Cancel").click()
            expect(status).to_contain_text("cancelled, and no report was kept")
        assert len(stored(dsh)) == before

        for number, reducer in enumerate(["evolve", "toolResultPruner"], 1):
            page.get_by_label("Reducer").select_option(reducer)
            start.click()
            expect(runs).to_have_count(before + number)
            expect(report).to_contain_text(f"large-read · {reducer} · deepseek-flash")
        assert "tool result middle pruned" in dsh.model.requests[-1].results[0]

        runs.nth(1).click()
        expect(report).to_contain_text("large-read · evolve")
        saved = dsh.evolve("bench", "show", stored(dsh)[1]["id"])
        expect(report.get_by_role("heading")).to_have_text(saved["verdict"])
        figures = [f"{saved['arms'][arm]['input_tokens']:,}" for arm in ("off", "on")]
        expect(report.get_by_role("row", name="input tokens").locator("td")).to_have_text(
            ["input tokens", *figures]
        )
        assert (
            report.get_by_role("img").evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
        )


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
    dsh.model.script = lambda _: Refusal("Out of credit.")
    assert "Out of credit." in failure()
    assert "evolve: " not in (dsh.root / "web.log").read_text()
