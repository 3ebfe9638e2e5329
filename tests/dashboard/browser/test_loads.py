"""Each correction of a load, in a real Chromium."""

import re

import pytest
from playwright.sync_api import expect
from tests.dashboard import mill
from tests.dashboard.browser.steps import PHONE, answer, button, click_picture, figure, on_picture

from millsight.events.doubts import Doubt


@pytest.fixture
def load_page(page, dashboard):
    load, *_ = results = mill.truck("T-1")
    dashboard.feed(*results, mill.manifest("T-1", log_count=12), mill.verdict("T-1"))
    page.goto(f"{dashboard.url}/loads/{load.id}")
    return page


def revisions(page):
    return page.locator("#revisions li")


def test_a_double_tap_removes_an_end_once_and_it_can_be_restored(load_page):
    page = load_page
    expect(page.locator(".view text")).to_have_text([str(number) for number in range(1, 11)])
    click_picture(page, 250, 50)
    expect(page.get_by_role("status")).to_have_text("End 3: 300 mm, Spruce")
    place = button(page, "Remove").bounding_box()
    button(page, "Remove").dblclick()
    expect(figure(page, "Solid volume")).to_have_text("2.54 m³")
    page.mouse.click(place["x"] + 20, place["y"] + 20)
    expect(page.get_by_text("As measured: 10 logs, 2.83 m³")).to_be_visible()
    button(page, "Restore").click()
    expect(revisions(page).first).to_contain_text(
        re.compile("4. Restored end 3.*Logs: 9 → 10", re.S)
    )


def test_an_end_is_added_and_resized_by_its_edges_and_a_tap_outside_marks_none(load_page):
    page = load_page
    page.set_viewport_size({"width": 1100, "height": 500})
    button(page, "Add an end").click()
    for x, y in ((-20, 100), (450, 150), (560, 150), (525, 150)):
        click_picture(page, x, y)
    button(page, "Save").click()
    expect(page.locator(".added title")).to_have_text(re.compile(r"End 11: (29|30)\d mm"))

    page.set_viewport_size({"width": 1280, "height": 900})
    click_picture(page, 490, 150)
    button(page, "Resize").click()
    for x in (440, 540):
        click_picture(page, x, 150)
    button(page, "Save").click()
    expect(page.locator(".added title")).to_have_text(re.compile(r"End 11: (39|40)\d mm"))

    button(page, "Add an end").click()
    for x in (15, 85):
        click_picture(page, x, 50)
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("end 1 is already there")


def test_a_large_end_hides_none_under_it_and_the_zoom_outlives_a_refresh(load_page, dashboard):
    page = load_page
    button(page, "Zoom").click()
    button(page, "Add by position").click()
    answer(page, "Add", x="500", y="200", diameter_px="600")
    expect(figure(page, "Logs")).to_have_text("11")
    expect(button(page, "Zoom")).to_have_attribute("aria-pressed", "true")
    assert page.locator(".view").evaluate("view => view.scrollLeft") > 100
    button(page, "Zoom").click()
    click_picture(page, 450, 50)
    expect(page.get_by_role("status")).to_contain_text("End 5:")


def test_lassoed_ends_are_given_a_length_a_species_and_a_grade_and_are_culled(load_page):
    page = load_page
    button(page, "Lasso").click()
    page.mouse.move(*on_picture(page, 110, 10))
    page.mouse.down()
    for corner in ((400, 10), (400, 120), (110, 120)):
        page.mouse.move(*on_picture(page, *corner))
    page.mouse.up()
    expect(page.get_by_role("status")).to_have_text("3 ends")
    for tool, press, fields, result in [
        ("Length", "Save", {"length_m": "2"}, "2.83 m³ → 2.40 m³"),
        ("Species", "Save", {"species": "pine"}, "Spruce 10 → Pine 3, Spruce 7"),
        ("Grade", "Save", {"grade": "C", "reason": "Knots"}, "Graded ends 2, 3, 4 as C"),
        ("Cull", "Cull", {"reason": "Rot"}, "Culled: 0.00 m³ → 0.42 m³"),
        ("Uncull", "Take back", {}, "Culled: 0.42 m³ → 0.00 m³"),
    ]:
        button(page, tool).click()
        answer(page, press, **fields)
        expect(revisions(page).first).to_contain_text(result)


def test_a_scale_is_set_by_a_stick_or_a_tape_and_an_unseen_stack_takes_the_solid_share(
    page, dashboard
):
    load, *_ = results = mill.truck("T-1", diameter_mm=None)
    dashboard.feed(*results, mill.manifest("T-1", log_lengths_m=[4]))
    page.goto(f"{dashboard.url}/loads/{load.id}")
    button(page, "Set scale").click()
    for x in (100, 900):
        click_picture(page, x, 150)
    page.get_by_label("Distance between").fill("1600")
    button(page, "Save").click()
    expect(figure(page, "Solid volume")).to_have_text("0.71 m³")
    button(page, "Taped length").click()
    answer(page, "Set scale", width_m="3.9")
    expect(figure(page, "Solid volume")).to_have_text("2.83 m³")
    expect(figure(page, "Solid wood")).to_have_text(re.compile("7[89]%"))  # A circle in a square.
    button(page, "Enter a stack that no camera saw").click()
    answer(page, "Save", width_m="2", height_m="1", length_m="5")
    expect(page.locator("#stack-2")).to_contain_text(re.compile(r"7\.[7-9]\d m³.*Estimated", re.S))


def test_loads_are_merged_split_renamed_and_voided(load_page, dashboard):
    page = load_page
    dashboard.feed(*mill.truck("T-2", 4))
    for opener, press, fields, log_count in [
        ("Merge", "Merge", {"delivery_id": 1}, "14"),
        ("Split off", "Split", {"load_id": "T-3"}, "(4|10)"),
        ("Discard this face", "Discard", {}, "0"),
        ("Restore this face", "Restore", {}, "(4|10)"),
        ("Void", "Void", {"reason": "Sent back"}, "0"),
        ("Reopen", "Reopen", {"reason": "It came again"}, "(4|10)"),
        ("Rename", "Rename", {"load_id": "T-9"}, "(4|10)"),
    ]:
        button(page, opener).first.click()
        answer(page, press, **fields)
        expect(figure(page, "Logs")).to_have_text(re.compile(f"^{log_count}$"))
    listed = dashboard.get("/api/loads").json()
    assert (listed["log_count"], {each["load_id"] for each in listed["loads"]}) == (
        14,
        {"T-3", "T-9"},
    )


def test_a_manifest_is_typed_in_waits_and_is_attached_corrected_and_removed(page, dashboard):
    load, *_ = results = mill.truck("gate-1")
    dashboard.feed(*results)
    page.goto(dashboard.url + "/manifests")
    for number in ("T-7", "T-8"):
        button(page, "Type one in").click()
        answer(
            page, "Save", load_id=number, supplier="Yard", species="oak, ash", log_lengths_m="2.5"
        )
    dashboard.feed(*dashboard.published)
    button(page.get_by_role("listitem").filter(has_text="T-8"), "Remove").click()
    answer(page, "Remove")
    expect(page.locator("#waiting li")).to_have_text([re.compile("T-7.*Yard · oak, ash", re.S)])
    button(page, "Attach").click()
    page.get_by_label("A load with no manifest").select_option(index=1)
    answer(page, "Attach")
    expect(page.get_by_text("No manifest waits")).to_be_visible()

    page.goto(f"{dashboard.url}/loads/{load.id}")
    expect(figure(page, "Solid volume")).to_have_text("1.77 m³")
    button(page, "Correct the manifest").click()
    answer(page, "Save", log_count="12")
    expect(page.locator("#declared")).to_contain_text(re.compile(r"Ash.*Logs\s*12\s*10", re.S))
    button(page, "Remove the manifest").click()
    answer(page, "Remove")
    expect(figure(page, "Solid volume")).to_have_text("2.83 m³")


def test_the_queue_opens_on_the_doubtful_place_and_approves_only_what_was_seen(page, dashboard):
    front, rear = mill.logs("T-1", 10), mill.logs("T-1", 50, face="rear", stack=2)
    doubt = Doubt(code="ends_unexplained", message="check these", box=(800, 400, 900, 480))
    dashboard.feed(*front, *rear, mill.load_of(front), mill.load_of(rear, doubts=[doubt]))
    clean, first, *_ = results = mill.truck("T-2")
    dashboard.feed(*results, *mill.truck("T-3"))
    page.set_viewport_size(PHONE)
    page.goto(dashboard.url + "/review")
    button(page, "Approve all 2").click()
    mill.edit(dashboard, clean, action="remove", log_id=first.id)
    button(page.get_by_role("dialog"), "Approve").click()
    expect(page.get_by_role("alert")).to_contain_text("1 approved. 1 changed meanwhile")
    button(page, "Cancel").click()
    expect(button(page, "Approve all 1")).to_be_visible()
    button(page, "Approve").click()
    expect(page.get_by_role("dialog")).to_contain_text("T-2 will be frozen at 9 logs")
    answer(page, "Approve")
    expect(page.get_by_text("No load waits")).to_be_visible()

    page.get_by_role("link", name="T-1").click()
    expect(page.locator(f"#face-{rear[0].face_id} .doubt")).to_be_in_viewport(ratio=0.9)


def test_edits_work_by_keyboard_and_reach_the_ticket(load_page):
    page = load_page

    def tab_to(target):
        for _ in range(80):
            page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        pytest.fail(f"the keyboard never reaches {target}")

    tab_to(button(page, "Add by position"))
    page.keyboard.press("Enter")
    for value, key in (("300", "Tab"), ("300", "Tab"), ("75", "Enter")):
        page.keyboard.type(value)
        page.keyboard.press(key)
    expect(figure(page, "Logs")).to_have_text("11")

    tab_to(page.get_by_text("List of the ends"))
    for key in ("Enter", "Tab", "Space"):
        page.keyboard.press(key)
    tab_to(button(page, "Remove"))
    page.keyboard.press("Enter")
    expect(figure(page, "Logs")).to_have_text("10")

    tab_to(page.locator("#length-1").get_by_label("Log length"))
    page.keyboard.type("6\n")
    expect(figure(page, "Solid volume")).to_have_text("4.24 m³")

    page.get_by_role("link", name="Ticket").press("Enter")
    ticket = page.get_by_role("article")
    for words in (
        *("North Wood", "6 m long (set by a scaler)", "4 mm a pixel", "Added end 11", "2.83 m³"),
        *("Not yet approved", "Printed", "revision 5: 10 logs, 4.24 m³"),
    ):
        expect(ticket).to_contain_text(words)
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) == 1
