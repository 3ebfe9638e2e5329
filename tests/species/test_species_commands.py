import json

import pytest
from tests.species.woods import TAUGHT, crops

from millsight.species.model import SpeciesModel
from millsight.vision.crops import save_crop
from millsight.vision.files import read_picture


def lines(finished):
    return [json.loads(line) for line in finished.stdout.splitlines()]


def test_training_names_what_it_leaves_out_and_still_writes_a_model(millsight, training_folder):
    (training_folder / "emberoak" / "cut.jpg").write_bytes(b"\xff\xd8\xff")
    save_crop(crops(0, 1)["frostfir"][0], training_folder / "frostfir", "only")
    finished = millsight("train", "species", "logs", "--out", "new/m", "--json", status=1)
    assert "cut.jpg" in finished.stderr
    assert "frostfir is left out: too few pictures (1)" in finished.stderr
    assert "Validating" in finished.stderr
    [summary] = lines(finished)
    assert summary["species"] == ["amberpine", "emberoak"]
    assert SpeciesModel.load(training_folder.parent / "new/m").profile.version == summary["version"]


def test_the_papers_method_makes_a_model_too(millsight, training_folder):
    options = ["--descriptor", "rgb", "--descriptor", "lbp-8-1", "--fuse-tiles", "median"]
    shown = millsight("train", "species", "logs", "--out", "m", "--method", "paper", *options)
    assert "first candidate right     100.0%" in shown.stdout
    model = SpeciesModel.load(training_folder.parent / "m")
    assert model.metadata.rules == ("sum", "median")
    for file in training_folder.glob("*/log0*"):
        assert model.identify([read_picture(file)]).candidates[0].species == file.parent.name


def test_one_photo_of_each_species_is_not_passed_off_as_validated(millsight, tmp_path):
    for name, views in crops(5, 8, ("amberpine", "emberoak"), 60).items():
        for number, view in enumerate(views):
            save_crop(view, tmp_path / "logs" / name, f"{name}-IMG_1-{number}")
    finished = millsight("train", "species", "logs", "--out", "m", "--json", status=1)
    [summary] = lines(finished)
    assert (summary["groups"], summary["named"], summary["names_right"]) == (2, None, None)
    assert "every picture of emberoak is from one photo" in finished.stderr


def test_loads_and_their_manifests_are_enough(millsight, tmp_path):
    rows, written = (
        ["Load,Species,Supplier"],
        dict(zip(TAUGHT, ("Spruce", "Oak", "Fir"), strict=True)),
    )
    for number in range(9):
        mix = [TAUGHT[number % 3], TAUGHT[(number + 1) % 3]]
        for name, views in crops(number, 3, mix, 60).items():
            spelling = "Picea" if (name, number) == (TAUGHT[0], 8) else written[name]
            rows.append(f"26/{number},{spelling},S{number % 2}")
            for at, view in enumerate(views):
                save_crop(view, tmp_path / "loads" / f"26%2F{number}", f"{name}{at}")
    save_crop(view, tmp_path / "loads" / "no-papers", "a")
    (tmp_path / "papers.csv").write_text("\n".join(rows))
    shown = millsight(
        "train", "species", "--loads", "loads", "--manifests", "papers.csv", "--out", "m"
    )
    assert "in 9 held-out groups" in shown.stdout
    assert "With whole suppliers held out" in shown.stdout
    assert "no declared species, and are not used: no-papers" in shown.stderr
    model = SpeciesModel.load(tmp_path / "m")
    for name, views in crops(99, 3, size_px=60).items():
        assert {model.identify([v]).candidates[0].species for v in views} == {written[name]}


def test_identify_goes_on_past_a_broken_file(millsight, model_file, tmp_path):
    save_crop(crops(1, 1, ["emberoak"], 95)["emberoak"][0], tmp_path / "views", "a")
    save_crop(crops(1, 1, ["emberoak"], 40)["emberoak"][0], tmp_path / "views", "c")
    (tmp_path / "views" / "b.png").write_bytes(b"")
    finished = millsight("identify", "views", "--model", model_file, "--json", status=1)
    named, small = lines(finished)
    assert "b.png" in finished.stderr
    assert (named["species"], named["reason"]) == ("emberoak", None)
    assert (small["species"], small["reason"][:9]) == (None, "too small")
    assert set(small["candidates"][0]) == {"species", "probability"}
    together = millsight("identify", "views", "--model", model_file, "--one-log", status=1)
    assert together.stdout.startswith("views: emberoak (")


def test_evaluate_prints_the_papers_tables_and_draws(millsight, training_folder):
    for name, views in crops(6, 4, ("amberpine", "emberoak"), 60).items():
        for number, view in enumerate(views):
            save_crop(view, training_folder.parent / "fresh" / name.upper(), str(number))
    options = ["--descriptor", "rgb", "--descriptor", "lpq", "--tiles", "4", "--tiles", "9"]
    rows = lines(millsight("evaluate", "species", "logs", "--test", "fresh", "--json", *options))
    tables = {row["table"]: row for row in reversed(rows)}
    assert tables["split"] == {"table": "split", "training": 10, "validation": 6, "test": 8}
    assert tables["descriptors"]["tiled"] == tables["best_sets_tiled"]["test"] == 1
    assert {"1", "4", "9"} < set(tables["tile_counts"])
    assert {"sum", "max", "min", "mean", "median"} < set(tables["rules"])
    assert (rows[-1]["method"], rows[-1]["first_right"]) == ("default", 1)
    plots = {file.name for file in (training_folder.parent / "species-evaluation").iterdir()}
    assert {"calibration.png", "confusion-default.png"} < plots


def test_the_real_pictures(millsight, photographs, tmp_path):
    """Three species stand in for the 21 of `benchmarks.species_accuracy`."""
    for split in ("train", "test"):
        (tmp_path / "wood" / split).mkdir(parents=True)
        for name in ("intsia_spp", "taiwania_flousiana", "xylia_dolabriformis"):
            (tmp_path / "wood" / split / name).symlink_to(photographs / "end-grain" / split / name)
    millsight("train", "species", "wood/train", "--out", "m")
    total = lines(millsight("evaluate", "species", "wood", "--model", "m", "--json"))[-1]
    assert total["first_right"] >= 0.95
    assert total["named"] >= 0.8
    assert total["names_right"] >= 0.98


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--tiles", "5", "a square"),
        ("--descriptor", "hog", "choose from"),
        ("--out", ".", "cannot"),
    ],
)
def test_wrong_options_exit_2(millsight, option, value, cause):
    assert cause in millsight("train", "species", ".", "--out", "m", option, value, status=2).stderr
