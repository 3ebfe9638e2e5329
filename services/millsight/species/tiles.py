"""Cut a face into tiles. Training and classifying, crops and close-ups all come this way."""

import math
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from millsight.species.arrays import IntArray, Uint8Array
from millsight.species.wood import WoodRegion
from millsight.vision.pictures import Picture

Result = TypeVar("Result")
Scalar = TypeVar("Scalar", bound=np.generic)

_LEAST_WOOD_SHARE = 0.2
_MIDDLE_PX = 512
_NOISE = 1.0


@dataclass(frozen=True)
class Tiles:
    picture: Picture
    """Outside the face it has the wood's mean colour, so that filters meet no black edge."""
    mask: Uint8Array
    """1 on the face. A tile is the part of its box that lies there."""
    boxes: IntArray
    """(tiles, 4): top, bottom, left and right."""
    flat_field: bool = False
    """Whether the grain descriptors divide the light out first."""
    _done: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    def shared(self, work: Callable[..., Result], *arguments: Hashable) -> Result:
        """`work(self, *arguments)`, done once however many descriptors ask for it."""
        if (work, arguments) not in self._done:
            self._done[work, arguments] = work(self, *arguments)
        result: Result = self._done[work, arguments]
        return result

    def windows(self, plane: NDArray[Scalar]) -> Iterator[NDArray[Scalar]]:
        """Each tile's box in an array as large as the picture."""
        return (plane[top:bottom, left:right] for top, bottom, left, right in self.boxes)


def grey(tiles: Tiles) -> Uint8Array:
    return np.asarray(cv2.cvtColor(tiles.picture, cv2.COLOR_BGR2GRAY), np.uint8)


def cut_tiles(wood: WoodRegion, width: int, height: int, grid: int, *, overlap: bool) -> Tiles:
    """Scale a face to this size and cut it into grid x grid tiles.

    Overlapping tiles share half their width, and reach the face's rim. The paper's do not
    overlap, and fill a rectangle inside the face.
    """
    picture, mask = scale_picture(wood.picture, width, height), wood.mask(width, height)
    if wood.is_crop:
        colour = cv2.mean(picture, mask)[:3]
        ground = cv2.merge([np.full(mask.shape, round(level), np.uint8) for level in colour])
        picture = np.asarray(cv2.copyTo(picture, mask, ground), np.uint8)
    if overlap:
        return Tiles(picture, mask, _overlapping_boxes(mask, grid))
    return Tiles(picture, mask, _adjoining_boxes(mask, grid))


def scale_picture(picture: Picture, width: int, height: int) -> Picture:
    """Resize without the aliasing that would make fine grain look coarse."""
    if picture.shape[:2] == (height, width):
        return np.ascontiguousarray(picture)
    if picture.shape[0] < 1.9 * height or picture.shape[1] < 1.9 * width:
        return np.asarray(cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA))
    while picture.shape[0] >= 3.9 * height and picture.shape[1] >= 3.9 * width:
        picture = np.asarray(cv2.resize(picture, None, fx=0.5, fy=0.5))
    if max(abs(picture.shape[0] - 2 * height), abs(picture.shape[1] - 2 * width)) > 1:
        size = (2 * width, 2 * height)
        picture = np.asarray(cv2.resize(picture, size, interpolation=cv2.INTER_AREA))
    # Plane by plane is twice as quick.
    halves = [cv2.pyrDown(plane, dstsize=(width, height)) for plane in cv2.split(picture)]
    return np.asarray(cv2.merge(halves))


def _overlapping_boxes(mask: Uint8Array, grid: int) -> IntArray:
    rows, columns = ([side * at // (grid + 1) for at in range(grid + 2)] for side in mask.shape)
    boxes = [
        (rows[i], rows[i + 2], columns[j], columns[j + 2]) for i in range(grid) for j in range(grid)
    ]
    wood = {box: cv2.mean(mask[box[0] : box[1], box[2] : box[3]])[0] for box in boxes}
    # A broken end leaves some boxes nearly empty: its fullest box stands in for them.
    fullest = max(wood, key=wood.__getitem__)
    return np.array([box if wood[box] >= _LEAST_WOOD_SHARE else fullest for box in boxes])


def _adjoining_boxes(mask: Uint8Array, grid: int) -> IntArray:
    height, width = mask.shape
    for inset in np.arange(0, 0.31, 0.01):
        top, left = int(height * inset), int(width * inset)
        if mask[[top, top, -1 - top, -1 - top], [left, -1 - left, left, -1 - left]].all():
            break
    tall, wide = (height - 2 * top) // grid, (width - 2 * left) // grid
    return np.array(
        [
            (top + i * tall, top + (i + 1) * tall, left + j * wide, left + (j + 1) * wide)
            for i in range(grid)
            for j in range(grid)
        ]
    )


def sharpness(tiles: Tiles) -> float:
    """The strength of the finest detail over that of detail twice as coarse, as a logarithm."""
    middle = tuple(
        slice(cut := max(side - _MIDDLE_PX, 0) // 2, side - cut) for side in tiles.mask.shape
    )
    fine, mask = tiles.shared(grey)[middle], tiles.mask[middle]
    fine_detail, coarse_detail = (
        cv2.norm(cv2.Laplacian(level, cv2.CV_16S, ksize=3), cv2.NORM_L1, on_face)
        / max(cv2.countNonZero(on_face), 1)
        for level, on_face in ((fine, mask), (cv2.pyrDown(fine), mask[::2, ::2]))
    )
    return math.log((fine_detail + _NOISE) / (coarse_detail + 4 * _NOISE))
