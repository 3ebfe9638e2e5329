import json
import re

import cv2
import numpy as np
import pytest

from millsight.simulator.stacks import draw_stack
from millsight.vision.pictures import encode_jpeg


def lines(finished):
    return [json.loads(line) for line in finished.stdout.splitlines()]


def paired(result, scene):
    """Each true end with the reported end nearest to it."""
    assert len(result["logs"]) == len(scene.ends), result["source"]
    centres = np.array([(log["ellipse"]["x"], log["ellipse"]["y"]) for log in result["logs"]])
    for end in scene.ends:
        distances = np.linalg.norm(centres - end.centre, axis=1)
        assert distances.min() < 0.1 * end.diameter_px(), result["source"]
        yield end, result["logs"][distances.argmin()]


@pytest.mark.parametrize("scale", [("--mm-per-px", 2), ("--marker-mm", 180)])
def test_ends_are_measured_and_named(millsight, stack, stack_file, species_model, scale):
    options = "--species-model", species_model, "--contours", "--json"
    [result] = lines(millsight("inspect", stack_file, *scale, *options))
    assert (result["height"], result["width"]) == stack.picture.shape[:2]
    pairs = list(paired(result, stack))
    for end, log in pairs:
        true_px = end.diameter_px(under_bark=log["under_bark"])
        assert log["diameter_mm"] == pytest.approx(2 * true_px, rel=0.04)
        assert log["species"] in (end.species, None)
        area = cv2.contourArea(np.array(log["contour"], np.float32))
        assert area == pytest.approx(np.pi / 4 * true_px**2, rel=0.1)
    assert sum(log["species"] is not None for _, log in pairs) >= 10


def test_drawings_replace_neither_a_photograph_nor_each_other(millsight, tmp_path):
    photograph = encode_jpeg(draw_stack(2, 5).picture)
    files = [tmp_path / name for name in ("a/[b].jpg", "c/[b].jpg")]
    for file in files:
        file.parent.mkdir()
        file.write_bytes(photograph)
    assert "[b].jpg" in millsight("inspect", "a", "c", "--draw", "out", "--save-crops", "e").stdout
    millsight("inspect", files[0], "--draw", "a")
    millsight("inspect", "c", "--draw", "c/out")
    millsight("inspect", "c", "--draw", "c/out", status=2)
    drawn = [tmp_path / name for name in ("out/a/[b].jpg", "out/c/[b].jpg", "a/[b].jpg.drawn.jpg")]
    assert all(file.read_bytes() != photograph for file in drawn)
    assert all(file.read_bytes() == photograph for file in files)
    assert len(list((tmp_path / "e").iterdir())) == 10


@pytest.mark.parametrize(
    "options", ["--mm-per-px 0", "--mm-per-px nan", "--mm-per-px 1 --marker-mm 9", "--camera x"]
)
def test_wrong_usage_exits_2(millsight, stack_file, options):
    assert millsight("inspect", stack_file, *options.split(), status=2).stdout == ""


def test_a_doubt_is_in_the_table_the_json_and_the_drawing(millsight, stack, tmp_path):
    name = "a-long-name-from-the-weighbridge-camera-2026-03-02-0815.jpg"
    photo = tmp_path / "north-gate/march" / name
    photo.parent.mkdir(parents=True)
    photo.write_bytes(encode_jpeg(stack.picture[:, : stack.picture.shape[1] // 2]))
    table = millsight("inspect", photo.parent, "--draw", "out").stdout
    assert re.search(rf" {name} +\d+ +\d+ +\d+ to \d+ px, median \d+ +cut_off", table)
    assert f"{name}: The picture's edge cuts" in table
    [doubt] = lines(millsight("inspect", photo, "--json"))[0]["doubts"]
    assert doubt["code"] == "cut_off"
    left, top, _, bottom = map(int, doubt["box"])
    blue, green, red = cv2.imread(tmp_path / "out" / name)[(top + bottom) // 2, left]
    assert min(blue, red) > 200 > 130 > green
    assert lines(millsight("inspect", photo, "--json", "--fast"))[0]["doubts"] == []


def test_a_drawing_shows_the_region_and_the_line(millsight, stack_file, tmp_path):
    camera = "[cameras.belt]\nregion = [20, 30, 300, 200]\ndecision_line = [[150, 0], [150, 10]]"
    (tmp_path / "mill.toml").write_text(camera)
    millsight("inspect", stack_file, "--config", "mill.toml", "--camera", "belt", "--draw", "out")
    drawn = cv2.imread(tmp_path / "out/stack.jpg")
    for blue, _, red in (drawn[130, 320], drawn[300, 150]):
        assert blue > 200 > 80 > red
