"""The same scene from another place, in another light, through another camera."""

from dataclasses import replace

import cv2
import numpy as np

from millsight.detector.boxes import Float32Array, centres, sizes
from millsight.detector.training.scenes import TrainingScene, log_uniform, smooth_noise
from millsight.vision.pictures import Picture

SCENE_PX = 384


def view(
    rng: np.random.Generator, scene: TrainingScene, scale: float, squeeze: float | None = None
) -> TrainingScene:
    """Part of a scene, scaled, turned a little and squeezed as if seen from one side."""
    turn, squeeze = rng.normal(0, 0.06), squeeze or 1 - 0.58 * rng.random() ** 3
    rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    stretch = np.array([squeeze, 1] if rng.random() < 0.85 else [1, squeeze])
    linear = rotation * scale * stretch / squeeze**0.3
    extent = np.array(scene.picture.shape[1::-1])
    size = np.clip(extent * np.diag(linear) * (1 - 1.2 * abs(turn)), 16, SCENE_PX).astype(int)
    # The farthest that the view's centre may lie from the picture's, with no corner outside.
    play = np.maximum(extent - np.abs(np.linalg.inv(linear)) @ size, 0) / 2
    centre = extent / 2 + np.clip(rng.uniform(-1.2, 1.2, 2), -1, 1) * play
    return scene.warped(np.c_[linear, size / 2 - linear @ centre], *size.tolist())


def obstruct(rng: np.random.Generator, picture: Picture) -> Picture:
    """Grass, leaves, twigs, straps and chains in front of the logs."""
    picture, extent = picture.copy(), np.array(picture.shape[1::-1])
    colour, length = rng.uniform(20, 200) * np.exp(rng.normal(0, 0.3, 3)), log_uniform(rng, 8, 80)
    for _ in range(int(extent.prod() / length / rng.uniform(60, 300))):
        start, heading = rng.uniform(0, extent), rng.normal(0, length, 2)
        path = start + (heading + rng.normal(0, 3, (3, 2))).cumsum(axis=0)
        shade, thickness = (colour * rng.uniform(0.6, 1.3)).tolist(), 1 + (rng.random() < 0.15)
        cv2.polylines(picture, [path.astype(np.int32)], False, shade, thickness, cv2.LINE_AA)
    for _ in range(int(rng.integers(40)) * (rng.random() < 0.4)):
        green = (rng.uniform(60, 220) * rng.uniform((0.2, 0.9, 0.5), (0.6, 1, 0.9))).tolist()
        leaf = rng.uniform(0, extent).tolist(), rng.uniform(4, 22, 2).tolist(), rng.uniform(0, 180)
        cv2.ellipse(picture, leaf, green, cv2.FILLED, cv2.LINE_AA)
    if rng.random() < 0.2:  # A wire fence, or a net.
        mesh_px, turn, reach = log_uniform(rng, 18, 70), rng.uniform(0, np.pi), int(extent.max())
        for angle in (turn, turn + rng.uniform(1.1, 1.6)):
            along, across = np.array(
                [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
            )
            middles = extent / 2 + np.outer(np.arange(-reach, reach, mesh_px), across)
            wires = (middles[:, None] + np.outer([-reach, reach], along)).astype(np.int32)
            cv2.polylines(picture, list(wires), False, colour.tolist(), 1, cv2.LINE_AA)
    return picture


def overgrow(rng: np.random.Generator, scene: TrainingScene, growth: Float32Array) -> TrainingScene:
    """Ragged clumps of another picture, made green, in front of the logs."""
    height, width = scene.picture.shape[:2]
    growth = np.asarray(cv2.resize(growth, (width, height)))
    detail = growth[..., 1] - cv2.blur(growth[..., 1], (15, 15))
    clumps = smooth_noise(rng, width, height, int(rng.integers(3, 8))) - rng.uniform(0.3, 1.1)
    clumps += 0.4 * smooth_noise(rng, width, height, 30) + 0.5 * detail / (detail.std() + 1)
    cover = np.clip(6 * clumps, 0, 1).astype(np.float32)
    green = cv2.convertScaleAbs(growth * rng.uniform((0.4, 1, 0.6), (0.9, 1.5, 1.1)))
    picture = np.asarray(cv2.blendLinear(green, scene.picture, cover, 1 - cover), np.uint8)
    reach = max(round(0.7 * float(np.median(sizes(scene.ends)))), 1)
    x, y = centres(scene.ends).astype(int).clip(0, (width - 1, height - 1)).T
    hidden = cv2.blur(cover, (reach, reach))[y, x]
    ignored = np.concatenate([scene.ignored, scene.ends[(hidden >= 0.45) & (hidden < 0.9)]])
    ends, outlines = scene.ends[hidden < 0.45], scene.outlines[:0]
    return replace(scene, picture=picture, ends=ends, ignored=ignored, outlines=outlines)


def expose(rng: np.random.Generator, picture: Picture) -> Picture:
    """Shade, night, haze, blur, noise and monochrome."""
    height, width = picture.shape[:2]
    saturation = 0 if rng.random() < 0.12 else log_uniform(rng, 0.4, 1.3)
    mixing = saturation * np.eye(3) + (1 - saturation) * np.array([0.114, 0.587, 0.299])
    mixing *= np.exp(rng.normal(0, 0.06, (3, 1))) if saturation else 1
    mixing *= log_uniform(rng, 0.55, 1.25)
    values = np.asarray(cv2.transform(picture.astype(np.float32), mixing), np.float32)
    if rng.random() < 0.4:
        shade = np.tanh(smooth_noise(rng, width, height, 5) * log_uniform(rng, 0.5, 12)) - 0.6
        values *= np.exp(shade * rng.uniform(0.1, 0.5))[..., None]
    if rng.random() < 0.3:  # Phones lift the shadows between logs.
        reach = int(rng.integers(5, 30))
        light = cv2.blur(cv2.transform(values, np.full((1, 3), 1 / 3)), (reach, reach))
        values *= ((130 / (light + 10)) ** rng.uniform(0.2, 0.7))[..., None]
    if rng.random() < 0.25:
        haze = rng.uniform(0, 0.45)
        values = values * (1 - haze) + haze * rng.uniform(80, 220)
    if rng.random() < 0.3:
        across, down = rng.uniform(0.3, 1.1, 2)
        values = np.asarray(cv2.GaussianBlur(values, (5, 5), sigmaX=across, sigmaY=down))
    elif rng.random() < 0.5:  # Phones sharpen.
        values += (values - cv2.GaussianBlur(values, (5, 5), 1)) * rng.uniform(0, 1.5)
    if rng.random() < 0.3:
        values += rng.standard_normal((height, width, 1), np.float32) * rng.uniform(1, 7)
    curve = 255 * np.linspace(0, 1, 256) ** log_uniform(rng, 0.7, 1.4)
    return np.asarray(cv2.LUT(values.clip(0, 255).astype(np.uint8), curve.round().astype(np.uint8)))
