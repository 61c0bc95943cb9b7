"""Headless Chromium from PATH. Without it these tests are skipped, except in CI."""

import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

NAMES = "chromium", "chromium-browser", "google-chrome"
REFUSED = re.compile("status of 4|ERR_CONNECTION_RESET")  # the second is a test's own doing

expect.set_options(timeout=15_000)


# Playwright runs an event loop in this thread, so it must stop before other folders' tests start.
@pytest.fixture(scope="package")
def browser():
    if not (program := next(filter(None, map(shutil.which, NAMES)), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--disable-gpu", "--disable-quic"]
        )


@pytest.fixture
def visit(browser):
    """Opens a page. A script error, a breach of the policy or an outside request fails the test."""
    pages, faults = [], []

    def open_page(server, address="", **options):
        pages.append(page := browser.new_page(**options))
        own = f"{server.url}/", f"blob:{server.url}/"
        # The first listener starts the catching of choosers, too late for a key pressed at once.
        page.on("filechooser", lambda chooser: None)
        page.on("pageerror", faults.append)
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        page.on(
            "console",
            lambda line: (
                line.type != "error" or REFUSED.search(line.text) or faults.append(line.text)
            ),
        )
        page.goto(f"{server.url}/#/{address}")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not faults
