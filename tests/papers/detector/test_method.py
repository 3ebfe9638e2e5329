import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from tests.detector.labels.stacks import save_stacks

from millsight.detector.evaluation.matching import match, summarise
from millsight.detector.evaluation.patches import draw_patches
from millsight.detector.finder import Detector
from millsight.detector.labels import read_labels
from millsight.errors import InputError
from millsight.papers.detector import experiments, model, training
from millsight.vision.files import read_picture


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    return read_labels(save_stacks(tmp_path_factory.mktemp("stacks"), count=4))


@pytest.fixture(scope="module")
def model_file(pictures, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "paper.model"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "NEGATIVES", 400)
        training.train_paper_model(pictures[1:], path)
    return path


def test_the_flat_forest_votes_as_scikit_learn_does_and_holds_the_smaller_forests():
    random = np.random.default_rng(0)
    known, unknown = random.random((2, 300, 12), np.float32)
    is_end = known[:, :3].sum(axis=1) > 1.5
    forest = training.grow_forest(known, is_end, 16, seed=4, threads=1)
    for trees in (5, 16):
        expected = RandomForestClassifier(trees, random_state=4).fit(known, is_end)
        votes = replace(forest, roots=forest.roots[:trees]).vote(unknown)
        np.testing.assert_allclose(votes, expected.predict_proba(unknown)[:, 1], atol=1e-6)


def test_a_trained_model_finds_the_ends_of_another_stack(pictures, model_file):
    ends = Detector.load(model_file).detect(read_picture(pictures[0].path))
    assert summarise([match(pictures[0], ends.boxes, ends.scores)])["f1"] > 0.9


def test_tiles_do_not_change_what_is_found(pictures, model_file, monkeypatch):
    paper, picture = model.PaperModel.load(model_file), read_picture(pictures[0].path)
    boxes, _ = paper.find(picture, (48, 48))
    monkeypatch.setattr(model, "TILE_WINDOWS", 13)
    tiled, _ = paper.find(picture, (48, 48))
    assert len(boxes) > 3
    assert sorted(tiled.tolist()) == sorted(boxes.tolist())


@pytest.mark.parametrize(
    ("array", "value"), [("roots", 10**6), ("features", 1764), ("children", 0), ("children", 10**6)]
)
def test_trees_that_lead_nowhere_are_refused(model_file, tmp_path, array, value):
    paper = model.PaperModel.load(model_file)
    getattr(paper.forest, array)[0] = value
    paper.save(tmp_path / "damaged.model")
    with pytest.raises(InputError, match="its trees lead nowhere"):
        Detector.load(tmp_path / "damaged.model")


def test_the_command_repeats_both_experiments(millsight, tmp_path):
    save_stacks(tmp_path / "site", count=2)
    arguments = "site", "--method", "paper", "--folds", 2, "--sample", 80, "--out", "plots"
    output = millsight("evaluate", "detector", *arguments, "--json").stdout
    trials = [json.loads(line) for line in output.splitlines()]
    assert {t["descriptor"] for t in trials if t["published"]} == set(experiments.PUBLISHED)
    sizes = [t["trees"] for t in trials if t["descriptor"] == "HOG64-9"]
    assert sizes == [16, 32, 64, 128, 256, 512]
    assert min(trial["roc_area"] for trial in trials) > 0.9
    assert {plot.name for plot in (tmp_path / "plots").iterdir()} == {
        "descriptors.png",
        "trees.png",
    }


def test_too_few_scenes_for_the_folds_are_refused(pictures):
    patches = draw_patches(pictures, np.random.default_rng(0), 40, 40)
    with pytest.raises(InputError, match="5 folds need 5 scenes"):
        experiments.run_experiments(patches, 5, by_scene=True)
