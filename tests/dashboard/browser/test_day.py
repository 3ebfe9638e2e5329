"""One truck through the whole pipeline, by touch on a phone, with a restart on the way."""

import re
import socket
from contextlib import closing

import pytest
from playwright.sync_api import expect
from tests.dashboard.browser.steps import (
    PHONE,
    answer,
    button,
    click_picture,
    figure,
    new_page,
    on_picture,
    width_of,
)
from tests.support.site import RECORD_KEEPERS, Site

from millsight.events.base import Topic
from millsight.simulator.stacks import draw_stack
from millsight.streams.messages import Message
from millsight.vision.pictures import encode_jpeg

STAGES = ("detector", "species", *RECORD_KEEPERS)
SETTINGS = {"cameras": {"gate": {"kind": "truck", "mm_per_px": 4}}, "second_look": False}
PASSWORD = "a long phrase"


@pytest.fixture
def phone(tab):
    with closing(
        tab.context.browser.new_context(viewport=PHONE, has_touch=True, is_mobile=True)
    ) as it:
        yield new_page(it)


def lasso(page, left, top, right, bottom):
    """With a finger, for which Playwright has only taps."""
    touch = page.context.new_cdp_session(page)
    for index, corner in enumerate([(left, top), (right, top), (right, bottom), (left, bottom)]):
        point = dict(zip("xy", on_picture(page, *corner), strict=True))
        step = {"type": "touchMove" if index else "touchStart", "touchPoints": [point]}
        touch.send("Input.dispatchTouchEvent", step)
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def test_a_truck_goes_from_the_weighbridge_to_the_statement(phone, tmp_path, midday_zone):
    settings = SETTINGS | {"dashboard": {"time_zone": midday_zone}}
    with closing(Site(tmp_path)) as site, socket.create_server(("127.0.0.1", 0)) as listener:
        site.start(STAGES, **settings).serve(listener)
        accounts, page = site.app.state.site.accounts, phone
        accounts.add_user("office", "administrator", PASSWORD)
        accounts.add_user("day shift", "scaler", PASSWORD)
        token = {"authorization": f"Bearer {accounts.add_token('weighbridge', 'scaler')}"}
        scene = draw_stack(3, 16, (60, 90))
        ends = scene.log_ends()

        papers = {"load_id": "W-1", "supplier": "Supplier B", "stacks": 2, "log_length_m": 4}
        papers |= {"plate": "ABC 123", "gross_weight_kg": 30000, "tare_weight_kg": 14000}
        site.request(
            "POST", "/api/cameras/gate/load", json=papers, headers=token
        ).raise_for_status()
        site.send(Message(Topic.FRAMES, "gate", encode_jpeg(scene.picture), {}))
        site.request("DELETE", "/api/cameras/gate/load", headers=token).raise_for_status()

        page.goto(f"http://127.0.0.1:{listener.getsockname()[1]}/review")
        page.get_by_label("Name").fill("day shift")
        page.get_by_label("Password").fill(PASSWORD)
        button(page, "Sign in").tap()
        expect(page.get_by_role("region", name="To look at")).to_contain_text("1 of the 2 declared")
        page.get_by_role("link", name="W-1").tap()
        expect(button(page, "Enter a stack that no camera saw")).to_be_in_viewport()

        button(page, "Lasso").tap()
        x, y, diameter_px = *ends.ellipses[0, :2].tolist(), float(ends.diameters_px[0])
        lasso(page, x - 30, y - 30, x + 30, y + 30)
        expect(page.get_by_role("status")).to_contain_text("End ")
        button(page, "Cull").tap()
        answer(page, "Cull", reason="Rot")
        expect(figure(page, "Culled")).to_be_visible()

        site.start(STAGES, **settings).serve(listener)
        click_picture(page, *ends.ellipses[5, :2].tolist(), how="tap")
        button(page, "Caliper").tap()
        answer(page, "Save", diameter_mm=f"{4 * ends.diameters_px[5]:.0f}")
        button(page, "Close the tools").tap()
        button(page, "Enter a stack that no camera saw").tap()
        answer(page, "Save", width_m="2", height_m="1", length_m="4", solid_share="0.5")
        expect(page.get_by_text("Needs review")).to_have_count(0)
        button(page, "Approve").tap()
        answer(page, "Approve")
        expect(page.locator("#revisions li").first).to_contain_text(
            re.compile("Approved.*day shift", re.S)
        )
        expect(button(page, "Lasso")).to_have_count(0)

        page.get_by_role("link", name="Ticket").tap()
        for words in ("Approved by day shift", "ABC 123", "net 16\u202f000", "Estimated from"):
            expect(page.get_by_role("article")).to_contain_text(words)
        button(page, "More").tap()
        page.get_by_role("link", name="Statement").tap()
        approved = page.get_by_role("region", name="Approved")
        net_m3, culled_m3 = (
            float(figure(approved, name).inner_text().split()[0]) for name in ("Net", "Culled")
        )
        true_m3 = 3.1416 * 0.004**2 * (ends.diameters_px**2)
        assert culled_m3 == pytest.approx(3.1416 * (0.004 * diameter_px) ** 2, rel=0.05)
        assert net_m3 == pytest.approx(4 + true_m3[1:].sum(), rel=0.02)
        expect(page.get_by_role("region", name="Supplier B")).to_contain_text("Approved")
        expect(figure(page.get_by_role("region", name="Open"), "Logs")).to_have_text("0")
        assert width_of(page) == PHONE["width"]
        (controlled,) = site.request("GET", "/api/control", headers=token).json()["logs"]
        assert controlled["camera_mm"] == pytest.approx(controlled["caliper_mm"], rel=0.03)
        page.close()
