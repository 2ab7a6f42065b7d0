"""Chromium, confined to one host's page on loopback."""

import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright

PATIENCE = 120_000
"""Milliseconds."""
expect.set_options(timeout=PATIENCE)


@contextmanager
def browsing(address):
    """A page that has not gone anywhere yet. A request for any other host or port is not made."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "these tests need chromium on PATH"

    def foreign(url):
        return urlsplit(url).netloc != urlsplit(address).netloc

    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=quiet) as browser,
    ):
        context = browser.new_context(service_workers="block", viewport={"width": 1400, "height": 900})
        context.set_default_timeout(PATIENCE)
        context.route(foreign, lambda route: route.abort())
        context.route_web_socket(foreign, lambda socket: socket.close())
        yield context.new_page()
