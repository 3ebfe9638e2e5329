import json
from pathlib import Path

import numpy as np
import pytest
from tests.detector.labels.stacks import save_stacks

from millsight.detector.boxes import overlaps
from millsight.detector.evaluation.curves import Curve
from millsight.detector.evaluation.matching import match, summarise
from millsight.detector.evaluation.patches import draw_patches
from millsight.detector.evaluation.scoring import FALSE, MISSED
from millsight.detector.labels.labelled import Label, LabelledPicture
from millsight.errors import InputError
from millsight.vision.files import read_picture

WHOLE = [(10, 10, 40, 40), (60, 10, 40, 40), (110, 10, 40, 40)]
CUT, TINY = (0, 100, 30, 40), (100, 100, 10, 10)


def labelled(boxes, complete=True):
    return LabelledPicture(Path("a.jpg"), 300, 200, [Label("log", b) for b in boxes], complete, "a")


def judge(picture, found):
    boxes = np.array(found, np.float32).reshape(-1, 4)
    return match(picture, boxes, np.linspace(1, 0.5, len(boxes), dtype=np.float32))


def test_each_label_is_matched_once_and_cut_or_tiny_ends_count_neither_way():
    found = [(8, 8, 44, 44), WHOLE[0], (58, 8, 44, 44), (200, 90, 30, 30), CUT, (250, 9, 8, 8)]
    assert summarise([judge(labelled([*WHOLE, CUT, TINY]), found)]) == {
        "pictures": 1,
        "ends": 3,
        "missed": 1,
        "false": 2,
        "precision": 0.5,
        "recall": 0.6667,
        "f1": 0.5714,
        "count_error": 0.3333,
        "diameter_error": 0.1,
        "diameter_bias": 0.1,
    }


def test_incomplete_labels_give_recall_but_no_precision():
    figures = summarise([judge(labelled(WHOLE[:2], complete=False), WHOLE[1:])])
    assert [figures[name] for name in ("recall", "false", "precision", "f1")] == [
        0.5,
        0,
        None,
        None,
    ]


def test_pictures_without_logs_count_false_ends():
    figures = summarise([judge(labelled([]), WHOLE), judge(labelled([]), [])])
    assert (figures["false"], figures["recall"]) == (3, None)


def test_background_patches_keep_off_the_ends_and_off_incomplete_pictures():
    pictures = [labelled(WHOLE), labelled(WHOLE, complete=False)]
    complete, incomplete = draw_patches(pictures, np.random.default_rng(0), None, 500)
    background = complete.boxes[~complete.is_end]
    assert (len(background), incomplete.is_end.tolist()) == (500, [True] * 3)
    assert 0.2 < overlaps(background, pictures[0].boxes).max() < 0.3
    with pytest.raises(InputError, match="complete labels"):
        draw_patches(pictures[1:], np.random.default_rng(0), None, 500)


def test_recall_is_read_at_one_false_positive_in_a_thousand():
    scores = np.array([9, 7, 5, 1, 8, 5, *[0] * 998], np.float32)
    # The end that ties with the second false positive cannot be had without it.
    assert Curve.of(scores, np.arange(len(scores)) < 4).quoted_recall == 0.5


def test_the_command_scores_the_shipped_model_and_draws_its_mistakes(millsight, tmp_path):
    for site in ("north", "south"):
        save_stacks(tmp_path / site / "site/test", count=2)
        labels = tmp_path / site / "site/test/0.txt"
        labels.write_text("\n".join(["0 0.8 0.1 0.1 0.12", *labels.read_text().splitlines()[1:]]))
    output = millsight("evaluate", "detector", "north/site", "south/site", "--out", "o", "--json")
    figures = json.loads(output.stdout.splitlines()[0])
    assert [figures[name] for name in ("split", "ends", "missed", "false")] == ["test", 24, 1, 1]
    drawing, _ = (tmp_path / "o").glob("*/site/test/*")
    drawn = read_picture(drawing).astype(int)
    drawn[:60, :110] = 0  # The legend has every colour.
    for colour in (FALSE, MISSED):
        assert (np.abs(drawn - colour).max(axis=2) < 40).sum() > 100
