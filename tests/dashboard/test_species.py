"""The API behind the Species page, on crops of simulated wood."""

import json
from datetime import timedelta

import numpy as np
from tests.dashboard import mill
from tests.dashboard.species_loads import UNKNOWN, deliver, taught
from tests.species.woods import TAUGHT, crop
from tests.support.replica import wait_until

from millsight.app.species import background
from millsight.species.model import SpeciesModel


def name(dashboard, log_ids, species):
    body = {"log_ids": list(log_ids), "species": species}
    return dashboard.http.post("/api/species/names", json=body)


def test_the_command_learns_from_stored_manifests_and_names(dashboard, millsight, tmp_path):
    command = "train", "species", "--history", "--out", "m", "--data-dir"
    assert "there is no history" in millsight(*command, "nowhere", status=1).stderr
    for number in range(9):
        species = TAUGHT[number % 3]
        truth = deliver(dashboard, number, [species] * 4)
        if species == TAUGHT[2]:
            name(dashboard, truth, species).raise_for_status()
        else:
            dashboard.feed(mill.manifest(f"L{number}", f"S{number % 2}", species))
    millsight(*command, dashboard.stage.settings.data_dir)
    model, random = SpeciesModel.load(tmp_path / "m"), np.random.default_rng(99)
    for species in TAUGHT:
        assert model.identify([crop(random, species, 70)]).candidates[0].species == species


def test_training_reads_manifests_by_the_groups_now_in_force(dashboard, tmp_path):
    for number in range(9):
        species = TAUGHT[number % 3]
        deliver(dashboard, number, [species] * 4)
        declared = "best" if number == 0 else species
        dashboard.feed(mill.manifest(f"L{number}", f"S{number % 2}", declared))
    dashboard.live.path = tmp_path / "mill.toml"
    dashboard.live.edit(lambda *_: f'species_groups.best = ["{TAUGHT[0]}"]', lambda _: None)
    dashboard.trainer.train("Ada")
    wait_until(lambda: not dashboard.trainer.models().training, "a model")
    [model] = dashboard.trainer.models().models
    assert sorted(model.species) == sorted(TAUGHT)
    assert "best" not in str(model.warnings)


def test_a_fresh_process_groups_the_unknown_logs(dashboard, monkeypatch):
    monkeypatch.setattr(background, "START_METHOD", "spawn")
    truth = deliver(dashboard, 0, TAUGHT)
    [group] = dashboard.get("/api/species/groups").json()
    assert {log["log_id"] for log in group["logs"]} == set(truth)


def test_a_name_corrects_an_open_load_and_teaches_until_it_is_taken_back(dashboard):
    gate, belt = (
        deliver(dashboard, n, TAUGHT, kind) for n, kind in enumerate(("truck", "conveyor"))
    )
    first, second, third = gate
    loads = {each["kind"]: each["id"] for each in dashboard.get("/api/loads").json()["loads"]}

    def edit(kind, **change):
        dashboard.http.post(f"/api/loads/{loads[kind]}/edits", json=change).raise_for_status()

    assert name(dashboard, [first, *belt], "Red Oak").json()["corrected_count"] == 1
    assert "Red Oak" in dashboard.get(f"/api/loads/{loads['truck']}").text
    name(dashboard, [first], None).raise_for_status()
    assert taught(dashboard) == dict.fromkeys(belt, "Red Oak")
    edit("truck", action="set_species", log_id=first, species="ash")
    edit("truck", action="set_species", log_id=third, species="ash")
    edit("truck", action="remove", log_id=third)
    for action in ("discard_face", "restore_face"):
        edit("truck", action=action, face_id=mill.log("L0", 1).face_id)
    edit("truck", action="approve")
    outcome = name(dashboard, [second], "red_oak").json()
    assert (outcome["species"], outcome["corrected_count"]) == ("Red Oak", 0)
    name(dashboard, belt, None).raise_for_status()
    assert taught(dashboard) == {first: "ash", second: "Red Oak"}
    assert name(dashboard, ["no such log"], "oak").status_code == 404
    assert name(dashboard, [first], " ").status_code == 422


def test_a_fall_in_the_share_named_is_told_for_its_camera_alone(dashboard):
    def day(number, camera_id, named):
        place = {"at": mill.NOON + timedelta(number), "camera_id": camera_id, "species_model": "v1"}
        label = f"{camera_id}{number}"
        return [
            mill.log(label, n + 1, **place, **({} if n < named else UNKNOWN)) for n in range(50)
        ]

    dashboard.feed(*day(0, "a", 46), *day(0, "b", 46), *day(1, "a", 43), *day(1, "b", 50))
    dashboard.feed(*day(1, "b", 20), *mill.logs("no model", 50, **UNKNOWN))
    steady, fallen = dashboard.get("/api/species", day="2026-06-16").json()["cameras"]
    assert (steady["has_fallen"], fallen["has_fallen"]) == (False, True)
    assert fallen["days"]["2026-06-16"] == {"log_count": 50, "named_count": 20}
    assert "b names fewer logs" in dashboard.get("/species", day="2026-06-16").text


def test_the_command_learns_from_the_manifests_in_the_history(dashboard, millsight):
    for number in range(9):
        mix = [TAUGHT[number % 3], TAUGHT[(number + 1) % 3]]
        dashboard.feed(mill.manifest(f"L{number}", species=mix))
        deliver(dashboard, number, mix * 3, ("truck", "conveyor")[number % 2])
    options = ["--data-dir", dashboard.stage.settings.data_dir, "--out", "m", "--json"]
    summary = json.loads(millsight("train", "species", "--history", *options).stdout)
    assert (summary["species"], summary["groups"]) == (list(TAUGHT), 9)
    assert summary["first_right"] >= 0.95
