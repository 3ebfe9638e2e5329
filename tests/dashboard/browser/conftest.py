import shutil
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect, sync_playwright
from tests.dashboard.browser.steps import DESKTOP, PATIENCE_MS, new_page

NO_BACKGROUND_CONNECTIONS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


@pytest.fixture
def midday_zone():
    """Where it is noon now, so that "today" does not end during a test."""
    return f"Etc/GMT{datetime.now(UTC).hour - 12:+}"


@pytest.fixture
def todays_dashboard(open_dashboard, midday_zone):
    return open_dashboard(time_zone=midday_zone).serve()


# Not for the session: Playwright's event loop would be in the way of later asyncio tests.
@pytest.fixture(scope="package")
def tab():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=NO_BACKGROUND_CONNECTIONS
        )
        yield new_page(browser.new_context())
        browser.close()


@pytest.fixture
def page(tab, open_dashboard):
    """Fails its test on a script error, a breach of the content policy or an outside request."""
    faults = []
    watchers = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda said: "Security Policy" in said.text and faults.append(said.text),
        "request": lambda asked: "://127.0.0.1:" in asked.url or faults.append(asked.url),
    }
    for event, watcher in watchers.items():
        tab.on(event, watcher)
    tab.set_viewport_size(DESKTOP)
    yield tab
    for event, watcher in watchers.items():
        tab.remove_listener(event, watcher)
    tab.goto("about:blank")
    assert not faults
