"""Where on a face the frames have looked, and whether an end that a frame lacks was in sight."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from millsight.tracking.frames import Frame, Window
from millsight.tracking.stack.logs import COUNTING, Mask, StackLogs, descriptors_in
from millsight.vision.reidentification.descriptors import (
    GRAIN,
    PATTERN,
    Float32Array,
    descriptors_of,
)
from millsight.vision.reidentification.geometry import DIAMETER, Placement, Points, centres_of

Footprints: TypeAlias = NDArray[Any]
"""A row for each place from which frames were taken."""

FOOTPRINT = np.dtype([("scale", "f8"), ("offset", "c16"), ("window", "f4", 4), ("frames", "i4")])


@dataclass(frozen=True)
class OcclusionRules:
    """Fitted on forest-piles/train and simulated stacks, covered in part and unloaded."""

    whole_margin: float = 0.6
    """In diameters: an end this far inside a frame should be found."""
    unchanged_likeness: float = 0.4
    """A place that keeps this share of an end's pattern still shows that end."""
    surround_weight: float = 0.2
    """Low, since the neighbours stay when a log is taken."""
    beside: float = 1.4
    """In mean diameters. An end so near a hidden one may be partly covered."""
    moved_grain: float = 0.6
    moved_growth: float = 0.15
    """An end so like one that has gone, in grain and in size, is that one in a new place."""


OCCLUSION = OcclusionRules()


def depths_within(window: ArrayLike, points: Points) -> NDArray[np.float64]:
    """How far inside a window each point is; negative outside."""
    left, top, right, bottom = np.asarray(window).T
    across = np.minimum(points.real - left, right - points.real)
    return np.asarray(np.minimum(across, np.minimum(points.imag - top, bottom - points.imag)))


def margins_in(frame: Frame) -> Float32Array:
    """A whole end should be found, and a cut one wherever as much of it shows as here."""
    depths = depths_within(frame.window, centres_of(frame.spots)) / frame.spots[:, DIAMETER]
    return np.asarray(np.minimum(depths - 0.05, OCCLUSION.whole_margin), np.float32)


def with_frame(
    footprints: Footprints, placement: Placement, window: Window, tolerance_px: float
) -> Footprints:
    """Frames that hardly moved share a footprint, so a parked truck takes no memory."""
    apart_px = np.abs(footprints["offset"] - placement.offset)
    apart_px += np.abs(footprints["scale"] - placement.scale) * max(window)
    if len(apart_px) and apart_px.min() < tolerance_px:
        footprints["frames"][apart_px.argmin()] += 1
        return footprints
    return np.concatenate([footprints, np.array([(*placement, window, 1)], FOOTPRINT)])


def frames_showing(
    footprints: Footprints, spots: Float32Array, margins: Float32Array
) -> NDArray[np.int64]:
    """How many frames have had each spot of the face in sight, by a margin in its diameters."""
    points = (centres_of(spots)[:, None] - footprints["offset"]) / footprints["scale"]
    margins_px = (margins * spots[:, DIAMETER])[:, None] / footprints["scale"]
    shown = depths_within(footprints["window"], points) > margins_px
    return np.asarray(shown @ footprints["frames"])


def find_hidden(
    logs: StackLogs, due: Points, frame: Frame, scale: float, has_moved: Mask
) -> tuple[Mask, Float32Array]:
    """Which of these missing logs may be hidden, and the spots of those that surely are."""
    is_proven = logs["hits"] >= COUNTING.sure_hits
    covered = _is_covered(logs, due, frame, scale) & (is_proven | ~has_moved)
    # Once it has been hidden, another log may hang or roll there, and look somewhat like it.
    covered |= is_proven & (logs["hidden"] > logs["misses"]) & _has_end_on(logs, due, frame, scale)
    is_patch = np.count_nonzero(covered) >= COUNTING.patch_logs
    spots = logs["spot"][covered & (is_proven | is_patch)]
    return covered | is_beside(logs["spot"], spots), spots


def _has_end_on(logs: StackLogs, due: Points, frame: Frame, scale: float) -> Mask:
    distances_px = np.abs(due[:, None] - centres_of(frame.spots)).min(axis=1)
    return np.asarray(distances_px < COUNTING.shifted_place * logs["spot"][:, DIAMETER] / scale)


def _is_covered(logs: StackLogs, due: Points, frame: Frame, scale: float) -> Mask:
    """Whether the frame shows something else where each of these missing logs is due."""
    ellipses = logs["outline"] / np.array([1, 1, scale, scale, 1], np.float32)
    ellipses[:, 0], ellipses[:, 1] = due.real, due.imag
    now, before = descriptors_of(frame.picture, ellipses)[:, :PATTERN], descriptors_in(logs)
    weighted = before * np.where(np.arange(PATTERN) < GRAIN, 1, OCCLUSION.surround_weight)
    kept, whole = (np.sum(weighted * pattern, axis=1) for pattern in (now, before))
    return np.asarray(kept < OCCLUSION.unchanged_likeness * whole)


def is_beside(spots: Float32Array, others: Float32Array) -> Mask:
    distances = np.abs(centres_of(spots)[:, None] - centres_of(others))
    reach = OCCLUSION.beside * (spots[:, DIAMETER, None] + others[:, DIAMETER]) / 2
    return np.asarray((distances < reach).any(axis=1))


def moved_pairs(gone: StackLogs, new: Float32Array, new_descriptors: Float32Array) -> Mask:
    """(gone, new): what moves against the stack is behind it, or hangs from a crane."""
    likeness = descriptors_in(gone)[:, :GRAIN] @ new_descriptors[:, :GRAIN].T
    growth = np.abs(np.log(gone["spot"][:, DIAMETER, None] / new[:, DIAMETER]))
    return np.asarray((likeness > OCCLUSION.moved_grain) & (growth < OCCLUSION.moved_growth))
