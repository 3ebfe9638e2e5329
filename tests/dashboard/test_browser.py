"""Each page and each edit, in a real Chromium."""

import re
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect
from tests.dashboard import mill
from tests.dashboard.browsing import PHONE, button, click_picture, figure

from millsight.telemetry import health

PAGES = ["/", "/?days=30", "/loads", "/alerts", "/cameras", "/sorting", "/upload", "/api"]


@pytest.fixture
def load_page(page, dashboard):
    load, *_ = results = mill.truck("T-1")
    dashboard.feed(*results, mill.manifest("T-1", log_count=12), mill.verdict("T-1"))
    page.goto(f"{dashboard.url}/loads/{load.id}")
    return page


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


def test_full_pages_fit_a_phone_and_names_stay_text(page, dashboard):
    name, now = "<img src=x>'\"&" + "W" * 60, datetime.now(UTC)
    load, *_ = results = mill.truck(name, at=now, species=name, camera_id=name)
    belt, on_belt, *_ = belt_results = mill.truck(name, at=now, kind="conveyor", species=name)
    alert = mill.alert(name, results[1:3], supplier=name, declared=name, reason=name)
    dashboard.feed(*results, *belt_results, alert, mill.manifest(name, name, name, document=name))
    dashboard.feed(
        mill.decision(on_belt), mill.frame(name, "p"), mill.picture("p", "preview", name)
    )
    page.set_viewport_size(PHONE)
    paths = [*PAGES[:6], f"/alerts/{alert.id}", f"/loads/{belt.id}", f"/loads/{load.id}"]
    for path in (*paths, f"/loads/{load.id}/ticket"):
        page.goto(dashboard.url + path)
        assert name in page.get_by_role("main").text_content(), path
        assert page.locator("img[src=x]").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"], path
        assert page.get_by_text("Simulated.").count() == 0


def test_the_overview_follows_the_mill_without_a_reload(page, dashboard):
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


def test_the_sorting_line_shows_bins_latency_and_late_decisions(page, dashboard):
    first, second, third = mill.logs("B", 3, kind="conveyor", at=datetime.now(UTC))
    dashboard.feed(mill.decision(first, 7, 30), mill.decision(second, 7, 40))
    dashboard.feed(first, mill.picture(first.id), second, mill.picture(second.id, jpeg=b"damaged"))
    page.goto(dashboard.url + "/sorting")
    expect(page.get_by_role("list", name="Bins")).to_contain_text(re.compile("Bin 7.*2 100%", re.S))
    expect(page.locator(".thumb")).to_have_js_property("naturalWidth", 64)
    dashboard.feed(mill.decision(third, None, 900))
    expect(figure(page, "Too late to sort")).to_have_text("1")
    expect(figure(page, "Median latency")).to_have_text("40 ms")
    expect(page.locator("tbody tr")).to_have_text(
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
        page.get_by_role("link", name="CSV").click()
    assert len(download.value.path().read_text(encoding="utf-8").splitlines()) == 2
    page.get_by_role("link", name="T-2").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Load T-2")


def test_a_scaler_removes_and_restores_an_end(load_page):
    page = load_page
    expect(page.locator(".view text")).to_have_text([str(number) for number in range(1, 11)])
    expect(page.get_by_role("row", name="Logs 12 10")).to_be_visible()
    click_picture(page, 250, 50)
    expect(page.get_by_role("status")).to_have_text("End 3: 300 mm, Spruce")
    button(page, "Remove this end").click()
    expect(figure(page, "Solid volume")).to_have_text("2.54 m³")
    expect(page.get_by_text("As measured: 10 logs, 2.83 m³")).to_be_visible()
    button(page, "Restore this end").click()
    expect(figure(page, "Logs")).to_have_text("10")
    expect(page.locator("#edits li span")).to_have_text(["Removed end 3", "Restored end 3"])


def test_a_scaler_discards_and_restores_a_face(load_page):
    for press, log_count in (("Discard this face", "0"), ("Restore this face", "10")):
        button(load_page, press).click()
        expect(figure(load_page, "Logs")).to_have_text(log_count)


def test_a_scaler_adds_an_end_by_its_edges_also_when_zoomed(load_page):
    page = load_page
    button(page, "Zoom").click()
    button(page, "Add a missed end").click()
    click_picture(page, 450, 250)
    click_picture(page, 525, 250)
    expect(figure(page, "Logs")).to_have_text("11")
    diameter_mm = re.search(r"(\d+) mm", page.locator(".added title").text_content())[1]
    assert int(diameter_mm) == pytest.approx(300, abs=3)
    expect(button(page, "Zoom")).to_have_attribute("aria-pressed", "true")
    assert page.locator(".view").evaluate("view => view.scrollLeft") > 100

    button(page, "Zoom").click()
    button(page, "Add a missed end").click()
    click_picture(page, 15, 50)
    click_picture(page, 85, 50)
    expect(page.get_by_role("alert")).to_contain_text("end 1 is already there")


def test_every_edit_works_by_keyboard_and_reaches_the_ticket(load_page):
    page = load_page

    def tab_to(target):
        for _ in range(60):
            page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        pytest.fail(f"the keyboard never reaches {target}")

    tab_to(page.get_by_text("Add an end by its position"))
    page.keyboard.press("Enter")
    for value in ("300", "300", "75"):
        page.keyboard.press("Tab")
        page.keyboard.type(value)
    page.keyboard.press("Enter")
    expect(figure(page, "Logs")).to_have_text("11")

    tab_to(page.get_by_text("List of the ends"))
    for key in ("Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(button(page, "Restore end 1")).to_be_focused()

    tab_to(page.get_by_label("Log length"))
    page.keyboard.type("6\n")
    expect(figure(page, "Solid volume")).to_have_text("4.24 m³")

    page.get_by_role("link", name="Ticket").press("Enter")
    ticket = page.get_by_role("article")
    for words in ("North Wood", "4.24", "6 m long (set by a scaler)", "Added end 11", "2.83 m³"):
        expect(ticket).to_contain_text(words)
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) == 1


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
