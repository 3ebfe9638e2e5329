import json

import cv2
import numpy as np
import pytest

from millsight.detector.boxes import centres, overlaps
from millsight.detector.finder import Detector
from millsight.detector.labels import read_labels
from millsight.detector.model import SHIPPED_MODEL, DetectorModel
from millsight.detector.networks.network import COARSE
from millsight.detector.second_look.runtime import MAP_FILE, load_network
from millsight.detector.training.backpropagation import activations, gradients
from millsight.detector.training.distillation import soft_labels
from millsight.detector.training.optimiser import untrained_network
from millsight.detector.training.scenes import TrainingScene
from millsight.detector.training.trainer import Trainer
from millsight.simulator.stacks import draw_stack


def write_yolo(folder, seeds):
    folder.mkdir(parents=True)
    for seed in seeds:
        scene = draw_stack(seed, 25, (30, 60))
        boxes, size = scene.log_ends().boxes, scene.picture.shape[1::-1]
        cv2.imwrite(folder / f"{seed}.jpg", scene.picture)
        rows = np.c_[np.zeros(len(boxes)), centres(boxes) / size, boxes[:, 2:] / size]
        np.savetxt(folder / f"{seed}.txt", rows, "%g")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    write_yolo(folder / "train", (1, 2, 3))
    write_yolo(folder / "test", (4,))
    return folder


def recall(model):
    scene = draw_stack(9, 25, (30, 60))
    iou = overlaps(scene.log_ends().boxes, Detector(model).detect(scene.picture).boxes)
    return (iou.max(axis=1, initial=0) > 0.5).mean()


def test_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    network = untrained_network(rng, COARSE)
    patches = rng.integers(256, size=(30, 24, 24, 3), dtype="u1")
    targets = np.c_[np.ones(30), np.full((30, 4), np.nan)].astype("f4")
    slopes, _ = gradients(network, patches, targets, box_weight=1)
    for parameter, slope in zip(network.weights + network.biases, slopes, strict=True):
        step, losses = 1e-3 * slope / np.linalg.norm(slope), []
        for change in (step, -2 * step, step):
            parameter += change
            losses.append(
                np.logaddexp(0, -activations(network, patches)[-1][:, 0].astype("f8")).sum()
            )
        assert (losses[0] - losses[1]) / 2e-3 == pytest.approx(np.linalg.norm(slope), rel=0.03)


@pytest.mark.parametrize("scale", [0.2, 0.5, 1.3])
def test_boxes_follow_their_ends_through_a_warp(scale):
    picture = np.zeros((400, 400, 3), "u1")
    cv2.ellipse(picture, (200, 150), (80, 50), 0, 0, 360, (255, 255, 255), cv2.FILLED)
    matrix = np.c_[cv2.getRotationMatrix2D((0, 0), 30, scale)[:, :2], (0, 100)]
    scene = TrainingScene(picture, np.array([[120, 100, 161, 101]], "f4")).warped(matrix, 500, 400)
    drawn = cv2.boundingRect((scene.picture[..., 0] > 127).astype("u1"))
    np.testing.assert_allclose(scene.ends[0], drawn, atol=1.5)


def test_a_model_trained_from_scratch_finds_ends(site):
    assert recall(Trainer(read_labels(site / "train"), effort=0.01).from_scratch()) > 0.9


def test_adapting_is_seeded_and_leaves_test_pictures_out(millsight, site, tmp_path):
    for threads in (1, 2):
        options = "--out", f"{threads}.model", "--effort", 0.01, "--threads", threads, "--json"
        summary = json.loads(millsight("train", "detector", site, *options).stdout)
    assert (summary["pictures"], summary["ends"], summary["left_out"]) == (3, 75, 1)
    assert (tmp_path / "1.model").read_bytes() == (tmp_path / "2.model").read_bytes()
    adapted, shipped = DetectorModel.load(tmp_path / "1.model"), DetectorModel.load(SHIPPED_MODEL)
    assert not np.array_equal(adapted.fine.weights[0], shipped.fine.weights[0])
    assert recall(adapted) == 1


def test_soft_labels_excuse_a_drawn_end_that_cannot_be_seen_but_not_a_persons_label():
    stack = draw_stack(1, 6, (40, 60))
    boxes = stack.log_ends().boxes
    x, y, width, height = boxes[0].astype(int)
    stack.picture[y : y + height, x : x + width] = 20
    drawn, photographed = (
        soft_labels(load_network(MAP_FILE), scene)
        for scene in (
            TrainingScene(stack.picture, boxes, exact=True),
            TrainingScene(stack.picture, boxes[:-1], ignored=boxes[-1:]),
        )
    )
    assert 0.5 <= drawn[0] < 0.75 < drawn[1:].min()
    assert np.isnan(photographed[:-1]).all()
    assert photographed[-1] == pytest.approx(2 * drawn[-1] - 1)


def test_distilling_changes_the_networks_and_keeps_what_they_knew(site):
    shipped = DetectorModel.load(SHIPPED_MODEL)
    taught = Trainer(read_labels(site / "train"), effort=0.01).distil(shipped)
    assert not np.array_equal(taught.fine.weights[0], shipped.fine.weights[0])
    assert recall(taught) == 1


def test_labels_with_no_usable_end_are_refused(millsight, tmp_path):
    write_yolo(tmp_path / "site", (1,))
    (tmp_path / "site/1.txt").write_text("0 0.5 0.5 0.01 0.01\n")
    refusal = millsight("train", "detector", "site", "--out", "model", status=1)
    assert "nothing to learn from" in refusal.stderr
    assert not (tmp_path / "model").exists()
