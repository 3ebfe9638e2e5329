"""Overlapping frames of one stack, and the logs that they show between them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from millsight.tracking.faces import OpenFace
from millsight.tracking.frames import Frame, Moment
from millsight.tracking.saved import Array, Saved
from millsight.tracking.stack.logs import (
    FOOTPRINT,
    STACK_LOG,
    WHOLE,
    depths_within,
    frames_showing,
    is_refuted,
    margins_in,
    place_outlines,
    place_spots,
    ranks_in,
    record,
    with_frame,
)
from millsight.tracking.stack.mosaic import JpegStore, MosaicTile
from millsight.vision.reidentification.assignment import NONE, Indices
from millsight.vision.reidentification.descriptors import Float32Array
from millsight.vision.reidentification.geometry import (
    DIAMETER,
    Placement,
    Points,
    centres_of,
    warp_points,
)

MOST_LOGS = 20_000
MOST_FOOTPRINTS = 10_000
STRAY_LOGS, STRAY_FRAMES = 3, 2
KEY_FRAME_STEP = 0.3
"""Of the picture's width or height."""
BETTER_CROP = 0.25
"""A log is cropped again only for this much more rank."""
TILE_PX = 2000


@dataclass(frozen=True)
class FrameFit:
    """How a frame lies on a view."""

    placement: Placement
    row_of_end: Indices
    anchors: Points
    """Centres of the surely matched ends, in the frame."""
    anchors_on_face: Points

    @classmethod
    def unmatched(cls, frame: Frame) -> Self:
        nowhere = np.empty(0, np.complex128)
        return cls(Placement(), np.full(len(frame.ends), NONE), nowhere, nowhere)


class StackView(Saved):
    face: OpenFace
    stack_given: bool
    """Its frames have a `stack` header."""
    denied: bool
    """The frame before the first showed the same scene without these ends."""
    logs: Array = Field(default_factory=lambda: np.zeros(0, STACK_LOG))
    footprints: Array = Field(default_factory=lambda: np.zeros(0, FOOTPRINT))
    moments: list[Moment] = []
    """In which logs were first seen."""
    tiles: list[MosaicTile] = []
    """The key frames."""
    last_tile: MosaicTile | None = None
    """The latest other frame that showed more of the face, since the face may end there."""
    placement: Placement = Placement()
    """Of the latest frame."""
    velocity: complex = 0j
    """Of the frames across the face, from one to the next."""
    frame_number: int = 0
    """The latest frame's, among the camera's frames."""

    @property
    def all_tiles(self) -> list[MosaicTile]:
        return [*self.tiles, self.last_tile] if self.last_tile else self.tiles

    @property
    def is_slight(self) -> bool:
        """So few ends in so few frames are stray hits, if a frame beside them shows none."""
        return len(self.logs) <= STRAY_LOGS and self.face.frame_count <= STRAY_FRAMES

    def accepts(self, frame: Frame) -> bool:
        has_room = len(self.logs) <= MOST_LOGS and len(self.footprints) <= MOST_FOOTPRINTS
        return has_room and frame.headers.stack == (self.face.stack if self.stack_given else None)

    def expected(self, frame_number: int) -> Placement:
        travel = self.velocity * (frame_number - self.frame_number)
        return Placement(self.placement.scale, self.placement.offset + travel)

    def depths_in(self, frame: Frame, placement: Placement) -> NDArray[np.float64]:
        """How far inside the frame each log would be, in its pixels."""
        return depths_within(frame.window, placement.to_frame(centres_of(self.logs["spot"])))

    def is_key_frame(self, frame: Frame, placement: Placement) -> bool:
        """Whether it shows enough that no kept frame does."""
        width, height = frame.size
        for tile in reversed(self.tiles):
            scale, near = tile.placement.then(placement.undone())
            far = near + (scale - 1) * complex(width, height)
            moves = near.real / width, far.real / width, near.imag / height, far.imag / height
            if max(map(abs, moves)) < KEY_FRAME_STEP:
                return False
        return True

    def add(self, frame: Frame, frame_number: int, fit: FrameFit, jpegs: JpegStore) -> None:
        is_key_frame = self.is_key_frame(frame, fit.placement)
        self._note_misses(frame, fit)
        rows, ranks = self._with_new_logs(frame, fit), ranks_in(frame)
        record(self.logs, rows, frame, ranks, fit.placement)
        self._note_motion(frame, frame_number, fit.placement)
        self.face.add_frame(frame)
        if is_key_frame or not self.face.scale_error:
            self.face.scale_error = max(self.face.scale_error, frame.scale_error())
        if self._redraw(frame, rows, ranks, is_key_frame) or is_key_frame:
            self._keep_tile(frame, is_key_frame, jpegs)
        former = self.logs["crop_rank"][rows]
        due = (ranks > WHOLE) & (former < WHOLE) | is_key_frame & (ranks > former + BETTER_CROP)
        for end in np.flatnonzero(due).tolist():
            self.logs["crop_rank"][rows[end]] = ranks[end]
            jpegs.add(self.logs["key"][rows[end]], frame.crop(end))
        self._drop_refuted(jpegs)

    def _note_misses(self, frame: Frame, fit: FrameFit) -> None:
        missed = self.depths_in(frame, fit.placement) > 0
        missed[fit.row_of_end[fit.row_of_end != NONE]] = False
        if not missed.any() or not len(fit.anchors):
            return
        spots, scale = self.logs["spot"][missed], fit.placement.scale
        size = frame.usual_diameter_px * scale
        due = warp_points(centres_of(spots), size, fit.anchors_on_face, fit.anchors, 1 / scale)
        margins_px = self.logs["margin"][missed] * spots[:, DIAMETER] / scale
        self.logs["misses"][missed] += depths_within(frame.window, due) > margins_px
        # It keeps its place among its neighbours, which all move to where this frame has them.
        on_face = fit.placement.to_face(due)
        self.logs["spot"][missed, :DIAMETER] = np.column_stack([on_face.real, on_face.imag])

    def _with_new_logs(self, frame: Frame, fit: FrameFit) -> Indices:
        rows, ends = fit.row_of_end.copy(), np.flatnonzero(fit.row_of_end == NONE)
        if len(ends):
            new = np.zeros(len(ends), STACK_LOG)
            new["key"] = [f"{frame.id}/{end}" for end in ends.tolist()]
            new["first_seen"] = len(self.moments)
            spots = place_spots(frame.spots[ends], fit.placement)
            new["margin"] = margins_in(frame)[ends]
            new["misses"] = frames_showing(self.footprints, spots, new["margin"])
            rows[ends] = len(self.logs) + np.arange(len(ends))
            self.logs = np.concatenate([self.logs, new])
            self.moments.append(frame.moment)
        return rows

    def _note_motion(self, frame: Frame, frame_number: int, placement: Placement) -> None:
        if self.tiles:
            rescaled = (placement.scale - self.placement.scale) * complex(*frame.size) / 2
            travel = placement.offset - self.placement.offset + rescaled
            self.velocity = travel / (frame_number - self.frame_number)
        self.placement, self.frame_number = placement, frame_number
        tolerance = 0.25 * frame.usual_diameter_px * placement.scale
        self.footprints = with_frame(self.footprints, placement, frame.window, tolerance)

    def _redraw(self, frame: Frame, rows: Indices, ranks: Float32Array, is_key_frame: bool) -> bool:
        """Take the better outlines. True if one of them lies where no frame has looked before."""
        former = self.logs["outline_rank"][rows]
        better = (ranks > former) & (is_key_frame | (former < WHOLE))
        if not better.any():
            return False
        rows = rows[better]
        self.logs["outline"][rows] = place_outlines(frame.ends.ellipses[better], self.placement)
        self.logs["outline_rank"][rows] = ranks[better]
        return not self.logs["misses"][rows].all()

    def _keep_tile(self, frame: Frame, is_key_frame: bool, jpegs: JpegStore) -> None:
        if self.last_tile:
            jpegs.discard([self.last_tile.key])
        tile = MosaicTile(frame.id, self.placement, frame.size)
        jpegs.add(tile.key, frame.small_jpeg(TILE_PX), kept=1)
        self.last_tile = None if is_key_frame else tile
        if is_key_frame:
            self.tiles.append(tile)

    def _drop_refuted(self, jpegs: JpegStore) -> None:
        refuted = is_refuted(self.logs)
        if refuted.any():
            jpegs.discard(self.logs["key"][refuted])
            self.logs = self.logs[~refuted]
            used, self.logs["first_seen"] = np.unique(self.logs["first_seen"], return_inverse=True)
            self.moments = [self.moments[index] for index in used]
