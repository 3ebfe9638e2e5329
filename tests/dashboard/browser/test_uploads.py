"""The upload page, in a real Chromium."""

import io
import re

import pytest
from PIL import Image
from playwright.sync_api import expect
from tests.dashboard import mill
from tests.dashboard.browser.steps import PHONE, button, click_picture, figure
from tests.support.pictures import saved

from millsight.events.frame_headers import FrameHeaders
from millsight.vision.pictures import decode_picture


def test_a_phone_photo_is_scaled_by_two_points_and_leads_to_its_load(page, dashboard):
    page.set_viewport_size(PHONE)
    page.goto(dashboard.url + "/upload")
    photo = {"name": "IMG_1.JPG", "mimeType": "image/jpeg", "buffer": mill.phone_photo()}
    page.get_by_label("Photo", exact=True).set_input_files(photo)
    page.get_by_label("Distance between").fill("2000")
    page.get_by_label("Load", exact=True).fill("T 1/&")
    button(page, "Measure").click()
    expect(page.get_by_role("alert")).to_contain_text("mark two points")
    click_picture(page, 200, 50)
    click_picture(page, 200, 550)
    button(page, "Measure").click()
    expect(page.get_by_text("Looking for log ends")).to_be_visible()

    headers = FrameHeaders.parse(dashboard.published[0].headers)
    assert headers.mm_per_px == pytest.approx(4, rel=0.01)
    dashboard.feed(*mill.truck("T 1/&", frame_id=headers.frame_id))
    expect(figure(page, "Logs")).to_have_text("10")


@pytest.mark.parametrize("form", ["HEIF", "TIFF", "WEBP"])
def test_points_are_marked_on_the_photo_as_the_server_sees_it(page, dashboard, form):
    page.goto(dashboard.url + "/upload")
    lying, file = Image.open(io.BytesIO(mill.phone_photo())), io.BytesIO()
    if form == "HEIF":
        file.write(saved(form, picture=decode_picture(mill.phone_photo())))
    else:
        lying.save(file, form, exif=lying.getexif())
    photo = {"name": "IMG_1.JPG", "mimeType": "image/jpeg", "buffer": file.getvalue()}
    page.get_by_label("Photo", exact=True).set_input_files(photo)
    expect(page.locator(".view > svg")).to_have_attribute("viewBox", "0 0 400 600")
    page.get_by_label("Distance between").fill("2000")
    click_picture(page, 200, 50)
    click_picture(page, 200, 550)
    button(page, "Measure").click()
    expect(page.get_by_text("Looking for log ends")).to_be_visible()
    headers = FrameHeaders.parse(dashboard.published[0].headers)
    assert headers.mm_per_px == pytest.approx(4, rel=0.01)


def test_a_photo_with_markers_and_no_logs_says_so(page, dashboard):
    page.goto(dashboard.url + "/upload")
    photo = {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": mill.some_jpeg()}
    page.get_by_label("Photo", exact=True).set_input_files(photo)
    page.get_by_label("Printed markers").check()
    page.get_by_label("Side of a marker").fill("150")
    button(page, "Measure").click()
    page.wait_for_url(re.compile("/upload/sent"))
    headers = FrameHeaders.parse(dashboard.published[0].headers)
    assert (headers.marker_mm, headers.mm_per_px) == (150, None)
    dashboard.feed(mill.frame("upload", end_count=0, frame_id=headers.frame_id))
    expect(page.get_by_text("No log ends were found")).to_be_visible()
    assert dashboard.get("/api/cameras").json() == []


def test_a_file_that_is_no_photo_is_named_when_it_is_chosen(page, dashboard):
    page.goto(dashboard.url + "/upload")
    photo = {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": b"%PDF"}
    page.get_by_label("Photo", exact=True).set_input_files(photo)
    expect(page.get_by_role("alert")).to_contain_text("a.jpg cannot be shown: not a readable")


def test_a_manifest_upload_is_green_only_while_all_of_it_was_sent(page, dashboard):
    def send(sheet):
        file = {"name": "m.csv", "mimeType": "text/csv", "buffer": sheet}
        page.get_by_label("Manifest file").set_input_files(file)
        button(page, "Send").click()

    page.goto(dashboard.url + "/upload")
    form = page.locator("#manifest-form")
    for sheet, said in [
        (b"load_id,species\nT-1,oak\n,pine,\nT-2,ash\n", "T-1, T-2.*line 3"),
        (b"load_id,species\n,pine\n", "Nothing was sent"),
        (b"\x00\x01", "Not saved"),
    ]:
        send(b"load_id,species\nT-9,oak")
        expect(form.locator(".good")).to_have_text("Sent 1 manifest: T-9")
        send(sheet)
        expect(form).to_contain_text(re.compile(said))
        expect(form.locator(".good")).to_have_count(0)
