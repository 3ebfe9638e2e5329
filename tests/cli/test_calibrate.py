import json
import re
import tomllib
from shlex import split

import cv2
import numpy as np
import pytest
from PIL import Image

from millsight.config.loading import load_settings
from millsight.errors import InputError
from millsight.simulator.stacks import draw_stack
from millsight.vision.calibration import describe_ends, find_plane
from millsight.vision.calibration.chessboard import fit_lens
from millsight.vision.calibration.markers import find_markers
from millsight.vision.calibration.plane import straighten
from millsight.vision.calibration.printing import write_markers
from millsight.vision.files import read_picture

SIZE = (800, 600)
CAMERA = np.array([[700, 0, 405], [0, 700, 295], [0, 0, 1.0]])
DISTORTION = np.array([-0.25, 0.07, 0, 0, 0])
PIXELS = np.stack(np.meshgrid(*map(np.arange, SIZE)), axis=-1).astype(np.float64)


def test_markers_seen_once_calibrate_a_camera_for_good(millsight, tmp_path):
    stack = draw_stack(2, 25, marker_px=60)
    seen = stack.tilted(25)
    cv2.imwrite(tmp_path / "gate.png", seen.picture)
    config = tmp_path / "mill.toml"
    config.write_text('# North gate\n[cameras."gate 1"]\nkind = "truck"\nmm_per_px = 9\n')
    config.chmod(0o600)
    options = ["--marker-mm", 150, "--config", config, "--json"]
    result = json.loads(millsight("calibrate", "markers", "gate.png", *options).stdout)

    camera = load_settings(config).cameras["gate 1"]
    plane = find_plane(np.zeros_like(seen.picture), camera.mm_per_px, camera.calibration)
    found_mm = [end.diameter_mm for end in describe_ends(seen.log_ends(), plane)]
    assert found_mm == pytest.approx([2.5 * end.diameter_px() for end in stack.ends], rel=0.005)
    assert config.read_text().startswith("# North gate\n")
    assert (camera.kind, config.stat().st_mode & 0o777) == ("truck", 0o600)
    assert read_picture(tmp_path / result["check_picture"]).shape[1] == seen.picture.shape[1]


def test_a_stick_prints_settings_and_bad_points_write_nothing(millsight, tmp_path):
    cv2.imwrite(tmp_path / "a.png", np.zeros((300, 400, 3), np.uint8))
    printed = millsight(*split("calibrate stick a.png --from 0,0 --to 300,0 --length 3ft")).stdout
    assert tomllib.loads(printed)["cameras"]["camera"]["calibration"]["stick"]["length_mm"] == 914.4
    crossed = [f"--point={p}" for p in ("0,0=0,0", "99,0=9,0", "99,99=0,9", "0,99=9,9")]
    finished = millsight("calibrate", "points", "a.png", *crossed, "--config", "m.toml", status=1)
    assert "fix no plane" in finished.stderr
    assert not (tmp_path / "m.toml").exists()


def test_among_several_cameras_one_must_be_named(millsight, tmp_path):
    (tmp_path / "m.toml").write_text("[cameras.belt]\n[cameras.gate]\n")
    command = "calibrate stick a.png --from 0,0 --to 300,0 --length 1m --config m.toml"
    assert "--camera this is: belt, gate" in millsight(*split(command), status=2).stderr


def photograph_boards(folder):
    board = np.pad(
        np.kron(np.indices((7, 10)).sum(axis=0) % 2, np.ones((40, 40))), 40, constant_values=1
    )
    board = cv2.GaussianBlur(40 + 180 * board, (0, 0), 1).astype(np.uint8)
    until = (cv2.TERM_CRITERIA_COUNT, 20, 0)
    rays = cv2.undistortPoints(PIXELS.reshape(-1, 1, 2), CAMERA, DISTORTION, criteria=until)
    random = np.random.default_rng(0)
    for number, (x, y) in enumerate(np.ndindex(3, 3)):
        pose = cv2.Rodrigues(random.uniform(-0.35, 0.35, 3) * (1, 1, 0.2))[0]
        pose[:, 2] = (400 * (x - 1), 290 * (y - 1), 1150)
        on_board = cv2.perspectiveTransform(rays, np.linalg.inv(pose)) + np.array([240, 180])
        spots = on_board.reshape(PIXELS.shape).astype(np.float32)
        picture = cv2.remap(board, spots, None, cv2.INTER_LINEAR, borderValue=150)
        cv2.imwrite(folder / f"{number}.png", picture)


def test_a_chessboard_straightens_the_lens_and_a_later_scale_keeps_it(millsight, tmp_path):
    photograph_boards(tmp_path)
    millsight("calibrate", "lens", ".", "--config", "m.toml")
    millsight(*split("calibrate stick 0.png --from 9,9 --to 700,9 --length 2m --config m.toml"))
    calibration = load_settings(tmp_path / "m.toml").cameras["camera"].calibration
    assert calibration.stick

    rays = np.array([(x, y, 1) for x in (-0.5, 0, 0.5) for y in (-0.35, 0, 0.35)])
    bent = cv2.projectPoints(rays, np.zeros(3), np.zeros(3), CAMERA, DISTORTION)[0][:, 0] + 0.5
    straight = (rays @ CAMERA.T)[:, :2] + 0.5
    assert np.abs(bent - straight).max() > 20
    assert np.abs(straighten(bent, calibration.lens) - straight).max() < 1


def test_boards_in_one_corner_do_not_make_a_lens():
    board = np.array([(10 * x, 10 * y) for y in range(6) for x in range(9)], np.float32)
    with pytest.raises(InputError, match="each corner"):
        fit_lens([board] * 8, (9, 6), SIZE)


def test_a_printed_marker_has_its_true_size(monkeypatch, tmp_path):
    pages, save = [], Image.Image.save
    monkeypatch.setattr(Image.Image, "save", lambda *a, **k: (pages.append(a[0]), save(*a, **k)))
    assert write_markers(tmp_path / "m.pdf", [3], 173) == "A3"
    width_pt = float(re.search(rb"MediaBox \[ 0 0 ([\d.]+)", (tmp_path / "m.pdf").read_bytes())[1])
    [marker] = find_markers(np.asarray(pages[0].convert("RGB")))
    side_px = np.linalg.norm(marker.corners[1] - marker.corners[0])
    assert side_px / pages[0].width * width_pt / 72 * 25.4 == pytest.approx(173, abs=0.05)
