"""One stack from all the sides of it that were seen: they are combined, never added."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import pi
from statistics import fmean

from millsight.config.scaling import ScalingSettings
from millsight.events.base import CameraKind, derive_id
from millsight.events.corrections import EnterStack
from millsight.events.deliveries import LoadEnd
from millsight.events.doubts import Doubt, DoubtCode
from millsight.events.loads import Stack
from millsight.events.logs import VolumeBasis
from millsight.scaling.estimate import Z_95, Estimate
from millsight.scaling.logs import bark_basis, cubic_rule
from millsight.scaling.sides import OUTSIZED, FaceWithEnds, Side, measure_side

AGREEING_SHARE = 0.9
"""A side with fewer logs than this share of the fullest shows only part of the stack."""
LEAST_MEASURED_SHARE = 0.5
# Wide of any sawlog or pulpwood, yet a slip between millimetres and centimetres falls outside.
USUAL_DIAMETER_RANGE_MM = (45, 1300)
GREATEST_DIAMETER_MM = 2500
FAR_OUTSIZED = 3.0
"""Times the median diameter."""
TELLING_SHARE = 0.02
"""Of the end area. Among many hundreds of logs a giant is to be expected, and weighs little."""
ENTERED_STACK_TOLERANCE = 0.15
"""An assumption: outer measures and a borrowed solid share are this close, 19 times in 20."""


@dataclass(frozen=True)
class ScaledStack:
    stack: Stack
    ends: list[LoadEnd]
    """One for each log, with its part of the volume."""
    wood: Estimate | None
    """With the culled logs."""
    no_volume_reason: str | None = None
    gross_area_m2: float | None = None
    has_trade_volume: bool = False
    notes: list[str] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)


def scale_stack(
    kind: CameraKind, faces: Sequence[FaceWithEnds], settings: ScalingSettings
) -> ScaledStack:
    """Marks the ends that count, and gives each its class and volume."""
    sides = sorted(
        (measure_side(parts, settings) for parts in _by_side(kind, faces)),
        key=lambda side: (-side.log_count, side.faces[0].face_id),
    )
    log_count, number = sides[0].log_count, faces[0][0].stack
    whole = [side for side in sides if side.log_count >= AGREEING_SHARE * log_count]
    sized = [side for side in whole if side.measured_count >= LEAST_MEASURED_SHARE * log_count]
    usable = [side for side in sized if all(face.length_m for face in side.faces)]
    used = usable or sized
    # Species, classes and culls come from one side, so that each log is in them once.
    lead = max(used or whole, key=_knowledge) if kind == "truck" else (used or whole)[0]
    if any(end.own_length_m for end in lead.ends) and used:
        used = [lead]
    woods = [side.wood_of(log_count) for side in used if log_count]
    clash_m3 = _clash_m3(woods)
    clash = Estimate(errors_m3={f"clash in {number}": clash_m3 / 2 / Z_95})
    wood = Estimate.total([Estimate.total(woods, 1 / len(woods)), clash]) if woods else None
    areas_m2 = [_gross_area_m2(side) for side in used if _gross_area_m2(side)]
    gross_area_m2 = fmean(areas_m2) if areas_m2 and wood else None
    basis = _basis(lead, settings) if usable and wood else None
    ends = _counted_ends(lead, log_count, wood.volume_m3 if wood and basis else None)
    stack = Stack(
        stack=number,
        faces=[
            face.model_copy(update={"counted": side is lead and face.counted})
            for side in (lead, *(other for other in sides if other is not lead))
            for face in side.faces
        ],
        log_count=log_count,
        volume_m3=net_volume_m3(ends) if basis else None,
        volume_basis=basis,
        gross_volume_m3=round(gross_area_m2 * basis.length_m, 4)
        if gross_area_m2 and basis
        else None,
    )
    return ScaledStack(
        stack,
        ends,
        wood,
        None if basis or not log_count else _why_no_volume(lead, log_count, bool(sized)),
        gross_area_m2,
        any(scale and scale.trade_volume is not None for scale in lead.scales),
        list(_notes(stack, lead)),
        [
            *_disagreements(stack, sides[len(whole) :], clash_m3),
            *_size_doubts(lead, has_volume=bool(basis)),
        ],
    )


def estimate_stack(
    entered: EnterStack, solid_share: float | None, mean_log_m3: float | None
) -> ScaledStack:
    """A stack that no camera saw. Its logs are taken to be of the load's mean size."""
    gross_m3 = entered.width_m * entered.height_m * entered.length_m
    share = entered.solid_share or solid_share
    volume_m3 = gross_m3 * (share or 0)
    log_count = max(round(volume_m3 / mean_log_m3), 1) if mean_log_m3 else 1
    ends = _unseen_ends(f"entered stack {entered.stack}", entered.stack, log_count)
    for end in ends:
        end.species = entered.species
    basis = VolumeBasis(
        rule="stacked",
        length_m=entered.length_m,
        length_source="scaler",
        bark="under",
        end_seen="mixed",
    )
    stack = Stack(
        stack=entered.stack,
        faces=[],
        log_count=log_count,
        volume_m3=round(volume_m3, 4) if share else None,
        volume_basis=basis if share else None,
        gross_volume_m3=round(gross_m3, 4),
        estimated=True,
    )
    if not share:
        return ScaledStack(stack, ends, None, "the solid share of the entered stack is not known")
    share_out(ends, [1.0] * log_count, volume_m3)
    error_m3 = ENTERED_STACK_TOLERANCE * volume_m3 / Z_95
    counting = "its count is estimated too" if mean_log_m3 else "it counts as one log"
    note = f"estimated from its outer measures, as {share:.0%} solid wood; {counting}"
    wood = Estimate(volume_m3, errors_m3={"entered stacks": error_m3})
    return ScaledStack(stack, ends, wood, notes=[note])


def share_out(ends: Sequence[LoadEnd], weights: Sequence[float], volume_m3: float) -> None:
    """The running sum is rounded, not each part, so that the parts add up exactly."""
    m3_a_weight = volume_m3 / (sum(weights) or 1)
    running_m3 = given_m3 = 0.0
    for end, weight in zip(ends, weights, strict=True):
        running_m3 += weight * m3_a_weight
        part_m3, given_m3 = round(round(running_m3, 4) - given_m3, 4), round(running_m3, 4)
        end.volume_m3, end.culled_volume_m3 = (0.0, part_m3) if end.culled else (part_m3, 0.0)


def net_volume_m3(ends: Sequence[LoadEnd]) -> float:
    return round(sum(end.volume_m3 or 0.0 for end in ends), 4)


def _by_side(kind: CameraKind, faces: Sequence[FaceWithEnds]) -> list[list[FaceWithEnds]]:
    length = {}
    if kind == "truck":
        # Its faces are ends of the same logs, so they have one length.
        trust = ("scaler", "manifest", "camera")
        best = min(
            (face for face, _ in faces),
            key=lambda face: (not face.length_m, trust.index(face.length_source), face.face_id),
        )
        length = {"length_m": best.length_m, "length_source": best.length_source}
    sides: dict[int, list[FaceWithEnds]] = defaultdict(list)
    for face, ends in faces:
        sides[face.side].append((face.model_copy(update=length), ends))
    return list(sides.values())


def _knowledge(side: Side) -> tuple[int, int]:
    return sum(end.marked for end in side.ends), sum(bool(end.species) for end in side.ends)


def _gross_area_m2(side: Side) -> float:
    return sum(face.gross_area_m2 or 0.0 for face in side.faces)


def _counted_ends(lead: Side, log_count: int, volume_m3: float | None) -> list[LoadEnd]:
    first, missing = lead.faces[0], log_count - lead.log_count
    ends = [*lead.ends, *_unseen_ends(first.face_id, first.stack, missing)]
    for end, scale in zip(lead.ends, lead.scales, strict=True):
        end.counted, end.diameter_class = True, scale.diameter_class if scale else None
    if volume_m3 is not None:
        mean_m3 = lead.wood.volume_m3 / lead.measured_count
        weights = [scale.volume_m3 if scale else mean_m3 for scale in lead.scales]
        share_out(ends, weights + [mean_m3] * missing, volume_m3)
    return ends


def _unseen_ends(face_id: str, stack: int, count: int) -> list[LoadEnd]:
    return [
        LoadEnd(log_id=derive_id("unseen", face_id, n), face_id=face_id, stack=stack, counted=True)
        for n in range(count)
    ]


def _clash_m3(woods: Sequence[Estimate]) -> float:
    """How far apart the sides are, if that is more than their own intervals allow."""
    intervals = [wood.interval_m3 for wood in woods]
    if not woods or max(low for low, _ in intervals) <= min(high for _, high in intervals):
        return 0.0
    return max(wood.volume_m3 for wood in woods) - min(wood.volume_m3 for wood in woods)


def _basis(side: Side, settings: ScalingSettings) -> VolumeBasis:
    face = max(side.faces, key=lambda face: face.log_count)
    under_bark_count = sum(end.under_bark for end in side.ends if end.diameter_mm)
    return VolumeBasis(
        rule=cubic_rule(settings),
        length_m=face.length_m or 0.0,
        length_source=face.length_source,
        bark=bark_basis(under_bark_count / side.measured_count, settings),
        bark_assumed=2 * sum(end.bark_assumed for end in side.ends) > side.log_count,
        end_seen=face.end_seen,
    )


def _why_no_volume(lead: Side, log_count: int, sized: bool) -> str:
    if sized:
        return "no log length: give the camera a log_length_m, or send a manifest with one"
    if lead.measured_count:
        return f"only {lead.measured_count} of {log_count} ends could be measured"
    return "no calibration: set mm_per_px or calibrate the camera, or show its markers"


def _notes(stack: Stack, lead: Side) -> Iterator[str]:
    if faulty := sum(face.faulty_frames for face in lead.faces):
        yield f"unusable frames ({faulty}) were left out"
    if cut := sum(end.cut_by_edge for end in lead.ends):
        yield f"ends cut by the picture's edge ({cut}) are measured from the part that shows"
    if stack.volume_m3 is None:
        return
    if missing := stack.log_count - lead.measured_count:
        yield f"ends that were not measured ({missing}) are taken to be of mean size"
    outsized_mm = OUTSIZED * lead.median_diameter_mm
    if outsized := sum((end.diameter_mm or 0) > outsized_mm for end in lead.ends):
        yield f"ends far larger than the rest ({outsized}) widen the interval"
    if len({face.length_m for face in lead.faces}) > 1:
        yield "the runs have different log lengths; the basis gives that of the longest run"


def _disagreements(stack: Stack, partial: Sequence[Side], clash_m3: float) -> Iterator[Doubt]:
    for side in partial:
        if side.log_count:
            yield Doubt(
                code=DoubtCode.VIEWS_DIFFER,
                message=f"a view from {side.faces[0].camera_id} shows {side.log_count} of the "
                f"{stack.log_count} logs, and is not added: check that it shows the same wood",
            )
    if clash_m3:
        yield Doubt(
            code=DoubtCode.VIEWS_DIFFER,
            message=f"the views differ by {clash_m3:.2f} m3: check the scale of each",
        )


def _size_doubts(side: Side, *, has_volume: bool) -> Iterator[Doubt]:
    if not side.measured_count:
        return
    least_mm, most_mm = USUAL_DIAMETER_RANGE_MM
    usual_mm = side.median_diameter_mm
    largest = max(side.ends, key=lambda end: end.diameter_mm or 0)
    largest_mm = largest.diameter_mm or 0
    largest_share = pi / 4 * (largest_mm / 1000) ** 2 / side.wood.end_area_m2
    is_outsized = largest_mm > FAR_OUTSIZED * usual_mm and largest_share > TELLING_SHARE
    if not least_mm <= usual_mm <= most_mm:
        yield Doubt(
            code=DoubtCode.IMPLAUSIBLE_SIZE,
            message=f"the logs measure about {usual_mm:,.0f} mm across, which no timber does: "
            "check the scale and its unit",
        )
    elif (is_outsized or largest_mm > GREATEST_DIAMETER_MM) and not largest.marked:
        at = largest.ellipse
        yield Doubt(
            code=DoubtCode.IMPLAUSIBLE_SIZE,
            message=f"end {largest.number} measures {largest_mm:,.0f} mm among logs of about "
            f"{usual_mm:,.0f} mm: check that it is a log",
            box=at
            and (
                at.x - at.major / 2,
                at.y - at.major / 2,
                at.x + at.major / 2,
                at.y + at.major / 2,
            ),
        )
    outside = sum(bool(scale and scale.trade_volume is None) for scale in side.scales)
    if outside and has_volume:
        yield Doubt(
            code=DoubtCode.OUTSIDE_RULE,
            message=f"logs of a size that the rule does not cover ({outside}) are not in the "
            "trade volume: scale them by hand",
        )
