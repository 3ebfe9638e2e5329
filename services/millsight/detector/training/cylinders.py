"""A small ray caster that draws logs as cylinders seen from their ends."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from millsight.detector.boxes import Float32Array
from millsight.vision.kernels import kernel

NOTHING = 1e6
"""The depth of a pixel that shows no log."""


class Logs(NamedTuple):
    """Row i of each array is log i. Lengths are in pixels, and depth runs away from the camera."""

    centres: Float32Array
    radii: Float32Array
    outlines: Float32Array
    """(n, points): the radius around the face, as a share of the log's."""
    depths: Float32Array
    lengths: Float32Array
    vanishing_points: Float32Array
    turns: Float32Array
    faces: NDArray[np.int64]
    face_colours: Float32Array
    side_colours: Float32Array


@kernel
def cast_rays(
    logs: Logs,
    camera_distance: float,
    depth: Float32Array,
    owner: NDArray[np.int32],
    around: Float32Array,
) -> None:
    """Fill in each pixel's depth, and its owner: i for log i's face, or ~i for its side.

    `around` gets the share of the way out to the rim on a face, and the angle on a side.
    """
    height, width = depth.shape
    points = logs.outlines.shape[1]
    for i in range(len(logs.radii)):
        cx, cy, reach = logs.centres[i, 0], logs.centres[i, 1], logs.radii[i] * 1.5
        for y in range(max(int(cy - reach), 0), min(int(cy + reach) + 1, height)):
            for x in range(max(int(cx - reach), 0), min(int(cx + reach) + 1, width)):
                dx, dy = x + 0.5 - cx, y + 0.5 - cy
                if logs.depths[i] < depth[y, x] and dx * dx + dy * dy < reach * reach:
                    point = int((math.atan2(dy, dx) / (2 * math.pi) + 1) * points + 0.5) % points
                    share = math.sqrt(dx * dx + dy * dy) / (logs.radii[i] * logs.outlines[i, point])
                    if share < 1:
                        depth[y, x], owner[y, x], around[y, x] = logs.depths[i], i, share
    for i in range(len(logs.radii)):
        # Farther along the log, its circle shrinks by some factor s towards the vanishing point.
        vx, vy = logs.vanishing_points[i, 0], logs.vanishing_points[i, 1]
        cx, cy, radius = logs.centres[i, 0] - vx, logs.centres[i, 1] - vy, logs.radii[i] * 0.97
        a, far = cx * cx + cy * cy - radius**2, 1 / (1 + logs.lengths[i] / camera_distance)
        if a <= 1:
            continue
        left, right = min(cx - radius, far * (cx - radius)), max(cx + radius, far * (cx + radius))
        top, bottom = min(cy - radius, far * (cy - radius)), max(cy + radius, far * (cy + radius))
        for y in range(max(int(top + vy), 0), min(int(bottom + vy) + 1, height)):
            for x in range(max(int(left + vx), 0), min(int(right + vx) + 1, width)):
                px, py = x + 0.5 - vx, y + 0.5 - vy
                b = px * cx + py * cy
                discriminant = b * b - a * (px * px + py * py)
                if discriminant > 0:
                    s = (b + math.sqrt(discriminant)) / a
                    here = logs.depths[i] + camera_distance * (1 / s - 1)
                    if far < s < 1 and here < depth[y, x]:
                        depth[y, x], owner[y, x] = here, ~i
                        around[y, x] = math.atan2(py - cy * s, px - cx * s)


@kernel
def paint_logs(
    logs: Logs,
    depth: Float32Array,
    owner: NDArray[np.int32],
    around: Float32Array,
    faces: Float32Array,
    bark: Float32Array,
    light_angle: float,
    picture: Float32Array,
) -> None:
    """Colour the pixels that `cast_rays` gave to a log."""
    face_px = faces.shape[1]
    for y in range(depth.shape[0]):
        for x in range(depth.shape[1]):
            if depth[y, x] >= NOTHING:
                continue
            i = owner[y, x]
            if i < 0:
                i, angle = ~i, around[y, x]
                row = int((depth[y, x] / logs.radii[i]) * 12 + 997 * logs.turns[i]) % len(bark)
                column = int((angle + 4 + logs.turns[i]) * 20) % bark.shape[1]
                shade = bark[row, column] * (0.8 + 0.4 * math.cos(angle - light_angle))
                for colour in range(3):
                    picture[y, x, colour] = shade * logs.side_colours[i, colour]
                continue
            dx, dy = x + 0.5 - logs.centres[i, 0], y + 0.5 - logs.centres[i, 1]
            scale = around[y, x] * face_px / 2 / (math.sqrt(dx * dx + dy * dy) + 1e-6)
            cosine, sine = math.cos(logs.turns[i]) * scale, math.sin(logs.turns[i]) * scale
            picture[y, x, 0] = picture[y, x, 1] = picture[y, x, 2] = 0
            for sample in range(4):  # Four samples a pixel keep thin cracks unbroken.
                sx, sy = dx + sample % 2 * 0.5 - 0.25, dy + sample // 2 * 0.5 - 0.25
                u = min(max(int(sx * cosine - sy * sine + face_px / 2), 0), face_px - 1)
                v = min(max(int(sx * sine + sy * cosine + face_px / 2), 0), face_px - 1)
                for colour in range(3):
                    texel = faces[logs.faces[i], v, u, colour]
                    picture[y, x, colour] += texel * logs.face_colours[i, colour] / 4


@kernel
def settle(radii: Float32Array, tries: Float32Array, floor: float) -> Float32Array:
    """Drop each circle at its row of x positions, and leave it where it falls lowest."""
    centres = np.empty((len(radii), 2), np.float32)
    for i in range(len(radii)):
        centres[i, 1] = -NOTHING
        for x in tries[i]:
            y = floor - radii[i]
            for j in range(max(i - 60, 0), i):
                room = (radii[i] + radii[j]) ** 2 - (x - centres[j, 0]) ** 2
                if room > 0:
                    y = min(y, centres[j, 1] - math.sqrt(room))
            if y > centres[i, 1]:
                centres[i, 0], centres[i, 1] = x, y
    return centres
