"""Joins two views, once a frame has turned out to overlap both."""

import numpy as np

from millsight.tracking.stack.stack_logs import place_outlines, place_spots
from millsight.tracking.stack.view import Fit, Tile, View
from millsight.vision.reidentification.assignment import NONE


def absorb(view: View, fit: Fit, other: View, other_fit: Fit) -> tuple[Fit, list[str]]:
    """Move `other` into `view`. Returns the frame's new fit, and the keys of logs now spare."""
    across = other_fit.placement.undone().then(fit.placement)
    theirs = other.logs.copy()
    theirs["spot"] = place_spots(theirs["spot"], across)
    theirs["outline"] = place_outlines(theirs["outline"], across)
    theirs["first_seen"] += len(view.moments)

    in_view, in_other = fit.row_of_end != NONE, other_fit.row_of_end != NONE
    shared = other_fit.row_of_end[in_view & in_other]
    view.logs["hits"][fit.row_of_end[in_view & in_other]] += theirs["hits"][shared]
    kept = np.ones(len(theirs), bool)
    kept[shared] = False
    new_rows = len(view.logs) + np.cumsum(kept) - 1
    row_of_end = np.where(in_other & ~in_view, new_rows[other_fit.row_of_end], fit.row_of_end)
    view.logs = np.concatenate([view.logs, theirs[kept]])

    footprints = other.footprints.copy()
    footprints["scale"] *= across.scale
    footprints["offset"] = across.to_face(footprints["offset"])
    view.footprints = np.concatenate([footprints, view.footprints])
    view.tiles[:0] = [Tile(t.key, t.placement.then(across), t.size) for t in other.all_tiles]
    view.frame_number = max(view.frame_number, other.frame_number)
    view.moments += other.moments
    view.face.frame_count += other.face.frame_count
    view.face.faulty_frames += other.face.faulty_frames
    view.face.scale_error = max(view.face.scale_error, other.face.scale_error)

    anchors = np.concatenate([fit.anchors, other_fit.anchors])
    on_face = np.concatenate([fit.anchors_on_face, across.to_face(other_fit.anchors_on_face)])
    return Fit(fit.placement, row_of_end, anchors, on_face), theirs["key"][shared].tolist()
