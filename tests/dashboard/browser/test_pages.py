"""Each page and each edit, in a real Chromium."""

import re
from datetime import UTC, datetime

from playwright.sync_api import expect
from tests.dashboard import mill
from tests.dashboard.browser.steps import PHONE, button, figure, width_of

from millsight.telemetry import health

PAGES = ["/", "/?days=30", "/loads", "/alerts", "/cameras", "/sorting", "/upload", "/api"]


def test_every_page_says_that_it_is_empty_and_simulated(page, open_dashboard):
    dashboard = open_dashboard(simulated=True).serve()
    said = ["Nothing has been", "No trucks", "No loads yet", "No open alerts", "No camera"]
    said += ["No logs were sorted", "Photo of a stack", "POST /api/photos"]
    for path, words in zip(PAGES, said, strict=True):
        page.goto(dashboard.url + path)
        expect(page.get_by_role("main")).to_contain_text(words)
        expect(page.get_by_text("Simulated.")).to_be_visible()
    page.goto(dashboard.url + "/loads/none")
    expect(page.get_by_text("There is no such load")).to_be_visible()


def test_full_pages_fit_a_phone_and_names_stay_text(page, todays_dashboard):
    dashboard = todays_dashboard
    name, now = "<img src=x>'\"&" + "W" * 60, datetime.now(UTC)
    load, *_ = results = mill.truck(name, at=now, species=name, camera_id=name)
    belt, on_belt, *_ = belt_results = mill.truck(name, at=now, kind="conveyor", species=name)
    alert = mill.alert(name, results[1:3], supplier=name, declared=name, reason=name)
    dashboard.feed(*results, *belt_results, alert, mill.manifest(name, name, name, document=name))
    dashboard.feed(
        mill.decision(on_belt), mill.frame(name, "p"), mill.picture("p", "preview", name)
    )
    page.set_viewport_size(PHONE)
    dashboard.feed(mill.manifest(name + " waits", name))
    paths = [*PAGES[:6], "/review", "/statement", "/manifests"]
    paths += [f"/alerts/{alert.id}", f"/loads/{belt.id}", f"/loads/{load.id}"]
    for path in (*paths, f"/loads/{load.id}/ticket"):
        page.goto(dashboard.url + path)
        assert name in page.get_by_role("main").text_content(), path
        assert page.locator("img[src=x]").count() == 0
        assert width_of(page) == PHONE["width"], path
        assert page.get_by_text("Simulated.").count() == 0


def test_the_overview_follows_the_mill_without_a_reload(page, todays_dashboard):
    dashboard = todays_dashboard
    page.goto(dashboard.url)
    now = datetime.now(UTC)
    dashboard.feed(*mill.truck("T-1", at=now), mill.manifest("T-1"), mill.alert("T-1"))
    dashboard.feed(*mill.logs("T-1", 3, kind="conveyor", at=now))
    health.report("history", "something is wrong")
    gate, belt = (page.get_by_role("region", name=name) for name in ("Gate", "Conveyor"))
    expect(figure(gate, "Solid volume")).to_have_text("2.8 m³")
    expect(figure(belt, "Solid volume")).to_have_text("0.8 m³")
    expect(gate).to_contain_text("North Wood")
    expect(page.get_by_role("link", name="Alerts 1 open")).to_be_visible()
    expect(page.get_by_text("something is wrong")).to_be_visible()

    page.get_by_role("link", name="Earlier").click()
    expect(gate).to_contain_text("No trucks")
    page.get_by_role("link", name="7 days").click()
    expect(figure(gate, "Logs")).to_have_text("10")
    dashboard.stage.stopped = True
    expect(page.get_by_text("Not connected.")).to_be_visible()


def test_a_camera_shows_its_outlines_and_then_its_fault(page, dashboard):
    dashboard.feed(mill.frame("belt", "p/1?", end_count=3), mill.picture("p/1?", "preview", "belt"))
    with page.expect_response(re.compile("/api/pictures/")) as picture:
        page.goto(dashboard.url + "/cameras")
    assert picture.value.body() == mill.some_jpeg()
    expect(page.locator(".view ellipse")).to_have_count(3)
    dashboard.feed(mill.frame("belt", fault="covered", end_count=0))
    expect(page.get_by_role("region", name="belt")).to_contain_text(
        re.compile("Fault.*covered", re.S)
    )


def test_the_sorting_line_shows_bins_latency_and_late_decisions(page, todays_dashboard):
    dashboard = todays_dashboard
    first, second, third = mill.logs("B", 3, kind="conveyor", at=datetime.now(UTC))
    dashboard.feed(mill.decision(first, 7, 30), mill.decision(second, 7, 40))
    dashboard.feed(first, mill.picture(first.id), second, mill.picture(second.id, jpeg=b"damaged"))
    page.goto(dashboard.url + "/sorting")
    expect(page.get_by_role("list", name="Bins")).to_contain_text(re.compile("Bin 7.*2 100%", re.S))
    expect(page.locator(".thumb")).to_have_js_property("naturalWidth", 64)
    dashboard.feed(mill.decision(third, None, 900))
    expect(figure(page, "Too late to sort")).to_have_text("1")
    expect(figure(page, "Median latency")).to_have_text("40 ms")
    expect(page.locator("#decisions tbody tr")).to_have_text(
        [re.compile(s) for s in ("Expired", "40 ms", "30 ms")]
    )


def test_loads_are_searched_paged_and_exported_and_typing_survives_a_refresh(page, dashboard):
    dashboard.feed(*mill.truck("T-1"), *mill.truck("T-2"), mill.manifest("T-2", "Åmål Skog"))
    page.goto(dashboard.url + "/loads?limit=2")
    page.get_by_label("Search").fill("amal")
    dashboard.feed(*mill.truck("T-3"))
    expect(page.get_by_role("link", name="Older")).to_be_visible()
    expect(page.get_by_label("Search")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("tbody .name")).to_have_text(["T-2"])
    with page.expect_download() as download:
        button(page, "CSV").click()
    assert len(download.value.path().read_text(encoding="utf-8").splitlines()) == 2
    page.get_by_role("link", name="T-2").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Load T-2")


def test_an_alert_is_confirmed_reopened_and_dismissed_with_notes(page, dashboard):
    dashboard.feed(*mill.truck("T-1"), mill.alert("T-1", mill.logs("T-1", 4)))
    dashboard.feed(mill.log("T-1", 10, species="oak"))
    page.goto(dashboard.url + "/alerts")
    page.get_by_role("link", name="Undeclared species").click()
    crops = page.get_by_role("img", name="Log end, Spruce")
    expect(crops).to_have_count(4)
    expect(page.get_by_role("img", name="Log end, Oak")).to_have_count(1)
    expect(crops.first).not_to_have_js_property("naturalWidth", 0)
    page.get_by_label("Note").fill("Not yet sure")
    page.get_by_label("Your name").press("Enter")
    for press, state in (("Confirm", "Confirmed"), ("Reopen", "Open"), ("Dismiss", "Dismissed")):
        page.get_by_label("Note").fill(f"Why to {press}")
        button(page, press).click()
        expect(page.locator("h1 .badge")).to_have_text(state)
    expect(page.locator(".note")).to_have_text(
        ["Why to Confirm", "Why to Reopen", "Why to Dismiss"]
    )


def test_a_review_is_not_saved_on_an_alert_that_changed_while_its_note_was_typed(page, dashboard):
    alert = mill.alert("T-1")
    dashboard.feed(*mill.truck("T-1"), alert)
    page.goto(f"{dashboard.url}/alerts/{alert.id}")
    page.get_by_label("Note").fill("Four are spruce")
    dashboard.feed(mill.alert("T-1", revision=2, seen="10 spruce"))
    expect(page.get_by_text("changed while you were typing")).to_be_visible()
    button(page, "Confirm").click()
    expect(page.get_by_role("alert")).to_contain_text("has changed since it was shown")
    button(page, "I have read it again").click()
    button(page, "Confirm").click()
    expect(page.locator("h1 .badge")).to_have_text("Confirmed")


def test_an_export_follows_the_chosen_tab_and_what_is_typed(page, dashboard):
    def download(press):
        with page.expect_download() as file:
            press.click()
        return file.value.path().read_text(encoding="utf-8").splitlines()[1:]

    later = mill.NOON.replace(day=20)
    dashboard.feed(*mill.truck("T-1"), mill.alert("T-1"), mill.alert("T-2", status="withdrawn"))
    dashboard.feed(
        *mill.truck("B-1", kind="conveyor"), *mill.truck("B-2", 3, kind="conveyor", at=later)
    )
    for path, name, row_count in [
        ("/loads", "CSV", 1),
        ("/loads", "Logs CSV", 3),
        ("/statement", "CSV", 1),
    ]:
        page.goto(dashboard.url + path)
        page.get_by_role("link", name="Conveyor").click()
        page.wait_for_url(re.compile("conveyor"))
        page.get_by_label("From", exact=True).fill("2026-06-16")
        rows = download(button(page, name))
        assert (len(rows), any("B-1" in row or ",10," in row for row in rows)) == (row_count, False)
    page.goto(dashboard.url + "/alerts?state=withdrawn")
    (row,) = download(page.get_by_role("link", name="CSV"))
    assert "T-2" in row


def test_a_page_of_another_site_can_neither_read_nor_change(tab, dashboard):
    dashboard.feed(mill.picture("crop"))
    other = dashboard.url.replace("127.0.0.1", "localhost") + "/other"
    tab.route(other, lambda route: route.fulfill(content_type="text/html", body="<p>Other</p>"))
    tab.goto(other)
    outcomes = tab.evaluate(
        """async (url) => {
            const body = new FormData(), picture = new Image();
            body.append("file", new Blob(["load_id,species\\nT-1,oak"]), "m.csv");
            picture.src = `${url}/api/pictures/crop`;
            const blind = {method: "POST", body, mode: "no-cors"};
            await fetch(`${url}/api/manifests`, blind).catch(() => {});
            const tries = await Promise.allSettled([fetch(`${url}/api/loads`), picture.decode()]);
            return tries.map((outcome) => outcome.status);
        }""",
        dashboard.url,
    )
    assert outcomes == ["rejected", "rejected"]
    assert not dashboard.published
