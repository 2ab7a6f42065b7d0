"""The page's routes and guards. tests/ui has it in a browser."""

import html
import re
import shlex
import socket
from threading import Event
from urllib.parse import urlsplit

import httpx
import pytest
from starlette.testclient import TestClient

from evolve.cli.web import app, benchmark, context, visit
from evolve.cli.web.rendering import link
from evolve.files import locked
from evolve.log.log import Log
from tests.support.chats import assistant, shell, user
from tests.support.living import drafted, loop, only_id, record, statuses, teach
from tests.support.pages import LOG, SESSION, served, worked
from tests.support.scripted_agents import agent_server, reader
from tests.support.transcripts import claw, claw_header

ORIGIN = "http://127.0.0.1:8400"
LIVE = {"scenario": "large-read", "model": "scripted", "billed": "on", "with_text": "on"}


class Page:
    def __init__(self, client):
        self.client = client
        client.base_url = client.get("/?token=secret").url
        self.root = client.base_url.path.rstrip("/")

    def get(self, path, code=200, **query):
        response = self.client.get(link(path, **query))
        assert response.status_code == code, response.text
        assert not re.search(rf'(href|action)="/(?!static/|{self.root[1:]}/)', response.text)
        return html.unescape(response.text).replace(self.root, "")

    def post(self, path, code=200, **fields):
        response = self.client.post(path, data=fields, headers={"origin": ORIGIN})
        assert response.status_code == code, response.text
        return html.unescape(response.text).replace(self.root, "")

    def finished(self):
        while self.client.get("/bench/progress").json()["running"]:
            Event().wait(0.02)
        return self.get("/bench", follow=1)


@pytest.fixture
def stranger(home):
    with TestClient(app.create(home, "secret", 8400), base_url=ORIGIN) as client:
        yield client


@pytest.fixture
def page(stranger):
    return Page(stranger)


def links(text, start):
    return re.findall(rf'href="({re.escape(start)}[^"#]*)', text)


def test_the_command_serves_on_loopback_and_names_a_taken_port(cli):
    with served() as url, httpx.Client(follow_redirects=True, trust_env=False) as client:
        address = urlsplit(url)
        assert address.hostname == "127.0.0.1" and len(address.query) > 30
        assert client.get(url.partition("?")[0]).status_code == 401
        assert "evolve import" in client.get(url).text
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot be used" in cli("ui", "--port", taken.getsockname()[1], code=1).stderr


def test_a_message_names_its_sender(page, add, cli):
    add([claw_header(), claw("e", None, "user", "allergic", __openclaw={"senderName": "Alice"})])
    ((name,),) = cli.sql("select message_id from messages")
    assert "User (Alice)" in page.get("/session", id="openclaw:s")
    assert "User (Alice)" in page.get("/message", id=name)
    assert "User (Alice)" in page.get("/search", q="allergic")


def test_every_route_needs_the_token(stranger):
    for token in ("", "secre", "secret2", "秘密"):
        assert {stranger.get(path, params={"token": token}).status_code for path in app.PAGES} == {401}
    headers = {"origin": ORIGIN, "cookie": "evolve=secret"}
    assert {stranger.post(f"{path}?token=secret", headers=headers).status_code for path in app.ACTIONS} == {
        401
    }


def test_the_token_is_exchanged_for_a_cookie_that_is_no_use_alone(stranger):
    response = stranger.get("/search?q=a&token=secret", follow_redirects=False)
    root = re.fullmatch(rf"{ORIGIN}(/\w{{24}})/search\?q=a", response.headers["location"])[1]
    cookie, *terms = response.headers["set-cookie"].split("; ")
    assert set(terms) == {"HttpOnly", "SameSite=lax", f"Path={root}/"}
    shown = stranger.get(f"{root}/")
    assert "secret" not in shown.text and "unsafe" not in shown.headers["content-security-policy"]
    assert shown.headers["content-security-policy"].startswith("default-src 'none'")

    stranger.cookies.clear()
    refused = [stranger.get(path, headers={"cookie": cookie}) for path in (*app.PAGES, "/static/none")]
    refused += [stranger.get(f"{root}/"), stranger.get("/", params={"token": cookie.partition("=")[2]})]
    assert all(answer.status_code in (401, 404) and root not in answer.text for answer in refused)


@pytest.mark.parametrize(
    "host", ["example.test:8400", "127.0.0.1:8401", "127.0.0.1", "localhost.test:8400", ""]
)
def test_another_host_is_refused(page, host):
    assert page.client.get("/?token=secret", headers={"host": host}).status_code == 403


@pytest.mark.parametrize("origin", [None, "null", "http://127.0.0.1:8401", "http://example.test"])
def test_another_origin_changes_nothing(page, cli, origin):
    teach()
    name, headers = drafted(cli), {"origin": origin} if origin else {}
    for path in app.ACTIONS:
        form = {"id": name, "decision": "approve"}
        assert page.client.post(path, data=form, headers=headers).status_code == 403
    assert page.client.get("/", headers=headers).status_code == (403 if origin else 200)
    assert statuses(cli) == {name: "proposed"}


def test_no_get_changes_the_log_or_the_settings(page, cli, home):
    worked(turns=12)
    record(home, "over", user("Go"), assistant("word " * 3000), user("More"))
    cli("config", "set", "budget", 1000)
    proposal = drafted(cli)
    run = cli.json("bench", "replay")["id"]

    def stored():
        files = [home / "config.toml", *(home / "log").rglob("*"), *(home / "runs").rglob("*")]
        return {path: path.read_bytes() for path in files if path.is_file()}

    before, seen, waiting = stored(), set(), ["/", "/bench/progress"]
    for path in waiting:
        if (kind := path if "over" in path else re.sub("=[^&]*", "", path)) not in seen:
            seen.add(kind)
            waiting += [found for found in links(page.get(path), "/") if not found.startswith("/static")]
    page.get("/bench/ledger", run=run, id=SESSION)
    assert {path.partition("?")[0] for path in seen} >= app.PAGES.keys()
    for path in app.ACTIONS:
        page.get(path, 405, id=proposal, decision="approve")
    assert stored() == before


def test_an_empty_store_says_what_to_do(page):
    for path in ("/", "/experiences", "/bench"):
        assert "evolve import" in page.get(path)
    assert "evolve stuck sweep" in page.get("/proposals")
    assert "Nothing matches" in page.get("/search", q="anything")
    assert "no active experience" in page.post("/proposals/draft", 404)
    page.post("/bench/replay")
    assert "nothing to replay" in page.finished()


def test_sessions_are_filtered_and_paged(page, home):
    for n in range(55):
        record(home, f"s{n}", user(f"Task {n}"), hour=n)
    record(home, "stuck", user("修复登录"), loop(3), project="Blog")

    def listed(**query):
        return [path.partition("=")[2] for path in links(page.get("/", **query), "/session?")]

    assert listed()[0] == "s54" and len({*listed(), *listed(offset=50)}) == 56
    assert listed(q="登录") == listed(q="blog") == listed(having="loops") == ["stuck"]
    assert listed(host="other") == []


def test_the_timeline_is_paged_and_each_mark_can_be_reached(page, cli):
    worked()
    first = page.get("/session", id=SESSION)
    assert "part 0" in first and "part 39" not in first
    for label, sign in {"loop": "note loop", "reset": "note reset", "correction": "corrects"}.items():
        assert sign in page.get(re.search(rf'href="([^"#]*)#m\d+" aria-label="Next {label}"', first)[1])
    assert 'title="Next error ( n )"' in first
    reached, text = [], first
    while found := re.search(r'href="([^"#]*)#m(\d+)" aria-label="Next error"', text):
        reached.append((int(found[2]),))
        text = page.get(found[1])
        assert f'id="m{found[2]}" open' in text
    assert reached == cli.sql("select result_seq from tool_calls where is_error order by 1")
    assert "4 of 4 errors" in text and "One test fails." in page.get("/session", id=SESSION, at=10**6)


def test_a_result_is_shown_when_its_call_is_on_the_page_before(page, home):
    record(home, "s", [user(f"Ask {n}") for n in range(99)], shell("ls /far", "a lonely result"))
    assert "lonely" not in page.get("/session", id="s")
    assert re.search("ls /far.*a lonely result", page.get("/session", id="s", at=100), re.S)


def test_a_long_text_is_bounded_and_can_be_read_to_its_end(page, home):
    text = "".join(f"{n}界" for n in range(15_000))
    record(home, "s", user(text))
    timeline = page.get("/session", id="s")
    assert len(timeline) < 20_000
    read, following = "", links(timeline, "/message")
    while following:
        shown = page.get(following[0])
        read += (sheet := re.search(r'id="text" tabindex="0">\n(.*?)</pre>', shown, re.S)[1])
        assert len(sheet) <= context.SHEET
        following = re.findall(r'rel="next" href="([^"#]*)', shown)
    assert read == text


def test_control_characters_are_spelled_out(page, home):
    record(home, "s", user("safe\u202egnp.exe \x1b[31m"))
    assert r"safe\u202egnp.exe \x1b[31m" in page.get("/session", id="s")


def test_an_uncompacted_session_says_so_with_a_command_that_works(page, home, cli, monkeypatch):
    record(home, SESSION, [[user(f"Ask {n}"), assistant(f"word{n} " * 400)] for n in range(9)])
    cli("config", "set", "budget", 2000)
    monkeypatch.delenv("EVOLVE_HOME")  # as with `evolve ui --home`
    shown = page.get("/context", id=SESSION)
    assert "has never been compacted" in shown
    cli(*shlex.split(re.search("<pre>evolve (.*)</pre>", shown)[1]))
    shown = page.get("/context", id=SESSION)
    assert "over the budget" not in shown and links(shown, "/summary")


def test_a_reduction_stands_beside_its_original(page, cli):
    worked(turns=0)
    ((name, reduced),) = cli.sql("select message_id, text from reductions")
    assert link("/message", id=name) in links(page.get("/context", id=SESSION), "/message")
    shown = page.get("/message", id=name)
    assert reduced in shown and LOG[: context.SHEET] in re.sub("</?mark>", "", shown)
    assert "worker 450 " in "".join(re.findall("<mark>(.*?)</mark>", shown, re.S))


def test_search_finds_words_and_regexes(page, home):
    record(home, "a", user("数据库连接超时 on port 8412"))
    record(home, "b", user("The port is closed"))
    assert "<mark>连接超时</mark>" in page.get("/search", q="连接超时")
    assert "1 match," in page.get("/search", q=r"port \d+", regex="on")
    assert "2 matches" in page.get("/search", q="port") and "1 match," in page.get(
        "/search", q="port", id="b"
    )


@pytest.mark.parametrize(
    ("path", "code", "cause"),
    [
        ("/session?id=nope", 404, "no session 'nope'"),
        ("/session", 404, "names no session"),
        ("/context?id=nope", 404, "no session"),
        ("/message?id=nope", 404, "no message"),
        ("/summary?id=nope", 404, "no summary"),
        ("/experience?id=nope", 404, "no experience"),
        ("/proposal?id=nope", 404, "no mutation"),
        ("/bench/run?id=nope", 404, "no report"),
        ("/bench/file?id=../config", 404, "no report"),
        ("/nope", 404, "no such page"),
        ("/search?regex=on&q=(", 400, "Bad pattern"),
        ("/?offset=-1", 400, "whole number"),
        ("/?offset=" + "9" * 5000, 400, "whole number"),
        ("/experiences?kind=nope", 400, "one of"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_names_its_cause(page, path, code, cause):
    assert cause in page.get(path, code)


def test_a_damaged_session_is_reported_and_the_rest_is_shown(page, home):
    record(home, "good", user("Still here"))
    record(home, "bad", user("Lost words"), assistant("Done."))
    path = Log(home).stream("bad").path
    path.write_bytes(path.read_bytes().replace(b"Lost", b"Last"))
    shown = page.get("/")
    assert "Still here" in shown and "evolve doctor" in shown
    assert "is damaged" in page.get("/session", 404, id="bad")


def test_a_busy_store_and_bad_settings_are_reported(page, home, monkeypatch):
    monkeypatch.setattr(visit, "WAIT_SECONDS", 0.05)
    with locked(home / "locks" / "projections"):
        assert "Another evolve process" in page.get("/", 503)
    (home / "config.toml").write_text("budget = ")
    assert "not valid TOML" in page.get("/", 400)


def test_the_tables_are_free_between_requests(page, home, cli):
    record(home, "first", user("One"))
    page.get("/context", id="first")
    files = list((home / "projections").glob("*.duckdb"))
    record(home, "second", user("A newer request"))
    cli("project")
    assert list((home / "projections").glob("*.duckdb")) == files and "A newer request" in page.get("/")


def test_an_experience_is_found_and_retracted(page, cli):
    teach()
    name = only_id(cli)
    assert name in page.get("/experiences", q="pnpm") and name not in page.get("/experiences", q="redis")
    assert "Your note: 过时了" in page.post("/experience/retract", id=name, reason="过时了")
    assert cli.json("experience", "show", name)["status"] == "retracted"


def test_a_setting_is_approved_and_rolled_back(page, cli, home):
    record(home, "s", user("Go"), loop(2))
    name = cli.json("stuck", "sweep", "--repeats", 2, "--propose")["mutations"][0]["mutation_id"]
    assert "+stuck.repeats = 2" in page.get("/proposal", id=name)
    page.post("/proposal/decide", 400, id=name)
    assert "is 2, from config.toml" in page.post("/proposal/decide", id=name, decision="approve")
    assert "1 loop" in page.get("/")
    assert "is active" in page.post("/proposal/decide", 400, id=name, decision="reject")
    page.post("/proposal/decide", id=name, decision="rollback")
    assert statuses(cli) == {name: "rolled_back"} and "1 loop" not in page.get("/")


def ledger_sums(text):
    """Each arm's input tokens."""
    cells = [int(cell.replace(",", "")) for cell in re.findall(r'<td class="number edge">([\d,]+)', text)]
    return {"off": sum(cells[::2]), "on": sum(cells[1::2])}


def inputs(report):
    return {name: report["arms"][name]["input_tokens"] for name in ("off", "on")}


def test_a_replay_gives_the_command_s_report(page, cli, home, monkeypatch):
    worked(turns=10)
    page.post("/bench/replay", budgets="2000 4000", baselines="on", prices="deepseek", session="商店")
    shown, report = page.finished(), cli.json("bench", "show")
    options = "--budget", 2000, "--budget", 4000, "--policy", "all", "--prices", "deepseek"
    assert report["budgets"] == cli.json("bench", "replay", *options)["budgets"]
    assert report["verdict"] in shown and report["warnings"][-1] in shown
    for kind in ("json", "svg"):
        sent = page.client.get(link("/bench/file", id=report["id"], type=kind))
        assert sent.content == (home / "runs" / f"{report['id']}.{kind}").read_bytes()

    (ledger,) = links(shown, "/bench/ledger")
    assert ledger_sums(page.get(ledger)) == inputs(report) and "have changed" not in page.get(ledger)
    worked(turns=1)
    assert "have changed" in page.get(ledger)
    monkeypatch.setattr(benchmark, "LONGEST_LEDGER", 10)
    assert "up to 10 messages" in page.get(ledger, 400)


@pytest.mark.parametrize("scenario", ["large-read", "long-session"])
def test_a_live_run_s_ledger_adds_up_to_its_report(page, cli, scenario):
    with agent_server() as (url, _):
        page.post("/bench/live", **LIVE | {"url": url, "scenario": scenario, "repeat": 2})
        shown = page.finished()
    report = cli.json("bench", "show")
    assert report["verdict"] in shown and ledger_sums(shown) == inputs(report)


def test_a_live_run_needs_consent_and_an_endpoint(page):
    with agent_server() as (url, requests):
        assert "billed" in page.post("/bench/live", 400, **LIVE | {"url": url, "billed": ""})
        assert "address" in page.post("/bench/live", 400, **LIVE)
        assert "whole number" in page.post("/bench/live", 400, **LIVE | {"url": url, "budget": 5})
        assert "cannot be 'lots'" in page.post("/bench/replay", 400, budgets="lots")
        assert "at most" in page.post("/bench/replay", 400, budgets="9" * 70_000)
    assert not requests


def test_the_configured_endpoint_is_used_and_no_key_reaches_the_page(page, cli, monkeypatch):
    monkeypatch.setenv("EVOLVE_API_KEY", "sk-private")
    with agent_server(lambda _: 401) as (url, requests):
        cli("config", "set", "endpoint.url", f"{url}/path-secret")
        page.post("/bench/live", **LIVE)
        shown = page.finished()
    assert requests[0].headers["authorization"] == "Bearer sk-private"
    assert "HTTP 401" in shown and urlsplit(url).netloc in shown
    assert "sk-private" not in shown and "path-secret" not in shown


def test_one_run_at_a_time_which_can_be_cancelled(page, cli):
    asked, released = Event(), Event()

    def slow(texts):
        asked.set()
        released.wait(60)
        return reader(texts)

    with agent_server(slow) as (url, requests):
        page.post("/bench/live", **LIVE | {"url": url})
        assert asked.wait(60) and "off-1: turn 1" in page.get("/bench/progress")
        assert "running already" in page.post("/bench/replay", 503)
        page.post("/bench/cancel")
        released.set()
        assert "was cancelled" in page.finished()
    assert len(requests) == 1 and cli.json("bench", "list") == []


def test_a_lesson_is_added_edited_and_accepted(page, cli):
    assert "Add a lesson" in page.get("/experiences")
    assert "Each task opens with it" in page.post(
        "/experience/add", text="Amounts are in <cents>.", project=""
    )
    assert "in pence" in page.post("/experience/edit", id=only_id(cli), text="Amounts are in pence.")
    page.post("/experience/accept", id=only_id(cli, "--status", "active"))
    rows = cli.json("experience", "list", "--status", "active")
    assert [(row["project"], row["text"]) for row in rows] == [("*", "The user said: Amounts are in pence.")]
    page.post("/experience/add", 400, text=" ")


def test_the_list_the_session_and_the_command_count_alike(page, cli):
    worked(turns=6)
    shown, listed, timeline = (
        cli.json("sessions", "show", SESSION),
        page.get("/"),
        page.get("/session", id=SESSION),
    )
    for key, noun in (("failed_calls", "error"), ("corrections", "correction"), ("stuck_signals", "loop")):
        assert shown[key] and all(f">{shown[key]} {noun}" in text for text in (listed, timeline))
    assert f"{shown['message_count']} messages" in listed and "shop" in cli("sessions", "list").stdout
