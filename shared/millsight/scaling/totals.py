"""The totals of a load."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from millsight.config.scaling import ScalingSettings
from millsight.events.base import CameraKind
from millsight.events.loads import LoadTotals, SpeciesTally, TradeVolume
from millsight.scaling.classes import DiameterClasses
from millsight.scaling.estimate import Estimate
from millsight.scaling.rules import RULES
from millsight.scaling.stacks import ScaledStack, TalliedFace, scale_stack
from millsight.scaling.tally import Tally


def total_load(
    kind: CameraKind, faces: Sequence[TalliedFace], settings: ScalingSettings
) -> LoadTotals:
    """Add up the stacks. If one has no volume the load has none, for a part would pass as all."""
    by_stack: dict[int, list[TalliedFace]] = defaultdict(list)
    for face, tally in faces:
        by_stack[face.stack].append((face, tally))
    stacks = [scale_stack(kind, by_stack[number], settings) for number in sorted(by_stack)]
    filled = [each for each in stacks if each.stack.log_count]

    def of_stack(each: ScaledStack, text: str) -> str:
        return f"stack {each.stack.stack}: {text}" if len(stacks) > 1 else text

    reasons = {each.no_volume_reason for each in filled} or {"no log ends were seen"}
    no_volume_reason = (
        reasons.pop()
        if len(reasons) == 1
        else "; ".join(of_stack(each, why) for each in filled if (why := each.no_volume_reason))
    )
    classes = sum((each.lead.measured.classes for each in filled), Counter[str]())
    totals = LoadTotals(
        stacks=[each.stack for each in stacks],
        log_count=sum(each.stack.log_count for each in stacks),
        no_volume_reason=no_volume_reason,
        solid_share=_solid_share(filled),
        diameter_classes={
            name: classes[name]
            for name in DiameterClasses(settings.diameter_classes).names
            if name in classes
        },
        species_mix=_species_mix(filled, with_volumes=not no_volume_reason),
        notes=[of_stack(each, note) for each in stacks for note in each.notes],
        doubts=[
            doubt.model_copy(update={"message": of_stack(each, doubt.message)})
            for each in stacks
            for doubt in dict.fromkeys(doubt for face in each.stack.faces for doubt in face.doubts)
        ],
    )
    return totals if no_volume_reason else totals.model_copy(update=_volumes(filled, settings))


def _volumes(stacks: Sequence[ScaledStack], settings: ScalingSettings) -> dict[str, object]:
    wood = Estimate.total(each.wood for each in stacks if each.wood)
    gross_m3 = [each.stack.gross_volume_m3 or 0.0 for each in stacks]
    unit = RULES[settings.rule].unit
    trade = TradeVolume(rule=settings.rule, volume=round(wood.trade_volume, 2), unit=unit)
    covered = all(
        each.lead.measured.outside_rule_count < each.lead.measured.log_count for each in stacks
    )
    return {
        "volume_m3": round(wood.volume_m3, 4),
        "volume_interval_m3": tuple(round(bound, 4) for bound in wood.interval_m3),
        "trade_volume": trade if unit != "m3" and covered else None,
        "gross_volume_m3": round(sum(gross_m3), 4) if all(gross_m3) else None,
        "estimated_log_count": sum(
            each.stack.log_count - each.lead.measured.log_count for each in stacks
        ),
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


def _species_mix(stacks: Sequence[ScaledStack], with_volumes: bool) -> list[SpeciesTally]:
    counts = Counter[str]()
    volumes_m3: dict[str, float] = defaultdict(float)
    for each in stacks:
        tally, measured = each.lead.tally, each.lead.measured
        seen = Counter({name: logs.log_count for name, logs in tally.species.items()})
        seen[""] += each.stack.log_count - tally.log_count
        counts += seen
        if each.wood and measured.wood.volume_m3:
            # The stack's volume, shared out as the lead view would have it.
            mean_m3 = measured.wood.volume_m3 / measured.log_count
            agreed = each.wood.volume_m3 / (mean_m3 * each.stack.log_count)
            for name, count in seen.items():
                made_up_m3 = mean_m3 * (count - measured.species_counts[name])
                volumes_m3[name] += agreed * (measured.species_m3[name] + made_up_m3)
    logs = Tally.merged(each.lead.tally for each in stacks).species
    return [
        SpeciesTally(
            species=name or None,
            log_count=count,
            volume_m3=round(volumes_m3[name], 4) if with_volumes else None,
            log_ids=[log_id for _, log_id in logs[name].evidence] if name in logs else [],
        )
        for name, count in sorted(counts.items(), key=lambda entry: (-entry[1], entry[0]))
    ]
