import shutil

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.species.woods import crops

from millsight.errors import InputError
from millsight.species.training import train, train_species
from millsight.species.training.examples import Example, Job, find_examples
from millsight.species.training.fitting import DefaultMethod
from millsight.species.training.groups import split_groups
from millsight.species.training.samples import describe_labelled
from millsight.vision.crops import save_crop


def speckle(seed, sigma=1.5, side=200):
    noise = np.random.default_rng(seed).normal(size=(side, side))
    smooth = cv2.GaussianBlur(noise, (0, 0), sigma)
    return (smooth[..., None] / smooth.std() * 25 + (90, 130, 170)).clip(20, 255).astype(np.uint8)


def numbered(groups):
    return [groups.index(group) for group in groups]


def groups_of(examples, job=None):
    recipe = DefaultMethod().recipes(150)[0]
    return numbered(describe_labelled(examples, recipe, 0, job or Job()).groups.tolist())


def test_near_duplicates_views_and_batches_stay_together():
    piece = speckle(0)
    burst = [piece[:150, :150], np.rot90(piece[20:170, 30:180]), speckle(1, side=150)]
    examples = [Example("oak", np.ascontiguousarray(picture)) for picture in burst]
    for species, key in (("ash", "log"), ("elm", "batch")):
        examples += [
            Example(species, speckle(n + 2, side=150), **{key: "aab"[n]}) for n in range(3)
        ]
    examples += [Example("fir", speckle(n + 9, side=150), batch="only") for n in range(3)]
    assert groups_of(examples) == [0, 0, 2, 3, 3, 5, 6, 6, 8, 9, 10, 11]


def test_copies_do_not_flatter_the_validation_figure():
    """The two "species" are one texture: only remembering a picture could beat chance."""
    views = {
        name: [np.rot90(speckle(first + n, side=100), turn) for n in range(10) for turn in range(3)]
        for name, first in (("oak", 0), ("ash", 100))
    }
    examples, problems = [Example(name, view) for name in views for view in views[name]], []
    figures = train(examples, DefaultMethod(), Job(on_problem=problems.append)).metadata.figures
    assert figures.groups == 20
    assert figures.first_right < 0.8
    assert figures.named < 0.2
    assert "of little use" in problems[0]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 6)), min_size=1), st.integers(2, 8))
def test_dealing_keeps_groups_whole_and_spreads_each_species(pictures, folds):
    labels, pieces = np.array(pictures).T
    groups = labels * 10 + pieces
    parts = split_groups(labels, groups, [1] * folds)
    assert all(len(set(parts[groups == group])) == 1 for group in groups)
    for own in (labels == label for label in labels):
        assert len(set(parts[own])) == min(folds, len(set(groups[own])))


def test_uneven_classes_of_mixed_sizes():
    def view(seed, sigma):
        return cv2.resize(speckle(seed, sigma), (100 + seed % 3 * 40,) * 2)

    views = {
        "fine": [view(n, 1.5) for n in range(30)],
        "coarse": [view(n, 4) for n in range(50, 56)],
    }
    model = train_species(views)
    assert model.profile.crop_size_range_px == (100, 180)
    for name, sigma in (("fine", 1.5), ("coarse", 4)):
        assert all(
            model.identify([view(n, sigma)]).candidates[0].species == name for n in range(90, 96)
        )


def test_the_same_pictures_give_the_same_model_on_any_number_of_threads():
    views = crops(3, 5, size_px=50)
    assert train_species(views).profile == train_species(views, threads=3).profile


def test_large_pictures_are_tried_at_several_scales_in_25_tiles():
    recipes = DefaultMethod().recipes((3264 * 2448) ** 0.5)
    assert [(recipe.reduction, recipe.grid) for recipe in recipes] == [(8, 5), (4, 5)]


@pytest.mark.parametrize(
    ("keep", "advice"),
    [
        ({"amberpine": 8}, "only one species, amberpine: add a folder"),
        ({"amberpine": 8, "emberoak": 2}, "too few pictures .* at least 3 each"),
        ({"amberpine": 4, "emberoak": 4}, "10 in all"),
        ({}, "put each species' pictures in a folder of its own"),
    ],
)
def test_a_folder_that_cannot_be_learned_from_says_what_to_do(training_folder, keep, advice):
    for inner in training_folder.iterdir():
        for file in sorted(inner.iterdir())[keep.get(inner.name, 0) :]:
            file.unlink()
    with pytest.raises(InputError, match=advice):
        train(find_examples(training_folder, Job()), DefaultMethod(), Job())


def test_a_folder_as_people_keep_it(training_folder):
    view = crops(0, 1)["amberpine"][0]
    for folder in ("Red Oak/march", "red_oak/april", ".trash"):
        for number in (1, 2):
            save_crop(np.rot90(view, number), training_folder / folder, "log", number)
    (training_folder / "amberpine" / "Thumbs.db").write_bytes(b"junk")
    (training_folder / "beech").mkdir()
    shutil.copy(next(training_folder.glob("amberpine/*.jpg")), training_folder)
    advice = []
    examples = find_examples(training_folder, Job(on_advice=advice.append))
    oaks = [example for example in examples if example.species == "Red Oak"]
    assert (len(examples), len(oaks), len({oak.log for oak in oaks})) == (20, 4, 2)
    assert {oak.batch for oak in oaks} == {"march", "april"}
    assert "holds no pictures" in advice[0]
    assert "in no species' folder" in advice[1]


def test_the_parts_of_a_data_set_are_not_taken_for_species(training_folder):
    (training_folder / "amberpine").rename(training_folder / "Train")
    (training_folder / "emberoak").rename(training_folder / "test")
    with pytest.raises(InputError, match="Train is a part of a data set"):
        find_examples(training_folder, Job())


def test_only_a_model_of_close_ups_makes_allowance_for_crops(model):
    views = {
        name: [speckle(first + n, sigma, 64) for n in range(12)]
        for name, first, sigma in (("fine", 0, 1.2), ("middling", 20, 1.3), ("coarse", 40, 1.4))
    }
    examples = [Example(name, view) for name in views for view in views[name]]
    assert train(examples, DefaultMethod(), Job()).metadata.limits.crop_allowance > 0
    assert model.metadata.limits.crop_allowance == 0
