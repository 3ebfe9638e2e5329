"""What to change about a camera, judged by what it sees."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import map_coordinates

from millsight.config.cameras import CameraSettings
from millsight.dashboard.setup import Advice
from millsight.events.frames import SeenEnd
from millsight.scaling.stacks import USUAL_DIAMETER_RANGE_MM
from millsight.tracking.belt.audit import is_line_outside
from millsight.tracking.belt.tracker import is_heap
from millsight.tracking.cameras import STACK_ENDS
from millsight.tracking.problems import REMEDIES
from millsight.vision.faults import WHITE_LEVEL, assess
from millsight.vision.log_ends import LogEnds
from millsight.vision.pictures import Picture


class MountingLimits(NamedTuple):
    """Those of the manual's mounting advice."""

    least_end_px: float = 40
    """One pixel is then 5% of a log's volume."""
    least_frames: int = 5
    least_frames_a_second: float = 8
    steepest_deg: float = 25
    white_share: float = 0.1
    """Of the samples on the ends."""
    least_sharpness: float = 0.2
    """The share of a rim's contrast that its steepest step covers: a blur of about 2 pixels."""
    ends_of_a_stack: int = STACK_ENDS // 2
    least_crossing_deg: float = 30
    """Between the line and the logs' path."""
    least_step_px: float = 3
    """A smaller one may be the jitter of an outline, and gives no direction."""


LIMITS = MountingLimits()


def advise(
    camera: CameraSettings,
    picture: Picture,
    ends: LogEnds,
    previous_ends: LogEnds | None,
    frames_per_second: float | None,
) -> list[Advice]:
    height, width = picture.shape[:2]
    x, y, across, down = camera.region or (0, 0, width, height)
    whole = ends.select(~ends.cut_by_edge)
    found = [*_on_the_picture(picture, ends), *_on_the_ends(camera, picture, whole)]
    if camera.kind == "conveyor":
        found += _on_the_belt(camera, ends, previous_ends, (across, down), frames_per_second)
        line = camera.decision_line
        if line and is_line_outside(line, (x, y, x + across, y + down)):
            text = "The line lies outside the region, so no log would be counted. Draw it again."
            found.append(Advice(topic="line", text=text))
    elif len(ends) - len(whole) >= 2:
        text = "The picture's edge cuts the stack. Stand back until all of it shows."
        found.append(Advice(topic="cut", text=text))
    return list({advice.topic: advice for advice in found}.values())


def advise_on_scale(ends: Sequence[SeenEnd]) -> list[Advice]:
    """A length that was typed in centimetres or inches gives sizes that no timber has."""
    sizes_mm = [end.diameter_mm for end in ends if end.diameter_mm and not end.cut_by_edge]
    least_mm, most_mm = USUAL_DIAMETER_RANGE_MM
    if not sizes_mm or least_mm <= (usual_mm := float(np.median(sizes_mm))) <= most_mm:
        return []
    text = (
        f"The ends measure about {usual_mm:.0f} mm, which no timber does. "
        "Check the scale, and that its size is in millimetres."
    )
    return [Advice(topic="scale", text=text)]


def _on_the_picture(picture: Picture, ends: LogEnds) -> Iterator[Advice]:
    quality = assess(picture)
    fault = quality.fault(shows_ends=len(ends) > 0, may_be_plain=True)
    # An empty belt has nothing sharp to show.
    if fault and (fault != "blurred" or quality.has_bright_parts):
        topic = {"blurred": "blur", "blown out": "glare"}.get(fault, "dark")
        yield Advice(topic=topic, text=f"The picture is {fault}. {REMEDIES[fault]}")


def _on_the_ends(camera: CameraSettings, picture: Picture, ends: LogEnds) -> Iterator[Advice]:
    if not len(ends):
        return
    if (usual_px := float(np.median(ends.diameters_px))) < LIMITS.least_end_px:
        yield Advice(
            topic="size",
            text=f"The ends are too small: {usual_px:.0f} pixels across, so one pixel is "
            f"{2 / usual_px:.0%} of a log's volume. Zoom in, or use the camera's main stream.",
        )
    if _rim_sharpness(picture, ends) < LIMITS.least_sharpness:
        yield Advice(topic="blur", text=f"The ends are blurred. {REMEDIES['blurred']}")
    if (white := _white_share(picture, ends)) > LIMITS.white_share:
        yield Advice(
            topic="glare",
            text=f"Glare turns {white:.0%} of the wood pure white, which hides its rings. "
            "Shorten the exposure, or move the lamps aside.",
        )
    calibration = camera.calibration
    corrects_slant = calibration and (calibration.points or calibration.marker_mm)
    if (slant_deg := ends.slant_deg or 0) > LIMITS.steepest_deg + (10 if corrects_slant else 0):
        yield Advice(
            topic="slant",
            text=f"The ends are seen at a slant of about {round(slant_deg / 5) * 5} degrees. Move "
            "the camera in front of them. A rectangle or markers correct up to 25 degrees.",
        )


def _on_the_belt(
    camera: CameraSettings,
    ends: LogEnds,
    previous: LogEnds | None,
    region_px: tuple[int, int],
    rate: float | None,
) -> Iterator[Advice]:
    centres = [complex(x, y) for x, y in ends.ellipses[:, :2]]
    if len(ends) >= LIMITS.ends_of_a_stack or is_heap(centres, ends.diameters_px.tolist()):
        text = "This looks like a stack, whose logs a belt's camera does not count. Choose Gate."
        yield Advice(topic="kind", text=text)
        return
    step = _step_px(ends, previous) if previous else None
    if step is not None and abs(step) >= LIMITS.least_step_px and camera.decision_line:
        start, end = (complex(*point) for point in camera.decision_line)
        if abs(np.sin(np.angle((end - start) / step))) < np.sin(
            np.radians(LIMITS.least_crossing_deg)
        ):
            text = "The line runs along the belt, so logs would not cross it. Draw it across."
            yield Advice(topic="line", text=text)
    frames = None
    if step is not None:
        frames = np.min(region_px / np.abs([step.real, step.imag]).clip(1e-3))
    remedy = "Raise the camera's frame rate, or give the region more of the belt."
    if frames is not None and frames < LIMITS.least_frames:
        text = f"Too few frames of each log: about {frames:.0f}, and it needs 5. {remedy}"
        yield Advice(topic="frames", text=text)
    elif frames is None and rate and round(rate) < LIMITS.least_frames_a_second:
        text = f"{rate:.0f} frames a second may be too few frames of each log: it needs 5. {remedy}"
        yield Advice(topic="frames", text=text)


def _step_px(ends: LogEnds, previous: LogEnds) -> complex | None:
    """The shortest step to an end from one of its size in the frame before."""
    ends, previous = ends.select(~ends.cut_by_edge), previous.select(~previous.cut_by_edge)
    steps = ends.ellipses[:, None, :2] - previous.ellipses[:, :2]
    is_alike = np.abs(ends.diameters_px[:, None] / previous.diameters_px - 1) < 0.04
    if not is_alike.any():
        return None
    candidates = steps[is_alike]
    return complex(*candidates[np.linalg.norm(candidates, axis=1).argmin()])


def _white_share(picture: Picture, ends: LogEnds) -> float:
    centres = ends.ellipses[:, None, :2]
    inside = [centres + share * (ends.contours - centres) for share in (0.2, 0.5, 0.8)]
    return float(np.mean(_levels_at(picture, np.array(inside)) > WHITE_LEVEL))


def _rim_sharpness(picture: Picture, ends: LogEnds) -> float:
    """Of the softer part of the rims, since motion blurs only two sides of an end."""
    outwards = ends.contours - ends.ellipses[:, None, :2]
    outwards /= np.linalg.norm(outwards, axis=2, keepdims=True).clip(1)
    # Blur counts in proportion to a large end.
    steps = outwards * np.maximum(1, ends.diameters_px / 150)[:, None, None]
    levels = _levels_at(picture, np.array([ends.contours + n * steps for n in range(-7, 8)]))
    steepest = np.abs(np.diff(levels, axis=0)).max(axis=0)
    return float(np.percentile(steepest / np.ptp(levels, axis=0).clip(1), 30))


def _levels_at(picture: Picture, points: NDArray[np.float32]) -> NDArray[np.float32]:
    """The green level at points of shape (..., 2), between pixels too."""
    places = np.moveaxis(points[..., ::-1] - 0.5, -1, 0)
    return np.asarray(map_coordinates(picture[..., 1], places, np.float32, 1, "nearest"))
