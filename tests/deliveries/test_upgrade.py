"""A data folder that the first release wrote, with what its API answered at the time.

Load `edited` has eight edits and a confirmed alert, `plain` two faces and a conveyor run, and
`unscaled` no length. The manifest of `waits` has no load, and the run of `running` has not ended.
"""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
from tests.dashboard import mill
from tests.support.site import RECORD_KEEPERS, Site, wood

from millsight.dashboard.history.database import MIGRATIONS, History
from millsight.events.base import Topic, derive_id
from millsight.events.manifests import Manifest

EDITED = {"id": derive_id("load", "truck", "edited")}


@pytest.fixture
def folder(tmp_path):
    with tarfile.open(Path(__file__).with_name("first-release.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


@pytest.fixture
def site(folder):
    site = Site(folder)
    yield site
    site.close()


def start(site, stages=RECORD_KEEPERS):
    # However long ago the folder was written, its manifest still waits.
    forever = {"remember_days": 36_500}
    return site.start(stages, scaling=forever, fraud=forever)


def assert_holds(now, then, path=""):
    """All that was answered then is answered now."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value, f"{path}.{key}")
    elif isinstance(then, list):
        for index, (new, old) in enumerate(zip(now, then, strict=True)):
            assert_holds(new, old, f"{path}[{index}]")
    elif path.endswith(".at"):
        assert now[:19] == then[:19], path  # To the second.
    else:
        assert now == (pytest.approx(then, abs=2e-4) if isinstance(then, float) else then), path


def as_history_1(folder):
    """History 2 only added sums to the same tables."""
    (folder / "history.db").rename(folder / "later.db")
    with closing(History(folder / "history.db", MIGRATIONS[:1])):
        pass
    with closing(sqlite3.connect(folder / "history.db")) as db, db:
        db.execute("ATTACH ? AS later", [str(folder / "later.db")])
        for table in ("logs", "loads", "manifests", "verdicts", "alerts", "edits", "reviews"):
            db.execute(f"INSERT INTO {table} SELECT * FROM later.{table}")


@pytest.mark.parametrize("version", [1, 2])
def test_it_opens_with_the_same_loads_edits_and_reviews(site, folder, version):
    if version == 1:
        as_history_1(folder)
    start(site).send()
    site.send()
    for path, then in json.loads((folder / "answers.json").read_text()).items():
        assert_holds(site.get(path).json(), then, path)
    listed = site.get("/api/loads").json()
    logs = site.rows("/api/logs.csv", kind="truck")
    assert len(logs) == listed["log_count"]
    assert sum(float(log["volume_m3"] or 0) for log in logs) == pytest.approx(listed["volume_m3"])
    assert "Discarded a face" in site.get(f"/loads/{EDITED['id']}/ticket").text


@pytest.mark.parametrize("manifest_comes_first", [False, True])
def test_its_edits_and_confirmations_outlive_later_input(site, folder, manifest_comes_first):
    later = Manifest(load_id="edited", log_count=20)
    if manifest_comes_first:
        # Before the dashboard has told the volume stage what only the history knew.
        start(site, ["volume", "fraud"]).send(later)
    start(site).send(later)
    before = json.loads((folder / "answers.json").read_text())[f"/api/loads/{EDITED['id']}"]["load"]
    site.send()
    case = site.case(EDITED)
    assert (case["load"]["log_count"], case["manifest"]["supplier"]) == (20, "North Wood")
    assert case["load"]["volume_m3"] == pytest.approx(before["volume_m3"], abs=2e-4)
    assert site.loads("edited") == [case["load"]]
    assert [listed["state"] for listed in case["alerts"]] == ["confirmed"]
    first = next(end for end in case["ends"] if not end["removed"])
    assert site.correct(EDITED, action="remove", log_id=first["log_id"])["load"]["log_count"] == 19


def test_its_waiting_manifest_and_open_run_go_on(site):
    start(site).send()
    site.send(wood(1).face("waits"))
    [load] = site.loads("waits")
    assert load["manifest"]["supplier"] == "East Wood"
    assert load["volume_m3"] == pytest.approx(wood(1).volume_m3(length_m=6), rel=1e-3)
    run = [mill.log("running", n, "conveyor", diameter_mm=200 + 7.3 * n) for n in range(1, 7)]
    site.send([*run[4:], mill.face_end(run)])
    [load] = site.loads("running")
    assert (load["log_count"], load["estimated_log_count"]) == (6, 0)
    assert load["volume_m3"] == pytest.approx(sum(log.volume_m3 for log in run), rel=1e-3)
    assert not [each for each in site.sent if each.topic == Topic.DEAD_LETTERS]
