import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from tests.dashboard.browsing import DESKTOP
from tests.dashboard.mill import Dashboard

from millsight.dashboard import accounts
from millsight.dashboard.web import feeds
from millsight.telemetry import health

NO_BACKGROUND_CONNECTIONS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


@pytest.fixture
def open_dashboard(tmp_path, monkeypatch):
    # Nothing else runs here that a live page should rest for.
    for pace, value in {"CHECK_EVERY_S": 0.05, "LEAST_REST_S": 0, "REST_FACTOR": 0}.items():
        monkeypatch.setattr(feeds, pace, value)
    monkeypatch.setattr(accounts, "SCRYPT_COST", (16, 1, 1))
    opened = []

    def open_one(folder="mill", **settings):
        opened.append(Dashboard(tmp_path / folder, **settings))
        return opened[-1]

    for problem in health.current():
        health.clear(problem.part)
    yield open_one
    for dashboard in opened:
        dashboard.close()
    health.clear("history")


@pytest.fixture
def dashboard(open_dashboard):
    return open_dashboard().serve()


# Not for the session: Playwright's event loop would be in the way of later asyncio tests.
@pytest.fixture(scope="module")
def tab():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=NO_BACKGROUND_CONNECTIONS
        )
        yield browser.new_context().new_page()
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
