"""What the ends on one side of a stack, or past one conveyor camera, come to."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import hypot, pi, sqrt
from statistics import median
from typing import NamedTuple, TypeAlias

from millsight.config.scaling import ScalingSettings
from millsight.errors import InputError
from millsight.events.base import EndSeen
from millsight.events.deliveries import LoadEnd
from millsight.events.loads import Face
from millsight.scaling.classes import DiameterClasses
from millsight.scaling.estimate import Z_95, Estimate
from millsight.scaling.logs import Axes, cubic_metres, shape_from_end
from millsight.scaling.rules import RULES

FaceWithEnds: TypeAlias = tuple[Face, list[LoadEnd]]

CUT_END_ERROR = 0.3
"""The standard error allowed for the volume of an end that the picture's edge cuts."""
OUTSIZED = 1.75
"""Times the median diameter. Such an end may be a wheel or the ground, and weighs as three logs."""
# A log that was not measured is given the mean volume. Each differs from that by chance, and all
# may differ together, since it is often the small ones that are missed.
UNMEASURED_SPREAD, UNMEASURED_BIAS = 0.5, 0.25


class LogScale(NamedTuple):
    volume_m3: float
    steeper_m3: float
    """What a taper at the limit of its tolerance would add."""
    top_or_butt_m3: float
    """The standard error of not knowing which end this is."""
    trade_volume: float | None
    """None for a size that the rule does not cover."""
    diameter_class: str


@dataclass(frozen=True)
class Side:
    faces: list[Face]
    ends: list[LoadEnd]
    scales: list[LogScale | None]
    """For each end; None where it was not measured."""
    measured_count: int
    median_diameter_mm: float
    wood: Estimate
    """Of the measured ends."""

    @property
    def log_count(self) -> int:
        return len(self.ends)

    def wood_of(self, log_count: int) -> Estimate:
        """The measured wood, made up to so many logs."""
        missing = log_count - self.measured_count
        mean_m3 = self.wood.volume_m3 / self.measured_count
        error_m3 = mean_m3 * hypot(UNMEASURED_SPREAD * sqrt(missing), UNMEASURED_BIAS * missing)
        made_up = Estimate.total([self.wood], log_count / self.measured_count)
        guessed = Estimate(errors_m3={f"unmeasured in {self.faces[0].face_id}": error_m3})
        return Estimate.total([made_up, guessed])


def measure_side(faces: Sequence[FaceWithEnds], settings: ScalingSettings) -> Side:
    """The faces show different logs."""
    ends = [end for _, shown in faces for end in shown]
    sizes_mm = [end.diameter_mm for end in ends if end.diameter_mm]
    median_mm = median(sizes_mm) if sizes_mm else 0.0
    scale_log = _log_scaler(settings)
    scales: list[LogScale | None] = []
    woods, variances = [], defaultdict[str, float](float)
    for face, shown in faces:
        own = [scale_log(end, face) if end.diameter_mm else None for end in shown]
        measured = [(end, scale) for end, scale in zip(shown, own, strict=True) if scale]
        scales += own
        woods.append(_wood(face, measured, median_mm, settings))
        # Shared by the sides of a stack, since two cameras may well see the same one.
        variances[f"tops or butts of {face.stack}"] += sum(s.top_or_butt_m3**2 for _, s in measured)
    which_end = Estimate(errors_m3={cause: sqrt(square) for cause, square in variances.items()})
    wood = Estimate.total([*woods, which_end])
    return Side([face for face, _ in faces], ends, scales, len(sizes_mm), median_mm, wood)


def diameter_class_of(end: LoadEnd, face: Face, settings: ScalingSettings) -> str:
    """For an end that was measured."""
    return _log_scaler(settings)(end, face).diameter_class


def _wood(
    face: Face,
    measured: Sequence[tuple[LoadEnd, LogScale]],
    median_mm: float,
    settings: ScalingSettings,
) -> Estimate:
    volume_m3 = sum(scale.volume_m3 for _, scale in measured)
    mean_m3 = volume_m3 / max(len(measured), 1)
    outsized_m3 = [
        scale.volume_m3 for end, scale in measured if (end.diameter_mm or 0) > OUTSIZED * median_mm
    ]

    def scale_off_by(share: float) -> float:
        return volume_m3 * ((1 + share) ** 2 - 1)

    if face.measured_tolerance is None:
        diameter_errors_m3 = {
            "outlines": scale_off_by(settings.diameter_tolerance) / Z_95,
            f"distance of {face.camera_id}": scale_off_by(face.distance_tolerance) / Z_95,
            f"calibration of {face.camera_id}": scale_off_by(face.scale_error),
        }
    else:
        error_m3 = scale_off_by(face.measured_tolerance) / Z_95
        diameter_errors_m3 = {f"diameters of {face.camera_id}": error_m3}
    return Estimate(
        volume_m3,
        sum(scale.trade_volume or 0.0 for end, scale in measured if not end.culled),
        sum(pi / 4 * ((end.diameter_mm or 0) / 1000) ** 2 for end, _ in measured),
        {
            "taper": sum(scale.steeper_m3 for _, scale in measured) / Z_95,
            **diameter_errors_m3,
            f"count of {face.camera_id}": face.count_tolerance * volume_m3 / Z_95,
            f"cut ends of {face.face_id}": CUT_END_ERROR * sqrt(face.cut_count) * mean_m3,
            f"overlap of {face.face_id}": face.overlap_log_count * mean_m3 / Z_95,
            f"outsized ends of {face.face_id}": hypot(*outsized_m3) / Z_95,
        },
    )


class _LogScaler:
    """Exact decimals are slow, and each revision scales the same logs, so results are kept."""

    def __init__(self, settings: ScalingSettings) -> None:
        self._settings = settings
        taper = settings.taper_cm_per_m + settings.taper_tolerance_cm_per_m
        self._steeper = settings.model_copy(update={"taper_cm_per_m": taper})
        self._classes = DiameterClasses(settings.diameter_classes)
        by_area = settings.rule in ("huber", "smalian") and settings.diameter_classes != "jas"
        self._reads_axes = not by_area
        self._scale = lru_cache(maxsize=2**15)(self._work_out)

    def __call__(self, end: LoadEnd, face: Face) -> LogScale:
        axes_mm: Axes = (None, None)
        if self._reads_axes:
            axes_mm = end.least_diameter_mm, end.greatest_diameter_mm
        # With no length there is no volume, but the end as seen still has a class.
        length_m = end.own_length_m or face.length_m or 0.0
        return self._scale(end.diameter_mm, axes_mm, end.under_bark, length_m, face.end_seen)

    def _work_out(
        self, diameter_mm: float, axes_mm: Axes, under_bark: bool, length_m: float, seen: EndSeen
    ) -> LogScale:
        settings = self._settings

        def volume_if(seen: EndSeen, assumed: ScalingSettings) -> float:
            shape = shape_from_end(diameter_mm, under_bark, length_m, seen, assumed, axes_mm)
            return cubic_metres(shape, assumed)

        shape = shape_from_end(diameter_mm, under_bark, length_m, seen, settings, axes_mm)
        volume_m3 = cubic_metres(shape, settings)
        gap_m3 = volume_if("top", settings) - volume_if("butt", settings) if seen == "mixed" else 0
        try:
            trade_volume = float(RULES[settings.rule].volume(shape))
        except InputError:
            trade_volume = None
        steeper_m3 = volume_if(seen, self._steeper) - volume_m3
        return LogScale(
            volume_m3, steeper_m3, gap_m3 / 2, trade_volume, self._classes.name_of(shape)
        )


_log_scaler = lru_cache(maxsize=2)(_LogScaler)
