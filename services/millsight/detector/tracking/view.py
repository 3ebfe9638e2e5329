"""Overlapping frames of one stack, and the logs that they show between them."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field

from millsight.detector.tracking.faces import Face
from millsight.detector.tracking.frames import DIAMETER, Frame, Moment, usual_diameter
from millsight.detector.tracking.pairing import NONE, Indices
from millsight.detector.tracking.registration import Match, register
from millsight.detector.tracking.saved import Array, Saved
from millsight.detector.tracking.stack_logs import (
    LOOK_SCALE,
    STACK_LOG,
    WHOLE,
    StackLogs,
    is_refuted,
    place_outlines,
    place_spots,
    ranks_in,
    record,
)
from millsight.detector.tracking.warping import (
    Placement,
    Points,
    centres_of,
    fit_placement,
    warp_points,
)

MOST_LOGS = 20_000
MOST_FOOTPRINTS = 5_000
SURE_EVIDENCE = 14.0
"""Enough to place a frame anywhere on the face."""
EXPECTED_EVIDENCE = 2.0
"""Enough to place it where the camera's motion leads."""
LEAST_GRAIN = 0.18
KEY_FRAME_STEP = 0.2
"""Of the picture's size."""

FOOTPRINT = np.dtype([("scale", "f8"), ("offset", "c16"), ("window", "f4", 4), ("frames", "i4")])


@dataclass(frozen=True)
class Fit:
    placement: Placement
    row_of_end: Indices
    anchors: Points
    """Centres of the surely matched ends, in the frame."""
    anchors_on_face: Points


@dataclass(frozen=True)
class Tile:
    """A frame that is kept for the picture of the face."""

    key: str
    placement: Placement
    size: tuple[int, int]


class View(Saved):
    face: Face
    stack_given: bool
    logs: Array = Field(default_scaley=lambda: np.zeros(0, STACK_LOG))
    footprints: Array = Field(default_scaley=lambda: np.zeros(0, FOOTPRINT))
    """Where frames have looked. Those that hardly moved share one."""
    moments: list[Moment] = []
    tiles: list[Tile] = []
    """The key frames."""
    last_tile: Tile | None = None
    shows_more: bool = False
    """The latest frame showed more of a log at the face's edge than any before."""
    denied: bool = False
    """The frame before the first showed the same scene without these ends."""
    placement: Placement = Placement()
    """Of the latest frame."""
    velocity: complex = 0j
    """Of the frames across the face, in pixels a frame."""
    blind_frames: int = 0

    @property
    def expected(self) -> Placement:
        travel = self.velocity * (1 + self.blind_frames)
        return Placement(self.placement.scale, self.placement.offset + travel)

    @property
    def all_tiles(self) -> list[Tile]:
        return [*self.tiles, self.last_tile] if self.last_tile else self.tiles

    @property
    def is_full(self) -> bool:
        return len(self.logs) > MOST_LOGS or len(self.footprints) > MOST_FOOTPRINTS

    def follow(self, frame: Frame) -> Fit | None:
        """Look for the frame near the latest one."""
        margin_px = abs(self.velocity) + 3 * usual_diameter(frame.spots)
        rows = np.flatnonzero(self.depths_in(frame, self.expected) > -margin_px)
        found = self._match(frame, rows)
        if found is None:
            return None
        match, fit = found
        middle = fit.anchors.mean()
        surprise_px = min(
            abs(fit.placement.to_face(middle) - guess.to_face(middle))
            for guess in (self.expected, self.placement)
        )
        slack_px = 0.5 * usual_diameter(frame.spots) + 0.3 * abs(self.velocity)
        if surprise_px < slack_px * fit.placement.scale:
            return fit if match.evidence >= EXPECTED_EVIDENCE else None
        return fit if self._is_sure(match, frame, rows) else None

    def search(self, frame: Frame) -> Fit | None:
        """Look for the frame anywhere on the face."""
        rows = np.arange(len(self.logs))
        found = self._match(frame, rows)
        return found[1] if found and self._is_sure(found[0], frame, rows) else None

    def depths_in(self, frame: Frame, placement: Placement) -> Array:
        """How far inside the frame each log would be, in its pixels."""
        return _depths(placement.to_frame(centres_of(self.logs["spot"])), np.array(frame.window))

    def is_key_frame(self, frame: Frame, placement: Placement) -> bool:
        """Whether it shows enough that the last kept frame did not."""
        if not self.tiles:
            return True
        corners = np.array([0, complex(*frame.picture.shape[1::-1])])
        moved = placement.to_frame(self.tiles[-1].placement.to_face(corners)) - corners
        across, down = np.abs(moved.real).max(), np.abs(moved.imag).max()
        return bool(max(across / corners[1].real, down / corners[1].imag) > KEY_FRAME_STEP)

    def add(self, frame: Frame, fit: Fit, *, is_key_frame: bool) -> dict[str, int]:
        """Take in a frame. Returns the keys of the logs that are worth a crop, with their ends."""
        self._note_misses(frame, fit)
        rows = self._with_new_logs(frame, fit)
        ranks = ranks_in(frame)
        record(self.logs, rows, frame, ranks, fit.placement)
        self._note_motion(frame, fit.placement)
        self.face.add_frame(frame)
        if is_key_frame:
            self.face.scale_error = max(self.face.scale_error, frame.scale_error())

        former = self.logs["outline_rank"][rows]
        redrawn = (ranks > former) & (is_key_frame | (former < WHOLE))
        self.shows_more = bool((redrawn & (self.logs["misses"][rows] == 0)).any())
        if redrawn.any():
            outlines = place_outlines(frame.ends.ellipses[redrawn], fit.placement)
            self.logs["outline"][rows[redrawn]] = outlines
            self.logs["outline_rank"][rows[redrawn]] = ranks[redrawn]
        former = self.logs["crop_rank"][rows]
        improved = (ranks > former + 0.25) & (is_key_frame | (ranks > WHOLE) & (former < WHOLE))
        self.logs["crop_rank"][rows[improved]] = ranks[improved]
        keys = self.logs["key"][rows[improved]].tolist()
        return dict(zip(keys, np.flatnonzero(improved).tolist(), strict=True))

    def drop_refuted(self) -> list[str]:
        refuted = is_refuted(self.logs)
        keys: list[str] = self.logs["key"][refuted].tolist()
        if keys:
            self.logs = self.logs[~refuted]
            used, self.logs["first_seen"] = np.unique(self.logs["first_seen"], return_inverse=True)
            self.moments = [self.moments[index] for index in used]
        return keys

    def absorb(self, other: "View", fit: Fit, other_fit: Fit) -> tuple[Fit, list[str]]:
        """Join two views that one frame overlaps. Returns its new fit, and the keys now spare."""
        scale = fit.placement.scale / other_fit.placement.scale
        across = Placement(scale, fit.placement.offset - scale * other_fit.placement.offset)
        theirs: StackLogs = other.logs.copy()
        theirs["spot"] = place_spots(theirs["spot"], across)
        theirs["outline"] = place_outlines(theirs["outline"], across)
        theirs["first_seen"] += len(self.moments)
        mine, matched = fit.row_of_end != NONE, other_fit.row_of_end != NONE
        shared = other_fit.row_of_end[mine & matched]
        self.logs["hits"][fit.row_of_end[mine & matched]] += theirs["hits"][shared]
        kept = np.ones(len(theirs), bool)
        kept[shared] = False
        new_rows = len(self.logs) + np.cumsum(kept) - 1
        row_of_end = np.where(matched & ~mine, new_rows[other_fit.row_of_end], fit.row_of_end)

        footprints = other.footprints.copy()
        footprints["scale"] *= scale
        footprints["offset"] = across.to_face(footprints["offset"])
        self.footprints = np.concatenate([footprints, self.footprints])
        self.logs = np.concatenate([self.logs, theirs[kept]])
        self.moments += other.moments
        self.tiles[:0] = [
            Tile(tile.key, tile.placement.then(across), tile.size) for tile in other.all_tiles
        ]
        self.face.frame_count += other.face.frame_count
        anchors = np.concatenate([fit.anchors, other_fit.anchors])
        on_face = np.concatenate([fit.anchors_on_face, across.to_face(other_fit.anchors_on_face)])
        return Fit(fit.placement, row_of_end, anchors, on_face), theirs["key"][shared].tolist()

    def _match(self, frame: Frame, rows: Indices) -> tuple[Match, Fit] | None:
        if not len(rows):
            return None
        spots, looks = self.logs["spot"][rows], self.logs["look"][rows] / np.float32(LOOK_SCALE)
        match = register(frame.spots, frame.looks, spots, looks)
        if not len(match.anchored) or match.grain < LEAST_GRAIN:
            return None
        seen, known = frame.spots[match.anchored], spots[match.log_of_end[match.anchored]]
        anchors, on_face = centres_of(seen), centres_of(known)
        size_px = usual_diameter(frame.spots)
        placement = fit_placement(anchors, on_face, self.placement.scale, size_px)
        row_of_end = np.where(match.log_of_end == NONE, NONE, rows[match.log_of_end])
        return match, Fit(placement, row_of_end, anchors, on_face)

    @staticmethod
    def _is_sure(match: Match, frame: Frame, rows: Indices) -> bool:
        # A few ends can give little evidence, but have as few ways to agree by chance.
        needed = min(SURE_EVIDENCE, 1 + 4.0 * min(len(frame.ends), len(rows)))
        return match.evidence >= max(needed, 0.7 * len(match.anchored))

    def _note_misses(self, frame: Frame, fit: Fit) -> None:
        missed = self.depths_in(frame, fit.placement) > 0
        missed[fit.row_of_end[fit.row_of_end != NONE]] = False
        if not missed.any() or not len(fit.anchors):
            return
        spots, scale = self.logs["spot"][missed], fit.placement.scale
        size_px = usual_diameter(frame.spots) * scale
        due = warp_points(centres_of(spots), size_px, fit.anchors_on_face, fit.anchors, 1 / scale)
        whole = _depths(due, np.array(frame.window)) > spots[:, DIAMETER] / scale / 2
        self.logs["misses"][missed] += whole
        # It keeps its place among its neighbours, which all move to where this frame has them.
        on_face = fit.placement.to_face(due)
        self.logs["spot"][missed, :DIAMETER] = np.column_stack([on_face.real, on_face.imag])

    def _with_new_logs(self, frame: Frame, fit: Fit) -> Indices:
        rows, ends = fit.row_of_end.copy(), np.flatnonzero(fit.row_of_end == NONE)
        if not len(ends):
            return rows
        new = np.zeros(len(ends), STACK_LOG)
        new["key"] = [f"{frame.id}/{end}" for end in ends]
        new["first_seen"] = len(self.moments)
        spots, earlier = place_spots(frame.spots[ends], fit.placement), self.footprints
        points = (centres_of(spots)[:, None] - earlier["offset"]) / earlier["scale"]
        margins_px = 0.75 * spots[:, DIAMETER, None] / earlier["scale"]
        new["misses"] = (_depths(points, earlier["window"].T) > margins_px) @ earlier["frames"]
        rows[ends] = len(self.logs) + np.arange(len(ends))
        self.logs = np.concatenate([self.logs, new])
        self.moments.append(frame.moment)
        return rows

    def _note_motion(self, frame: Frame, placement: Placement) -> None:
        middle = np.complex128(complex(*frame.picture.shape[1::-1]) / 2)
        if len(self.footprints):
            travel = placement.to_face(middle) - self.placement.to_face(middle)
            self.velocity = complex(travel) / (1 + self.blind_frames)
        self.placement, self.blind_frames = placement, 0
        apart_px = np.abs(self.footprints["offset"] - placement.offset)
        apart_px += np.abs(self.footprints["scale"] - placement.scale) * abs(middle)
        if len(apart_px) and apart_px.min() < 0.25 * usual_diameter(frame.spots):
            self.footprints["frames"][apart_px.argmin()] += 1
        else:
            footprint = np.array([(*placement, frame.window, 1)], FOOTPRINT)
            self.footprints = np.concatenate([self.footprints, footprint])


def _depths(points: Points, window: Array) -> Array:
    left, top, right, bottom = window
    across = np.minimum(points.real - left, right - points.real)
    return np.asarray(np.minimum(across, np.minimum(points.imag - top, bottom - points.imag)))
