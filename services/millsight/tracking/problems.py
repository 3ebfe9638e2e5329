"""Tells people what is wrong with a camera's pictures, and takes it back when that has passed."""

from millsight.telemetry import health
from millsight.tracking.frames import Frame
from millsight.vision.faults import Fault

LASTING_S = 2.0
"""A bird on the lens, or one bad photograph, is no reason for `/healthz` to fail."""
LIVE_S = 30.0
REMEMBERED_S = 3600.0
"""With no later frame to clear it, a warning is shown for this long."""

REMEDIES: dict[Fault, str] = {
    "black": "Check the lamps, the lens cap and the camera's exposure.",
    "blown out": "Shorten the exposure, and shade the lens from the sun and from lamps.",
    "blurred": "Clean the lens and focus it. On a belt, shorten the exposure.",
    "covered": "Clear away whatever is on the lens, or in front of it.",
    "frozen": "Restart the camera, or its recorder.",
}


def show_fault(frame: Frame, fault: Fault | None, *, is_blind: bool) -> None:
    part = f"picture of camera {frame.camera_id}"
    if fault is None:
        health.clear(part)
        return
    # A truck's side may fill the picture, and a blurred log is still counted.
    may_be_harmless = fault == "blurred" or (fault == "covered" and frame.camera.kind == "truck")
    is_blind &= not (may_be_harmless or frame.is_photo) and health.lasted_s(part) >= LASTING_S
    health.report(
        part,
        f"the picture is {fault}, so logs may pass unseen",
        REMEDIES[fault],
        is_fault=is_blind,
        camera_id=frame.camera_id,
        lasts_s=LIVE_S if is_blind else REMEMBERED_S,
    )


def show_damage(camera_id: str, cause: str) -> None:
    health.warn(
        f"frames of camera {camera_id}",
        f"a picture could not be read: {cause}",
        "Review its load, which may lack logs. If it happens again, check the camera's network.",
        camera_id=camera_id,
        lasts_s=REMEMBERED_S,
    )


def show_stack_on_belt(frame: Frame) -> None:
    camera_id = frame.camera_id
    health.warn(
        f"kind of camera {camera_id}",
        'this looks like a stack: its logs are counted only with kind = "truck"',
        "In Set-up, say that the camera looks at the gate. For `millsight run`, add --kind truck.",
        camera_id=camera_id,
        lasts_s=REMEMBERED_S * (1 if frame.is_live else 24),
    )
