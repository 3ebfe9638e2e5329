"""Joins and scales photographs that share too few whole ends to be placed by them.

SIFT features on the cut faces are matched with those of the view's kept frames, so even a part of
an end is evidence. Features elsewhere are left out: a yard or a truck is the same behind any wood.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from millsight.tracking.frames import Frame
from millsight.tracking.stack.mosaic import JpegStore, MosaicTile
from millsight.tracking.stack.view import TILE_PX, FrameFit, StackView
from millsight.tracking.stack.visibility import depths_within
from millsight.vision.pictures import decode_picture
from millsight.vision.reidentification.assignment import NONE, Indices, mutual_nearest
from millsight.vision.reidentification.descriptors import Float32Array
from millsight.vision.reidentification.geometry import (
    CUT,
    DIAMETER,
    Placement,
    Points,
    centres_of,
    fit_placement,
    place_spots,
    warp_points,
)


@dataclass(frozen=True)
class SeamRules:
    """Fitted on cuts of forest-piles, and on pairs from the mill-yard walks."""

    longest_px: int = 1000
    contrast: float = 0.015
    """SIFT's threshold. Saw marks and rings are fainter than its default allows."""
    at_edge: float = 1.5
    """In diameters from the picture's edge. With no end so near, the stack does not go on."""
    reach: float = 3.0
    """The same. A wider overlap is registered by its ends."""
    rim_margin: float = 1.0
    """A feature lies so many of its sizes inside an end: even logs have rims and gaps alike."""
    ratio: float = 0.8
    """Lowe's: the best match must be this much nearer than the next."""
    parallax: float = 0.25
    """In diameters: how far a feature may lie from where the others put it."""
    most_turn_rad: float = 0.3
    most_zoom: float = 1.6
    least_matches: int = 12
    least_spread: float = 0.18
    """Of the matches, in diameters. Less may be a printed tag, which every stack bears."""
    most_shared_ends: int = 10
    """Whole ones. If more do not register, they are other logs."""
    least_matched_share: float = 0.5
    """Of the whole ends that both should show. A pile in the background is a few among many."""
    same_place: float = 0.5
    """Of the larger diameter."""
    ample_pairs: int = 30
    """So many ends give the scale as well as features do."""


RULES = SeamRules()


class _Features(NamedTuple):
    points: Points
    descriptors: Float32Array


class _Seam(NamedTuple):
    anchors: Points
    """The matched features, in the frame."""
    on_face: Points
    placement: Placement


def join_at_edge(view: StackView, frame: Frame, jpegs: JpegStore) -> FrameFit | None:
    own = _near_edge(frame.spots, frame.size, RULES.reach)
    if not len(_near_edge(own, frame.size, RULES.at_edge)):
        return None
    for tile in _outer_tiles(view):
        logs = _near_edge(_logs_in(view, tile), tile.size, RULES.reach)
        if len(_near_edge(logs, tile.size, RULES.at_edge)):
            seam = _seam(frame, own, tile, logs, jpegs)
            if seam and _explains_overlap(seam, frame, tile):
                rows = _paired_logs(seam, frame, view)
                return FrameFit(seam.placement, rows, seam.anchors, seam.on_face)
    return None


def with_finer_scale(view: StackView, frame: Frame, fit: FrameFit, jpegs: JpegStore) -> FrameFit:
    """A few outlines give a scale that is some per cent out, which a walk carries to its end."""
    paired = fit.row_of_end != NONE
    if not 0 < np.count_nonzero(paired) < RULES.ample_pairs:
        return fit
    rows = fit.row_of_end[paired]
    tile = max(
        view.all_tiles, key=lambda tile: np.sum(_depths(_logs_in(view, tile)[rows], tile.size) > 0)
    )
    seam = _seam(frame, frame.spots[paired], tile, _logs_in(view, tile)[rows], jpegs)
    return replace(fit, placement=seam.placement) if seam else fit


def _outer_tiles(view: StackView) -> list[MosaicTile]:
    """The latest, and those at the two ends of the walk."""
    across = sorted(view.all_tiles, key=lambda tile: tile.placement.offset.real)
    return list(dict.fromkeys([view.all_tiles[-1], across[0], across[-1]]))


def _logs_in(view: StackView, tile: MosaicTile) -> Float32Array:
    return place_spots(view.logs["spot"], tile.placement.undone())


def _depths(spots: Float32Array, size: tuple[int, int]) -> Float32Array:
    """How far inside a picture each end's centre is, in its diameters."""
    return np.asarray(depths_within((0, 0, *size), centres_of(spots)) / spots[:, DIAMETER])


def _near_edge(spots: Float32Array, size: tuple[int, int], reach: float) -> Float32Array:
    depths = _depths(spots, size)
    return np.asarray(spots[(depths > -0.5) & (depths < reach)])


def _seam(
    frame: Frame, ends: Float32Array, tile: MosaicTile, logs: Float32Array, jpegs: JpegStore
) -> _Seam | None:
    """By the features on these ends of the frame, and on these logs of the tile."""
    sources, targets = _matches(
        _on_ends(frame.small_jpeg(TILE_PX), frame.size, ends),
        _on_ends(jpegs.get(tile.key)[0], tile.size, logs),
    )
    if len(sources) < RULES.least_matches:
        return None
    matrix, inliers = cv2.estimateAffinePartial2D(
        sources.view(np.float64).reshape(-1, 2),
        targets.view(np.float64).reshape(-1, 2),
        ransacReprojThreshold=RULES.parallax * float(np.median(logs[:, DIAMETER])),
    )
    if matrix is None:
        return None
    agree, turn = inliers.ravel() > 0, complex(*matrix[:, 0])
    anchors, on_face = sources[agree], tile.placement.to_face(targets[agree])
    if (
        len(anchors) < RULES.least_matches
        or anchors.std() < RULES.least_spread * np.median(ends[:, DIAMETER])
        or abs(np.angle(turn)) > RULES.most_turn_rad
        or not 1 / RULES.most_zoom < abs(turn) < RULES.most_zoom
    ):
        return None
    return _Seam(anchors, on_face, fit_placement(anchors, on_face, 1, size_px=0))


def _on_ends(jpeg: bytes, size: tuple[int, int], spots: Float32Array) -> _Features:
    return _features(jpeg, size[0], spots.tobytes())


@lru_cache(maxsize=32)
def _features(jpeg: bytes, width_px: int, packed_spots: bytes) -> _Features:
    """In the pixels of the frame, which may be wider than its JPEG."""
    grey = cv2.cvtColor(decode_picture(jpeg), cv2.COLOR_BGR2GRAY)
    if (shrink := RULES.longest_px / max(grey.shape)) < 1:
        size = [max(round(shrink * side), 1) for side in grey.shape[::-1]]
        grey = cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
    spots, scale = np.frombuffer(packed_spots, np.float32).reshape(-1, 4), width_px / grey.shape[1]
    mask = np.zeros_like(grey)
    for x, y, diameter, _ in (spots / scale).tolist():
        cv2.circle(mask, (round(x), round(y)), round(diameter / 2), 255, cv2.FILLED)
    sift = cv2.SIFT.create(contrastThreshold=RULES.contrast)
    found, descriptors = sift.detectAndCompute(grey, mask)
    points = scale * np.array([complex(*each.pt) for each in found], np.complex128)
    sizes = scale * np.array([each.size for each in found])
    kept = _insides(points, spots).max(axis=1) > RULES.rim_margin * sizes
    return _Features(points[kept], np.asarray(descriptors if found else [], np.float32)[kept])


def _insides(points: Points, spots: Float32Array) -> Float32Array:
    """(points, spots): how far inside each end's rim each point is."""
    return np.asarray(spots[:, DIAMETER] / 2 - np.abs(points[:, None] - centres_of(spots)))


def _matches(own: _Features, theirs: _Features) -> tuple[Points, Points]:
    pairs = []
    if len(own.points) and len(theirs.points) > 1:
        nearest = cv2.BFMatcher().knnMatch(own.descriptors, theirs.descriptors, k=2)
        pairs = [
            (own.points[best.queryIdx], theirs.points[best.trainIdx])
            for best, second in nearest
            if best.distance < RULES.ratio * second.distance
        ]
    # SIFT gives a point once for each of its directions, and several points may match one.
    found = np.array(pairs, np.complex128).reshape(-1, 2)
    for side in range(2):
        found = found[np.unique(found[:, side], return_index=True)[1]]
    return found[:, 0].copy(), found[:, 1].copy()


def _explains_overlap(seam: _Seam, frame: Frame, tile: MosaicTile) -> bool:
    in_tile = place_spots(frame.spots, seam.placement.then(tile.placement.undone()))
    shared = np.flatnonzero((_depths(in_tile, tile.size) > 0.5) & (frame.spots[:, CUT] == 0))
    matched = np.isin(shared, _insides(seam.anchors, frame.spots).argmax(axis=1))
    is_narrow = len(shared) <= RULES.most_shared_ends
    return is_narrow and bool(matched.sum() >= RULES.least_matched_share * len(shared))


def _paired_logs(seam: _Seam, frame: Frame, view: StackView) -> Indices:
    logs, scale = view.logs["spot"], seam.placement.scale
    due = warp_points(
        centres_of(frame.spots), frame.usual_diameter_px, seam.anchors, seam.on_face, scale
    )
    rows = mutual_nearest(due, centres_of(logs))
    reach = RULES.same_place * np.maximum(scale * frame.spots[:, DIAMETER], logs[rows, DIAMETER])
    rows[np.abs(centres_of(logs)[rows] - due) > reach] = NONE
    return rows
