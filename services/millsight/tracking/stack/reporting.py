"""Turns a finished view into its pictures, logs and face ends."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from millsight.events.base import derive_id
from millsight.events.logs import ClosedBy
from millsight.tracking.faces import OpenFace, Report, Snapshot
from millsight.tracking.stack.evidence import Evidence
from millsight.tracking.stack.mosaic import draw_face
from millsight.tracking.stack.stack_logs import (
    StackLogs,
    is_counted,
    place_outlines,
    readings_in,
    signature_of,
)
from millsight.tracking.stack.stacks import gross_area_m2, split_stacks
from millsight.tracking.stack.view import View
from millsight.vision.reidentification.geometry import CUT, X, Y
from millsight.vision.reidentification.signature import MOST_ENDS

EDGE_STRIP_LOGS = 3
"""For each end that the edge cuts. Pictures that share more, or over a third, are joined."""


@dataclass
class Stack:
    view: View
    face: OpenFace
    logs: StackLogs
    fills_view: bool


def stacks_of(view: View) -> list[Stack]:
    """In the order in which they came into sight, or else from left to right."""
    logs = view.logs[is_counted(view.logs)]
    if not len(logs) or (view.denied and view.is_slight):
        return []
    parts = [logs] if view.stack_given else [logs[rows] for rows in split_stacks(logs["outline"])]
    parts.sort(key=lambda part: int(part["first_seen"].min()))
    stacks = []
    for index, part in enumerate(parts):
        face = replace(view.face, face_id=derive_id(view.face.face_id, index))
        face.overlap_log_count = _edge_log_count(part, face.frame_count) if face.unjoined else 0
        stacks.append(Stack(view, face, part, fills_view=len(parts) == 1))
    return stacks


def _edge_log_count(logs: StackLogs, frame_count: int) -> int:
    """The logs in a strip along the picture's edge, too narrow to join another picture by."""
    cut_count, ends_a_frame = (
        np.count_nonzero(logs["spot"][:, CUT]),
        logs["hits"].sum() / frame_count,
    )
    return round(min(EDGE_STRIP_LOGS * int(cut_count), float(ends_a_frame) / 3))


def report_stack(stack: Stack, evidence: Evidence, closed_by: ClosedBy) -> Iterator[Report]:
    view, face = stack.view, stack.face
    logs = stack.logs[np.lexsort((stack.logs["outline"][:, Y], stack.logs["outline"][:, X]))]
    mosaic = draw_face(view.all_tiles, evidence, None if stack.fills_view else logs["outline"])
    picture_id = derive_id(face.face_id, "picture")
    yield Snapshot(picture_id, mosaic.jpeg, face.camera_id, "face")

    outlines = place_outlines(logs["outline"], mosaic.placement)
    columns = logs[["key", "hits", "first_seen"]].tolist(), outlines.tolist(), readings_in(logs)
    counted = [
        face.next_log(
            seen=view.moments[first_seen],
            frame_count=hits,
            ellipse=outline,
            readings=readings,
            crops=evidence.get(key),
        )
        for (key, hits, first_seen), outline, readings in zip(*columns, strict=True)
    ]
    yield from counted
    shown = {
        "picture_id": picture_id,
        "width": mosaic.size[0],
        "height": mosaic.size[1],
        "gross_area_m2": gross_area_m2(outlines, [log.end.diameter_mm for log in counted]),
        "stack_given": view.stack_given,
        "signature": signature_of(logs, outlines).to_bytes() if len(logs) <= MOST_ENDS else None,
    }
    yield face.end(closed_by).model_copy(update=shown)
