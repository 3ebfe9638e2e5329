"""Overlapping frames of one stack, and the logs that they show between them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from millsight.events.doubts import Doubt, DoubtCode
from millsight.tracking.faces import OpenFace
from millsight.tracking.frames import Corrections, Frame, Moment
from millsight.tracking.saved import Array, Saved
from millsight.tracking.stack.logs import (
    BOTH,
    COUNTING,
    SECOND_LOOK_ONLY,
    STACK_LOG,
    WHOLE,
    Mask,
    SavedLogs,
    is_measured,
    is_refuted,
    ranks_in,
    record,
)
from millsight.tracking.stack.mosaic import JpegStore, MosaicTile
from millsight.tracking.stack.visibility import (
    FOOTPRINT,
    depths_within,
    find_hidden,
    frames_showing,
    is_beside,
    margins_in,
    moved_pairs,
    with_frame,
)
from millsight.vision.reidentification.assignment import NONE, Indices
from millsight.vision.reidentification.descriptors import Float32Array
from millsight.vision.reidentification.geometry import (
    DIAMETER,
    Placement,
    Points,
    centres_of,
    place_outlines,
    place_spots,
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
SAME_SCALE = 0.015
SURE_LOGS, SURE_SCORE = 2, 0.9
WITHIN_RIM = 0.45
"""In diameters from an end's centre."""
UNCOVERED_ENDS = 3
"""A frame with so many more ends than a kept one of the same place replaces it."""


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


def place_doubt(doubt: Doubt, placement: Placement) -> Doubt:
    if doubt.box is None:
        return doubt
    corners = placement.to_face(np.array(doubt.box, np.float64).view(np.complex128))
    return doubt.model_copy(update={"box": tuple(corners.view(np.float64).round(1).tolist())})


@dataclass(frozen=True)
class LookNote:
    """What the second look said of one frame's count."""

    end_count: int
    tolerance: float
    doubts: tuple[Doubt, ...]
    is_photo: bool

    def placed(self, placement: Placement) -> Self:
        return replace(self, doubts=tuple(place_doubt(doubt, placement) for doubt in self.doubts))


class StackView(Saved):
    face: OpenFace
    stack_given: bool
    """Its frames have a `stack` header."""
    denied: bool
    """The frame before the first showed the same scene without these ends."""
    logs: SavedLogs = Field(default_factory=lambda: np.zeros(0, STACK_LOG))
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
    second_looks: list[LookNote] = []
    rejected: Array = Field(default_factory=lambda: np.zeros((0, 4), np.float32))
    """Spots on the face where the fast detector saw an end, and a second look did not."""
    is_sure: bool = False
    """A second look was sure of several ends in one photograph."""

    @property
    def all_tiles(self) -> list[MosaicTile]:
        return [*self.tiles, self.last_tile] if self.last_tile else self.tiles

    @property
    def is_slight(self) -> bool:
        """So few ends in so few frames are stray hits, if a frame beside them shows none."""
        is_few = len(self.logs) <= STRAY_LOGS and self.face.frame_count <= STRAY_FRAMES
        return is_few and not self.is_sure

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

    def is_outreached_by(self, frame: Frame, placement: Placement) -> bool:
        """Whether the frame has ends, or parts of ends, where no earlier frame has looked."""
        spots = place_spots(frame.spots, placement)
        margins = np.minimum(margins_in(frame), WITHIN_RIM)
        return not frames_showing(self.footprints, spots, margins).all()

    def add(self, frame: Frame, frame_number: int, fit: FrameFit, jpegs: JpegStore) -> None:
        is_key_frame = self.is_key_frame(frame, fit.placement)
        if self._proves_crop(frame, fit):
            frame = replace(frame, scale_doubt=None)
            self.face.withdraw(DoubtCode.SCALE_CHANGED)
        has_moved, hidden = self._note_missing(frame, fit)
        rows, ranks = self._with_new_logs(frame, fit, has_moved), ranks_in(frame)
        self.logs["margin"][rows] = np.minimum(self.logs["margin"][rows], margins_in(frame))
        if len(hidden):
            # An end at the border of what hides the stack is outlined too small.
            is_known = self.logs["outline_rank"][rows] > WHOLE
            ranks[is_known & is_beside(place_spots(frame.spots, fit.placement), hidden)] = 0
        if frame.corrections:
            self._note_second_look(frame, frame.corrections, rows, fit.placement)
        else:
            is_whole = self.logs["outline_rank"][rows] > WHOLE
            ranks[is_whole & (self.logs["found_by"][rows] == SECOND_LOOK_ONLY)] = 0
        record(self.logs, rows, frame, ranks, fit.placement)
        self._note_motion(frame, frame_number, fit.placement)
        self.face.add_frame(frame)
        if is_key_frame or not self.face.scale_error:
            self.face.scale_error = max(self.face.scale_error, frame.scale_error())
        if self._redraw(frame, rows, ranks, is_key_frame) or is_key_frame:
            self._keep_tile(frame, is_key_frame, jpegs)
        self._replace_covered_tile(frame, jpegs)
        former = self.logs["crop_rank"][rows]
        due = (ranks > WHOLE) & (former < WHOLE) | is_key_frame & (ranks > former + BETTER_CROP)
        for end in np.flatnonzero(due).tolist():
            self.logs["crop_rank"][rows[end]] = ranks[end]
            jpegs.add(self.logs["key"][rows[end]], frame.crop(end))
        self._drop_refuted(jpegs)

    def _proves_crop(self, frame: Frame, fit: FrameFit) -> bool:
        """Pictures of two sizes show the wood equally large, and one is of its scale's size."""
        is_doubted = any(doubt.code == DoubtCode.SCALE_CHANGED for doubt in self.face.doubts)
        if is_doubted == bool(frame.scale_doubt) or not (frame.plane and is_measured(self.logs)):
            return False
        # A doubt on a picture of this same size has another cause, such as a knock.
        return any(tile.size != frame.size for tile in self.all_tiles) and all(
            abs(fit.placement.scale / tile.placement.scale - 1) < SAME_SCALE
            and not (is_doubted and tile.size == frame.size)
            for tile in self.all_tiles
        )

    def _note_second_look(
        self, frame: Frame, corrections: Corrections, rows: Indices, placement: Placement
    ) -> None:
        self.logs["found_by"][rows] = np.where(corrections.is_added, SECOND_LOOK_ONLY, BOTH)
        self.is_sure |= frame.is_photo and bool(np.sum(frame.ends.scores > SURE_SCORE) >= SURE_LOGS)
        rejected = [self.rejected[-MOST_LOGS:], place_spots(corrections.rejected, placement)]
        self.rejected = np.concatenate(rejected)
        # Another frame may show what this one cuts off, so that is judged on the whole face.
        doubts = tuple(doubt for doubt in frame.ends.doubts if doubt.code != DoubtCode.CUT_OFF)
        note = LookNote(len(frame.ends), frame.ends.count_tolerance, doubts, corrections.is_photo)
        self.second_looks = [*self.second_looks[-MOST_FOOTPRINTS:], note.placed(placement)]

    def _note_missing(self, frame: Frame, fit: FrameFit) -> tuple[Mask, Float32Array]:
        """Note each log that the frame lacks as missed, or as hidden.

        Returns which new ends are known logs that have moved, and the spots of the hidden logs.
        """
        is_new = fit.row_of_end == NONE
        missing = self.depths_in(frame, fit.placement) > 0
        missing[fit.row_of_end[~is_new]] = False
        if not missing.any() or not len(fit.anchors):
            return np.zeros(np.count_nonzero(is_new), bool), frame.spots[:0]
        rows, scale = np.flatnonzero(missing), fit.placement.scale
        spots, size = self.logs["spot"][rows], frame.usual_diameter_px * scale
        due = warp_points(centres_of(spots), size, fit.anchors_on_face, fit.anchors, 1 / scale)
        margins_px = self.logs["margin"][rows] * spots[:, DIAMETER] / scale
        in_sight = depths_within(frame.window, due) > margins_px
        logs, new_spots = self.logs[rows[in_sight]], place_spots(frame.spots[is_new], fit.placement)
        moved = moved_pairs(logs, new_spots, frame.descriptors[is_new])
        is_hidden = np.zeros(len(rows), bool)
        is_hidden[in_sight], hidden_spots = find_hidden(
            logs, due[in_sight], frame, scale, has_moved=np.asarray(moved.any(axis=1))
        )
        could_find = bool(frame.corrections) | (self.logs["found_by"][rows] != SECOND_LOOK_ONLY)
        self.logs["hidden"][rows] += is_hidden & could_find
        self.logs["misses"][rows] += in_sight & ~is_hidden & could_find
        # A missed log keeps its place among its neighbours, which move to where this frame has
        # them. A hidden one has none near, and would wander off with the errors of far ones.
        on_face = fit.placement.to_face(due[~is_hidden])
        self.logs["spot"][rows[~is_hidden], :DIAMETER] = np.column_stack(
            [on_face.real, on_face.imag]
        )
        return np.asarray(moved[logs["hits"] >= COUNTING.sure_hits].any(axis=0)), hidden_spots

    def _with_new_logs(self, frame: Frame, fit: FrameFit, has_moved: Mask) -> Indices:
        rows, ends = fit.row_of_end.copy(), np.flatnonzero(fit.row_of_end == NONE)
        if len(ends):
            new = np.zeros(len(ends), STACK_LOG)
            new["key"] = [f"{frame.id}/{end}" for end in ends.tolist()]
            new["first_seen"] = len(self.moments)
            spots = place_spots(frame.spots[ends], fit.placement)
            new["margin"] = margins_in(frame)[ends]
            new["earlier"] = frames_showing(self.footprints, spots, new["margin"])
            if frame.corrections:
                added = frame.corrections.is_added[ends]
                new["earlier"][added] = np.minimum(new["earlier"][added], len(self.second_looks))
            # What has only moved is in the table already, and is dropped again at once.
            new["misses"][has_moved] = np.iinfo(np.int16).max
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
        return not (self.logs["misses"][rows] + self.logs["earlier"][rows]).all()

    def _keep_tile(self, frame: Frame, is_key_frame: bool, jpegs: JpegStore) -> None:
        if self.last_tile:
            jpegs.discard([self.last_tile.key])
        tile = MosaicTile(frame.id, self.placement, frame.size, len(frame.ends))
        jpegs.add(tile.key, frame.small_jpeg(TILE_PX), kept=1)
        self.last_tile = None if is_key_frame else tile
        if is_key_frame:
            self.tiles.append(tile)

    def _replace_covered_tile(self, frame: Frame, jpegs: JpegStore) -> None:
        """So that the face's picture shows the stack, and not whoever stood in front of it."""
        tile = self.last_tile or self.tiles[-1]
        is_in_place = abs(tile.placement.offset - self.placement.offset) < frame.usual_diameter_px
        if is_in_place and len(frame.ends) >= tile.end_count + UNCOVERED_ENDS:
            is_key_frame = self.last_tile is None
            if is_key_frame:
                jpegs.discard([self.tiles.pop().key])
            self._keep_tile(frame, is_key_frame, jpegs)

    def _drop_refuted(self, jpegs: JpegStore) -> None:
        refuted = is_refuted(self.logs)
        if refuted.any():
            jpegs.discard(self.logs["key"][refuted])
            self.logs = self.logs[~refuted]
            used, self.logs["first_seen"] = np.unique(self.logs["first_seen"], return_inverse=True)
            self.moments = [self.moments[index] for index in used]
