"""The faces of a load and their ends, with a scaler's corrections applied in turn."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import median, mode
from typing import Self

import numpy as np

from millsight.events.base import derive_id
from millsight.events.corrections import (
    AddEnd,
    Anchor,
    Change,
    Correction,
    CullLogs,
    DiscardFace,
    EndsChange,
    GradeLogs,
    RemoveEnds,
    ResizeEnd,
    SetLength,
    SetLogLength,
    SetScale,
    SetSpecies,
    SetWidth,
)
from millsight.events.deliveries import FaceRecord, LoadEnd, MeasuredEnd, Measurements
from millsight.events.doubts import Doubt, DoubtCode
from millsight.events.frames import Ellipse
from millsight.events.logs import FaceEnd
from millsight.scaling.face_area import gross_area_m2

NEIGHBOURS = 5
"""An end that is drawn takes its scale from this many, which share its perspective."""
SAME_PLACE = 0.25
"""In diameters. Two outlines whose centres are nearer than this are of one end."""
SAME_SHAPE = 0.03
"""Two readings of a photograph give pictures whose proportions differ by less than this."""
APART = 1.5
"""In its diameters. An end that touches its neighbour reaches at most one beyond it."""


@dataclass
class CorrectedFace:
    record: FaceRecord
    ends: list[LoadEnd]
    """First those that the camera counted, in its order, and then the added ones."""
    gross_area_m2: float | None
    doubts: list[Doubt]
    discarded: bool = False
    rescaled: bool = False
    carried_share: float = 0.0
    """Of its ends: those whose scale came from another photo of the walk."""
    scaler_length_m: float | None = None
    taped_width_m: float | None = None
    """If a tape gave the scale in force."""
    even_mm_per_px: float | None = None
    """Of the whole picture, for when no end that the camera found can tell."""

    @classmethod
    def as_measured(cls, record: FaceRecord, measurements: Measurements) -> Self:
        face = record.end
        ends = [
            _load_end(face, number, measurements.ends.get(number))
            for number in range(1, face.log_count + 1)
        ]
        measured = cls(record, ends, face.gross_area_m2, list(face.doubts))
        measured.even_mm_per_px = face.mm_per_px
        if face.kind == "truck" and face.scale_source == "header":
            measured._carry_scale()
        return measured

    @property
    def end(self) -> FaceEnd:
        return self.record.end

    def mm_per_px(self, near: tuple[float, float] | None = None) -> float | None:
        measured = self._nearest(*near) if near else self.ends
        scales = [
            end.diameter_mm / size for end in measured if end.diameter_mm if (size := _size(end))
        ]
        return median(scales[: NEIGHBOURS if near else None]) if scales else self.even_mm_per_px

    def end_at(self, x: float, y: float, diameter_px: float) -> LoadEnd | None:
        """An end that counts, and whose centre is here."""
        return next((end for end in self._at(x, y, diameter_px) if not end.removed), None)

    def apply(self, correction: Correction, anchor: Anchor, edit_number: int) -> bool:
        """False if the place that it names is not in this reading of the photograph."""
        zoom = self.end.width / anchor.width if self.end.width and anchor.width else 1.0
        match change := correction.change:
            case SetLength():
                self.scaler_length_m = change.length_m
            case DiscardFace():
                self.discarded = change.action == "discard_face"
            case SetWidth():
                self.taped_width_m = change.width_m
            case _ if _shape_change(self.end, anchor) > SAME_SHAPE:
                return False
            case SetScale():
                distance_px = zoom * math.hypot(change.x2 - change.x1, change.y2 - change.y1)
                middle = zoom * (change.x1 + change.x2) / 2, zoom * (change.y1 + change.y2) / 2
                self._rescale(change.distance_mm / distance_px, middle)
                self.taped_width_m = None
            case AddEnd():
                circle = zoom * change.x, zoom * change.y, zoom * change.diameter_px
                self._add(correction.id, edit_number, *circle)
            case EndsChange():
                named = [self._find(log_id, zoom, place) for log_id, place in anchor.ends.items()]
                for end in filter(None, named):
                    self._change_end(end, change, zoom)
                return all(named)
        return True

    def fit_to_tape(self) -> None:
        """After all other corrections, since those may change which ends are the outermost."""
        placed = [(end, end.ellipse) for end in self.ends if end.ellipse and not end.removed]
        if not (self.taped_width_m and placed):
            return
        width_px, doubts = 0.0, []
        for way in (-1, 1):
            reaches = [way * at.x + _half_width(at) for _, at in placed]
            outermost, *inner = sorted(range(len(placed)), key=lambda row: -reaches[row])
            width_px += reaches[outermost]
            lead_px = reaches[outermost] - reaches[inner[0]] if inner else 0.0
            doubts += _tape_doubts(*placed[outermost], lead_px)
        self._rescale(1000 * self.taped_width_m / max(width_px, 1))
        self.doubts += doubts

    def _carry_scale(self) -> None:
        """The joined picture has one scale throughout, so a stick in one photo serves them all."""
        unscaled = [end for end in self.ends if not end.diameter_mm]
        is_doubted = any(doubt.code == DoubtCode.SCALE_CHANGED for doubt in self.doubts)
        if unscaled and not is_doubted and (mm_per_px := self.mm_per_px()):
            for end in unscaled:
                _measure(end, mm_per_px)
            self.carried_share = len(unscaled) / len(self.ends)
            self._measure_area()

    def _measure_area(self) -> None:
        outlines = [(at.x, at.y, at.major, at.minor) for end in self.ends if (at := end.ellipse)]
        if outlines and len(outlines) == len(self.ends):
            diameters_mm = [end.diameter_mm for end in self.ends]
            self.gross_area_m2 = gross_area_m2(np.array(outlines, np.float32), diameters_mm)

    def _nearest(self, x: float, y: float) -> list[LoadEnd]:
        placed = [end for end in self.ends if end.ellipse and not end.added_by_edit]
        return sorted(placed, key=lambda end: _distance(end, x, y))

    def _at(self, x: float, y: float, diameter_px: float) -> list[LoadEnd]:
        here = [end for end in self.ends if _distance(end, x, y) < SAME_PLACE * diameter_px]
        return sorted(here, key=lambda end: _distance(end, x, y))

    def _find(self, log_id: str, zoom: float, place: Iterable[float]) -> LoadEnd | None:
        """By its place, since a second reading numbers the ends anew. The id settles a tie."""
        here = self._at(*(zoom * value for value in place))
        return max(here, key=lambda end: end.log_id == log_id, default=None)

    def _add(self, log_id: str, edit_number: int, x: float, y: float, diameter_px: float) -> None:
        if self.end_at(x, y, diameter_px):
            return  # A second reading has found it by itself.
        neighbours = self._nearest(x, y)[:NEIGHBOURS]
        end = LoadEnd(
            log_id=log_id,
            face_id=self.end.face_id,
            # The scaler draws it to match the outlines around it.
            under_bark=bool(neighbours) and mode(other.under_bark for other in neighbours),
            added_by_edit=edit_number,
        )
        self._draw(end, x, y, diameter_px)
        self.ends.append(end)
        if not self.end.log_count:
            self._measure_area()

    def _draw(self, end: LoadEnd, x: float, y: float, diameter_px: float) -> None:
        scale = self.mm_per_px((x, y))
        end.ellipse = Ellipse(x=x, y=y, major=diameter_px, minor=diameter_px, angle_deg=0)
        end.diameter_px, end.diameter_mm = diameter_px, scale and round(scale * diameter_px, 1)
        end.least_diameter_mm = end.greatest_diameter_mm = end.diameter_mm

    def _change_end(self, end: LoadEnd, change: Change, zoom: float) -> None:
        match change:
            case RemoveEnds():
                end.removed = change.action == "remove"
                return
            case ResizeEnd() if end.ellipse:
                self._draw(end, end.ellipse.x, end.ellipse.y, zoom * change.diameter_px)
                end.resized = True
                return
            case CullLogs():
                end.culled = change.action == "cull"
            case GradeLogs():
                end.grade = change.grade
            case SetSpecies():
                end.species, end.species_confidence = change.species, None
            case SetLogLength():
                end.own_length_m = change.length_m
        end.marked = True

    def _rescale(self, mm_per_px: float, near: tuple[float, float] | None = None) -> None:
        before = self.mm_per_px(near)
        # Markers and known points allow for perspective, which a plain scale would undo.
        keeps_perspective = self.end.scale_source != "header" and all(
            end.diameter_mm for end in self.ends
        )
        for end in self.ends:
            if before and keeps_perspective:
                end.diameter_mm, end.least_diameter_mm, end.greatest_diameter_mm = (
                    size and round(size * mm_per_px / before, 1)
                    for size in (end.diameter_mm, end.least_diameter_mm, end.greatest_diameter_mm)
                )
            else:
                _measure(end, mm_per_px)
        if self.gross_area_m2 and before:
            self.gross_area_m2 *= (mm_per_px / before) ** 2
        else:
            self._measure_area()
        self.doubts = [doubt for doubt in self.doubts if doubt.code != DoubtCode.SCALE_CHANGED]
        self.even_mm_per_px, self.rescaled = mm_per_px, True


def corrected_faces(
    records: Iterable[FaceRecord],
    measurements: Mapping[str, Measurements],
    corrections: Sequence[Correction],
) -> list[CorrectedFace]:
    """In the order in which they were seen."""
    in_order = sorted(records, key=lambda r: (r.end.started_at, r.end.stack, r.end.face_id))
    faces = [
        CorrectedFace.as_measured(record, measurements.get(record.end.face_id) or Measurements())
        for record in in_order
    ]
    for edit_number, correction in enumerate(corrections, 1):
        for anchor in correction.anchors:
            face = _face_of(anchor, faces)
            if face and not face.apply(correction, anchor, edit_number):
                message = (
                    f"correction {edit_number} names a place that a later reading of its "
                    "picture does not have: check the ends, and make it again if need be"
                )
                face.doubts.append(Doubt(code=DoubtCode.CORRECTION_LOST, message=message))
    for face in faces:
        face.fit_to_tape()
    for number, end in enumerate(_in_reading_order(faces), 1):
        end.number = number
    return faces


def anchor_on(face: FaceEnd, ends: Iterable[LoadEnd] = ()) -> Anchor:
    return Anchor(
        face_id=face.face_id,
        fingerprints=face.fingerprints,
        width=face.width,
        height=face.height,
        ends={end.log_id: (at.x, at.y, _size(end)) for end in ends if (at := end.ellipse)},
    )


def _face_of(anchor: Anchor, faces: Sequence[CorrectedFace]) -> CorrectedFace | None:
    """The face itself, or else the one that a later reading of its photograph gave."""
    for face in faces:
        if face.end.face_id == anchor.face_id:
            return face
    heirs = [face for face in faces if set(face.end.fingerprints) & set(anchor.fingerprints)]
    return min(heirs, key=lambda face: _shape_change(face.end, anchor), default=None)


def _tape_doubts(end: LoadEnd, at: Ellipse, lead_px: float) -> list[Doubt]:
    """Of an outermost end, which reaches `lead_px` beyond the next."""
    if end.added_by_edit or end.resized:
        return []
    if end.cut_by_edge:
        code, cause = DoubtCode.CUT_OFF, "the picture's edge cuts, so the stack may go on"
    elif lead_px > APART * at.major:
        code, cause = DoubtCode.ENDS_UNEXPLAINED, "lies apart from the rest, and may be no log"
    else:
        return []
    message = (
        f"the tape was taken to reach an end that {cause}: "
        "check it, or set the scale by two points that the picture shows"
    )
    radius = at.major / 2
    box = at.x - radius, at.y - radius, at.x + radius, at.y + radius
    return [Doubt(code=code, message=message, box=box)]


def _shape_change(face: FaceEnd, anchor: Anchor) -> float:
    if not (face.width and face.height and anchor.width and anchor.height):
        return 0.0
    return abs(face.width * anchor.height / (face.height * anchor.width) - 1)


def _load_end(face: FaceEnd, number: int, measured: MeasuredEnd | None) -> LoadEnd:
    if measured is None:
        return LoadEnd(log_id=derive_id(face.face_id, number), face_id=face.face_id)
    fields = measured._asdict()
    fields["log_id"] = measured.log_id or derive_id(face.face_id, number)
    if outline := fields.pop("outline"):
        fields["ellipse"] = Ellipse(**dict(zip(Ellipse.model_fields, outline, strict=True)))
    return LoadEnd(face_id=face.face_id, **fields)


def _in_reading_order(faces: Sequence[CorrectedFace]) -> Iterator[LoadEnd]:
    for face in faces:
        seen = face.ends[: face.end.log_count]
        if face.end.kind == "truck" and seen:
            row_px = max(median(map(_size, seen)), 1)
            seen.sort(key=lambda e: (e.ellipse.y // row_px, e.ellipse.x) if e.ellipse else (1e9, 0))
        yield from seen
    added = (end for face in faces for end in face.ends[face.end.log_count :])
    yield from sorted(added, key=lambda end: end.added_by_edit or 0)


def _measure(end: LoadEnd, mm_per_px: float) -> None:
    if at := end.ellipse:
        end.diameter_mm, end.least_diameter_mm, end.greatest_diameter_mm = (
            round(mm_per_px * size, 1) for size in (_size(end), at.minor, at.major)
        )


def _size(end: LoadEnd) -> float:
    """In the face's picture, which may be smaller than the frames that `diameter_px` is of."""
    at = end.ellipse
    return math.sqrt(abs(at.major * at.minor)) if at else end.diameter_px or 0.0


def _half_width(outline: Ellipse) -> float:
    angle = math.radians(outline.angle_deg)
    return math.hypot(outline.major * math.cos(angle), outline.minor * math.sin(angle)) / 2


def _distance(end: LoadEnd, x: float, y: float) -> float:
    return math.hypot(end.ellipse.x - x, end.ellipse.y - y) if end.ellipse else math.inf
