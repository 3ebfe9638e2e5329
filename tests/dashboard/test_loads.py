"""Finding a load, approving loads, and the manifests that have none."""

from datetime import timedelta

import pytest
from tests.dashboard import mill
from tests.dashboard.mill import NOON, edit, rows

from millsight.events.doubts import Doubt


def names(dashboard, **query):
    return sorted(load["load_id"] for load in dashboard.get("/api/loads", **query).json()["loads"])


def test_a_filter_means_the_whole_name_and_a_search_for_a_supplier_that_supplier(dashboard):
    for name, supplier, species in [
        ("T-1", "Supplier A", "birch"),
        ("T-12", "Supplier B", "oak"),
        ("T-2", "SUPPLIER B", "red oak"),
        ("T-3", "Supplier B North", "beech"),
    ]:
        papers = mill.manifest(name, supplier, species, document=f"DN {name}", plate=f"P {name}")
        dashboard.feed(*mill.truck(name, 1, species=species), papers)
    for wanted in ({"q": "Supplier B"}, {"supplier": " supplier b"}):
        assert names(dashboard, **wanted) == ["T-12", "T-2"]
        for export in ("loads", "logs"):
            assert len(rows(dashboard.get(f"/api/{export}.csv", kind="truck", **wanted))) == 2
    for wanted in ({"load_id": "t-1"}, {"document": "dn t-1"}, {"plate": "P T-1"}):
        assert names(dashboard, **wanted) == ["T-1"]
    assert names(dashboard, species="Oak") == ["T-12"]
    assert names(dashboard, q="supplier b birch") == names(dashboard, q="Supplier C") == []


def test_a_label_finds_its_latest_load_but_changes_none_of_several(dashboard):
    first, belt = mill.truck("SIM-0002"), mill.truck("SIM-0002", 3, kind="conveyor")
    dashboard.feed(*first, *belt)
    assert dashboard.get("/api/loads/SIM-0002").json()["load"]["id"] == first[0].id
    assert dashboard.get("/api/loads/SIM-0002", kind="conveyor").json()["load"]["id"] == belt[0].id
    assert dashboard.http.get("/loads/sim-0002").headers["location"] == f"/loads/{first[0].id}"
    approve = {"url": "/api/loads/SIM-0002/edits", "json": {"action": "approve"}}
    assert dashboard.http.post(**approve).json()["load"]["status"] == "approved"

    dashboard.feed(*mill.truck("SIM-0002", 4, face="next", at=NOON + timedelta(days=9)))
    assert dashboard.get("/api/loads/SIM-0002").json()["load"]["log_count"] == 4
    assert len(rows(dashboard.get("/api/loads/SIM-0002/ends.csv"))) == 4
    assert dashboard.http.post(**approve).status_code == 409


def test_a_conveyor_load_gives_all_its_logs_or_says_how_many_there_are(dashboard):
    load, *_ = results = mill.truck("B", 60, kind="conveyor")
    dashboard.feed(*results)
    whole, part = (
        dashboard.get(f"/api/loads/{load.id}", **query).json()
        for query in ({}, {"limit": 5, "offset": 57})
    )
    assert len(whole["ends"]) == whole["end_count"] == part["end_count"] == 60
    assert part["ends"] == whole["ends"][57:]


def test_approving_all_leaves_what_is_doubted_accused_unmeasured_or_changed(dashboard):
    doubted = mill.logs("doubted", 5)
    doubts = [Doubt(code="cut_off", message="the stack goes on")]
    dashboard.feed(
        *doubted, in_doubt := mill.load_of(doubted, doubts=doubts), mill.alert("accused")
    )
    clean, changed, later = (mill.truck(name) for name in ("clean", "changed", "later"))
    dashboard.feed(*clean, *changed, *later, *mill.truck("accused"))
    dashboard.feed(*mill.truck("unmeasured", length_m=None))
    edit(dashboard, changed[0], action="remove", log_id=changed[1].id)

    seen = {load.id: 1 for load in (clean[0], changed[0], in_doubt)}
    answer = dashboard.http.post("/api/approvals", json={"revisions": seen}).json()
    assert (answer["approved"], answer["left"]) == ([clean[0].id], 2)
    assert answer["refused"].keys() == {changed[0].id, in_doubt.id}
    assert dashboard.http.post("/api/approvals", json={"loads": []}).status_code == 422
    assert dashboard.http.post("/api/approvals", json={}).json()["left"] == 0
    assert names(dashboard, status="approved") == ["changed", "clean", "later"]
    assert names(dashboard, status="held") == ["accused", "doubted", "unmeasured"]
    assert (
        "approved" in edit(dashboard, clean[0], 422, action="remove", log_id=clean[1].id)["detail"]
    )


def test_an_end_that_was_drawn_again_is_not_restored_beside_it(dashboard):
    load, first, *_ = results = mill.truck("T-1")
    dashboard.feed(*results)
    edit(dashboard, load, action="remove", log_id=first.id)
    edit(dashboard, load, action="add", face_id=first.face_id, x=58, y=45, diameter_px=90)
    assert "in its place" in edit(dashboard, load, 422, action="restore", log_id=first.id)["detail"]


@pytest.mark.parametrize("action", ["cull", "grade"])
def test_a_cull_or_a_grade_needs_a_reason(dashboard, action):
    load, first, *_ = results = mill.truck("T-1")
    dashboard.feed(*results)
    assert "give a reason" in edit(dashboard, load, 422, action=action, log_id=first.id)["detail"]


def test_a_load_with_a_confirmed_shortage_is_never_green_and_its_reviewer_is_exported(dashboard):
    load, *_ = results = mill.truck("T-1")
    alert = mill.alert("T-1", finding="count")
    dashboard.feed(*results, alert, mill.verdict("T-1", "consistent"))
    review = {"revision": 1, "outcome": "confirmed", "note": "Counted"}
    dashboard.client("scaler").post(f"/api/alerts/{alert.id}/reviews", json=review)
    edit(dashboard, load, action="approve")
    for path in ("/", "/loads", f"/loads/{load.id}", f"/loads/{load.id}/ticket"):
        page = dashboard.get(path).text
        assert "Confirmed alert" in page, path
        assert not any(green in page for green in ("badge good", "notice good")), path
    (row,) = rows(dashboard.get("/api/alerts.csv", state="confirmed"))
    assert (row["reviewer"], row["reviewed_at"][:2]) == ("the scaler", "20")


def test_a_scaler_is_told_what_is_lacking_in_no_name_of_a_setting(dashboard):
    for name, lacking, words in [
        ("A", {"length_m": None}, "It has no log length."),
        ("B", {"diameter_mm": None, "length_m": None}, "It has no scale or log length."),
    ]:
        load, *_ = results = mill.truck(name, **lacking)
        dashboard.feed(*results)
        for path in (f"/loads/{load.id}", f"/loads/{load.id}/ticket", "/review"):
            page = dashboard.get(path).text
            assert words in page
            assert not any(setting in page for setting in ("a log_length_m", "mm_per_px"))


def test_only_a_manifest_with_no_load_is_changed_as_one(dashboard):
    load, *_ = results = mill.truck("T-1")
    dashboard.feed(*results, mill.manifest("T-2"))
    (waiting,) = dashboard.get("/api/manifests").json()
    for delivery_id, status in ((load.delivery_id, 404), (waiting["delivery_id"], 200)):
        change = {"action": "remove_manifest"}
        answer = dashboard.http.post(f"/api/manifests/{delivery_id}/edits", json=change)
        assert answer.status_code == status
    assert answer.json() == []
    misspelt = dashboard.http.post("/api/manifests/typed", json={"load_id": "T-3", "suplier": "A"})
    assert misspelt.json() == {"detail": "suplier: there is no such field"}


def test_a_load_is_found_by_a_number_with_slashes(dashboard):
    load, *_ = results = mill.truck("2026/04/12")
    dashboard.feed(*results)
    for name in ("2026/04/12", "2026%2F04%2F12"):
        assert dashboard.get(f"/api/loads/{name}").json()["load"]["id"] == load.id
        assert len(rows(dashboard.get(f"/api/loads/{name}/ends.csv"))) == 10
        for page in ("", "/ticket"):
            answer = dashboard.http.get(f"/loads/{name}{page}")
            assert answer.headers["location"] == f"/loads/{load.id}{page}"
    approved = dashboard.http.post("/api/loads/2026/04/12/edits", json={"action": "approve"})
    assert approved.json()["load"]["status"] == "approved"


def test_a_mistyped_request_changes_nothing(dashboard):
    load, first, *_ = results = mill.truck("T-1")
    dashboard.feed(*results)
    for field, change in {
        "speces": {"action": "set_species", "log_id": first.id, "speces": "oak"},
        "length": {"action": "set_length", "stack": 1, "length": 5},
        "revison": {"action": "approve", "revison": 7},
        "suplier": {"action": "declare", "manifest": {"load_id": "T-1", "suplier": "B"}},
    }.items():
        assert edit(dashboard, load, 422, **change)["detail"].startswith(f"{field}: ")
    assert dashboard.http.post("/api/approvals?status=edited", json={}).status_code == 422
    assert dashboard.get("/api/loads/T-1").json()["load"]["revision"] == 1
    assert "such as 2026-06" in dashboard.http.get("/api/statement.csv?month=6/2026").text


def test_a_tape_follows_the_outermost_ends_and_doubts_one_that_may_be_wrong(dashboard):
    stack = mill.logs("T-1", 5)
    stray, cut = mill.log("T-1", 10), mill.log("T-2", 3, cut_by_edge=True)
    stray = stray.model_copy(update={"number": 6})
    load, runs_on = mill.load_of([*stack, stray]), mill.load_of([*mill.logs("T-2", 2), cut])
    dashboard.feed(load, *stack, stray, runs_on)
    tape = {"action": "set_width", "face_id": stray.face_id, "width_m": 475 * 5 / 1000}

    def after(of_load, **change):
        changed = edit(dashboard, of_load, **change)["load"]
        doubts = [each["code"] for each in changed["doubts"] if "tape" in each["message"]]
        return changed["stacks"][0]["faces"][0]["mm_per_px"], doubts

    assert after(load, **tape)[1] == ["ends_unexplained"]
    assert after(load, action="remove", log_id=stray.id) == (5, [])
    missed = {"face_id": stray.face_id, "x": 525, "y": 50, "diameter_px": 75}
    assert after(load, action="add", **missed)[0] == pytest.approx(5 * 475 / 550, abs=0.01)
    assert after(runs_on, **tape | {"face_id": cut.face_id})[1] == ["cut_off"]
    stick = {"x1": 0, "y1": 0, "x2": 100, "y2": 0, "distance_mm": 400}
    assert after(runs_on, action="set_scale", face_id=cut.face_id, **stick) == (4, [])
