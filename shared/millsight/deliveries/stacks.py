"""Which faces of a truck show the same stack. The wood says so, not the camera or the order."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count
from statistics import median

from millsight.deliveries.faces import CorrectedFace
from millsight.events.deliveries import UPLOAD_CAMERA, LoadEnd
from millsight.events.doubts import Doubt, DoubtCode
from millsight.events.logs import FaceEnd
from millsight.vision.reidentification.comparison import Comparison, Wood, compare
from millsight.vision.reidentification.signature import Signature

MOST_FACES = 60
"""Of one truck. Each is compared with every other."""
AS_FULL = 0.95
"""Of two faces whose counts are this near, the sharper stands for both, not the fuller."""
SCALES_AGREE = 0.1
"""Two measurements of the same ends that differ by more than this share cannot both be right."""


@dataclass
class PlacedFace:
    face: CorrectedFace
    ends: list[LoadEnd]
    """Those that no other face of its side stands for."""
    stack: int = 1
    side: int = 1
    joined: bool = False
    """Its wood was recognised in another face."""
    doubts: list[Doubt] = field(default_factory=list)


def compare_faces(one: FaceEnd, other: FaceEnd) -> Comparison | None:
    return _compare(one.signature, other.signature) if one.signature and other.signature else None


def show_same_stack(one: FaceEnd, other: FaceEnd) -> bool:
    comparison = compare_faces(one, other)
    return comparison is not None and comparison.wood in (Wood.SAME, Wood.MIRRORED)


def place_on_truck(
    faces: Sequence[CorrectedFace], taken: Collection[int], declared_stacks: int | None
) -> list[PlacedFace]:
    """Give each face its stack and side. The numbers that are `taken` go to no stack here."""
    placed = [PlacedFace(face, list(face.ends)) for face in faces]
    stacks = _connected(placed, _are_one_stack)
    used = set(taken)
    for stack in sorted(stacks, key=_turn_to_be_numbered):
        wanted = max(stack, key=lambda each: each.face.end.stack_given).face.end.stack
        number = next(number for number in count(wanted) if number not in used)
        used.add(number)
        for side, shown in enumerate(_connected(stack, _show_same_ends), 1):
            _leave_each_log_once(shown)
            for each in shown:
                each.stack, each.side = number, side
    for index, later in enumerate(placed):
        for earlier in placed[:index]:
            _note_likeness(earlier, later, all_declared=len(stacks) <= (declared_stacks or 0))
    return placed


def place_on_conveyor(faces: Sequence[CorrectedFace]) -> list[PlacedFace]:
    """The runs past one camera are added. A second camera sees the same logs."""
    cameras = sorted({face.end.camera_id for face in faces})
    return [
        PlacedFace(face, face.ends, face.end.stack, cameras.index(face.end.camera_id) + 1)
        for face in faces
    ]


@lru_cache(maxsize=MOST_FACES**2)
def _compare(one: bytes, other: bytes) -> Comparison:
    return compare(Signature.from_bytes(one), Signature.from_bytes(other))


def _turn_to_be_numbered(stack: Sequence[PlacedFace]) -> tuple[bool, bool]:
    """A number that the user gave comes first, and a picture with no ends last."""
    is_given = any(each.face.end.stack_given for each in stack)
    return not is_given, not any(each.ends for each in stack)


def _are_one_stack(one: FaceEnd, other: FaceEnd) -> bool:
    by_number = one.load_id == other.load_id and one.stack == other.stack
    if one.stack_given and other.stack_given and one.load_id == other.load_id:
        return by_number
    if not (one.signature and other.signature):
        return by_number and bool(one.log_count) == bool(other.log_count)
    return show_same_stack(one, other)


def _show_same_ends(one: FaceEnd, other: FaceEnd) -> bool:
    comparison = compare_faces(one, other)
    return comparison is not None and comparison.wood == Wood.SAME


def _connected(
    faces: Sequence[PlacedFace], linked: Callable[[FaceEnd, FaceEnd], bool]
) -> list[list[PlacedFace]]:
    groups: list[list[int]] = []
    for index, each in enumerate(faces):
        met = [g for g in groups if any(linked(faces[i].face.end, each.face.end) for i in g)]
        joined = sorted([index, *(i for group in met for i in group)])
        groups = [*(group for group in groups if group not in met), joined]
    return [[faces[index] for index in group] for group in sorted(groups)]


def _leave_each_log_once(faces: Sequence[PlacedFace]) -> None:
    """The best face keeps all its ends, and each other only those beyond the better ones."""
    fullest = max(each.face.end.log_count for each in faces)

    def merit(each: PlacedFace) -> tuple[bool, bool, bool, float]:
        # By what was measured, so that removing an end does not hand the count to another face.
        face = each.face
        seen = face.ends[: face.end.log_count]
        is_full = len(seen) >= AS_FULL * fullest
        pixels = sum(end.diameter_px or 0 for end in seen)
        return is_full, face.rescaled, face.mm_per_px() is not None, pixels

    ranked = sorted(faces, key=merit, reverse=True)
    for index, each in enumerate(ranked):
        for better in ranked[:index]:
            comparison = compare_faces(better.face.end, each.face.end)
            if comparison and comparison.wood == Wood.SAME:
                beyond = {each.face.ends[row].log_id for row in comparison.beyond_one}
                is_part = bool(beyond)
                each.ends = [
                    end
                    for end in each.ends
                    if end.log_id in beyond or (is_part and end.added_by_edit)
                ]
                each.doubts += _scale_doubts(better.face, each.face, comparison)


def _scale_doubts(one: CorrectedFace, other: CorrectedFace, comparison: Comparison) -> list[Doubt]:
    sizes = ((one.ends[i].diameter_mm, other.ends[j].diameter_mm) for i, j in comparison.pairs)
    ratios = [theirs / ours for ours, theirs in sizes if ours and theirs]
    if not ratios or one.rescaled or abs((ratio := median(ratios)) - 1) <= SCALES_AGREE:
        return []
    message = (
        f"two pictures of the same ends differ in scale by {abs(ratio - 1):.0%}, and the "
        "sharper one counts: check its scale, or discard it"
    )
    return [Doubt(code=DoubtCode.VIEWS_DIFFER, message=message)]


def _note_likeness(earlier: PlacedFace, later: PlacedFace, *, all_declared: bool) -> None:
    one, other = earlier.face.end, later.face.end
    if (comparison := compare_faces(one, other)) is None:
        return
    if earlier.stack == later.stack:
        if comparison.wood in (Wood.SAME, Wood.MIRRORED):
            earlier.joined = later.joined = True
        return
    # Crooked logs hide a mirrored layout, so two whole faces of one count may be front and back.
    swept = one.camera_id == other.camera_id and not other.unjoined and _same_pass(one, other)
    told_apart = all_declared or swept or (one.stack_given and other.stack_given)
    if comparison.wood != Wood.OTHER or (comparison.could_be_back and not told_apart):
        message = (
            f"it may show the logs of stack {earlier.stack} again, as from their other end, and "
            "is counted apart: if it does, discard this face"
        )
        later.doubts.append(Doubt(code=DoubtCode.UNJOINED, message=message))
    elif _from_other_readings(one, other) and not all_declared:
        message = (
            f"it and stack {earlier.stack} come from two readings of {one.camera_id} that share no "
            "picture, and are added: if one was meant to replace the other, discard that face"
        )
        later.doubts.append(Doubt(code=DoubtCode.UNJOINED, message=message))


def _from_other_readings(one: FaceEnd, other: FaceEnd) -> bool:
    is_one_source = one.camera_id == other.camera_id != UPLOAD_CAMERA
    return is_one_source and bool(one.reading and other.reading) and one.reading != other.reading


def _same_pass(one: FaceEnd, other: FaceEnd) -> bool:
    return one.reading == other.reading and not one.ends_load
