import io
import zlib
from functools import partial

import numpy as np
import pytest
from PIL import ExifTags, Image
from tests.dashboard import mill

from millsight.dashboard.uploads import MOST_PHOTOS, jpeg_to_send
from millsight.events.base import Topic
from millsight.events.frame_headers import FrameHeaders
from millsight.events.manifests import Manifest
from millsight.vision.pictures import decode_picture, encode_jpeg

POINTS = {"x1": 10, "y1": 10, "x2": 70, "y2": 90, "distance_mm": 500}


def send(dashboard, photo, **details):
    return dashboard.http.post("/api/photos", files={"photo": ("IMG.JPG", photo)}, data=details)


def test_a_phone_photo_is_sent_upright_with_its_scale_and_without_its_exif(dashboard):
    details = {"load_id": " T-1 ", "stack": 2, "log_length_m": 4.5} | POINTS
    answer = send(dashboard, mill.phone_photo(), **details).json()
    (frame,) = dashboard.published
    headers = FrameHeaders.parse(frame.headers)
    assert (frame.topic, headers.kind, headers.load_end) == (Topic.FRAMES, "truck", True)
    assert (headers.stack, headers.log_length_m, headers.mm_per_px) == (2, 4.5, 5)
    assert answer == {"load_id": "T-1", "frame_id": headers.frame_id}
    assert decode_picture(frame.value).shape == (600, 400, 3)
    assert ExifTags.Base.Model not in Image.open(io.BytesIO(frame.value)).getexif()


@pytest.mark.parametrize("progressive", [False, True])
def test_an_upright_jpeg_keeps_its_very_pixels_and_nothing_else(dashboard, progressive):
    exif, file = Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.Model] = "private"
    notes = {"exif": exif, "xmp": b"private", "comment": b"private"}
    Image.open(io.BytesIO(mill.some_jpeg())).save(file, "JPEG", progressive=progressive, **notes)
    send(dashboard, file.getvalue() + b"a private film")
    (frame,) = dashboard.published
    assert np.array_equal(decode_picture(frame.value), decode_picture(file.getvalue()))
    assert b"private" not in frame.value


@pytest.mark.parametrize("code", [b"\xe0", b"\xe1", b"\xfe"])
@pytest.mark.parametrize(
    ("before", "padding"),
    [(b"\xff\xdb", b"\xff"), (b"\xff\xdb", b"\0\0"), (b"\xff\xda", b""), (b"\xff\xd9", b"")],
)
def test_metadata_is_dropped_wherever_it_lies(code, before, padding):
    file = io.BytesIO()
    picture = Image.open(io.BytesIO(mill.some_jpeg()))
    picture.save(file, "JPEG", progressive=True, restart_marker_rows=1)
    head, marker, tail = file.getvalue().rpartition(before)
    photo = b"".join([head, padding, b"\xff", code, b"\0\x09private", marker, tail])
    pixels = decode_picture(photo)
    jpeg, _ = jpeg_to_send(photo, pixels, 10**6)
    assert b"private" not in jpeg
    assert np.array_equal(decode_picture(jpeg), pixels)


def send_together(dashboard, *photos):
    files = [("photo", ("IMG.JPG", photo)) for photo in photos]
    return dashboard.http.post("/api/photos", files=files, data=POINTS)


def test_photos_sent_together_are_one_face_and_a_bad_one_stops_them_all(dashboard):
    send_all = partial(send_together, dashboard)
    assert "photo 2: " in send_all(mill.phone_photo(), b"").json()["detail"]
    assert send_all(*[mill.phone_photo()] * (MOST_PHOTOS + 1)).is_client_error
    send_all(mill.phone_photo(), mill.some_jpeg())
    first, last = (FrameHeaders.parse(frame.headers) for frame in dashboard.published)
    assert (first.mm_per_px, first.load_end, last.mm_per_px, last.load_end) == (5, 0, None, 1)
    assert first.load_id == last.load_id
    # With a stack number, parts that do not join would be taken as the same logs.
    assert first.stack is last.stack is None


@pytest.mark.parametrize(("fault", "state"), [(None, "no_ends"), ("blurred", "unusable")])
def test_an_upload_has_not_failed_until_its_last_photo_is_seen(dashboard, fault, state):
    sent = send_together(dashboard, mill.phone_photo(), mill.some_jpeg()).json()
    states = []
    for frame in dashboard.published:
        frame_id = frame.headers["frame_id"]
        dashboard.feed(mill.frame("upload", end_count=0, frame_id=frame_id, fault=fault))
        states.append(dashboard.get("/api/photos", **sent).json()["state"])
    assert states == ["waiting", state]
    leads_to_load = f"/loads?q={sent['load_id']}" in dashboard.get("/upload/sent", **sent).text
    assert leads_to_load == (state == "no_ends")


def measure(dashboard, log_count, **fields):
    """As the tracker would report the frames that were published last."""
    headers = FrameHeaders.parse(dashboard.published[-1].headers)
    where = {"camera_id": "upload", "face": headers.frame_id, "frame_id": headers.frame_id}
    logs = mill.logs(headers.load_id, log_count, **where | fields)
    fingerprints = [zlib.crc32(dashboard.published[-1].value), zlib.crc32(mill.phone_photo())]
    dashboard.feed(*logs, mill.load_of(logs, reading=headers.reading, fingerprints=fingerprints))


def test_photos_sent_again_in_another_order_replace_their_earlier_selves(dashboard):
    photos = [mill.phone_photo(), encode_jpeg(np.zeros((100, 100, 3), np.uint8))]
    for order, log_count in [(photos, 8), (photos[::-1], 5)]:
        send_together(dashboard, *order)
        measure(dashboard, log_count)
    found = dashboard.get("/api/loads").json()
    assert (found["load_count"], found["log_count"]) == (1, 5)


def test_a_photo_sent_twice_is_the_same_frame(dashboard):
    first, again = (send(dashboard, mill.phone_photo(), marker_mm=150).json() for _ in range(2))
    assert first == again
    assert FrameHeaders.parse(dashboard.published[0].headers).marker_mm == 150


def test_a_photo_too_large_for_the_broker_is_shrunk_and_keeps_its_true_size(open_dashboard):
    dashboard = open_dashboard(settings={"streams": {"max_message_mb": 0.1}}).serve()
    noise = np.random.default_rng(1).integers(0, 256, (700, 1000, 3), np.uint8)
    send(dashboard, encode_jpeg(noise), **POINTS)
    (frame,) = dashboard.published
    width = decode_picture(frame.value).shape[1]
    assert len(frame.value) < 100_000
    assert width * float(frame.headers["mm_per_px"]) == pytest.approx(1000 * 5, rel=0.002)
    too_coarse_once_shrunk = send(dashboard, encode_jpeg(noise), **POINTS | {"distance_mm": 9000})
    assert "too great" in too_coarse_once_shrunk.json()["detail"]


def test_a_bad_photo_or_scale_is_refused_with_the_cause(dashboard):
    photo = mill.phone_photo()
    for content, details, cause in [
        (b"", {}, "empty"),
        (b"a letter", {}, "not a readable"),
        (photo[:-500], {}, "cut short"),
        (photo, {"scale": "points", "distance_mm": 500}, "mark two points"),
        (photo, {"scale": "marker"}, "size of the marker"),
        (photo, POINTS | {"x2": 500}, "400 x 600"),
        (photo, POINTS | {"x2": 12, "y2": 12}, "too close"),
        (photo, POINTS | {"distance_mm": 50_000}, "too great"),
        (photo, POINTS | {"marker_mm": 100}, "not by both"),
        (photo, POINTS | {"x1": "nan"}, "x1"),
        (photo, {"log_length_m": 400}, "log_length_m"),
    ]:
        response = send(dashboard, content, **details)
        assert (response.status_code, cause in response.json()["detail"]) == (422, True), cause
    assert not dashboard.published


def test_the_upload_limit_holds_with_or_without_a_declared_length(open_dashboard):
    dashboard = open_dashboard(upload_limit_mb=1).serve()
    refused = send(dashboard, bytes(1_100_000))
    assert (refused.status_code, "1 MB" in refused.json()["detail"]) == (413, True)
    chunks = iter([b'{"note": "', *[b"x" * 100_000] * 11])
    as_json = {"content-type": "application/json"}
    response = dashboard.http.post("/api/alerts/1/reviews", content=chunks, headers=as_json)
    assert response.status_code == 413


def test_a_manifest_file_loses_only_its_bad_rows(dashboard):
    sheet = b"Load ID;Species;Volume m3\nT-1;oak;12,5\nT-2;pine;lots\n"
    answer = dashboard.http.post("/api/manifests", files={"file": ("m.csv", sheet)}).json()
    first = dashboard.published[0].parse(Manifest)
    assert (first.load_id, first.volume_m3) == ("T-1", 12.5)
    assert "line 3" in answer["problems"][0]
    refused = dashboard.http.post("/api/manifests", files={"file": ("m.csv", b"a,b\n1,2")})
    assert (refused.status_code, "load_id" in refused.text) == (422, True)


def test_a_photo_sent_again_with_another_scale_replaces_its_earlier_self(dashboard):
    def volume_after_sending(distance_mm):
        send(dashboard, mill.phone_photo(), **POINTS | {"distance_mm": distance_mm})
        measure(dashboard, 5, diameter_mm=distance_mm)
        return dashboard.get("/api/loads").json()["volume_m3"]

    first = volume_after_sending(200)
    assert volume_after_sending(400) == pytest.approx(4 * first, rel=0.02)
    assert volume_after_sending(200) == first
