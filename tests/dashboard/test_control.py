"""Camera against caliper."""

import random
from types import SimpleNamespace

import pytest
from tests.dashboard import mill
from tests.dashboard.mill import NOON, edit

from millsight.dashboard.history.control import tolerance_of


def measure(dashboard, load, status=200, **by_end):
    readings = [{"number": int(end[3:]), "diameter_mm": mm} for end, mm in by_end.items()]
    answer = dashboard.http.post(f"/api/loads/{load.id}/calipers", json={"readings": readings})
    assert answer.status_code == status, answer.text
    return answer.json()


def test_the_bias_is_given_by_camera_class_and_month_and_outlives_a_correction(dashboard):
    gate = mill.truck("T-1")
    belt = mill.truck("B-1", kind="conveyor", diameter_mm=220, at=NOON.replace(month=7))
    dashboard.feed(*gate, *belt)
    measure(dashboard, gate[0], end1=280, end2=250, end3=300)
    measure(dashboard, gate[0], end2=290, end3=None)
    measure(dashboard, belt[0], end10=231)
    edit(dashboard, gate[0], action="set_width", face_id=gate[1].face_id, width_m=3)

    found = dashboard.get("/api/control").json()
    biases = {
        part: {each["name"]: (each["log_count"], each["bias_mm"]) for each in found[f"by_{part}"]}
        for part in ("camera", "class", "month")
    }
    assert biases == {
        "camera": {"belt": (1, -11), "gate": (2, 15)},
        "class": {"D2a": (1, -11), "D2b": (2, 15)},
        "month": {"2026-06": (2, 15), "2026-07": (1, -11)},
    }
    assert found["by_camera"][1]["volume_bias"] == round(2 * 300**2 / (280**2 + 290**2) - 1, 4)
    assert len(dashboard.get("/api/control", first_day="2026-07-01").json()["logs"]) == 1
    assert dashboard.get("/control", first_day="").text.count("<circle") == 3


def test_a_reading_that_cannot_be_compared_is_refused_with_all_the_rest(dashboard):
    load, first, *_ = results = mill.truck("T-1")
    dashboard.feed(*results)
    edit(dashboard, load, action="resize", log_id=first.id, diameter_px=60)
    for reading, cause in [
        ({"end2": 30.5}, "in millimetres"),
        ({"end11": 300}, "no end 11"),
        ({"end1": 240}, "no diameter from the camera"),
    ]:
        assert cause in measure(dashboard, load, 422, end5=300, **reading)["detail"]
    assert dashboard.get("/api/control").json()["logs"] == []


def test_the_measured_tolerance_gives_later_loads_their_interval(dashboard):
    def arrives(name):
        dashboard.feed(*mill.truck(name))
        load = dashboard.get(f"/api/loads/{name}").json()["load"]
        return load["volume_m3"], load["volume_interval_m3"][1] / load["volume_m3"] - 1

    def choose(use):
        return dashboard.http.post("/api/control/tolerance", json={"camera_id": "gate", "use": use})

    volume_m3, assumed = arrives("before")
    for number, caliper_mm in enumerate([297, 303, 297, 303, 297]):
        assert "5 loads" in choose("measured").json()["detail"]
        load, *_ = results = mill.truck(f"T-{number}")
        dashboard.feed(*results)
        measure(dashboard, load, end1=caliper_mm, end2=caliper_mm, end3=caliper_mm)
    load, first, *_ = results = mill.truck("rescaled")
    dashboard.feed(*results)
    edit(dashboard, load, action="set_width", face_id=first.face_id, width_m=3.9)
    measure(dashboard, load, end1=270, end2=270, end3=270)
    assert choose("measured").json()["tolerance"] == pytest.approx(2.571 * 0.01, abs=2e-4)
    same_m3, measured = arrives("after")
    assert same_m3 == volume_m3
    assert 1.0257**2 - 1 < measured < 0.7 * assumed
    assert (
        "within 2.6% by calipers"
        in dashboard.http.get("/loads/after/ticket", follow_redirects=True).text
    )
    choose("assumed")
    assert arrives("again") == (volume_m3, assumed)


@pytest.mark.parametrize("bias", [0, 0.02])
def test_the_next_load_is_within_the_tolerance_19_times_in_20(bias):
    chance, within = random.Random(0), 0
    for _ in range(1000):
        *errors, of_next = (chance.gauss(bias, 0.02) for _ in range(7))
        logs = [
            SimpleNamespace(load=str(load), rescaled=False, error=chance.gauss(error, 0.01))
            for load, error in enumerate(errors)
            for _ in range(4)
        ]
        within += abs(of_next) <= tolerance_of(logs)
    assert 935 <= within <= 995
