"""The checks behind `millsight check`. Each tries a part as a stage would use it."""

import asyncio
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from millsight.config.cameras import CameraSettings
from millsight.config.settings import Settings
from millsight.dashboard.history.database import MIGRATIONS
from millsight.detector.finder import Detector
from millsight.errors import InputError, UsageError
from millsight.events.base import Topic
from millsight.fraud.stage import FraudStage
from millsight.ingest.service import run_cameras
from millsight.sorting.plc.server import line_cameras
from millsight.sorting.review import review_plan
from millsight.species.library import ModelLibrary
from millsight.streams.database import find_damage, require_safe_sqlite
from millsight.streams.kafka.transport import review_broker
from millsight.streams.messages import Message
from millsight.streams.transport import MEGABYTE, Interrupted
from millsight.telemetry import health
from millsight.tracking.belt.audit import is_line_outside
from millsight.vision import clips
from millsight.vision.calibration import find_plane, why_no_plane
from millsight.vision.pictures import Picture, decode_picture
from millsight.vision.video import first_picture


class CheckResult(NamedTuple):
    part: str
    status: Literal["ok", "warning", "problem"]
    detail: str


def check_everything(settings: Settings) -> list[CheckResult]:
    return [
        CheckResult("settings", "ok", "every setting is known and in range"),
        _check_data_dir(settings),
        *_check_databases(settings.data_dir),
        *_check_models_and_rules(settings),
        *asyncio.run(_check_cameras(settings)),
        *(_check_broker(settings) if settings.streams.kafka else ()),
    ]


def _check_data_dir(settings: Settings) -> CheckResult:
    folder = settings.data_dir.absolute()
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        return CheckResult("data_dir", "problem", f"cannot write in {existing}: choose another")
    free_mb = shutil.disk_usage(existing).free / MEGABYTE
    status: Literal["ok", "warning"] = (
        "warning" if free_mb < 2 * settings.streams.embedded_log_mb else "ok"
    )
    return CheckResult("data_dir", status, f"{folder} has {free_mb / 1024:.1f} GB free")


def _check_databases(folder: Path) -> list[CheckResult]:
    try:
        require_safe_sqlite(folder)
    except UsageError as error:
        return [CheckResult("databases", "problem", str(error))]
    damage = [find_damage(file) for file in sorted(folder.glob("*.sqlite"))]
    damage += [find_damage(file, len(MIGRATIONS)) for file in folder.glob("history.db")]
    return [CheckResult("databases", "problem", problem) for problem in damage if problem]


def _check_models_and_rules(settings: Settings) -> Iterator[CheckResult]:
    try:
        Detector.load(settings.detector_model)
        yield CheckResult(
            "detector model", "ok", str(settings.detector_model or "the one built in")
        )
    except (InputError, OSError) as error:
        yield CheckResult("detector model", "problem", str(error))
    try:
        profile = ModelLibrary(settings).profile_in_use()
    except (InputError, OSError) as error:
        yield CheckResult("species model", "problem", str(error))
        return
    if profile:
        yield CheckResult("species model", "ok", f"knows {', '.join(profile.species)}")
    else:
        yield CheckResult("species model", "warning", "none: train one on the Species page")
    gaps = review_plan(settings, profile.species if profile else None)
    yield from [CheckResult("sorting", "warning", gap) for gap in gaps]
    try:
        if settings.sorting.plc:
            line_cameras(settings)
    except UsageError as error:
        yield CheckResult("PLC", "problem", str(error))
    try:
        FraudStage(settings, profile)
    except (InputError, UsageError, OSError) as error:
        yield CheckResult("fraud", "problem", str(error))


async def _check_cameras(settings: Settings) -> list[CheckResult]:
    async def check(name: str, camera: CameraSettings) -> list[CheckResult]:
        part = f"camera {name}"
        warnings = list(_review_settings(camera))
        if not camera.source:
            found = CheckResult(part, "ok", "has no source: its frames must come through Kafka")
        else:
            try:
                picture = await _first_picture(settings, name)
                warnings += _review_picture(camera, picture)
                found = CheckResult(
                    part, "ok", f"gives {picture.shape[1]} x {picture.shape[0]} pictures"
                )
            except (InputError, UsageError) as error:
                found = CheckResult(part, "problem", str(error))
        return [found, *(CheckResult(part, "warning", warning) for warning in warnings)]

    checked = await asyncio.gather(*(check(*camera) for camera in settings.cameras.items()))
    return [finding for findings in checked for finding in findings]


def _review_settings(camera: CameraSettings) -> Iterator[str]:
    if not (camera.mm_per_px or camera.calibration):
        yield "no diameters in millimetres and no volumes: set mm_per_px or a calibration"
    elif not camera.log_length_m:
        yield "no volumes unless a manifest gives the length: set log_length_m"


def _review_picture(camera: CameraSettings, picture: Picture) -> list[str]:
    height, width = picture.shape[:2]
    x, y, across, down = camera.region or (0, 0, width, height)
    if x + across > width or y + down > height:
        raise InputError(f"its region reaches outside the {width} x {height} picture")
    if camera.decision_line and is_line_outside(camera.decision_line, (x, y, x + across, y + down)):
        place = "its region" if camera.region else f"the {width} x {height} picture"
        raise InputError(f"its decision_line lies outside {place}, so no log would be counted")
    if camera.calibration and not find_plane(picture, camera.mm_per_px, camera.calibration):
        return [why_no_plane(picture)]
    return []


class _FirstFrame:
    def __init__(self) -> None:
        self.found: asyncio.Future[Callable[[], Picture]] = (
            asyncio.get_running_loop().create_future()
        )

    async def publish(self, message: Message) -> None:
        if message.topic != Topic.FRAMES or not message.value or self.found.done():
            return
        if not message.value.startswith(clips.START):
            self.found.set_result(partial(decode_picture, message.value))
        elif still := first_picture(clips.Clip.decode(message.value)):
            self.found.set_result(lambda: still.picture)


async def _first_picture(settings: Settings, name: str) -> Picture:
    first = _FirstFrame()
    problems: list[str] = []
    # A folder of its own, so that a real run does not take this frame for sent.
    with tempfile.TemporaryDirectory() as scratch:
        alone = {"cameras": {name: settings.cameras[name]}, "data_dir": Path(scratch)}
        reading = asyncio.create_task(
            run_cameras(
                settings.model_copy(update=alone), first, once=True, on_problem=problems.append
            )
        )
        outcomes: list[asyncio.Future[Any]] = [reading, first.found]
        await asyncio.wait(
            outcomes,
            timeout=3 * settings.ingest.timeout_s,
            return_when=asyncio.FIRST_COMPLETED,
        )
        reading.cancel()
        await asyncio.wait([reading])
    if first.found.done():
        return first.found.result()()
    if not reading.cancelled():
        reading.result()
    raise InputError(
        next(iter(problems), health.problems().get(f"camera {name}", "no picture came"))
    )


def _check_broker(settings: Settings) -> list[CheckResult]:
    try:
        warnings = asyncio.run(review_broker(settings.streams))
    except (Interrupted, UsageError) as error:
        return [CheckResult("Kafka", "problem", str(error))]
    answers = CheckResult("Kafka", "ok", f"{settings.streams.kafka} answers")
    return [answers, *(CheckResult("Kafka", "warning", warning) for warning in warnings)]
