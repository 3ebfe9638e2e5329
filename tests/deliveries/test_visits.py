"""What happens at a gate, from the tracker's events to the exports. Each test has its own wood."""

from datetime import UTC, datetime, timedelta

import pytest
from tests.dashboard.mill import picture
from tests.support.site import MORNING, wood

from millsight.events.base import Topic
from millsight.events.manifests import Manifest


@pytest.fixture(scope="module")
def started(shared_site):
    return shared_site.start()


@pytest.fixture
def site(started):
    yield started
    started.check_agreement()


def papers(label, supplier="North Wood", **fields):
    return Manifest(load_id=label, supplier=supplier, **{"species": "spruce"} | fields)


def m3(volume_m3):
    return pytest.approx(volume_m3, rel=2e-3)


def counts(site, label):
    return [load["log_count"] for load in site.loads(label)]


def doubts(load):
    return [doubt["code"] for doubt in load["doubts"]]


@pytest.mark.parametrize("days", [7, 20])
def test_a_number_that_comes_again_is_another_delivery(site, days):
    label, first, second = f"17-{days}", wood(days), wood(100 + days, 25)
    site.send(papers(label, document=f"A{days}", stacks=1, log_count=50), first.face(label))
    later = second.face(label, at=MORNING + timedelta(days))
    site.send(papers(label, "South Wood", document=f"B{days}", stacks=1, log_count=25), later)
    old, new = site.loads(label)
    assert (old["volume_m3"], new["volume_m3"]) == (m3(first.volume_m3()), m3(second.volume_m3()))
    assert [each["manifest"]["supplier"] for each in (old, new)] == ["North Wood", "South Wood"]
    [alert] = site.alerts(label, "count")
    assert (alert["status"], alert["revision"], alert["supplier"]) == ("raised", 1, "North Wood")
    assert doubts(old) == doubts(new) == []


def test_a_second_reading_without_a_misfiled_photo_replaces_the_first(site):
    misfiled = wood(2).face("misfiled", reading="1", stack=2)
    site.send(wood(1).face("misfiled", reading="1", ends_load=False), misfiled)
    assert counts(site, "misfiled") == [60]
    site.send(wood(1).face("misfiled", reading="2"))
    assert counts(site, "misfiled") == [30]


def test_a_second_reading_that_shares_no_picture_is_added_with_a_doubt(site):
    site.send(wood(32).face("swap", reading="1"), wood(33, 20).face("swap", reading="2"))
    assert (counts(site, "swap"), doubts(site.loads("swap")[0])) == ([50], ["unjoined"])


def test_stacks_of_one_load_are_added_whatever_comes_between(site):
    site.send(wood(3).face("L1"), wood(4, 20).face("L2"), wood(5).face("L1"))
    assert (counts(site, "L1"), counts(site, "L2")) == ([60], [20])


def test_two_cameras_add_other_stacks_and_combine_the_same_one(site):
    *_, end = wood(6).face("two", photo="empty")
    nothing = end.model_copy(update={"log_count": 0, "signature": None})
    site.send(nothing, wood(6).face("two"), wood(8).face("two", camera_id="rear"))
    site.send(wood(6).face("two", camera_id="rear", photo="also"))
    assert counts(site, "two") == [60]


def test_faces_that_overlap_count_each_log_once(site):
    whole = wood(9, 60)
    across = whole.signature.spots[:, 0].argsort()
    site.send(whole.part(across[:40]).face("wide"), whole.part(across[20:]).face("wide"))
    [load] = site.loads("wide")
    assert (load["log_count"], load["volume_m3"]) == (60, m3(whole.volume_m3()))


def test_front_and_back_are_one_stack_or_a_doubt(site):
    site.send(wood(10).face("mirror"), wood(10).from_behind().face("mirror"))
    assert counts(site, "mirror") == [30]
    site.send(wood(11).face("crooked"), wood(12).face("crooked"))
    assert doubts(site.loads("crooked")[0]) == ["unjoined"]
    for declared, found in [
        ({"log_count": 60}, []),
        ({"log_count": 30}, ["unjoined"]),
        ({"stacks": 2}, []),
    ]:
        site.send(papers("crooked", **declared))
        assert doubts(site.loads("crooked")[0]) == found


@pytest.mark.parametrize("away_s", [12, 600])
def test_a_truck_with_no_id_that_shows_again_is_one_load(site, away_s):
    stack, before = wood(1000 + away_s), len(site.latest(Topic.LOADS))
    again = stack.face(None, photo="again", at=MORNING + timedelta(seconds=away_s))
    site.send(stack.face(None), again)
    assert [load["log_count"] for load in site.latest(Topic.LOADS)[before:]] == [30]


def test_hidden_is_not_absent(site):
    site.send(papers("hidden", stacks=1, log_count=30), wood(13).face("hidden"))
    site.send(wood(13).part(range(15)).face("hidden", at=MORNING + timedelta(seconds=30)))
    [load] = site.loads("hidden")
    assert (load["log_count"], doubts(load), site.alerts("hidden", "count")) == (30, [], [])


def test_one_stack_of_three_is_a_doubt_until_the_rest_are_entered(site):
    site.send(papers("third", stacks=3), wood(14).face("third", gross_area_m2=2.5))
    [load] = site.loads("third")
    assert doubts(load) == ["stacks_missing"]
    [row] = site.rows("/api/loads.csv", q="third")
    assert row["needs_review"] == "1"
    for stack in (2, 3):
        measures = {"width_m": 2, "height_m": 1.25, "length_m": 4}
        whole = site.correct(load, action="enter_stack", stack=stack, **measures)["load"]
    assert (whole["volume_m3"], doubts(whole)) == (m3(3 * load["volume_m3"]), [])
    assert [stack["estimated"] for stack in whole["stacks"]] == [False, True, True]


def test_a_later_manifest_is_a_revision_that_shows_both(site):
    stack = wood(15)
    on_belt = stack.face(
        "later", kind="conveyor", camera_id="belt", at=MORNING + timedelta(hours=1)
    )
    site.send(papers("later", log_lengths_m=[4]), stack.face("later"), on_belt)
    site.send(papers("later", "South Wood", log_lengths_m=[5]))
    for load in site.loads("later"):
        assert load["volume_m3"] == m3(stack.volume_m3(length_m=5))
        page = site.get(f"/loads/{load['id']}").text
        assert "Supplier: North Wood → South Wood" in page
        assert "Length: 4 m → 5 m" in page
        assert site.case(load)["revisions"][0]["load"]["volume_m3"] == m3(stack.volume_m3())


def test_another_scale_is_a_revision_with_both_and_keeps_its_day_and_corrections(site):
    site.send(first := wood(16, 46).face("scale", reading="1"))
    [load] = site.loads("scale")
    site.correct(load, action="remove", log_ids=[first[0].id, first[1].id])
    # Other ids, since the picture was sent with other details, and its ends in another order.
    turned_round = wood(16, 46).part(range(45, -1, -1))
    again = {"fingerprints": first[-1].fingerprints, "at": MORNING + timedelta(3)}
    site.send(turned_round.face("scale", reading="2", mm_per_px=6, **again))
    case = site.case(load)
    kept = wood(16, 46).part(range(2, 46))
    assert (case["load"]["log_count"], case["load"]["volume_m3"]) == (44, m3(kept.volume_m3(6)))
    assert case["original"]["volume_m3"] == m3(wood(16, 46).volume_m3(6))
    assert case["load"]["arrived_at"] == case["load"]["started_at"] == load["arrived_at"]
    assert "Scale: 5 mm a pixel → 6 mm a pixel" in site.get(f"/loads/{load['id']}").text


@pytest.mark.parametrize("kind", ["truck", "conveyor"])
def test_a_load_across_midnight_stays_whole_on_its_day_in_every_export(site, kind):
    label, night = f"night {kind}", datetime(2026, 3, 1, 23, 58, tzinfo=UTC)
    for minutes, count in [(0, 20), (5, 25)]:
        stack = wood(50 + minutes + len(kind), count)
        site.send(stack.face(label, kind=kind, at=night + timedelta(minutes=minutes)))
    [load] = site.loads(label)
    corrected = site.correct(load, action="set_length", stack=1, length_m=5)["load"]
    for name in ("loads", "logs"):
        first, second = (
            site.rows(f"/api/{name}.csv", kind=kind, first_day=day, last_day=day)
            for day in ("2026-03-01", "2026-03-02")
        )
        assert sum(float(row["volume_m3"]) for row in first) == m3(corrected["volume_m3"])
        assert second == []
    # The overview alone goes by the hour at which a conveyor's logs passed.
    days = (site.get("/api/volumes", kind=kind, day=f"2026-03-0{n}").json() for n in (1, 2))
    assert [day["log_count"] for day in days] == ([45, 0] if kind == "truck" else [20, 25])
    site.correct(load, action="void", reason="It was a trial")


def test_removed_ends_stay_removed_under_a_scalers_scale(site):
    site.send(face := wood(17, 46).face("stick"))
    [load] = site.loads("stick")
    site.correct(load, action="remove", log_ids=[face[0].id, face[1].id])
    stick = {"x1": 10, "y1": 10, "x2": 210, "y2": 10, "distance_mm": 800}
    case = site.correct(load, action="set_scale", face_id=face[0].face_id, **stick)
    kept = wood(17, 46).part(range(2, 46))
    assert (case["load"]["log_count"], case["load"]["volume_m3"]) == (44, m3(kept.volume_m3(4)))
    assert case["original"]["volume_m3"] == load["volume_m3"]
    assert case["load"]["arrived_at"] == load["arrived_at"]
    assert [each["by"] for each in case["revisions"]] == [None, "local user", "local user"]
    assert "Removed ends" in site.get(f"/loads/{load['id']}/ticket").text


def test_an_old_manifests_file_does_not_undo_a_correction(site):
    wrong = papers("file", stacks=1, log_count=50)
    site.send_file(wrong)
    site.send(wood(18).face("file"))
    site.upload_manifests("load_id,count\nfile,30\n")
    site.start().send_file(wrong)
    assert site.loads("file")[0]["manifest"]["log_count"] == 30
    assert [alert["status"] for alert in site.alerts("file", "count")] == ["withdrawn"]
    site.send_file(papers("file", stacks=1, log_count=31))
    site.send_file(wrong)
    assert site.loads("file")[0]["manifest"]["log_count"] == 50


def test_files_that_came_one_by_one_and_are_read_together_undo_no_correction(site):
    weeks = [papers("weekly", document=f"W{n}", stacks=1, log_count=50) for n in (1, 2)]
    for week, manifest in enumerate(weeks):
        site.send_file(manifest)
        site.send(wood(37 + week).face("weekly", at=MORNING + timedelta(weeks=week)))
    site.upload_manifests("load_id,document,count\nweekly,W1,30\n")
    site.send_file(*weeks)
    assert [load["manifest"]["log_count"] for load in site.loads("weekly")] == [30, 50]
    site.upload_manifests("load_id,document,count\nweekly,W2,30\n")
    for _ in range(2):
        site.send_file(papers("weekly", document="W1", log_count=31), weeks[1])
    assert [load["manifest"]["log_count"] for load in site.loads("weekly")] == [31, 30]


def test_of_two_manifests_that_wait_the_first_is_taken_and_accuses_nobody(site):
    site.send_file(*(papers("both", document=f"T{n}", stacks=1, log_count=n) for n in (50, 30)))
    site.send(wood(40).face("both", at=datetime.now(UTC)))
    [load] = site.loads("both")
    assert (load["manifest"]["document"], doubts(load)) == ("T50", ["manifest_unclear"])
    assert site.alerts("both", "count") == []


def test_what_is_not_given_changes_nothing_and_only_a_person_undoes_a_confirmation(site):
    site.send(papers("part", stacks=1, log_count=50, volume_m3=6), wood(19).face("part"))
    [alert] = site.alerts("part", "count")

    def review(outcome):
        said = {"revision": 1, "outcome": outcome, "note": "Counted by hand"}
        site.request("POST", f"/api/alerts/{alert['id']}/reviews", json=said).raise_for_status()
        site.send()

    review("confirmed")
    site.upload_manifests("load_id,species\npart,pine\n")
    site.upload_manifests("load_id,species,volume_m3\npart,pine,lots\n")
    declared = site.loads("part")[0]["manifest"]
    assert (declared["supplier"], declared["volume_m3"]) == ("North Wood", 6)
    site.upload_manifests("load_id,count\npart,30\n")
    assert site.alerts("part", "count") == [alert]
    assert site.get(f"/api/alerts/{alert['id']}").json()["state"] == "confirmed"
    review("open")
    assert site.get(f"/api/alerts/{alert['id']}").json()["state"] == "withdrawn"


def test_alerts_follow_the_supplier_and_a_scalers_corrections(site):
    site.send(papers("false", stacks=1, log_count=25), face := wood(21).face("false"))
    site.send(Manifest(load_id="false", supplier="South Wood"))
    [alert] = site.alerts("false", "count")
    assert (alert["status"], alert["supplier"]) == ("raised", "South Wood")
    site.correct(site.loads("false")[0], action="remove", log_ids=[log.id for log in face[:5]])
    assert site.alerts("false", "count")[0]["status"] == "withdrawn"


@pytest.mark.parametrize(("stacks", "cut_count"), [(None, 0), (1, 1)])
def test_a_count_that_was_not_checked_says_why(site, stacks, cut_count):
    label = f"short-{cut_count}"
    face = wood(22 + cut_count, 23).face(label, cut_count=cut_count)
    site.send(papers(label, stacks=stacks, log_count=50), face)
    verdict = site.case(site.loads(label)[0])["verdict"]
    assert verdict["verdict"] == "inconclusive"
    assert verdict["reason"].startswith("Count not checked: 50 logs declared and 23 logs seen, but")


def test_a_stack_that_comes_again_under_another_load_is_an_alert(site):
    first = wood(24).face("once")
    again = wood(24).part(range(20)).face("twice", at=MORNING + timedelta(60))
    site.send(first, again, *(picture(face[-1].picture_id, "face") for face in (first, again)))
    [alert] = site.alerts("twice", "delivered_twice")
    assert site.alerts("once", "delivered_twice") == []
    page = site.get(f"/alerts/{alert['id']}").text
    assert all(f'src="/api/pictures/{face[-1].picture_id}"' in page for face in (first, again))
    site.send(wood(24).face("much later", at=MORNING + timedelta(160)))
    assert site.alerts("much later", "delivered_twice") == []
    site.correct(site.loads("once")[0], action="void", reason="It was sent back")
    assert site.alerts("twice", "delivered_twice")[0]["status"] == "withdrawn"


def test_an_approved_load_is_frozen_until_it_is_reopened(site):
    site.send(papers("paid"), face := wood(25).face("paid"))
    [load] = site.loads("paid")
    assert "has changed" in site.refusal(load, action="approve", revision=9)
    site.correct(load, action="approve", revision=1)
    assert "is approved" in site.refusal(load, action="remove", log_id=face[0].id)
    site.send(papers("paid", log_lengths_m=[6]), wood(26, 20).face("paid"))
    frozen, other = site.loads("paid")
    assert (frozen["volume_m3"], frozen["approval"]["by"]) == (load["volume_m3"], "local user")
    assert (frozen["proposal"]["volume_m3"], other["log_count"]) == (
        m3(wood(25).volume_m3(5, 6)),
        20,
    )
    assert "held back" in site.get(f"/loads/{load['id']}").text
    site.check_agreement()
    assert "give a reason" in site.refusal(load, action="reopen")
    reopened = site.correct(load, action="reopen", reason="A late manifest")["load"]
    assert reopened["volume_m3"] == frozen["proposal"]["volume_m3"]


def test_logs_are_culled_graded_named_resized_and_given_lengths(site):
    stack = wood(27)
    site.send(face := stack.face("each"))
    [load], ids = site.loads("each"), [log.id for log in face]
    site.correct(load, action="cull", log_ids=ids[:2], reason="Rot")
    site.correct(load, action="grade", log_ids=ids[2:5], grade="B", reason="Knots")
    site.correct(load, action="set_species", log_ids=ids[2:12], species="pine")
    site.correct(load, action="set_log_length", log_ids=ids[20:30], length_m=2)
    now = site.correct(load, action="resize", log_id=ids[12], diameter_px=2 * face[12].diameter_px)
    culled, grown, halved = (stack.part(r).volume_m3() for r in (range(2), [12], range(20, 30)))
    now = now["load"]
    assert (now["log_count"], now["culled_volume_m3"]) == (30, m3(culled))
    assert now["volume_m3"] == m3(stack.volume_m3() - culled + 3 * grown - halved / 2)
    assert [(mix["species"], mix["log_count"]) for mix in now["species_mix"]][1] == ("pine", 10)
    assert sum(each["log_count"] for each in now["assortments"] if each["grade"] == "B") == 3
    spots = stack.signature.spots
    width_px = (spots[:, 0] + spots[:, 2] / 2).max() - (spots[:, 0] - spots[:, 2] / 2).min()
    taped = {"face_id": face[0].face_id, "width_m": float(width_px) * 10 / 1000}
    site.correct(load, action="resize", log_id=ids[12], diameter_px=face[12].diameter_px)
    assert site.correct(load, action="set_width", **taped)["load"]["culled_volume_m3"] == m3(
        4 * culled
    )


def test_loads_are_renamed_merged_and_split_with_their_corrections(site):
    front, rear = wood(28).face("typo"), wood(29, 20).face("trailer")
    site.send(papers("ticket", stacks=2), front, rear)
    [load], [trailer] = site.loads("typo"), site.loads("trailer")
    site.correct(trailer, action="remove", log_id=rear[0].id)
    renamed = site.correct(load, action="rename", load_id="ticket")["load"]
    assert (renamed["id"], renamed["manifest"]["supplier"]) == (load["id"], "North Wood")
    site.correct(load, action="merge", delivery_id=trailer["delivery_id"])
    assert (counts(site, "ticket"), counts(site, "trailer")) == ([49], [])
    site.check_agreement()
    site.correct(load, action="split", face_ids=[rear[0].face_id], load_id="apart")
    assert (counts(site, "ticket"), counts(site, "apart")) == ([30], [19])
    assert not any(site.alerts(label, "delivered_twice") for label in ("ticket", "apart"))
    typed = {"load_id": "ticket", "supplier": "South Wood"}
    assert site.correct(load, action="declare", manifest=typed)["manifest"]["stacks"] == 2
    assert site.correct(load, action="remove_manifest")["manifest"] is None


def test_a_void_loads_wood_is_measured_anew_on_the_same_papers(site):
    site.send(papers("void", document="V1"), wood(34).face("void"))
    site.correct(site.loads("void")[0], action="void", reason="The lens was dirty")
    site.send(wood(34).face("void", photo="retaken"))
    [load] = site.loads("void")
    assert (load["log_count"], load["manifest"]["document"]) == (30, "V1")
    assert site.alerts("void", "document") == site.alerts("void", "delivered_twice") == []


@pytest.mark.parametrize("kind", ["truck", "conveyor"])
def test_all_of_a_loads_files_under_another_label_are_a_doubt(site, kind):
    for reading in "12":
        site.send(wood(30 + len(kind)).face(f"{kind} {reading}", kind=kind, reading=reading))
    assert [doubts(site.loads(f"{kind} {n}")[0]) for n in "12"] == [[], ["read_before"]]


def test_a_photo_that_joined_one_load_unlabelled_does_not_take_another_label_there(site):
    stack = wood(77)
    site.send(stack.face("owner"))
    site.send(stack.face(None, photo="retaken", reading="1", fingerprints=[77]))
    site.send(stack.face("claimant", photo="retaken", reading="2", fingerprints=[77]))
    assert (counts(site, "owner"), counts(site, "claimant")) == ([30], [30])
    assert site.alerts("claimant", "delivered_twice")


def test_an_approved_conveyor_load_that_is_read_again_counts_once(site):
    def read(reading):
        same = {"kind": "conveyor", "camera_id": "belt", "fingerprints": [39]}
        site.send(wood(39, 20).face("sawn", photo=reading, reading=reading, **same))
        site.check_agreement()

    read("1")
    site.correct(site.loads("sawn")[0], action="approve")
    read("2")
    site.send(papers("sawn"))
    read("3")
    site.correct(site.loads("sawn")[0], action="reopen", reason="To take the papers")
    assert counts(site, "sawn") == [20]


def test_a_load_that_the_volume_stage_has_forgotten_is_kept_and_can_be_corrected(site):
    site.send(face := wood(30).face("old"))
    [load] = site.loads("old")
    site.correct(load, action="remove", log_id=face[0].id)
    site.start(scaling={"remember_days": 1e-9, "rule": "jas"})
    site.send(wood(31, 20).face("old"))
    assert counts(site, "old") == [29, 20]
    corrected = site.correct(load, action="remove", log_id=face[1].id)["load"]
    assert corrected["revision"] == 3
    assert corrected["volume_m3"] == m3(wood(30).part(range(2, 30)).volume_m3())
    site.start()


def test_a_forgotten_load_is_recalled_by_its_pictures_and_by_its_document(site):
    site.start(scaling={"remember_days": 1e-9})
    site.send(first := wood(36).face("recall", reading="1"))
    [load] = site.loads("recall")
    declared = papers("recall", document="R1", stacks=1, log_count=50)
    site.correct(load, action="declare", manifest=declared.model_dump())
    site.correct(load, action="remove", log_id=first[0].id)
    site.send(wood(36).face("recall", reading="2", mm_per_px=6, at=MORNING + timedelta(100)))
    site.send(Manifest(load_id="recall", document="R1", log_count=29))
    [now] = site.loads("recall")
    assert now["volume_m3"] == m3(wood(36).part(range(1, 30)).volume_m3(6))
    assert (now["id"], now["arrived_at"], doubts(now)) == (load["id"], load["arrived_at"], [])
    assert [alert["status"] for alert in site.alerts("recall", "count")] == ["withdrawn"]
    site.start()
