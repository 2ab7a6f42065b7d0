"""The page as a person uses it, in Chromium."""

import json
import os
import re
from threading import Event
from xml.etree import ElementTree

from playwright.sync_api import expect

from evolve.cli.web.app import PAGES
from evolve.cli.web.rendering import link
from tests.support.living import drafted, statuses, teach
from tests.support.pages import MARKUP, SESSION, marked_up, served, worked
from tests.support.scripted_agents import agent_server, reader


def click(page, name, role="link"):
    page.get_by_role(role, name=name).first.click()


def go(page, path):
    """A path is under the page's secret one."""
    page.goto(path if "//" in path[:7] else "/".join(page.url.split("/")[:4]) + path)


def start_live(page, url, model="scripted"):
    click(page, "Benchmark")
    page.get_by_label("Model", exact=True).fill(model)
    page.get_by_label("Endpoint", exact=True).fill(url)
    page.get_by_text("More options").click()
    page.get_by_label("Reducer").select_option("head-tail")
    page.get_by_label("The provider bills me").check()
    click(page, "Start the live run", "button")


def test_the_first_visit(page, browser):
    assert "token" not in page.url and page.evaluate("document.cookie") == ""
    expect(page.get_by_text("evolve import")).to_be_visible()
    with browser.new_context() as other:
        stranger = other.new_page()
        assert stranger.goto(page.url).status == 401
        expect(stranger.get_by_role("alert")).to_contain_text("Open the address that evolve ui printed")


def test_open_keeps_the_token_off_command_lines_and_the_cookie_from_other_servers(
    browser, tmp_path, monkeypatch
):
    for name in ("xdg-open", "open"):
        (opener := tmp_path / name).write_text(f'#!/bin/sh\necho "$@" > {tmp_path}/pipe\n')
        opener.chmod(0o755)
    os.mkfifo(tmp_path / "pipe")
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    with served("--open") as url, browser.new_context() as context:
        given = (tmp_path / "pipe").read_text().strip()
        assert url.partition("=")[2] not in given
        page = context.new_page()
        page.goto(given if "://" in given else f"file://{given}")
        expect(page.get_by_text("evolve import")).to_be_visible()
        assert context.cookies(page.url) and not context.cookies("http://127.0.0.1:1/")


def test_from_the_list_down_to_an_original_message(page):
    worked()
    page.reload()
    click(page, "Install the dependencies")
    expect(page.locator("main .facts code")).to_have_text(SESSION)
    expect(page.get_by_text("请检查 part 3", exact=True)).to_be_visible()
    click(page, "Context")
    page.locator(".dag .lit").first.click()
    page.wait_for_url("**/summary?*")
    while "/summary" in page.url:
        with page.expect_navigation():
            page.locator(".rows a").first.click()
    expect(page.locator("#text")).to_have_text("Install the dependencies")
    click(page, "Show in the timeline")
    expect(page.locator(".chosen")).to_contain_text("Install the dependencies")


def test_by_keyboard_alone(page):
    worked()
    go(page, link("/session", id=SESSION))
    page.keyboard.press("Tab")
    expect(page.locator(":focus")).to_have_text("Skip to the content")
    expect(page.locator(":focus")).to_be_in_viewport()
    page.keyboard.press("Enter")
    for _ in range(30):
        page.keyboard.press("Tab")
        expect(page.locator(":focus")).to_have_css("outline-style", "solid")
        if page.locator(":focus").get_attribute("aria-label") == "Next error":
            break
    for number, key in [(1, "Enter"), (2, "n"), (3, "n"), (4, "n"), (3, "p")]:
        with page.expect_navigation():
            page.keyboard.press(key)
        expect(page.get_by_text(f"{number} of 4 errors")).to_be_in_viewport()
        expect(page.locator(".failed.chosen[open] summary")).to_be_in_viewport()
    page.get_by_label("Go to message").fill("150")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    expect(page.locator("#m150.chosen")).to_be_in_viewport()
    page.keyboard.press("/")
    page.keyboard.type("连接超时 np")
    page.keyboard.press("Enter")
    expect(page.get_by_role("searchbox")).to_have_value("连接超时 np")
    expect(page.locator("mark", has_text="连接超时").first).to_be_visible()


def test_a_bad_regex_is_explained_and_kept(page):
    go(page, "/search")
    page.get_by_role("searchbox").fill("(unclosed")
    page.get_by_label("Regex").check()
    click(page, "Search", "button")
    expect(page.get_by_role("alert")).to_contain_text("Bad pattern")
    expect(page.get_by_role("searchbox")).to_have_value("(unclosed")


def test_an_experience_leads_to_its_evidence_and_is_retracted(page, cli):
    worked(turns=0)
    click(page, "Learning")
    click(page, "use pnpm here")
    click(page, re.compile("User, message"))
    expect(page.locator(".chosen.corrects")).to_be_in_viewport()
    page.go_back()
    page.get_by_text("Retract…").click()
    click(page, "Retract it", "button")
    expect(page.get_by_role("status")).to_contain_text("It is retracted")
    assert len(cli.json("experience", "list", "--status", "retracted")) == 1


def test_a_proposal_shows_its_diff_and_asks_first(page, cli):
    teach()
    go(page, "/proposals")
    click(page, "Draft skills", "button")
    click(page, "shop-conventions")
    expect(page.locator(".diff .added", has_text="use pnpm here")).to_be_visible()
    expect(page.get_by_text("Yes, approve it")).to_be_hidden()
    for opener, before, after in [
        ("Approve…", "proposed", "active"),
        ("Roll back…", "active", "rolled back"),
    ]:
        page.get_by_text(opener).click()
        assert list(statuses(cli).values()) == [before]
        click(page, "Yes,", "button")
        expect(page.locator(".badge")).to_have_text(after)
    other = drafted(cli, "--name", "other")
    go(page, link("/proposal", id=other))
    page.get_by_text("Reject…").click()
    click(page, "Yes, reject it", "button")
    expect(page.locator(".badge")).to_have_text("rejected")


def test_a_replay_runs_reopens_and_downloads(page):
    worked(turns=10)
    click(page, "Benchmark")
    page.get_by_label("Budgets").fill("2000")
    click(page, "Start the replay", "button")
    expect(page.get_by_role("heading", level=1)).to_contain_text("At a budget of 2,000")
    click(page, "← Benchmark")
    click(page, "At a budget of 2,000")
    page.wait_for_url("**/bench/run?*")
    assert page.locator(".picture img").evaluate("image => image.naturalWidth") == 880
    saved = {}
    for kind in ("JSON", "SVG"):
        with page.expect_download() as download:
            click(page, f"Download {kind}")
        assert download.value.suggested_filename.endswith(f".{kind.lower()}")
        saved[kind] = download.value.path().read_text("utf-8")
    report = json.loads(saved["JSON"])
    assert ElementTree.fromstring(saved["SVG"])[0].text == report["verdict"]
    click(page, SESSION)
    expect(page.locator(".ledger tbody tr")).to_have_count(report["recorded"]["requests"])


def test_a_live_run_shows_progress_is_cancelled_and_then_completes(page):
    released = Event()
    with agent_server(lambda texts: released.wait(120) and reader(texts)) as (url, _):
        start_live(page, url)
        expect(page.get_by_role("status")).to_contain_text("off-1: turn 1")
        click(page, "Cancel", "button")
        expect(page.get_by_role("alert")).to_contain_text("was cancelled")
        released.set()
        expect(page.get_by_label("Endpoint", exact=True)).to_have_value(url)
        start_live(page, url)
        expect(page.get_by_role("heading", level=1)).to_contain_text("Compression lost facts")
    expect(page.locator(".diff .removed")).to_contain_text("calibration key")
    expect(page.locator(".ledger tbody tr")).to_have_count(2)


def every_page(page, cli):
    """Fills the store with markup and long lines. Gives the address of each page that shows some."""
    marked_up()
    proposal = drafted(cli)
    replay = cli.json("bench", "replay", "--budget", 1000, "--with-text")["id"]
    answers = iter([[(MARKUP, {})], f"off {MARKUP}", f"on {MARKUP}"])
    with agent_server(lambda _: next(answers)) as (url, _):
        start_live(page, url, model=MARKUP)
        page.wait_for_url("**/bench/run?*")
    ids = {
        "/message": "select message_id from messages where seq < 13",
        "/summary": "select summary_id from summaries limit 2",
        "/experience": "select experience_id from experiences",
    }
    return [
        *(page.url, "/", "/experiences", link("/", q=MARKUP), link("/bench", session=MARKUP)),
        *(link("/usage", by=by) for by in ("project", "session")),
        *(link(path, id=MARKUP) for path in ("/session", "/context")),
        *(link(path, id=name) for path, query in ids.items() for (name,) in cli.sql(query)),
        *(link("/search", q=MARKUP, id=MARKUP), link("/search", q="onerror", regex="on")),
        *("/proposals", link("/proposal", id=proposal), link("/message", id=MARKUP)),
        *(link("/bench/run", id=replay), link("/bench/ledger", run=replay, id=MARKUP)),
    ]


def test_markup_stays_text_and_nothing_overflows_a_narrow_window(page, cli):
    paths = every_page(page, cli)
    chart = paths[0].replace("/run?", "/file?type=svg&")
    visited = {re.sub(r"^http://[^/]*/[^/]*|\?.*", "", path) for path in paths}
    assert PAGES.keys() - visited == {"/bench/file", "/bench/progress"}
    page.set_viewport_size({"width": 360, "height": 700})
    for path in paths:
        go(page, path)
        page.evaluate("document.querySelectorAll('details').forEach((each) => { each.open = true; })")
        assert "onerror" in page.locator("main").inner_html(), path
        assert page.locator("body script, [onerror], img[src=x]").count() == 0, path
        assert page.evaluate("[window.ran, document.documentElement.scrollWidth]") == [None, 360], path
    go(page, link("/session", id=MARKUP))
    assert page.title().startswith(MARKUP[:60])
    expect(page.locator("article.human .text").first).to_have_text(f"{MARKUP} install")
    page.goto(chart)
    assert page.locator("script, img").count() == 0 and "onerror" in page.locator("svg").text_content()


def test_text_has_contrast_in_light_and_dark(page):
    worked(turns=3)
    go(page, link("/session", id=SESSION))

    def luminance(selector, name):
        colour = page.locator(selector).first.evaluate(f"each => getComputedStyle(each).{name}")
        channels = [((int(value) / 255 + 0.055) / 1.055) ** 2.4 for value in re.findall(r"\d+", colour)]
        return 0.2126 * channels[0] + 0.7152 * channels[1] + 0.0722 * channels[2] + 0.05

    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        ground = luminance("body", "backgroundColor")
        assert (ground > 0.5) == (scheme == "light")
        for selector in (
            "h1",
            ".facts",
            ".more",
            *(f".stepper.{k}" for k in ("error", "loop", "correction")),
        ):
            ink = luminance(selector, "color")
            assert max(ink, ground) / min(ink, ground) >= 4.5, (scheme, selector)
