import math
from datetime import timedelta

import pytest
from tests.dashboard import mill
from tests.dashboard.mill import NOON, edit, rows

from millsight.dashboard.history import exports

A_LOG_M3 = math.pi / 4 * 0.3**2 * 4


def test_totals_follow_each_edit_and_the_original_is_kept(dashboard):
    load, first, *_ = results = mill.truck("T-1")
    dashboard.feed(*results)

    def volume_after(**change):
        return edit(dashboard, load, **change)["load"]["volume_m3"] / A_LOG_M3

    assert volume_after(action="remove", log_id=first.id) == pytest.approx(9, abs=1e-3)
    circle = {"face_id": first.face_id, "x": 300, "y": 300, "diameter_px": 150}
    assert volume_after(action="add", **circle) == pytest.approx(9 + 4, abs=1e-3)
    assert volume_after(action="set_length", stack=1, length_m=2) == pytest.approx(6.5, abs=1e-3)

    case = dashboard.get(f"/api/loads/{load.id}").json()
    assert case["original"] == load.model_dump(mode="json") | {"revision": 4, "correction_count": 3}
    assert case["load"]["stacks"][0]["volume_basis"]["length_source"] == "scaler"
    assert [end["number"] for end in case["ends"] if end["removed"]] == [1]
    assert (case["ends"][-1]["number"], case["ends"][-1]["diameter_mm"]) == (11, 600)
    (listed,) = dashboard.get("/api/loads", status="edited").json()["loads"]
    overview = dashboard.get("/api/volumes", day=NOON.date()).json()
    assert listed["volume_m3"] == case["load"]["volume_m3"] == pytest.approx(overview["volume_m3"])
    statuses = [row["status"] for row in rows(dashboard.get(f"/api/loads/{load.id}/ends.csv"))]
    assert statuses == ["removed", *["seen"] * 9, "added"]

    edit(dashboard, load, action="restore", log_id=first.id)
    edit(dashboard, load, action="remove", log_id=case["ends"][-1]["log_id"])
    undone = edit(dashboard, load, action="set_length", stack=1)
    assert undone["load"] == undone["original"]
    assert len(undone["edits"]) == 6


def test_edits_outlive_a_replay_and_carry_over_to_a_revision(dashboard):
    load, first, *_ = results = mill.truck("T-1")
    dashboard.feed(*results)
    edit(dashboard, load, action="remove", log_id=first.id)
    second_stack = mill.logs("T-1", 5, face="rear", stack=2)
    dashboard.feed(*results, mill.load_of(mill.logs("T-1", 10) + second_stack))
    dashboard.feed(*second_stack)
    (listed,) = dashboard.get("/api/loads").json()["loads"]
    assert listed["log_count"] == 14


def test_a_face_with_the_wrong_scale_is_discarded(dashboard):
    right, wrong = mill.logs("T-1", 10), mill.logs("T-1", 10, face="again", diameter_mm=330)
    load = mill.load_of(right + wrong)
    dashboard.feed(load, *right, *wrong)
    case = edit(dashboard, load, action="discard_face", face_id=wrong[0].face_id)
    assert load.volume_m3 > case["load"]["volume_m3"] == pytest.approx(10 * A_LOG_M3, abs=1e-3)
    edit(dashboard, load, action="discard_face", face_id=right[0].face_id)
    gate = dashboard.get("/api/volumes", day=NOON.date()).json()
    assert (gate["load_count"], gate["volume_m3"]) == (0, 0)
    assert {row["status"] for row in rows(dashboard.get(f"/api/loads/{load.id}/ends.csv"))} == {
        "removed"
    }


def test_a_length_gives_a_volume_but_never_without_a_scale(dashboard):
    scaled, unscaled = mill.truck("A", length_m=None), mill.truck("B", diameter_mm=None)
    dashboard.feed(*scaled, *unscaled)
    length = {"action": "set_length", "stack": 1, "length_m": 4}
    assert scaled[0].volume_m3 is None
    volume_m3 = edit(dashboard, scaled[0], **length)["load"]["volume_m3"]
    assert volume_m3 == pytest.approx(10 * A_LOG_M3, abs=1e-3)
    assert edit(dashboard, unscaled[0], **length)["load"]["volume_m3"] is None


def test_edits_that_make_no_sense_are_refused_with_the_cause(dashboard):
    load, first, *_ = results = mill.truck("T-1")
    its_logs = mill.logs("T-2", 5)
    partial = mill.load_of(its_logs, log_count=10)
    belt = mill.truck("T-1", kind="conveyor")
    dashboard.feed(*results, partial, *its_logs, *belt)
    add = {"action": "add", "face_id": first.face_id, "x": 50, "y": 50, "diameter_px": 70}
    length = {"action": "set_length", "stack": 1, "length_m": 4}
    for of_load, change, cause in [
        (load, add, "end 1 is already there"),
        (load, add | {"x": 5000}, "outside the picture"),
        (load, add | {"face_id": "other"}, "no such face"),
        (load, {"action": "remove", "log_id": "other"}, "no such end"),
        (load, length | {"stack": 2}, "no stack 2"),
        (load, length | {"length_m": 400}, "length_m"),
        (partial, {"action": "remove", "log_id": its_logs[0].id}, "not all the logs"),
        (belt[0], {"action": "remove", "log_id": belt[1].id}, "conveyor"),
    ]:
        assert cause in edit(dashboard, of_load, 422, **change)["detail"]
    assert dashboard.get("/api/loads", status="edited").json()["load_count"] == 0


def test_a_review_is_of_one_revision_and_is_kept(dashboard):
    alert = mill.alert("T-1")
    dashboard.feed(*mill.truck("T-1"), alert)

    def review(**fields):
        fields = {"revision": 1, "outcome": "dismissed", "note": "Checked"} | fields
        return dashboard.http.post(f"/api/alerts/{alert.id}/reviews", json=fields)

    assert review(note="  ").status_code == 422
    assert review().json()["state"] == "dismissed"
    dashboard.feed(alert)
    assert dashboard.get("/api/loads", status="alert").json()["load_count"] == 0

    dashboard.feed(mill.alert("T-1", revision=2, seen="10 spruce"))
    case = dashboard.get(f"/api/alerts/{alert.id}").json()
    assert (case["state"], case["reviews"][0]["note"]) == ("open", "Checked")
    assert "has changed" in review().json()["detail"]


def test_search_and_filters(dashboard):
    dashboard.feed(
        *mill.truck("T-1", 2, at=NOON - timedelta(days=1)),
        *mill.truck("T-2", 3, species="Quercus_robur"),
        *mill.truck("100%", 4, at=NOON + timedelta(days=1), diameter_mm=None),
        *mill.truck("T-2", 5, kind="conveyor"),
        mill.manifest("T-1", "Åmål Skog", document="DN-7"),
        mill.verdict("T-2", "suspect"),
    )

    def names(**query):
        return [load["load_id"] for load in dashboard.get("/api/loads", **query).json()["loads"]]

    assert names(q="", status="", first_day="") == ["100%", "T-2", "T-1"]
    assert names(q="skog AMAL") == names(q="dn-7") == ["T-1"]
    assert names(q="quercus robur") == names(status="suspect") == ["T-2"]
    assert names(q="%") == names(status="no_volume") == ["100%"]
    assert names(q="' OR 1=1 --") == []
    assert names(first_day=NOON.date(), last_day=NOON.date()) == names(limit=1, offset=1) == ["T-2"]
    assert dashboard.get("/api/loads").json()["log_count"] == 9
    assert dashboard.get("/api/loads", kind="conveyor").json()["log_count"] == 5


def test_the_sorting_line(dashboard):
    on_belt = mill.logs("B", 100, kind="conveyor")
    dashboard.feed(*(mill.decision(log, log.number % 2, log.number) for log in on_belt[:99]))
    dashboard.feed(mill.decision(on_belt[99], None, 900))
    line = dashboard.get("/api/sorting", day=NOON.date()).json()
    assert (line["logs_by_bin"], line["expired_count"]) == ({"0": 49, "1": 50}, 1)
    assert line["rules_by_bin"] == {"0": ["default"], "1": ["class 1"]}
    assert (line["median_latency_ms"], line["p99_latency_ms"]) == (50, 99)


def test_exports_hold_each_row_once_across_batches(open_dashboard, monkeypatch):
    monkeypatch.setattr(exports, "ROWS_AT_A_TIME", 3)
    dashboard = open_dashboard(time_zone="Europe/Stockholm").serve()
    on_belt = mill.logs("B", 10, kind="conveyor")
    belt_load = mill.load_of(on_belt)
    dashboard.feed(*on_belt, belt_load, *map(mill.decision, on_belt))
    dashboard.feed(mill.log("C", 1, "conveyor", NOON + timedelta(days=1)))
    for number in range(7):
        dashboard.feed(*mill.truck(f"T-{number}", 1), mill.alert(f"T-{number}"))

    logs = rows(dashboard.get("/api/logs.csv", last_day=NOON.date()))
    assert [row["id"] for row in logs] == [log.id for log in on_belt]
    assert (logs[0]["time"], logs[0]["rule"]) == ("2026-06-15 14:00:00+02:00", "smalian")
    assert rows(dashboard.get(f"/api/loads/{belt_load.id}/ends.csv")) == logs
    assert len(rows(dashboard.get("/api/decisions.csv"))) == 10
    for path in ("/api/loads.csv", "/api/alerts.csv"):
        names = sorted(row["load_id"] for row in rows(dashboard.get(path)))
        assert names == [f"T-{number}" for number in range(7)]


def test_names_stay_text_in_csv_and_file_names(dashboard):
    name = '=1+1"\r\n../Å'
    load, *_ = results = mill.truck(name)
    dashboard.feed(*results, mill.manifest(name, "@SUM(A1)"))
    (row,) = rows(dashboard.get("/api/loads.csv"))
    assert (row["load_id"], row["supplier"]) == ("'" + name, "'@SUM(A1)")
    disposition = dashboard.get(f"/api/loads/{load.id}/ends.csv").headers["content-disposition"]
    assert disposition == 'attachment; filename="load-_1_1_.csv"'


def test_what_is_missing_or_malformed_is_named(dashboard):
    for path, status, cause in [
        ("/api/loads/none", 404, "no such load"),
        ("/api/pictures/none", 404, "no such picture"),
        ("/api/volumes?days=4000", 422, "days"),
        ("/api/volumes?day=0001-01-01", 422, "day"),
        ("/api/logs.csv?last_day=9999-12-31", 422, "last_day"),
        ("/api/loads?last_day=9999-12-31", 422, "last_day"),
    ]:
        response = dashboard.http.get(path)
        assert (response.status_code, cause in response.json()["detail"]) == (status, True)
