"""A small rasteriser that draws logs as prisms, in perspective."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from millsight.detector.boxes import Float32Array
from millsight.vision.kernels import kernel

NOTHING = 1e6
"""The depth of a pixel that shows no log."""


class Logs(NamedTuple):
    """Row i of each array is log i. A point is x and y in the picture, and 1 / its distance."""

    centres: Float32Array
    rims: Float32Array
    """(n, points, 3): around the face, at even angles."""
    far_rims: Float32Array
    """Around the other end."""
    radii: Float32Array
    depths: Float32Array
    """How far the face lies behind the front of the stack, in the unit of the radii."""
    lengths: Float32Array
    """In radii."""
    turns: Float32Array
    faces: NDArray[np.int64]
    face_colours: Float32Array
    side_colours: Float32Array


@kernel
def rasterise(logs: Logs, owner: NDArray[np.int32], surface: Float32Array) -> None:
    """Fill in each pixel's owner, i for log i's face or ~i for its side, and its `surface`.

    That is 1 / its distance, and then its place: on a face, in the unit circle; on a side, the
    angle around the log and the radii along it.
    """
    points = logs.rims.shape[1]
    corners = np.empty((3, 5), np.float32)
    for i in range(len(logs.radii)):
        for k in range(points):
            for part in range(3):  # A wedge of the face, and the two halves of a strip of the side.
                for corner in range(3):
                    step = corner % 2 if part < 2 else int(corner != 1)
                    angle, point = 2 * math.pi * (k + step) / points, (k + step) % points
                    if part == 0:
                        reach = int(corner < 2)
                        at = logs.rims[i, point] if reach else logs.centres[i]
                        u = reach * math.cos(angle + logs.turns[i])
                        v = reach * math.sin(angle + logs.turns[i])
                    else:
                        far = corner + part > 2
                        at = logs.far_rims[i, point] if far else logs.rims[i, point]
                        u, v = angle, far * logs.lengths[i]
                    corners[corner, :3] = at
                    # Divided by distance, a place changes evenly across the picture.
                    corners[corner, 3], corners[corner, 4] = u * at[2], v * at[2]
                _fill_triangle(corners, ~i if part else i, owner, surface)


@kernel
def _fill_triangle(
    corners: Float32Array, name: int, owner: NDArray[np.int32], surface: Float32Array
) -> None:
    x0, y0 = corners[0, 0], corners[0, 1]
    x1, y1, x2, y2 = corners[1, 0] - x0, corners[1, 1] - y0, corners[2, 0] - x0, corners[2, 1] - y0
    area = x1 * y2 - x2 * y1
    if (area if name >= 0 else -area) < 1e-3:  # It is turned away from the camera.
        return
    top, bottom = y0 + min(0, y1, y2), y0 + max(0, y1, y2)
    for y in range(max(math.ceil(top - 0.5), 0), min(math.ceil(bottom - 0.5), len(owner))):
        left, right = NOTHING, -NOTHING
        for edge in range(3):
            other = (edge + 1) % 3
            above, below = y + 0.5 - corners[edge, 1], corners[other, 1] - y - 0.5
            if (above >= 0) == (below > 0):
                cut = (corners[edge, 0] * below + corners[other, 0] * above) / (above + below)
                left, right = min(left, cut), max(right, cut)
        for x in range(max(math.ceil(left - 0.5), 0), min(math.ceil(right - 0.5), owner.shape[1])):
            dx, dy = x + 0.5 - x0, y + 0.5 - y0
            b, c = (dx * y2 - x2 * dy) / area, (x1 * dy - dx * y1) / area
            a = 1 - b - c
            nearness = a * corners[0, 2] + b * corners[1, 2] + c * corners[2, 2]
            if nearness > surface[y, x, 0]:
                owner[y, x], surface[y, x, 0] = name, nearness
                for j in (3, 4):
                    place = a * corners[0, j] + b * corners[1, j] + c * corners[2, j]
                    surface[y, x, j - 2] = place / nearness


@kernel
def paint_logs(
    logs: Logs,
    owner: NDArray[np.int32],
    surface: Float32Array,
    faces: Float32Array,
    bark: Float32Array,
    light_angle: float,
    picture: Float32Array,
    depth: Float32Array,
) -> None:
    """Colour the pixels that `rasterise` gave to a log, and note how deep in the stack they lie."""
    face_px, bark_px_a_radius = faces.shape[1], bark.shape[1] / (2 * math.pi)
    for y in range(owner.shape[0]):
        for x in range(owner.shape[1]):
            if surface[y, x, 0] <= 0:
                continue
            i, u, v = owner[y, x], surface[y, x, 1], surface[y, x, 2]
            if i < 0:
                i = ~i
                depth[y, x] = logs.depths[i] + v * logs.radii[i]
                row = int(v * bark_px_a_radius + 997 * logs.turns[i]) % len(bark)
                column = int((u + logs.turns[i]) * bark_px_a_radius) % bark.shape[1]
                shade = 0.8 + 0.4 * math.cos(u - light_angle)
                for colour in range(3):
                    texel = bark[row, column, colour]
                    picture[y, x, colour] = shade * texel * logs.side_colours[i, colour]
                continue
            depth[y, x] = logs.depths[i]
            picture[y, x, 0] = picture[y, x, 1] = picture[y, x, 2] = 0
            half_pixel = 0.5 / logs.radii[i]
            for sample in range(4):  # Four samples a pixel keep thin cracks unbroken.
                column = int((1 + u + (sample % 2 - 0.5) * half_pixel) * face_px / 2)
                row = int((1 + v + (sample // 2 - 0.5) * half_pixel) * face_px / 2)
                column, row = min(max(column, 0), face_px - 1), min(max(row, 0), face_px - 1)
                for colour in range(3):
                    texel = faces[logs.faces[i], row, column, colour]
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
