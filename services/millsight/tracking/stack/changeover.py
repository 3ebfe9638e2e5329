"""Whose wood is in view when the weighbridge opens or closes a load.

Its calls keep no step with the trucks. One may stand in view before its load is opened, and still
stand there after it is closed.
"""

from collections.abc import Sequence
from datetime import timedelta

from millsight.events.doubts import DoubtCode
from millsight.tracking.faces import OpenFace
from millsight.tracking.stack.memory import UNNAMED_LOAD_RESUMES, StackMemory
from millsight.tracking.stack.open_views import OpenViews
from millsight.tracking.stack.reporting import StackFace

# These two are assumptions about a yard, fitted on nothing.
STILL_STANDING = timedelta(seconds=30)
"""Wood that shows again later than this, under another number, has been brought again."""
BETWEEN_STACKS = timedelta(minutes=2)
"""A gate that was empty for longer may have the next truck in it."""


def since_last_pause(views: OpenViews, in_view: Sequence[str], pause_s: float) -> list[str]:
    """Of a load that was left open: the views of the truck in view, if it is another truck."""
    keys = [key for key in views.keys if key in in_view or not views[key].is_slight]
    faces = [views[key].face for key in keys]
    for index in range(len(keys) - 1, 0, -1):
        if _pause_before(faces[index], faces[:index]).total_seconds() > pause_s:
            return keys[index:] if set(in_view) <= set(keys[index:]) else []
    if len(keys) > 1:
        faces[-1].doubt(
            DoubtCode.LEFT_OPEN,
            "the next load was opened before this one was closed. If the last stack is of the "
            "next truck, split it off",
        )
        views.state.put(keys[-1], views[keys[-1]])
    return []


def without_departing(
    stacks: list[StackFace], memory: StackMemory, closed_load_id: str, load: OpenFace | None
) -> list[StackFace]:
    """Leave out the truck that still stood in view when its load had been closed."""
    is_named = load is not None and load.load_id_given
    within = STILL_STANDING if is_named else UNNAMED_LOAD_RESUMES
    kept = [s for s in stacks if not memory.repeats(closed_load_id, s.face, s.signature, within)]
    if load and is_named and not load.log_count and len(kept) < len(stacks):
        if not kept:
            # Two numbers for the same wood, and no other: that is for the fraud stage to raise.
            return stacks
        kept[0].face.unjoined = False
    return kept


def doubt_long_pauses(stacks: list[StackFace], memory: StackMemory) -> None:
    """Of a load that is open until it is closed, however many trucks come. They are named."""
    for stack in stacks:
        face, reported = stack.face, memory.of_load(stack.face)
        earlier = [each.seen_at for each in reported if each.number < face.stack]
        is_new = sum(each.number == face.stack for each in reported) == 1
        if earlier and is_new and (pause := face.started_at - max(earlier)) > BETWEEN_STACKS:
            face.doubt(
                DoubtCode.LEFT_OPEN,
                f"stack {face.stack} came {pause.total_seconds() / 60:.0f} minutes after the one "
                "before, while the load was open. If it is of another truck, split it off",
            )


def _pause_before(face: OpenFace, earlier: Sequence[OpenFace]) -> timedelta:
    return face.started_at - max(each.ended_at for each in earlier)
