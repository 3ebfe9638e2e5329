"""Control measurements: the camera's diameters against a caliper's.

The camera's figure is kept as it was when the caliper's was entered. Correcting the load
afterwards would otherwise hide the very errors that were found.
"""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime, tzinfo
from statistics import fmean, stdev

from pydantic import BaseModel, Field
from scipy.special import stdtrit

from millsight.config.scaling import ScalingSettings
from millsight.dashboard.history.database import parsed
from millsight.dashboard.history.recording import TableRow
from millsight.dashboard.periods import local_time
from millsight.errors import InputError
from millsight.events.deliveries import CameraTolerance, LoadEnd
from millsight.events.loads import Load
from millsight.scaling.sides import diameter_class_of

LEAST_LOADS = 5
"""The logs of a load share its errors, so a tolerance needs loads, not merely logs."""
LEAST_LOGS_A_LOAD = 3
MOST_RATIO = 2.5
"""Between camera and caliper. Beyond it, one is in another unit, or of another log."""
LOGS_COMPARED = 5000


class CaliperReading(BaseModel):
    number: int = Field(
        ge=1, le=10**9, description="The end's, as on the load's page and in its ends.csv."
    )
    diameter_mm: float | None = Field(gt=0, le=5000, description="Null takes a reading back.")


class ControlledLog(BaseModel):
    load: str
    load_id: str
    number: int
    log_id: str
    camera_id: str
    diameter_class: str
    arrived_at: datetime
    rescaled: bool
    """A scaler set its picture's scale, so it says nothing of the camera's tolerance."""
    camera_mm: float
    caliper_mm: float
    by: str
    at: datetime

    @property
    def error(self) -> float:
        return self.camera_mm / self.caliper_mm - 1


class Bias(BaseModel):
    """Positive where the camera reads more than the caliper."""

    name: str
    log_count: int
    load_count: int
    bias_mm: float
    bias: float
    """As a share of the diameter."""
    volume_bias: float
    """As a share of the area of the ends, and so of the volume."""
    spread_mm: float | None
    """The standard deviation of one log's difference."""


class CameraBias(Bias):
    tolerance: float | None
    """How far all the diameters of its next load may be off together, 19 times in 20."""
    adopted: CameraTolerance | None


class Control(BaseModel):
    by_camera: list[CameraBias]
    by_class: list[Bias]
    by_month: list[Bias]
    logs: list[ControlledLog]
    """The latest 5,000 of the period, which the rest is worked out from."""


def store_readings(
    db: sqlite3.Connection,
    load: Load,
    ends: Sequence[LoadEnd],
    readings: Sequence[CaliperReading],
    by: str,
    now: datetime,
) -> None:
    by_number = {end.number: end for end in ends}
    faces = {face.face_id: face for face in load.faces}
    settings = ScalingSettings.model_validate(load.settings)
    for reading in readings:
        if reading.diameter_mm is None:
            taken_back = "DELETE FROM controlled_logs WHERE load = ? AND number = ?"
            db.execute(taken_back, [load.id, reading.number])
            continue
        end = by_number.get(reading.number)
        if end is None or end.removed or end.face_id not in faces:
            raise InputError(f"this load has no end {reading.number}")
        if end.added_by_edit or end.resized or not end.diameter_mm:
            raise InputError(f"end {end.number} has no diameter from the camera to compare with")
        if not 1 / MOST_RATIO < end.diameter_mm / reading.diameter_mm < MOST_RATIO:
            raise InputError(
                f"the camera has end {end.number} at {end.diameter_mm:.0f} mm, far from "
                f"{reading.diameter_mm:g}: check the log, and that this is in millimetres"
            )
        values = {
            "load": load.id,
            "load_id": load.load_id,
            "number": end.number,
            "log_id": end.log_id,
            "camera_id": faces[end.face_id].camera_id,
            "diameter_class": diameter_class_of(end, faces[end.face_id], settings),
            "arrived_at": load.booked_at.timestamp(),
            "rescaled": faces[end.face_id].scale_source == "scaler",
            "camera_mm": end.diameter_mm,
            "caliper_mm": reading.diameter_mm,
            '"by"': by,
            "at": now.timestamp(),
        }
        TableRow("controlled_logs", values, "true").store(db)


def controlled_logs_of(db: sqlite3.Connection, event_id: str) -> list[ControlledLog]:
    return _logs_where(db, "load = ? ORDER BY number", event_id)


def store_tolerance(db: sqlite3.Connection, tolerance: CameraTolerance) -> None:
    values = {"camera_id": tolerance.camera_id, "event": tolerance.model_dump_json()}
    TableRow("tolerances", values, "true").store(db)


def adopted_tolerances(db: sqlite3.Connection) -> list[CameraTolerance]:
    return parsed(db, CameraTolerance, "SELECT event FROM tolerances")


def control(db: sqlite3.Connection, span: tuple[int, int], zone: tzinfo | None) -> Control:
    period = "arrived_at >= ? AND arrived_at < ? ORDER BY arrived_at DESC, number LIMIT ?"
    logs = _logs_where(db, period, *span, LOGS_COMPARED)
    adopted = {
        each.camera_id: each for each in adopted_tolerances(db) if each.tolerance is not None
    }
    classes = _grouped(logs, lambda log: log.diameter_class)
    months = _grouped(logs, lambda log: f"{local_time(log.arrived_at.timestamp(), zone):%Y-%m}")
    return Control(
        by_camera=[
            CameraBias(
                **dict(_bias(name, its)), tolerance=tolerance_of(its), adopted=adopted.get(name)
            )
            for name, its in _grouped(logs, lambda log: log.camera_id).items()
        ],
        by_class=[
            _bias(name, classes[name])
            for name in sorted(classes, key=lambda name: classes[name][0].camera_mm)
        ],
        by_month=[_bias(name, its) for name, its in months.items()],
        logs=logs,
    )


def tolerance_of(logs: Sequence[ControlledLog]) -> float | None:
    """A 95% prediction interval about no error, since a bias is reported but never taken off.

    If the mean errors of n loads are normal about zero, the next one over their root mean square
    has Student's t distribution with n degrees of freedom. A steady bias only makes it safer.
    """
    loads = _grouped([log for log in logs if not log.rescaled], lambda log: log.load).values()
    errors = [fmean(log.error for log in its) for its in loads if len(its) >= LEAST_LOGS_A_LOAD]
    if len(errors) < LEAST_LOADS:
        return None
    root_mean_square = math.sqrt(fmean(error**2 for error in errors))
    return round(float(stdtrit(len(errors), 0.975)) * root_mean_square, 4)


def _bias(name: str, logs: Sequence[ControlledLog]) -> Bias:
    differences_mm = [log.camera_mm - log.caliper_mm for log in logs]
    area_ratio = sum(log.camera_mm**2 for log in logs) / sum(log.caliper_mm**2 for log in logs)
    return Bias(
        name=name,
        log_count=len(logs),
        load_count=len({log.load for log in logs}),
        bias_mm=round(fmean(differences_mm), 1),
        bias=round(fmean(log.error for log in logs), 4),
        volume_bias=round(area_ratio - 1, 4),
        spread_mm=round(stdev(differences_mm), 1) if len(logs) > 1 else None,
    )


def _grouped(
    logs: Sequence[ControlledLog], key: Callable[[ControlledLog], str]
) -> dict[str, list[ControlledLog]]:
    groups = defaultdict(list)
    for log in logs:
        groups[key(log)].append(log)
    return dict(sorted(groups.items()))


def _logs_where(db: sqlite3.Connection, rest: str, *values: object) -> list[ControlledLog]:
    rows = db.execute(f"SELECT * FROM controlled_logs WHERE {rest}", values)
    return [ControlledLog(**row) for row in rows]
