import json

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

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


def test_awkward_files_give_the_same_logs_and_bad_ones_stop_nothing(millsight, stack, tmp_path):
    folder = tmp_path / "штабель 1"
    folder.mkdir()
    picture = Image.fromarray(stack.picture[..., ::-1])
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    picture.rotate(90, expand=True).save(folder / "IMG_1.JPG", exif=exif, quality=92)
    picture.convert("L").save(folder / "grey.bmp")
    picture.convert("CMYK").save(folder / "cmyk.jpg", quality=92)
    picture.convert("RGBA").save(folder / "alpha.webp", quality=92)
    (folder / "12-bit.tif").write_bytes(cv2.imencode(".tif", stack.picture.astype("u2") << 4)[1])
    whole = encode_jpeg(stack.picture)
    (folder / "half.jpg").write_bytes(whole[: len(whole) // 2] + b"\xff\xd9")
    for name in ("empty.png", "Thumbs.db", "._IMG_1.JPG"):
        (folder / name).touch()

    finished = millsight("inspect", folder, "missing.jpg", "--json", status=1)
    assert len(lines(finished)) == 5
    for result in lines(finished):
        assert all(log["diameter_mm"] is log["species"] is None for _, log in paired(result, stack))
    for cause in (
        "half.jpg: the JPEG picture is cut",
        "empty.png: the picture is empty",
        "missing",
    ):
        assert cause in finished.stderr
    assert "Thumbs" not in finished.stderr
    assert "._IMG" not in finished.stderr


def test_a_black_picture_is_a_fault_and_not_an_empty_stack(millsight, tmp_path):
    cv2.imwrite(str(tmp_path / "night.png"), np.zeros((300, 400, 3), np.uint8))
    finished = millsight("inspect", "night.png", "--json")
    assert [(result["fault"], result["logs"]) for result in lines(finished)] == [("black", [])]
    assert "camera fault" in finished.stderr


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
