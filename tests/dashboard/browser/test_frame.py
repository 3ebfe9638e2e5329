"""What surrounds every page, in a real Chromium: its navigation, and its link to the server."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect
from tests.dashboard import mill
from tests.dashboard.browser.steps import PHONE, button, new_page, width_of

TOO_SMALL = """() => [...document.querySelectorAll(".side a,.button,button,input,select,summary")]
    .filter((each) => each.checkVisibility() && !["radio", "checkbox"].includes(each.type))
    .filter((each) => Math.min(each.offsetWidth, each.offsetHeight) < 48)
    .map((each) => each.outerHTML)"""
CUT_OFF = """() => [...document.querySelectorAll(".badge")]
    .filter((each) => each.getBoundingClientRect().right
        > (each.closest(".scroll, .card") ?? document.body).getBoundingClientRect().right + 1)
    .map((each) => each.textContent)"""


def test_every_page_can_be_reached_and_worked_in_gloves(page, open_dashboard):
    settings = {"cameras": {"gate": {"kind": "truck"}}}
    dashboard = open_dashboard(
        settings=settings, password="open sesame", mill_name="W" * 30
    ).serve()
    label, alert = "SIM-2026-000123", mill.alert("SIM-2026-000123")
    dashboard.feed(*mill.truck(label, at=datetime.now(UTC)), alert, mill.manifest(label))
    review = {"revision": 1, "outcome": "confirmed", "note": "So it is"}
    dashboard.client("scaler").post(f"/api/alerts/{alert.id}/reviews", json=review)
    page.set_viewport_size(PHONE)
    page.goto(dashboard.url)
    page.get_by_label("Password").fill("open sesame")
    button(page, "Sign in").click()
    expect(button(page, "Sign out")).to_be_in_viewport(ratio=1)
    page.wait_for_load_state()
    for link in page.locator("#navigation a").all():
        if not link.is_visible():
            button(page, "More").click()
        assert page.evaluate(TOO_SMALL) == []
        link.click()
        expect(link).to_have_attribute("aria-current", "page")
        assert width_of(page) == PHONE["width"], page.url
        assert page.evaluate(CUT_OFF) == [], page.url


def test_no_form_can_be_used_before_the_last_script_has_come(page, dashboard):
    page.route("**/people.js", lambda: None)  # It is held until the route is taken away.
    with page.expect_request("**/people.js"):
        page.goto(dashboard.url + "/people", wait_until="commit")
    expect(page.locator("#new-user input").first).to_be_attached()
    expect(page.get_by_role("main").locator("input:visible, button:visible")).to_have_count(0)
    expect(page.get_by_role("heading", level=1)).to_be_visible()
    page.unroute_all()
    page.locator("#new-token").get_by_label("Name").fill("ERP")
    button(page, "Make token").click()
    expect(page.get_by_label("Copy this")).to_have_value(re.compile("millsight_"))
    assert page.url == dashboard.url + "/people"


def test_a_server_that_falls_silent_is_noticed_and_so_is_its_return(tab, dashboard):
    dashboard.feed(mill.frame("belt"), written_at=datetime.now(UTC) + timedelta(days=1))
    page = new_page(tab.context.browser.new_context())
    page.clock.install()
    page.goto(dashboard.url + "/cameras")
    expect(page.locator(".badge")).to_have_text("Live")

    # With the event loop held, connections stay open and say nothing.
    @dashboard.app.get("/hang")
    async def hang():
        has_hung.set()
        is_working.wait(60)

    has_hung, is_working = threading.Event(), threading.Event()
    with ThreadPoolExecutor(1) as thread:
        thread.submit(dashboard.get, "/hang")
        has_hung.wait(60)
        page.clock.run_for(10_000)
        expect(page.get_by_text("Not connected.")).to_be_visible()
        expect(page.locator(".badge")).to_have_text("Unknown")
        is_working.set()
    expect(page.locator(".badge")).to_have_text("Live")
    expect(page.get_by_text("Not connected.")).to_be_hidden()
    page.context.close()


def test_eight_windows_all_load_and_all_stay_live(page, dashboard):
    windows = [page, *(page.context.new_page() for _ in range(7))]
    for window in windows:
        window.goto(dashboard.url + "/loads")
    for label in ("T-1", "T-2"):
        dashboard.feed(*mill.truck(label))
        for window in windows:
            expect(window.get_by_role("link", name=label)).to_be_visible()
    for window in windows[1:]:
        window.close()


def test_a_preview_that_does_not_come_leaves_the_last_one_in_place(page, dashboard):
    def show(name, end_count):
        dashboard.feed(mill.frame("belt", name, end_count), mill.picture(name, "preview", "belt"))

    show("first", 2)
    page.route(re.compile("/api/pictures/lost"), lambda route: route.abort())
    page.goto(dashboard.url + "/cameras")
    show("lost", 3)
    expect(page.locator("dt:text-is('Ends in view') + dd")).to_have_text("3")
    expect(page.locator(".view image")).to_have_attribute("href", "/api/pictures/first")
    expect(page.locator(".view ellipse")).to_have_count(2)
    for number in range(30):
        show(f"later {number}", 4)
    expect(page.locator(".view ellipse")).to_have_count(4)
    assert dashboard.get("/api/pictures/first").content == mill.some_jpeg()
    page.unroute_all()
