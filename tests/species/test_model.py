import io
import json
import zipfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.species.woods import STRANGER, TAUGHT, crops

from millsight.errors import InputError
from millsight.species.model import SpeciesModel
from millsight.species.rejection import Rejection
from millsight.species.storage import write_model
from millsight.vision.crops import encode_crop
from millsight.vision.files import read_picture
from millsight.vision.pictures import decode_picture

FRESH = crops(1, 15)
OAK = FRESH["emberoak"]


def test_fresh_logs_are_named_and_never_wrongly(model):
    answers = [(model.identify([view]), name) for name in TAUGHT for view in FRESH[name]]
    assert all(answer.species in (name, None) for answer, name in answers)
    assert np.mean([answer.species == name for answer, name in answers]) >= 0.85


def test_candidates_come_best_first_even_when_unknown(model):
    answer = model.identify([cv2.resize(OAK[0], (40, 40), interpolation=cv2.INTER_AREA)])
    shares = [candidate.probability for candidate in answer.candidates]
    assert (answer.species, answer.confidence, answer.rejection) == (
        None,
        None,
        Rejection.TOO_SMALL,
    )
    assert answer.reason.startswith("too small: 40 px, and the model learned from 8")
    assert shares == sorted(shares, reverse=True)
    assert sum(shares) == pytest.approx(1, abs=1e-4)


def test_a_species_never_trained_on_is_unknown(model):
    answers = [model.identify([view]) for view in crops(2, 20, [STRANGER])[STRANGER]]
    assert np.mean([answer.species is None for answer in answers]) >= 0.9


@pytest.mark.parametrize(
    ("spoil", "rejections"),
    [
        (lambda view: cv2.resize(view, (300, 300)), {Rejection.TOO_LARGE}),
        (lambda view: cv2.GaussianBlur(view, (0, 0), 2), {Rejection.BLURRED}),
        (lambda view: view[..., ::-1], {Rejection.OTHER_CAMERA, Rejection.NOT_WOOD}),
        (
            lambda view: np.random.default_rng(0).integers(60, 160, (96, 96, 1), "u1").repeat(3, 2),
            {Rejection.NOT_WOOD},
        ),
    ],
)
def test_each_doubt_has_its_reason(model, spoil, rejections):
    assert {model.identify([spoil(view)]).rejection for view in OAK[:5]} <= rejections


@pytest.mark.parametrize(
    "light",
    [
        0.6,
        (0.85, 1, 1.1),
        (1.15, 1, 0.85),
        lambda x: np.where(x > 0.5, 0.55, 1),
        lambda x: 1 - x / 2,
    ],
)
def test_logs_are_still_named_in_another_light(model, light):
    def relit(view):
        gains = light(np.linspace(0, 1, view.shape[1])[:, None]) if callable(light) else light
        return (view * np.array(gains)).clip(0, 255).astype(np.uint8)

    answers = [(model.identify([relit(view)]), name) for name in TAUGHT for view in FRESH[name]]
    assert all(answer.species in (name, None) for answer, name in answers)
    assert np.mean([answer.species == name for answer, name in answers]) >= 0.8


def test_a_near_tie_is_too_close_to_call(model):
    limits = model.metadata.limits.model_copy(update={"steepness": 0.5})
    unsure = replace(model, metadata=model.metadata.model_copy(update={"limits": limits}))
    view = next(view for view in OAK if model.identify([view]).species)
    assert unsure.identify([view]).reason.startswith("too close to call: emberoak or ")


def test_views_fuse_and_unusable_ones_are_passed_over(model):
    view = next(view for view in OAK if model.identify([view]).species)
    sharp = [view, np.rot90(view), decode_picture(encode_crop(view))]
    spoilt = [cv2.GaussianBlur(view, (0, 0), 3), view[::3, ::3]]
    assert model.identify(sharp).species == "emberoak"
    assert model.identify(spoilt + sharp) == model.identify(sharp)


def test_views_of_two_species_get_no_name(model):
    assert model.identify([OAK[0], FRESH["frostfir"][0]]).species is None


@given(st.integers(1, 130), st.integers(1, 130), st.floats(0, 1), st.sampled_from([1, 12, 256]))
def test_any_picture_that_is_not_wood_is_unknown(model, height, width, lit_share, levels):
    random = np.random.default_rng(height)
    picture = random.integers(0, levels, (height, width, 3), np.uint8)
    picture[np.add.outer(range(height), range(width)) > lit_share * (height + width)] = 0
    assert model.identify([picture]).species is None


def test_the_profile_counts_each_picture_once(model):
    profile = model.profile
    assert profile.species == list(TAUGHT)
    assert np.sum(profile.confusion, axis=1).tolist() == [24] * 3
    assert np.sum(profile.stranger_answers, axis=1).tolist() == [24] * 3
    assert np.trace(profile.stranger_answers) == 0
    assert np.trace(profile.confusion) / 72 == pytest.approx(model.metadata.figures.named)


def test_a_saved_model_answers_the_same(model, model_file):
    assert SpeciesModel.load(model_file).identify(OAK[:2]) == model.identify(OAK[:2])


@pytest.mark.parametrize("part", ["centre", "points", "labels", "negatives"])
def test_a_model_whose_parts_do_not_fit_is_refused(model, tmp_path, part):
    embedding = model.classifier.embedding
    broken = replace(
        model.classifier, embedding=replace(embedding, **{part: getattr(embedding, part)[:0]})
    )
    write_model(tmp_path / "broken", model.metadata, broken)
    with pytest.raises(InputError, match="damaged"):
        SpeciesModel.load(tmp_path / "broken")


def places_in(content):
    """Every (container, key) of a JSON value."""
    for key, inner in content.items() if isinstance(content, dict) else enumerate(content):
        yield content, key
        if isinstance(inner, dict | list):
            yield from places_in(inner)


ARRAY_DAMAGE = [
    lambda array: array[1:],
    lambda array: array[..., :0],
    lambda array: array.astype(np.float64),
    lambda array: array[None],
    lambda array: -array,
    lambda array: array + np.float32("inf"),
]


@given(st.data())
def test_a_damaged_model_is_refused_or_still_answers_soundly(model_file, data):
    with zipfile.ZipFile(model_file) as file:
        members = {name: file.read(name) for name in file.namelist()}
    if data.draw(st.booleans()):
        description = json.loads(members["millsight.json"])
        container, key = data.draw(st.sampled_from(list(places_in(description))))
        container[key] = data.draw(st.sampled_from([None, -1, 0, 1, 10**6, 0.001, "x", [], [1]]))
        members["millsight.json"] = json.dumps(description)
    else:
        name, damaged = data.draw(st.sampled_from(list(members)[1:])), io.BytesIO()
        np.save(
            damaged, data.draw(st.sampled_from(ARRAY_DAMAGE))(np.load(io.BytesIO(members[name])))
        )
        members[name] = damaged.getvalue()
    path = model_file.with_name("damaged")
    with zipfile.ZipFile(path, "w") as file:
        for name, content in members.items():
            file.writestr(name, content)

    with suppress(InputError):
        loaded = SpeciesModel.load(path)
        candidates = loaded.identify(OAK[:1]).candidates
        assert sum(each.probability for each in candidates) == pytest.approx(1, abs=1e-4)
        assert np.shape(loaded.profile.confusion) == (3, 4)
        assert np.min(loaded.profile.confusion) >= 0


@pytest.mark.parametrize("method", ["default", "paper"])
def test_a_model_of_the_first_release_answers_as_it_did(method):
    """That release trained these on simulated crops, and gave the answers."""
    folder = Path(__file__).with_name("first_release")
    released = SpeciesModel.load(folder / f"{method}.model")
    answers = json.loads((folder / "answers.json").read_text())[method]
    for name, (species, probability) in answers.items():
        answer = released.identify([read_picture(folder / name)])
        assert answer.species == species
        assert answer.candidates[0].probability == pytest.approx(probability, abs=0.002)
