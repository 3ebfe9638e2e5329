"""A load's event, from its faces and its manifest."""

from collections.abc import Iterator, Sequence

from millsight.config.settings import Settings
from millsight.events.base import derive_id
from millsight.events.loads import Face, LengthSource, Load, LoadTotals
from millsight.events.logs import FaceEnd
from millsight.scaling.declared import Declared
from millsight.scaling.stacks import MAY_LACK_LOGS, TalliedFace
from millsight.scaling.tally import Tally
from millsight.scaling.totals import total_load
from millsight.volume.counting import Count, FaceRecord


def build_load(records: Sequence[FaceRecord], declared: Declared, settings: Settings) -> Load:
    """The load as its ended faces show it, of which there must be one."""
    ended = sorted(
        ((record.end, record.count) for record in records if record.end),
        key=lambda face: (face[0].started_at, face[0].face_id),
    )
    first = ended[0][0]
    faces = [_tallied_face(end, count, declared, settings) for end, count in ended]
    totals = total_load(first.kind, faces, settings.scaling)
    notes = [*totals.notes, *_against_manifest(first, totals, declared)]
    if len(ended) < len(records):
        notes.append(f"a camera is still looking at this load; until its revision, {MAY_LACK_LOGS}")
    return Load(
        **dict(totals) | {"notes": notes},
        id=derive_id("load", first.kind, first.load_id),
        load_id=first.load_id,
        kind=first.kind,
        started_at=first.started_at,
        ended_at=max(end.ended_at for end, _ in ended),
        species_models=sorted({model for _, count in ended for model in count.species_models}),
    )


def _tallied_face(
    end: FaceEnd, count: Count, declared: Declared, settings: Settings
) -> TalliedFace:
    camera, basis = settings.camera(end.camera_id), count.basis
    length_m = basis.length_m if basis else camera.log_length_m
    source: LengthSource = basis.length_source if basis else "camera"
    # A camera's length is the usual one, a manifest's is this load's, and a scaler measured.
    if source != "scaler" and (declared_m := declared.length_m(end.kind, end.stack)):
        length_m, source = declared_m, "manifest"
    face = Face(
        **{name: value for name, value in end if name in Face.model_fields},
        length_m=length_m,
        length_source=source,
        end_seen=basis.end_seen if basis else camera.end_seen,
        distance_tolerance=camera.distance_tolerance or 0.0,
    )
    tally = count.tally
    if (lost := end.log_count - tally.log_count) > 0:
        tally = Tally.merged([tally])
        tally.add_unseen(lost)
    return face, tally


def _against_manifest(first: FaceEnd, totals: LoadTotals, declared: Declared) -> Iterator[str]:
    stacks = declared.stacks
    if first.kind == "truck" and stacks and stacks != len(totals.stacks):
        yield f"stacks seen: {len(totals.stacks)}; stacks in the manifest: {stacks}"
    if first.kind == "conveyor" and len(set(declared.log_lengths_m)) > 1:
        yield "the manifest has several log lengths, which a conveyor camera cannot tell apart"
