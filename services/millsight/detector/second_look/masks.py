"""Outlines from a network's mask of each end, where tracing the edges alone goes astray."""

from dataclasses import replace

import cv2
import numpy as np

from millsight.detector.boxes import (
    Boxes,
    Float32Array,
    boxes_around,
    clip_boxes,
    paired_overlaps,
    sizes,
)
from millsight.detector.outlines.fitting import describe_radii
from millsight.detector.outlines.ovals import COS, RAYS, SIN
from millsight.detector.rescoring import probability
from millsight.detector.second_look.face_map import PADDING_BGR
from millsight.detector.second_look.runtime import Inference
from millsight.vision.log_ends import LogEnds
from millsight.vision.pictures import Picture

CROP_PX, END_PX, MASK_PX = 96, 64, 48

_LEAST_END_PX = 24
_MOST_MASKS = 40
"""For one picture, since each takes 3 ms. They go to the largest ends that traced worst."""
_SETTLED_IOU = 0.85
_MOST_STRAY, _MOST_STRAY_UNDER_BARK = 0.025, 0.05
"""Of the radius. A traced outline that is on average this near the mask's is the finer of them."""
_MOST_OUTSIDE = 0.08
"""Of the diameter. The network never learned to complete an end that the frame cuts deeper."""
_LEAST_CERTAINTY = 0.75
_BOX_MARGIN = 1.04
_RAY_STEP = 1 / 48
_ALONG_RAY = np.arange(_RAY_STEP / 2, CROP_PX / END_PX, _RAY_STEP, dtype=np.float32)
_RAY_X, _RAY_Y = (
    (MASK_PX - 1) / 2 + np.outer(way, _ALONG_RAY) * (END_PX * MASK_PX / CROP_PX / 2)
    for way in (COS, SIN)
)


def correct_outlines(
    network: Inference, picture: Picture, traced: LogEnds, given: Boxes
) -> LogEnds:
    """The ends that were traced from the given boxes, with the mask's outline where they differ."""
    height, width = picture.shape[:2]
    size = sizes(given)
    eligible = (size >= _LEAST_END_PX) & (_outside(traced.contours, picture) < 3 * _MOST_OUTSIDE)
    misfit = size * (1 - paired_overlaps(_bounds(traced.contours, _BOX_MARGIN), given))
    rows = np.flatnonzero(eligible)
    rows = rows[np.argsort(-misfit[rows], kind="stable")[:_MOST_MASKS]]
    if not len(rows):
        return traced
    frames = boxes_around(given[rows, :2] + given[rows, 2:] / 2, given[rows, 2:] / _BOX_MARGIN)
    contours, ellipses, certainty = _outline(network, picture, frames)
    again = paired_overlaps(_bounds(contours), frames) < _SETTLED_IOU
    if again.any():
        frames = _bounds(contours[again])
        contours[again], ellipses[again], certainty[again] = _outline(network, picture, frames)

    outside = _outside(contours, picture)
    better = (certainty > _LEAST_CERTAINTY) & (outside < _MOST_OUTSIDE)
    cut_by_edge = traced.cut_by_edge.copy()
    cut_by_edge[rows[better]] = outside[better] > 0
    # The mask is too coarse for thin bark, which the tracer finds well.
    inside_bark = traced.under_bark[rows] & (
        traced.diameters_px[rows] ** 2 < ellipses[:, 2] * ellipses[:, 3]
    )
    allowed = np.where(inside_bark, _MOST_STRAY_UNDER_BARK, _MOST_STRAY)
    better &= _stray(traced.contours[rows], contours) > allowed * size[rows] / 2
    ends = replace(traced.select(np.arange(len(traced))), cut_by_edge=cut_by_edge)
    ends.contours[rows[better]], ends.ellipses[rows[better]] = contours[better], ellipses[better]
    ends.boxes[rows[better]] = clip_boxes(_bounds(contours[better], _BOX_MARGIN), width, height)
    return ends


def _outline(
    network: Inference, picture: Picture, frames: Boxes
) -> tuple[Float32Array, Float32Array, Float32Array]:
    """Contours, ellipses, and how sure of its pixels each mask is."""
    crops = np.stack([cut_crop(picture, frame) for frame in frames])
    masks = probability(network(crops.transpose(0, 3, 1, 2).astype(np.float32)))
    along_rays = np.stack([cv2.remap(mask, _RAY_X, _RAY_Y, cv2.INTER_LINEAR) for mask in masks])
    radii = np.maximum(along_rays.sum(axis=2) * _RAY_STEP, 0.1, dtype=np.float32)
    contours = np.empty((len(frames), RAYS, 2), np.float32)
    ellipses = np.empty((len(frames), 5), np.float32)
    describe_radii(frames, radii, contours, ellipses)
    return contours, ellipses, (masks**2).sum(axis=(1, 2)) / (masks.sum(axis=(1, 2)) + 1)


def _bounds(contours: Float32Array, margin: float = 1) -> Boxes:
    low, high = contours.min(axis=1), contours.max(axis=1)
    return boxes_around((low + high) / 2, (high - low) * margin)


def _outside(contours: Float32Array, picture: Picture) -> Float32Array:
    """How far each reaches beyond the picture, in diameters. Negative if it stays inside."""
    beyond = np.maximum(-contours, contours - picture.shape[1::-1]).max(axis=(1, 2))
    return np.asarray(beyond / sizes(_bounds(contours)), np.float32)


def _stray(contours: Float32Array, others: Float32Array) -> Float32Array:
    """The mean distance from the points of each contour to the other in its row."""
    distances = [
        [cv2.pointPolygonTest(other, point, measureDist=True) for point in contour.tolist()]
        for contour, other in zip(contours, others, strict=True)
    ]
    return np.asarray(np.abs(distances).mean(axis=1), np.float32)


def cut_crop(picture: Picture, box: Float32Array) -> Picture:
    """The box stretched to a square of END_PX, in the middle of its surroundings."""
    reach = box[2:] * CROP_PX / END_PX
    corner = box[:2] + (box[2:] - reach) / 2
    # Sampled finely and then averaged, or a large end's grain would alias.
    side = CROP_PX * int(np.clip(np.ceil(reach.max() / CROP_PX - 0.3), 1, 6))
    step = reach / side
    crop = cv2.warpAffine(
        picture,
        np.c_[np.diag(step), corner + step / 2 - 0.5],
        (side, side),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderValue=PADDING_BGR,
    )
    return np.asarray(cv2.resize(crop, (CROP_PX, CROP_PX), interpolation=cv2.INTER_AREA))
