from datetime import UTC, datetime

import pytest

from millsight.errors import InputError
from millsight.events.frame_headers import FrameHeaders
from millsight.events.manifests import Manifest


@pytest.mark.parametrize("headers", [{}, {"traceparent": "00-ab"}, {"load_id": " "}])
def test_a_plain_producer_needs_no_headers(headers):
    assert FrameHeaders.parse(headers) == FrameHeaders()


@pytest.mark.parametrize("value", ["true", "True", "1", "yes", "", "end", "L-17"])
def test_load_end_is_set_by_any_value_but_a_denial(value):
    assert FrameHeaders.parse({"load_end": value}).load_end


@pytest.mark.parametrize("value", ["false", "False", "0", "no", "None"])
def test_load_end_can_be_denied(value):
    assert not FrameHeaders.parse({"load_end": value}).load_end


def test_a_load_is_named_as_its_manifest_names_it():
    pasted = "A\N{COMBINING RING ABOVE}\N{NO-BREAK SPACE}1"
    manifest = Manifest(load_id=pasted, species="oak")
    assert FrameHeaders.parse({"load_id": pasted}).load_id == manifest.load_id == "Å 1"


def test_headers_survive_the_trip():
    headers = FrameHeaders(
        frame_id="кадр 1",
        captured_at=datetime(2026, 3, 1, 8, 0, 0, 33333, UTC),
        load_id="007",
        load_end=True,
        stack=2,
        mm_per_px=2.5,
    )
    assert FrameHeaders.parse(headers.write()) == headers


@pytest.mark.parametrize(
    "text", ["2026-03-01T08:00:00Z", "2026-03-01 10:00:00+02:00", "2026-03-01t08:00:00.000000000z"]
)
def test_every_form_of_rfc_3339_is_read(text):
    parsed = FrameHeaders.parse({"captured_at": text})
    assert parsed.captured_at == datetime(2026, 3, 1, 8, tzinfo=UTC)


@pytest.mark.parametrize("text", ["yesterday", "2026-03-01T08:00:00"])
def test_a_time_that_names_no_instant_is_refused(text):
    with pytest.raises(InputError, match="captured_at"):
        FrameHeaders.parse({"captured_at": text})


@pytest.mark.parametrize(
    ("name", "text"), [("log_length_m", "4000"), ("marker_mm", "0.2"), ("mm_per_px", "1e37")]
)
def test_a_measure_in_the_wrong_unit_is_refused(name, text):
    with pytest.raises(InputError, match=name):
        FrameHeaders.parse({name: text})
