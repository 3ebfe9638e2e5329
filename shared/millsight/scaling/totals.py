"""The totals of a load. Every figure is a sum of its logs' own."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from heapq import nlargest
from typing import TypeVar

from millsight.config.scaling import ScalingSettings
from millsight.events.base import CameraKind
from millsight.events.corrections import EnterStack
from millsight.events.deliveries import LoadEnd
from millsight.events.loads import Assortment, LoadTotals, SpeciesTally, TradeVolume
from millsight.scaling.classes import DiameterClasses
from millsight.scaling.estimate import Estimate
from millsight.scaling.rules import RULES
from millsight.scaling.sides import FaceWithEnds
from millsight.scaling.stacks import ScaledStack, estimate_stack, net_volume_m3, scale_stack

EVIDENCE_LOGS = 24
"""How many of the most confident logs of each species are named, for a person to look at."""

KeyT = TypeVar("KeyT", bound=Hashable)
ItemT = TypeVar("ItemT")


def total_load(
    kind: CameraKind,
    faces: Sequence[FaceWithEnds],
    settings: ScalingSettings,
    entered: Sequence[EnterStack] = (),
) -> tuple[LoadTotals, list[LoadEnd]]:
    """The totals, and an end for each log. If one stack has no volume, the load has none."""
    by_stack = _grouped(faces, lambda face: face[0].stack)
    seen = [scale_stack(kind, shown, settings) for shown in by_stack.values()]
    solid_share = _solid_share([each for each in seen if each.ends])
    volumes_m3 = [end.volume_m3 for each in seen for end in each.ends if end.volume_m3]
    mean_m3 = sum(volumes_m3) / len(volumes_m3) if volumes_m3 else None
    estimated = [estimate_stack(each, solid_share, mean_m3) for each in entered]
    stacks = sorted([*seen, *estimated], key=lambda each: each.stack.stack)
    filled = [each for each in stacks if each.ends]
    ends = [end for each in filled for end in each.ends]

    def of_stack(each: ScaledStack, text: str) -> str:
        return f"stack {each.stack.stack}: {text}" if len(stacks) > 1 else text

    reasons = {each.no_volume_reason for each in filled} or {"no log ends were seen"}
    no_volume_reason = (
        reasons.pop()
        if len(reasons) == 1
        else "; ".join(of_stack(each, why) for each in filled if (why := each.no_volume_reason))
    )
    if no_volume_reason:
        # A part would pass as all.
        for end in ends:
            end.volume_m3, end.culled_volume_m3 = None, 0.0
    classes = Counter(end.diameter_class for end in ends)
    totals = LoadTotals(
        stacks=[each.stack for each in stacks],
        log_count=len(ends),
        culled_log_count=sum(end.culled for end in ends),
        no_volume_reason=no_volume_reason,
        solid_share=solid_share,
        diameter_classes={
            name: classes[name]
            for name in DiameterClasses(settings.diameter_classes).names
            if name in classes
        },
        species_mix=_species_mix(ends),
        assortments=assortments_of(ends),
        notes=[of_stack(each, note) for each in stacks for note in each.notes],
        doubts=[
            doubt.model_copy(update={"message": of_stack(each, doubt.message)})
            for each in stacks
            for doubt in dict.fromkeys(
                [*(doubt for face in each.stack.faces for doubt in face.doubts), *each.doubts]
            )
        ],
    )
    if not no_volume_reason:
        totals = totals.model_copy(update=_volumes(filled, ends, settings))
    return totals, ends


def assortments_of(ends: Iterable[LoadEnd]) -> list[Assortment]:
    groups = _grouped(ends, lambda e: (e.species or "", e.diameter_class or "", e.grade or ""))
    return [
        Assortment(
            species=species or None,
            diameter_class=diameter_class or None,
            grade=grade or None,
            log_count=len(alike),
            volume_m3=_volume_m3(alike),
            culled_log_count=sum(end.culled for end in alike),
            culled_volume_m3=round(sum(end.culled_volume_m3 for end in alike), 4),
        )
        for (species, diameter_class, grade), alike in sorted(groups.items())
    ]


def _volumes(
    stacks: Sequence[ScaledStack], ends: Sequence[LoadEnd], settings: ScalingSettings
) -> dict[str, object]:
    wood, net_m3 = Estimate.total(each.wood for each in stacks if each.wood), net_volume_m3(ends)
    culled_m3 = round(sum(end.culled_volume_m3 for end in ends), 4)
    net_share = net_m3 / (net_m3 + culled_m3) if culled_m3 else 1
    gross_m3 = [each.stack.gross_volume_m3 or 0.0 for each in stacks]
    unit = RULES[settings.rule].unit
    trade = TradeVolume(rule=settings.rule, volume=round(wood.trade_volume, 2), unit=unit)
    is_traded = unit != "m3" and all(each.has_trade_volume for each in stacks)
    return {
        "volume_m3": net_m3,
        "culled_volume_m3": culled_m3,
        "volume_interval_m3": tuple(round(net_share * bound, 4) for bound in wood.interval_m3),
        "trade_volume": trade if is_traded else None,
        "gross_volume_m3": round(sum(gross_m3), 4) if all(gross_m3) else None,
        "estimated_log_count": sum(not end.diameter_mm for end in ends),
    }


def _solid_share(stacks: Sequence[ScaledStack]) -> float | None:
    wood_m3 = gross_m3 = 0.0
    for each in stacks:
        if not (each.wood and each.gross_area_m2):
            return None
        length_m = each.stack.volume_basis.length_m if each.stack.volume_basis else 1.0
        wood_m3 += each.wood.end_area_m2 * length_m
        gross_m3 += each.gross_area_m2 * length_m
    return round(min(wood_m3 / gross_m3, 1.0), 3) if stacks else None


def _species_mix(ends: Sequence[LoadEnd]) -> list[SpeciesTally]:
    def confidence(end: LoadEnd) -> tuple[float, str]:
        return round(end.species_confidence or 0, 4), end.log_id

    groups = _grouped(ends, lambda end: end.species or "")
    return [
        SpeciesTally(
            species=name or None,
            log_count=len(alike),
            volume_m3=_volume_m3(alike),
            log_ids=[
                end.log_id for end in nlargest(EVIDENCE_LOGS, alike, confidence) if end.diameter_px
            ],
        )
        for name, alike in sorted(groups.items(), key=lambda group: (-len(group[1]), group[0]))
    ]


def _volume_m3(ends: Sequence[LoadEnd]) -> float | None:
    return None if ends[0].volume_m3 is None else net_volume_m3(ends)


def _grouped(items: Iterable[ItemT], key: Callable[[ItemT], KeyT]) -> dict[KeyT, list[ItemT]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups
