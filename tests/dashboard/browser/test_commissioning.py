"""A whole mill is commissioned in Chromium, against the real command and a real RTSP server."""

import json
import re

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect
from tests.dashboard.browser.steps import button, click_picture, on_picture
from tests.support.replica import Replica, wait_until
from tests.support.rtsp_camera import RtspCamera

from millsight.app.commissioning import Commissioning
from millsight.app.live_settings import LiveSettings
from millsight.config.loading import load_settings
from millsight.simulator.conveyor import Conveyor
from millsight.simulator.ends import SPECIES, draw_end
from millsight.simulator.trucks import load_bunk

BELT_MM_PER_PX, BELT_LOG_MM = 2.0, 240
GATE_MM_PER_PX = 3.0


@pytest.fixture(scope="module")
def belt_camera(tmp_path_factory):
    end = draw_end(np.random.default_rng(0), BELT_LOG_MM / BELT_MM_PER_PX, SPECIES[0])
    belt = Conveyor([end] * 2, (640, 320), gap_range_px=(120, 120))
    pictures = [belt.scene(place).picture for place in belt.travel(24)]
    camera = RtspCamera(tmp_path_factory.mktemp("camera"), pictures, rate_hz=12)
    camera.switch_on()
    assert camera.is_filming.wait(60)
    yield camera
    camera.switch_off()


@pytest.fixture
def mill(tmp_path, monkeypatch, midday_zone):
    monkeypatch.setenv("TZ", midday_zone)
    running = Replica(tmp_path / "run.log", "run")
    wait_until(running.is_healthy, "millsight to start")
    yield running
    running.end()


def drag_on_picture(page, start, end):
    page.mouse.move(*on_picture(page, *start))
    page.mouse.down()
    page.mouse.move(*on_picture(page, *end), steps=3)
    page.mouse.up()


def set_scale(page, mm_per_px):
    click_picture(page, 50, 40)
    click_picture(page, 450, 40)
    page.get_by_label("Length, mm").fill(str(400 * mm_per_px))
    page.get_by_label("Length, mm").blur()
    expect(page.get_by_text("The scale is set")).to_be_visible()


def save_camera(page):
    page.get_by_label("Log length, m").fill("4")
    button(page, "Save the camera").click()
    page.wait_for_url("**/cameras")


def test_from_no_settings_to_a_sorted_log_and_a_measured_truck(page, mill, belt_camera, tmp_path):
    page.goto(mill.url)
    page.get_by_role("link", name="Set up a camera").click()
    page.get_by_label("A belt").check()
    page.get_by_label("Address or folder").fill(f"rtsp://{belt_camera.host}/belt")
    button(page, "Show the picture").click()
    expect(page.locator("#source [role=alert]")).to_contain_text("401")
    page.get_by_label("User", exact=True).fill("admin")
    page.get_by_label("Password").fill("secret@")
    button(page, "Show the picture").click()
    expect(button(page, "Region")).to_be_enabled()
    set_scale(page, BELT_MM_PER_PX)
    button(page, "Region").click()
    drag_on_picture(page, (30, 60), (610, 260))
    button(page, "Line").click()
    drag_on_picture(page, (380, 50), (380, 270))
    expect(page.locator("#ends")).to_contain_text(re.compile("2[34][0-9]"))
    save_camera(page)

    page.goto(f"{mill.url}/sorting")
    expect(page.locator("#decisions")).to_contain_text("belt-1")
    # The plan is tried on logs, which reach the history apart from their decisions.
    expect(page.locator("#decisions .thumb").first).to_be_visible()
    button(page, "Edit the plan").click()
    button(page, "Add a rule").click()
    rule = page.get_by_role("listitem", name="Rule 1")
    for label, value in {"Name": "sawlogs", "Bin": "4", "From, mm": "200"}.items():
        rule.get_by_label(label, exact=True).fill(value)
    page.get_by_label("Deadline, ms").fill("60000")
    expect(button(page, "Save the plan")).to_be_disabled()
    button(page, "Try it on the last logs").click()
    expect(page.get_by_role("status")).to_have_text(re.compile(r"last \d+ logs, [1-9]\d* would"))
    button(page, "Save the plan").click()
    expect(page.locator("#bins li", has_text="Bin 4")).to_contain_text("sawlogs")
    expect(page.locator("#plan")).to_contain_text("no rule fits diameter under 200 mm")

    bunk = load_bunk(1, SPECIES[:1] * 12, top_range_mm=(200, 300), end_seen="mixed")
    (tmp_path / "gate/2027/01/04/T-1").mkdir(parents=True)
    cv2.imwrite(
        str(tmp_path / "gate/2027/01/04/T-1/front.jpg"), bunk.draw(1, GATE_MM_PER_PX).picture
    )
    page.goto(f"{mill.url}/setup/camera")
    page.get_by_label("The gate").check()
    page.get_by_label("Address or folder").fill("gate")
    button(page, "Show the picture").click()
    expect(page.locator("#seen")).to_contain_text("12 ends")
    set_scale(page, GATE_MM_PER_PX)
    page.get_by_label("Loads").select_option(label="One for each subfolder")
    save_camera(page)

    def trucks():
        return mill.get("/api/loads?kind=truck").json()["loads"]

    wait_until(trucks, "the truck's load")
    (truck,) = trucks()
    assert (truck["load_id"], truck["log_count"]) == ("T-1", 12)
    # Tops and butts are mixed, so each end stands for its log's middle.
    by_its_ends_m3 = np.pi / 4 * np.sum(bunk.diameters_mm() ** 2) * 1e-6 * bunk.length_m
    assert truck["volume_m3"] == pytest.approx(by_its_ends_m3, rel=0.03)

    belt = load_settings(tmp_path / "millsight-data/millsight.toml").cameras["belt-1"]
    assert belt.source == belt_camera.address
    assert belt.region == pytest.approx((30, 60, 580, 200), abs=2)
    assert np.allclose(belt.decision_line, ((380, 50), (380, 270)), atol=2)
    page.goto(f"{mill.url}/setup/camera?name=belt-1")
    expect(page.locator("#marks .region")).to_be_visible()
    assert "secret" not in page.content() + mill.log.read_text()

    # The second time: a length is mended without a click, and half a change is not saved.
    expect(page.get_by_label("Length, mm")).to_have_value("800")
    page.get_by_label("Length, mm").fill("900")
    save_camera(page)
    belt = load_settings(tmp_path / "millsight-data/millsight.toml").cameras["belt-1"]
    assert belt.calibration.stick.length_mm == 900
    page.goto(f"{mill.url}/setup/camera?name=belt-1")
    button(page, "Scale").click()
    click_picture(page, 60, 50)
    expect(page.get_by_label("Length, mm")).to_have_value("")
    button(page, "Save the camera").click()
    expect(page.locator("#save [role=alert]")).to_contain_text("not finished")
    page.get_by_label("Address or folder").fill("gate")
    button(page, "Save the camera").click()
    expect(page.locator("#save [role=alert]")).to_contain_text("show its picture first")


def test_a_plan_is_saved_with_the_names_that_were_not_touched(page, open_dashboard, tmp_path):
    file = tmp_path / "mill.toml"
    file.write_text('[[sorting.rules]]\nbin = 1\nspecies = ["Spruce, Norway", "pine"]\n')
    dashboard = open_dashboard()
    dashboard.commissioning = Commissioning(LiveSettings.load(file, {}))
    page.goto(f"{dashboard.serve().url}/sorting")
    button(page, "Edit the plan").click()
    page.get_by_label("Bin", exact=True).fill("2")
    button(page, "Try it on the last logs").click()
    button(page, "Save the plan").click()
    expect(page.locator("#plan-editor")).to_be_hidden()
    (rule,) = load_settings(file).sorting.rules
    assert (rule.bin, rule.species) == (2, ["Spruce, Norway", "pine"])


def test_calibrate_and_inspect_take_a_cameras_address(millsight, belt_camera, tmp_path):
    stick = "--from", "50,40", "--to", "450,40", "--length", "0.8m"
    printed = [millsight("calibrate", "stick", belt_camera.address, *stick, "--config", "m.toml")]
    assert load_settings(tmp_path / "m.toml").camera("camera").calibration.picture_size == (
        640,
        320,
    )
    wrong = belt_camera.address.replace("secret", "secrets")
    options = "--fast", "--json", "--draw", "drawn"
    printed.append(millsight("inspect", wrong, belt_camera.address, *options, status=1))
    assert json.loads(printed[1].stdout)["width"] == 640
    assert "401" in printed[1].stderr
    assert len(list((tmp_path / "drawn").glob("127.0.0.1-*.jpg"))) == 1
    assert not any("secret" in each.stdout + each.stderr for each in printed)
