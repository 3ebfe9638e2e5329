"""Turns a finished view into its stacks, each with its picture, logs and face end."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from millsight.events.base import derive_id
from millsight.events.doubts import DoubtCode
from millsight.events.logs import ClosedBy
from millsight.scaling.face_area import gross_area_m2
from millsight.tracking.faces import OpenFace, Report, Snapshot
from millsight.tracking.stack.logs import (
    StackLogs,
    is_counted,
    readings_in,
    signature_of,
    without_rejected,
)
from millsight.tracking.stack.memory import packed
from millsight.tracking.stack.mosaic import JpegStore, Mosaic, MosaicTile, draw_face
from millsight.tracking.stack.view import LookNote, StackView
from millsight.vision.log_ends import cut_off_doubt
from millsight.vision.reidentification.assignment import Indices
from millsight.vision.reidentification.descriptors import Float32Array
from millsight.vision.reidentification.geometry import CUT, X, Y, place_outlines
from millsight.vision.reidentification.signature import Signature

EDGE_STRIP_LOGS = 3
"""For each end that the edge cuts. Pictures that share more, or over a third, are joined."""
STACK_GAP = 1.5
"""In usual diameters. A clear gap of this width, from top to bottom, parts two stacks."""
LEAST_STACK_LOGS = 5
FULL_FRAME_SHARE = 0.7


@dataclass
class StackFace:
    view: StackView
    face: OpenFace
    logs: StackLogs
    fills_view: bool

    @property
    def signature(self) -> Signature:
        return signature_of(self.logs, self.logs["outline"])


def stacks_of(view: StackView) -> list[StackFace]:
    """In the order in which they came into sight, or else from left to right."""
    logs = without_rejected(view.logs, view.rejected)
    logs = logs[is_counted(logs)]
    if not len(logs) or (view.denied and view.is_slight):
        return []
    parts = [logs] if view.stack_given else [logs[rows] for rows in _split_stacks(logs["outline"])]
    parts.sort(key=lambda part: int(part["first_seen"].min()))
    stacks = []
    for index, part in enumerate(parts):
        face = replace(view.face, face_id=derive_id(view.face.face_id, index))
        stacks.append(StackFace(view, face, part, fills_view=len(parts) == 1))
    return stacks


def note_unjoined(stack: StackFace, *, is_named: bool, follows_cut_face: bool) -> None:
    """For a face that is no wood seen before, though earlier pictures may hold a part of it."""
    face = stack.face
    face.overlap_log_count = _edge_log_count(stack.logs, face.frame_count)
    # As a load of its own, a stack that shows whole repeats no part of another.
    face.unjoined = is_named or face.overlap_log_count > 0
    if face.overlap_log_count and follows_cut_face:
        face.doubt(
            DoubtCode.UNJOINED,
            f"the pictures of stack {face.stack} could not be joined to earlier ones. If they "
            f"overlap, up to about {face.overlap_log_count} logs are counted twice: remove those "
            "ends, or add a picture that shares a third with each",
        )


def _edge_log_count(logs: StackLogs, frame_count: int) -> int:
    """The logs in a strip along the picture's edge, too narrow to join another picture by."""
    cut_count, ends_a_frame = (
        np.count_nonzero(logs["spot"][:, CUT]),
        logs["hits"].sum() / frame_count,
    )
    return round(min(EDGE_STRIP_LOGS * int(cut_count), float(ends_a_frame) / 3))


def report_stack(stack: StackFace, jpegs: JpegStore, closed_by: ClosedBy) -> Iterator[Report]:
    view, face = stack.view, stack.face
    logs = stack.logs[np.lexsort((stack.logs["outline"][:, Y], stack.logs["outline"][:, X]))]
    mosaic = draw_face(view.all_tiles, jpegs, None if stack.fills_view else logs["outline"])
    yield (picture := _snapshot(face, mosaic))

    outlines = place_outlines(logs["outline"], mosaic.placement)
    if view.second_looks:
        _weigh_second_looks(face, view.second_looks, mosaic)
        cut = outlines[logs["spot"][:, CUT] > 0]
        boxes = np.c_[cut[:, :2] - cut[:, 2:3] / 2, cut[:, [2, 2]]]
        face.doubts += (doubt,) if (doubt := cut_off_doubt(boxes, len(logs))) else ()
    columns = logs[["key", "hits", "first_seen"]].tolist(), outlines.tolist(), readings_in(logs)
    counted = [
        face.next_log(
            seen=view.moments[first_seen],
            frame_count=hits,
            ellipse=outline,
            readings=readings,
            crops=jpegs.get(key),
        )
        for (key, hits, first_seen), outline, readings in zip(*columns, strict=True)
    ]
    yield from counted
    shown = _shown_by(picture, mosaic) | {
        "gross_area_m2": gross_area_m2(outlines, [log.end.diameter_mm for log in counted]),
        "stack_given": view.stack_given,
        "signature": packed(signature_of(logs, outlines)),
    }
    yield face.end(closed_by).model_copy(update=shown)


def _weigh_second_looks(face: OpenFace, notes: Sequence[LookNote], mosaic: Mosaic) -> None:
    """A video's frame of the stack half in view says little, beside one that shows it whole."""
    fullest = max(note.end_count for note in notes)
    notes = [
        note for note in notes if note.is_photo or note.end_count >= FULL_FRAME_SHARE * fullest
    ]
    tolerances, counts = [note.tolerance for note in notes], [note.end_count for note in notes]
    face.count_tolerance = round(float(np.average(tolerances, weights=counts)), 3)
    for note in notes:
        for doubt in note.placed(mosaic.placement).doubts:
            face.doubt(DoubtCode(doubt.code), doubt.message, doubt.box)


def report_empty(
    face: OpenFace, tile: MosaicTile | None, jpegs: JpegStore, closed_by: ClosedBy
) -> Iterator[Report]:
    """With its picture, so that a scaler can see whether the truck was empty indeed."""
    shown = {}
    if tile:
        mosaic = draw_face([tile], jpegs, None)
        yield (picture := _snapshot(face, mosaic))
        mm_per_px = tile.mm_per_px and tile.mm_per_px / mosaic.placement.scale
        shown = _shown_by(picture, mosaic) | {"mm_per_px": mm_per_px}
    yield face.end(closed_by).model_copy(update=shown)


def _snapshot(face: OpenFace, mosaic: Mosaic) -> Snapshot:
    return Snapshot(derive_id(face.face_id, "picture"), mosaic.jpeg, face.camera_id, "face")


def _shown_by(picture: Snapshot, mosaic: Mosaic) -> dict[str, object]:
    return {"picture_id": picture.id, "width": mosaic.size[0], "height": mosaic.size[1]}


def _split_stacks(outlines: Float32Array) -> list[Indices]:
    """The rows of each stack, from left to right."""
    order = np.argsort(outlines[:, X], kind="stable")
    across, radii = outlines[order, X], outlines[order, 2] / 2
    reached = np.maximum.accumulate(across + radii)[:-1]
    resumed = np.minimum.accumulate((across - radii)[::-1])[::-1][1:]
    cuts = [0]
    for cut in np.flatnonzero(resumed - reached > STACK_GAP * 2 * np.median(radii)) + 1:
        if min(cut - cuts[-1], len(order) - cut) >= LEAST_STACK_LOGS:
            cuts.append(int(cut))
    return np.split(order, cuts[1:])
