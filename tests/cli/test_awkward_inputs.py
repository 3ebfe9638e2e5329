"""The same awkward files through each way in: the command line, the stream and the upload."""

import json
import re

import httpx
import pytest
from tests.cli import awkward
from tests.support.replica import Replica, wait_until


@pytest.fixture(scope="module")
def cases():
    return awkward.cases()


@pytest.fixture
def folders(cases, tmp_path):
    """One for each file, with the litter that Windows and macOS leave beside it."""
    for name, case in cases.items():
        folder = tmp_path / "фото 1" / name.partition(".")[0]
        folder.mkdir(parents=True)
        (folder / name).write_bytes(case.content)
        for litter in ("Thumbs.db", f"._{name}"):
            (folder / litter).write_text("no picture")
    return sorted(tmp_path.glob("фото 1/*"))


@pytest.fixture
def server(tmp_path):
    mill = Replica(tmp_path / "run.log", "run")
    try:
        wait_until(mill.is_healthy, "millsight to start")
        with httpx.Client(base_url=mill.url, timeout=600, trust_env=False) as client:
            yield client
    finally:
        mill.end()


def assert_logs(name, case, logs):
    assert len(logs) == case.log_count, name
    if case.diameters_mm:
        diameters_mm = sorted(log["diameter_mm"] for log in logs)
        assert diameters_mm == pytest.approx(case.diameters_mm, rel=0.03), name


def assert_refusals(cases, errors):
    for name, case in cases.items():
        assert not case.refusal or re.search(f"{name}.*{case.refusal}", errors), name
    assert "Thumbs" not in errors
    assert "._" not in errors


def test_the_command_line(millsight, cases, folders):
    marker = "--marker-mm", awkward.MARKER_MM
    finished = millsight("inspect", folders[0].parent, *marker, "--json", status=1)
    lines = map(json.loads, finished.stdout.splitlines())
    results = {line["source"].rpartition("/")[2]: line for line in lines}
    assert set(results) == {name for name, case in cases.items() if not case.refusal}
    for name, result in results.items():
        assert result["fault"] == cases[name].fault, name
        if not result["fault"]:
            assert_logs(name, cases[name], result["logs"])
    assert results["IMG_1.JPG"]["width"] == results["grey.bmp"]["width"]
    assert_refusals(cases, finished.stderr)


def test_the_stream(millsight, cases, folders, tmp_path):
    photos, log_count = awkward.overlapping_photos()
    (tmp_path / "walk").mkdir()
    for number, photo in enumerate(photos):
        (tmp_path / f"walk/{number}.jpg").write_bytes(photo)
    camera = f"[cameras.aslant]\ncalibration.marker_mm = {awkward.MARKER_MM}"
    (tmp_path / "mill.toml").write_text(camera)
    options = "--config", "mill.toml", "--kind", "truck", "--once", "--json"
    finished = millsight("run", *folders, "walk", *options, status=1)
    events = list(map(json.loads, finished.stdout.splitlines()))

    def seen_by(camera_id, kind):
        return [e for e in events if (e["type"], e.get("camera_id")) == (kind, camera_id)]

    for name, case in cases.items():
        camera_id = name.partition(".")[0]
        faults = [frame["fault"] for frame in seen_by(camera_id, "frame")]
        assert faults == ([] if case.refusal else [case.fault]), name
        assert_logs(name, case, seen_by(camera_id, "log"))
    assert len(seen_by("walk", "log")) == log_count
    assert_refusals(cases, finished.stderr)


def test_the_upload(server, cases):
    def send(load_id, *photos):
        """Most cases show one stack, and without a label each they would be one load."""
        files = [("photo", ("photo", photo)) for photo in photos]
        form = {"load_id": load_id, "marker_mm": awkward.MARKER_MM}
        return server.post("/api/photos", files=files, data=form)

    def outcome_of(answer):
        def ask():
            return server.get("/api/photos", params=answer.json()).json()

        wait_until(lambda: ask()["state"] not in ("waiting", "adding_up"), "the outcome")
        return ask()

    def ends_of(outcome):
        load = f"/api/loads/{outcome['event_id']}"
        # A load and its logs reach the history on different topics.
        wait_until(lambda: server.get(load).json()["editable"], "the logs")
        return server.get(load).json()["ends"]

    answers = {name: send(name, case.content) for name, case in cases.items()}
    photos, log_count = awkward.overlapping_photos()
    assert len(ends_of(outcome_of(send("walk", *photos)))) == log_count
    for name, case in cases.items():
        if case.refusal:
            assert case.refusal in answers[name].json()["detail"], name
            continue
        outcome = outcome_of(answers[name])
        assert outcome["fault"] == case.fault, name
        assert_logs(name, case, [] if case.fault else ends_of(outcome))
