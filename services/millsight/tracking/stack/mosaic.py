"""The pictures that are kept of an open view, and the mosaic that is drawn from them."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from millsight.tracking.saved import Saved, Store
from millsight.vision.pictures import Picture, decode_picture, encode_jpeg
from millsight.vision.reidentification.descriptors import Float32Array
from millsight.vision.reidentification.geometry import Placement, Points, centres_of

KEPT_CROPS = 2
MOST_PIXELS = 8e6
LONGEST_PX = 16_000
SEAM_STEP_PX = 8


class _Jpegs(Saved):
    jpegs: list[bytes]


@dataclass(frozen=True)
class JpegStore:
    """Crops and frames. Each has a key of its own, so that it is saved only once."""

    state: Store

    def add(self, key: str, jpeg: bytes, *, kept: int = KEPT_CROPS) -> None:
        """The newest comes first."""
        self.state.put(f"jpegs/{key}", _Jpegs(jpegs=[jpeg, *self.get(key)][:kept]))

    def get(self, key: str) -> list[bytes]:
        saved = self.state.get(f"jpegs/{key}", _Jpegs)
        return saved.jpegs if saved else []

    def discard(self, keys: Iterable[str]) -> None:
        for key in keys:
            self.state.delete(f"jpegs/{key}")


@dataclass(frozen=True)
class MosaicTile:
    """A frame that is kept for the picture of the face."""

    key: str
    placement: Placement
    size: tuple[int, int]
    end_count: int = 0
    mm_per_px: float | None = None
    """Kept for a frame with no ends, since elsewhere they carry the scale."""


@dataclass(frozen=True)
class Mosaic:
    jpeg: bytes
    size: tuple[int, int]
    placement: Placement
    """From the face into the picture."""


def draw_face(
    tiles: Sequence[MosaicTile], jpegs: JpegStore, outlines: Float32Array | None
) -> Mosaic:
    """All that the tiles show, or with `outlines` only the stretch that holds those ends."""
    if len(tiles) == 1 and outlines is None:
        tile, jpeg = tiles[0], jpegs.get(tiles[0].key)[0]
        size = Image.open(io.BytesIO(jpeg)).size
        shrunk = Placement(size[0] / tile.size[0])
        return Mosaic(jpeg, size, tile.placement.undone().then(shrunk))
    corners = np.concatenate([tile.placement.to_face(_corners(tile)) for tile in tiles])
    left, right = corners.real.min(), corners.real.max()
    if outlines is not None:
        across, margin_px = centres_of(outlines).real, outlines[:, 2].max()
        left, right = max(left, across.min() - margin_px), min(right, across.max() + margin_px)
    width, height = max(right - left, 1), np.ptp(corners.imag)
    scale = min(1, np.sqrt(MOST_PIXELS / (width * height)), LONGEST_PX / max(width, height))
    placement = Placement(float(scale), -scale * complex(left, corners.imag.min()))
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    picture = np.zeros((size[1], size[0], 3), np.uint8)
    owners = _nearest_tiles([tile.placement.then(placement) for tile in tiles], tiles, size)
    for index, tile in enumerate(tiles):
        jpeg = jpegs.get(tile.key)[0]
        _paint(picture, np.asarray(owners == index, np.uint8), tile, jpeg, placement)
    return Mosaic(encode_jpeg(picture, 85), size, placement)


def _corners(tile: MosaicTile) -> Points:
    width, height = tile.size
    return np.array([0, width, complex(width, height), complex(0, height)])


def _nearest_tiles(
    placements: Sequence[Placement], tiles: Sequence[MosaicTile], size: tuple[int, int]
) -> NDArray[np.int32]:
    """For each block of the picture, the tile that shows it nearest its own middle."""
    across, down = (np.arange(0, side, SEAM_STEP_PX) + SEAM_STEP_PX / 2 for side in size)
    blocks = across + 1j * down[:, None]
    owners, least = np.full(blocks.shape, -1, np.int32), np.full(blocks.shape, np.inf)
    for index, (placement, tile) in enumerate(zip(placements, tiles, strict=True)):
        reach = placement.to_face(_corners(tile)).real / SEAM_STEP_PX
        span = np.s_[:, max(int(reach.min()), 0) : max(int(reach.max()) + 1, 0)]
        middle = complex(*tile.size) / 2
        offsets = placement.to_frame(blocks[span]) - middle
        shown = (np.abs(offsets.real) < middle.real) & (np.abs(offsets.imag) < middle.imag)
        nearer = shown & (np.abs(offsets) < least[span])
        owners[span][nearer], least[span][nearer] = index, np.abs(offsets[nearer])
    return owners


def _paint(
    picture: Picture, blocks: Picture, tile: MosaicTile, jpeg: bytes, onto: Placement
) -> None:
    column, row, columns, rows = cv2.boundingRect(blocks)
    if not columns:
        return
    left, top = column * SEAM_STEP_PX, row * SEAM_STEP_PX
    target = picture[top : top + rows * SEAM_STEP_PX, left : left + columns * SEAM_STEP_PX]
    source = decode_picture(jpeg)
    scale, offset = Placement(tile.size[0] / source.shape[1]).then(tile.placement).then(onto)
    offset -= complex(left, top)
    affine = [[scale, 0, offset.real], [0, scale, offset.imag]]
    height, width = target.shape[:2]
    warped = cv2.warpAffine(
        source, np.array(affine), (width, height), borderMode=cv2.BORDER_REPLICATE
    )
    mask = blocks[row : row + rows, column : column + columns]
    mask = mask.repeat(SEAM_STEP_PX, axis=0).repeat(SEAM_STEP_PX, axis=1)
    cv2.copyTo(warped, mask[:height, :width], target)
