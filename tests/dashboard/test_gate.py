"""What the gate's routes tell the stream, and what they remember."""

import pytest
from tests.dashboard import mill

from millsight.events.base import Topic
from millsight.events.frame_headers import FrameHeaders
from millsight.events.manifests import Manifest

LOAD = "/api/cameras/gate/load"
SETTINGS = {"cameras": {"gate": {"kind": "truck"}}}


@pytest.fixture
def gate(open_dashboard):
    return open_dashboard(settings=SETTINGS).serve()


def told(dashboard):
    sent = [each for each in dashboard.published if each.topic == Topic.FRAMES]
    calls = [FrameHeaders.parse(each.headers) for each in sent]
    return [("open" if call.opens else call.closes, call.load_id) for call in calls[::2]]


def manifests(dashboard):
    return [each.parse(Manifest) for each in dashboard.published if each.topic == Topic.MANIFESTS]


def test_pressing_twice_opens_one_load_and_later_figures_add_to_its_manifest(gate):
    scaler = gate.client("scaler")
    truck = {"load_id": 1042, "plate": "ABC 123", "species": "spruce", "log_length_m": 4.3}
    truck |= {"gross_weight_kg": 41200, "tare_weight_kg": 0, "document": "", "stacks": None}
    first, second = (scaler.post(LOAD, json=truck).json() for _ in range(2))
    assert first == second
    assert (first["load_id"], first["opened_by"], first["closed_at"]) == (
        "1042",
        "the scaler",
        None,
    )
    weighed = scaler.post(LOAD, json={"load_id": "1042", "tare_weight_kg": 15000}).json()
    assert weighed["number"] == first["number"]
    assert [(m.plate, m.log_lengths_m, m.tare_weight_kg) for m in manifests(gate)] == [
        ("ABC 123", [4.3], None),
        ("ABC 123", [4.3], 15000),
    ]
    assert gate.published[0].headers["sent_by"] == "the scaler"
    closed, again = (scaler.delete(LOAD).json() for _ in range(2))
    assert closed == again == gate.get(LOAD).json()
    assert closed["closed_at"]


def test_calls_out_of_order_close_no_other_load(open_dashboard, gate):
    assert gate.http.get(LOAD).status_code == 404
    assert gate.http.delete(LOAD).json() == {"detail": "no load is open on camera gate"}
    for load_id in ("T-1", "T-2"):
        gate.http.post(LOAD, json={"load_id": load_id}).raise_for_status()
    restarted = open_dashboard().serve()
    assert restarted.http.delete(LOAD, params={"load_id": "T-1"}).json()["closed_at"]
    assert restarted.http.delete(LOAD, params={"load_id": "T-3"}).status_code == 409
    assert told(restarted) == [("load_end", "T-1"), ("load_end", "T-3")]
    still = restarted.get(LOAD).json()
    assert (still["load_id"], still["kind"], still["closed_at"]) == ("T-2", "truck", None)
    assert not manifests(gate)


def test_a_bad_call_is_refused_whole(gate):
    for fields, cause in [
        ({"load_id": " "}, "load_id: must have at least 1 character"),
        ({"gross_weight_kg": 41.2}, "gross_weight_kg: must be at least 100"),
        ({"gross_weight": 41200}, "gross_weight: there is no such field"),
        ({"gross_weight_kg": 15000, "tare_weight_kg": 41200}, "less than the gross weight"),
        ({"log_length_m": 4300}, "log_length_m: must be at most 40"),
    ]:
        answer = gate.http.post(LOAD, json={"load_id": "T-1"} | fields)
        assert (answer.status_code, cause in answer.json()["detail"]) == (422, True), answer.text
    for method in ("POST", "DELETE"):
        answer = gate.http.request(method, "/api/cameras/Gate/load", json={"load_id": "T-1"})
        assert (answer.status_code, "there are gate" in answer.text) == (404, True)
    assert not gate.published


def test_a_camera_of_another_producer_is_known_by_its_frames(gate):
    gate.feed(mill.frame("saw/1"))
    gate.http.post("/api/cameras/saw%2F1/load", json={"load_id": "B-1"}).raise_for_status()
    sent = [(each.key, each.headers["kind"], each.urgent) for each in gate.published]
    assert sent == [("saw/1", "conveyor", True), ("saw/1", "truck", False)]


def test_a_closed_load_leads_to_its_own_wood_and_not_to_an_earlier_trucks(gate):
    gate.feed(*mill.truck("T-1"))
    gate.http.post(LOAD, json={"load_id": "T-1"})
    gate.feed(mill.manifest("T-1"), *mill.truck("T-2"))
    assert gate.http.delete(LOAD).json()["event_id"] is None
    gate.feed(*mill.truck("T-1", 7, face="next day", at=mill.NOON.replace(day=16)))
    event_id = gate.get(LOAD).json()["event_id"]
    assert gate.get(f"/api/loads/{event_id}").json()["load"]["log_count"] == 7
