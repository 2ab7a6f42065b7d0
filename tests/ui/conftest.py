import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.pages import served

expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "these tests need chromium on PATH"
    with sync_playwright() as playwright:
        quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        yield playwright.chromium.launch(executable_path=path, args=quiet, env=dict(os.environ))


@pytest.fixture
def page(browser, home):
    """At the printed address. A script error, a policy breach or a foreign request fails the test."""
    faults = []
    with served() as url:
        origin = url.partition("/?")[0]
        with browser.new_context() as context:
            context.set_default_timeout(60_000)
            context.on(
                "request", lambda request: request.url.startswith(origin) or faults.append(request.url)
            )
            context.on("console", lambda line: "status of 4" in line.text or faults.append(line.text))
            context.on("weberror", lambda error: faults.append(error.error))
            page = context.new_page()
            page.goto(url)
            yield page
    assert faults == []
