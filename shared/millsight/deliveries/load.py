"""A load, from its delivery's measurements, manifest and corrections. Nothing else sums one."""

from collections.abc import Iterator, Mapping, Sequence
from math import hypot
from typing import NamedTuple

from millsight.deliveries.faces import CorrectedFace, corrected_faces
from millsight.deliveries.stacks import PlacedFace, place_on_conveyor, place_on_truck
from millsight.events.base import CameraKind
from millsight.events.corrections import Correction, EnterStack, RemoveStack, SetStatus
from millsight.events.deliveries import Delivery, LoadEnd, Measurements
from millsight.events.doubts import Doubt, DoubtCode
from millsight.events.loads import Face, LengthSource, Load, LoadTotals
from millsight.events.manifests import Manifest
from millsight.scaling.sides import FaceWithEnds
from millsight.scaling.totals import total_load

COUNTS_AGREE = 0.05
WALK_DRIFT = 0.01
"""The standard error allowed for a scale that is carried from one photo of a walk to the rest."""


class ScaledLoad(NamedTuple):
    load: Load
    ends: list[LoadEnd]
    """All of them, by number. Those that are `counted` add up to the load."""


def make_load(
    delivery: Delivery,
    kind: CameraKind,
    measurements: Mapping[str, Measurements],
    *,
    corrected: bool = True,
) -> ScaledLoad:
    """What the load comes to now. Whether an approval freezes it is the caller's concern."""
    record, manifest = delivery.loads[kind], delivery.manifest
    corrections = corrections_of(delivery, kind) if corrected else []
    faces = corrected_faces(record.faces, measurements, corrections)
    entered = _entered_stacks(corrections)
    is_void = corrected and (delivery.status(kind) == "void" or not (faces or entered))
    if is_void:
        totals = LoadTotals(stacks=[], log_count=0, no_volume_reason="the load is void")
        counted: list[LoadEnd] = []
    else:
        totals, counted = _total(delivery, kind, faces, entered)
    for face in faces:
        for end in face.ends if face.discarded else ():
            end.removed = True
    ends = sorted((end for face in faces for end in face.ends), key=lambda end: end.number)
    for end in counted:
        if not end.number:
            ends.append(end)
            end.number = len(ends)
    models = (measurements[face.end.face_id].species_models for face in faces)
    load = Load(
        **dict(totals),
        id=delivery.load_event_id(kind),
        revision=record.revision,
        load_id=delivery.load_id,
        delivery_id=delivery.id,
        kind=kind,
        status="void" if is_void else "open",
        arrived_at=record.arrived_at,
        started_at=min((face.end.started_at for face in faces), default=record.arrived_at),
        ended_at=max((face.end.ended_at for face in faces), default=record.arrived_at),
        manifest=manifest,
        correction_count=sum(
            not isinstance(each.change, SetStatus) for each in corrections_of(delivery, kind)
        ),
        species_models=sorted({model for of_face in models for model in of_face}),
        settings=record.settings.model_dump(mode="json", exclude={"visit_hours", "remember_days"}),
    )
    return ScaledLoad(load, ends)


def corrections_of(delivery: Delivery, kind: CameraKind) -> list[Correction]:
    return [correction for correction in delivery.corrections if correction.kind == kind]


def declared_stacks(manifest: Manifest | None) -> int | None:
    if manifest is None:
        return None
    return manifest.stacks or (len(lengths) if len(lengths := manifest.log_lengths_m) > 1 else None)


def _declared_length_m(manifest: Manifest | None, kind: CameraKind, stack: int) -> float | None:
    lengths_m = manifest.log_lengths_m if manifest else []
    if len(set(lengths_m)) == 1:
        return lengths_m[0]
    # On a conveyor nothing tells which stack a log came from.
    return lengths_m[stack - 1] if kind == "truck" and 1 <= stack <= len(lengths_m) else None


def _entered_stacks(corrections: Sequence[Correction]) -> dict[int, EnterStack]:
    entered = {}
    for correction in corrections:
        match change := correction.change:
            case EnterStack():
                entered[change.stack] = change
            case RemoveStack():
                entered.pop(change.stack, None)
    return entered


def _total(
    delivery: Delivery,
    kind: CameraKind,
    faces: Sequence[CorrectedFace],
    entered: Mapping[int, EnterStack],
) -> tuple[LoadTotals, list[LoadEnd]]:
    record, manifest = delivery.loads[kind], delivery.manifest
    kept = [face for face in faces if not face.discarded]
    # A face with neither ends nor picture only says that its load has ended, and perhaps why.
    shown = [face for face in kept if face.ends or face.end.picture_id] or kept[:1]
    if kind == "truck":
        placed = place_on_truck(shown, entered, _declared_count(shown, manifest))
    else:
        placed = place_on_conveyor(shown)
    scaled = [_for_scaling(each, manifest) for each in placed]
    totals, counted = total_load(kind, scaled, record.settings, list(entered.values()))
    shown_ids = {face.end.face_id for face in shown}
    doubts = [
        *totals.doubts,
        *(doubt for face in kept if face.end.face_id not in shown_ids for doubt in face.doubts),
        *record.doubts,
        *_uncounted_marks(kept),
        *_against_manifest(delivery, kind, totals),
    ]
    if kind == "truck" and kept and not counted and not doubts:
        message = "no log end was found under this load's number: look at its pictures"
        doubts.append(Doubt(code=DoubtCode.ENDS_UNEXPLAINED, message=message))
    return totals.model_copy(update={"doubts": list(dict.fromkeys(doubts))}), counted


def _declared_count(faces: Sequence[CorrectedFace], manifest: Manifest | None) -> int | None:
    """Of stacks. Papers that give only logs vouch for every face, if the faces add up to those."""
    if manifest and manifest.log_count and not declared_stacks(manifest):
        seen = sum(face.end.log_count for face in faces)
        return len(faces) if abs(seen / manifest.log_count - 1) <= COUNTS_AGREE else None
    return declared_stacks(manifest)


def _for_scaling(placed: PlacedFace, manifest: Manifest | None) -> FaceWithEnds:
    corrected, record, measured = placed.face, placed.face.record, placed.face.end
    for end in corrected.ends:
        end.stack = placed.stack
    # A camera's length is the usual one, a manifest's is this load's, and a scaler measured.
    length: tuple[float | None, LengthSource] = record.length_m, record.length_source
    declared_m = _declared_length_m(manifest, measured.kind, placed.stack)
    if corrected.scaler_length_m:
        length = corrected.scaler_length_m, "scaler"
    elif declared_m and record.length_source != "scaler":
        length = declared_m, "manifest"
    ends = [end for end in placed.ends if not end.removed]
    own_share = len(placed.ends) / max(len(corrected.ends), 1)
    mm_per_px = corrected.mm_per_px()
    fields = {name: value for name, value in measured if name in Face.model_fields}
    fields |= {
        "stack": placed.stack,
        "side": placed.side,
        "counted": bool(placed.ends) or not corrected.ends,
        "log_count": sum(not end.removed for end in corrected.ends),
        "cut_count": sum(end.cut_by_edge for end in ends),
        "gross_area_m2": corrected.gross_area_m2 and round(own_share * corrected.gross_area_m2, 4),
        "length_m": length[0],
        "length_source": length[1],
        "end_seen": record.end_seen,
        "mm_per_px": mm_per_px and round(mm_per_px, 4),
        "distance_tolerance": record.distance_tolerance,
        "measured_tolerance": None if corrected.rescaled else record.measured_tolerance,
        # What was hidden or cut off in a picture does not matter if another stands for it.
        "doubts": [*(corrected.doubts if own_share or not corrected.ends else ()), *placed.doubts],
    }
    if corrected.carried_share:
        fields["scale_error"] = round(
            hypot(measured.scale_error, WALK_DRIFT * corrected.carried_share), 4
        )
    if corrected.rescaled:
        fields |= {"scale_source": "scaler", "distance_tolerance": 0.0, "scale_error": 0.0}
    if placed.joined:
        settled = [d for d in corrected.doubts if d.code == DoubtCode.UNJOINED]
        doubts = [doubt for doubt in fields["doubts"] if doubt not in settled]
        fields |= {"unjoined": False, "overlap_log_count": 0, "doubts": doubts}
    return Face(**fields), ends


def _uncounted_marks(faces: Sequence[CorrectedFace]) -> Iterator[Doubt]:
    ends = (end for face in faces for end in face.ends)
    if lost := [str(end.number) for end in ends if end.marked and not (end.counted or end.removed)]:
        yield Doubt(
            code=DoubtCode.CORRECTION_LOST,
            message=f"another face now stands for the corrected ends {', '.join(lost)}: "
            "correct them there, or discard that face",
        )


def _against_manifest(delivery: Delivery, kind: CameraKind, totals: LoadTotals) -> Iterator[Doubt]:
    manifest = delivery.manifest
    declared, seen = declared_stacks(manifest), sum(s.log_count > 0 for s in totals.stacks)
    if kind == "truck" and declared and seen < declared:
        yield Doubt(
            code=DoubtCode.STACKS_MISSING,
            message=f"{seen} of the {declared} declared stacks were seen: "
            "photograph the rest, or enter their measures",
        )
    if kind == "truck" and declared and seen > declared:
        yield Doubt(
            code=DoubtCode.UNJOINED,
            message=f"{seen} stacks are counted, and {declared} declared: "
            "if two pictures show one stack, as from its two ends, discard one",
        )
    if kind == "conveyor" and manifest and len(set(manifest.log_lengths_m)) > 1:
        yield Doubt(
            code=DoubtCode.MANIFEST_UNCLEAR,
            message="the manifest has several log lengths, which a conveyor camera cannot tell "
            "apart: go by the gate's volume, or set a length",
        )
    bases = (stack.volume_basis for stack in totals.stacks)
    is_usual_length = any(basis and basis.length_source == "camera" for basis in bases)
    if manifest and "log_lengths_m" in manifest.unreadable and is_usual_length:
        yield Doubt(
            code=DoubtCode.MANIFEST_UNCLEAR,
            message="the manifest's log length could not be read, and the camera's usual one is "
            "used: correct the manifest, or set the length",
        )
    if rival := delivery.rival:
        yield Doubt(
            code=DoubtCode.MANIFEST_UNCLEAR,
            message=f"a second manifest under this number, with document {rival.document}, is "
            "kept for the next delivery: attach it here if it is this one's",
        )
