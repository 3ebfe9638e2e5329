"""Turns a finished view into its pictures, logs and face ends."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from millsight.config.scaling import ScalingSettings
from millsight.detector.tracking.evidence import Evidence
from millsight.detector.tracking.faces import Face
from millsight.detector.tracking.frames import X, Y
from millsight.detector.tracking.mosaic import draw_face
from millsight.detector.tracking.previews import picture_message
from millsight.detector.tracking.stack_logs import (
    StackLogs,
    is_counted,
    place_outlines,
    readings_of_log,
)
from millsight.detector.tracking.stacks import gross_area_m2, split_stacks
from millsight.detector.tracking.view import View
from millsight.events.base import derive_id
from millsight.events.logs import ClosedBy
from millsight.streams.messages import Message


def stacks_of(view: View) -> list[StackLogs]:
    """The counted logs of each stack, in the order in which the stacks came into sight."""
    logs = view.logs[is_counted(view.logs)]
    if not len(logs):
        return []
    if view.stack_given:
        return [logs]
    stacks = [logs[rows] for rows in split_stacks(logs["outline"])]
    return sorted(stacks, key=lambda stack: int(stack["first_seen"].min()))


def report_stacks(
    view: View,
    stacks: list[StackLogs],
    evidence: Evidence,
    scaling: ScalingSettings,
    closed_by: ClosedBy,
    *,
    ends_load: bool,
) -> Iterator[Message]:
    """The first stack takes the number of the view's face, and the others follow it."""
    jpegs = [evidence.get(tile.key)[0] for tile in view.all_tiles]
    for index, logs in enumerate(stacks):
        is_last = index == len(stacks) - 1
        face: Face = replace(
            view.face, face_id=derive_id(view.face.face_id, index), stack=view.face.stack + index
        )
        mosaic = draw_face(view.all_tiles, jpegs, logs["outline"] if len(stacks) > 1 else None)
        picture_id = derive_id(face.face_id, "picture")
        yield picture_message(picture_id, mosaic.jpeg, face.camera_id, "face")

        logs = logs[np.lexsort((logs["outline"][:, Y], logs["outline"][:, X]))]
        outlines = place_outlines(logs["outline"], mosaic.placement)
        ends = [
            face.next_log(
                seen=view.moments[log["first_seen"]],
                frame_count=int(log["hits"]),
                ellipse=outline,
                readings=readings_of_log(log),
                crops=evidence.get(log["key"]),
                scaling=scaling,
            )
            for log, outline in zip(logs, outlines.tolist(), strict=True)
        ]
        yield from map(Message.of, ends)
        end = face.end(closed_by if is_last else "next_stack", ends_load=ends_load and is_last)
        shown = {
            "picture_id": picture_id,
            "width": mosaic.size[0],
            "height": mosaic.size[1],
            "gross_area_m2": gross_area_m2(outlines, [log.diameter_mm for log in ends]),
        }
        yield Message.of(end.model_copy(update=shown))
