"""Set-up in the browser: trying a camera's settings on its picture, and saving them."""

import base64
import re
import threading
import uuid
from collections import OrderedDict
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import cv2
import numpy as np
from pydantic import ValidationError

from millsight.app import plan_editing
from millsight.app.advice import advise, advise_on_scale
from millsight.app.calibration import Calibrator
from millsight.app.live_settings import LiveSettings
from millsight.app.viewfinder import View, Viewfinder, allowed_source, with_login
from millsight.config.calibration import Calibration
from millsight.config.cameras import CameraSettings
from millsight.config.editing import with_camera, without_camera
from millsight.config.settings import Settings
from millsight.dashboard.setup import (
    Advice,
    CameraChange,
    CameraSetup,
    Look,
    Plan,
    PlanChange,
    PlanPreview,
    ScaleMarks,
)
from millsight.detector.finder import Detector
from millsight.errors import InputError, UsageError, explain
from millsight.events.deliveries import UPLOAD_CAMERA
from millsight.events.logs import Log
from millsight.ingest.sources import check_addresses, is_address, shown
from millsight.sorting.stage import KnownSpecies
from millsight.vision.calibration import describe_ends, find_plane, why_no_plane
from millsight.vision.log_ends import LogEnds
from millsight.vision.pictures import Picture, encode_jpeg

SHOWN_PX = 1920
KEPT_VIEWS = 4
_MOST_OVERLAP = 0.25
"""Of the smaller region. Two that are dragged side by side overlap a little."""
_NEW_NAME = re.compile(r"\w[\w -]{0,39}(?<! )")


class Commissioning:
    def __init__(self, live: LiveSettings, known_species: KnownSpecies = lambda: None) -> None:
        self._live = live
        self._known_species = known_species
        self._viewfinder = Viewfinder(live.current.ingest)
        self._views: OrderedDict[str, View] = OrderedDict()
        self._measuring = threading.Lock()
        """One picture at a time, since the sorting line may share this computer."""
        self._described: tuple[object, Plan] | None = None

    @property
    def settings_file(self) -> str | None:
        return str(self._live.path.absolute()) if self._live.path else None

    def cameras(self) -> list[CameraSetup]:
        return [_described(*camera) for camera in self._live.current.cameras.items()]

    def look(self, camera_id: str, change: CameraChange, picture_id: str | None) -> Look:
        settings = self._live.current
        camera = _changed(settings.camera(camera_id), self._values(settings, camera_id, change))
        if not camera.source:
            raise InputError("give the camera's address, or its folder")
        view = (
            self._kept(picture_id) if picture_id else self._viewfinder.look(camera, self._folders)
        )
        picture_id = picture_id or uuid.uuid4().hex
        with self._measuring:
            self._views[picture_id] = view
            self._views.move_to_end(picture_id)
            if len(self._views) > KEPT_VIEWS:
                self._views.popitem(last=False)
            return self._measured(picture_id, view, camera)

    def find_scale(self, camera_id: str, marks: ScaleMarks) -> Calibration:
        present = self._live.current.camera(camera_id).calibration or Calibration()
        picture = self._kept(marks.picture_id).picture
        calibrator = Calibrator(picture, camera_id, present, lambda _: None)
        try:
            match marks.method, marks.points:
                case "markers", _:
                    result = calibrator.from_markers(marks.length_mm, moving=False)
                case "length", [start, end]:
                    result = calibrator.from_stick([*start], [*end], marks.length_mm)
                case "rectangle", [_, _, _, _] if marks.height_mm:
                    result = calibrator.from_rectangle(
                        marks.points, marks.length_mm, marks.height_mm
                    )
                case _:
                    raise InputError("a length needs two points; a rectangle, four and its height")
        except UsageError as error:
            raise InputError(str(error)) from None
        return result.calibration

    def save_camera(self, camera_id: str, change: CameraChange) -> CameraSetup:
        settings = self._live.current
        is_new = camera_id not in settings.cameras
        if is_new and (not _NEW_NAME.fullmatch(camera_id) or camera_id == UPLOAD_CAMERA):
            raise InputError("name: use up to 40 letters, digits, spaces and hyphens")
        values = self._values(settings, camera_id, change)
        wanted = _changed(settings.camera(camera_id), values)
        sees_other_logs = not values.keys().isdisjoint(("source", "region"))
        for other_id, other in settings.cameras.items():
            if other_id != camera_id and sees_other_logs and _share_logs(other, wanted):
                raise InputError(f"camera {other_id} reads that already, so logs would count twice")

        def accept(written: Settings) -> None:
            saved = written.camera(camera_id)
            if overridden := [n for n in values if getattr(saved, n) != getattr(wanted, n)]:
                raise InputError(f"{overridden[0]} is set by the command line or a variable")

        self._live.edit(lambda text, _: with_camera(text, camera_id, values), accept)
        self._viewfinder.close()
        return _described(camera_id, self._live.current.camera(camera_id))

    def remove_camera(self, camera_id: str) -> None:
        def accept(written: Settings) -> None:
            if camera_id in written.cameras:
                raise InputError("this camera is named by the command line or a variable")

        self._live.edit(lambda text, _: without_camera(text, camera_id), accept)

    def plan(self) -> Plan:
        """Kept, since reviewing a large plan takes seconds."""
        asked = self._live.current, self._known_species()
        if self._described is None or self._described[0] != asked:
            self._described = asked, plan_editing.describe_plan(*asked)
        return self._described[1]

    def preview_plan(self, change: PlanChange, logs: Sequence[Log]) -> PlanPreview:
        return plan_editing.preview_plan(self._live.current, change, logs, self._known_species())

    def save_plan(self, change: PlanChange) -> Plan:
        self._live.edit(
            partial(plan_editing.with_changed_plan, change),
            partial(plan_editing.check_plan_took, change),
        )
        return self.plan()

    @cached_property
    def _detector(self) -> Detector:
        return Detector.load(self._live.current.detector_model)

    @cached_property
    def _folders(self) -> list[Path]:
        if (chosen := self._live.current.dashboard.camera_folders) is not None:
            return [folder.absolute() for folder in chosen]
        folders = [Path.cwd(), *([self._live.path.absolute().parent] if self._live.path else [])]
        # A service may be started in the root folder, which would allow everything.
        allowed = [folder for folder in dict.fromkeys(folders) if folder.parent != folder]
        return [each for each in allowed if not any(other in each.parents for other in allowed)]

    def _kept(self, picture_id: str) -> View:
        if (view := self._views.get(picture_id)) is None:
            raise InputError("that picture is no longer kept: take a new one")
        return view

    def _values(self, settings: Settings, camera_id: str, change: CameraChange) -> dict[str, Any]:
        """The settings that differ. A new source never takes the old one's login."""
        old = settings.camera(camera_id)
        given = (name for name in CameraSettings.model_fields if name in change.model_fields_set)
        # In the order in which the file is to show them.
        values = {"kind": old.kind, "source": None} | {
            name: getattr(change, name) for name in given
        }
        typed = change.source.get_secret_value().strip() if change.source else ""
        source = allowed_source(typed, self._folders) if typed else old.source
        if change.password or change.user:
            if not (source and is_address(source) and change.password):
                raise InputError("a login needs the camera's address, and a password")
            source = with_login(source, change.user, change.password.get_secret_value())
        values["source"] = source
        if change.view_checked:
            values["view_checked_at"] = datetime.now(UTC).replace(microsecond=0)
        is_known = camera_id in settings.cameras
        return {
            name: value
            for name, value in values.items()
            if value != getattr(old, name) or (name == "kind" and not is_known)
        }

    def _measured(self, picture_id: str, view: View, camera: CameraSettings) -> Look:
        def find_ends(picture: Picture) -> LogEnds:
            return self._detector.detect(
                picture, camera.region, camera.diameter_range_px, fast=True
            )

        picture, ends = view.picture, find_ends(view.picture)
        may_move = camera.kind == "conveyor" and len(ends)
        previous = find_ends(view.previous) if may_move and view.previous is not None else None
        advice = advise(camera, picture, ends, previous, view.frames_per_second)
        try:
            plane = find_plane(picture, camera.mm_per_px, camera.calibration)
            if plane is None and camera.calibration and camera.calibration.marker_mm:
                raise InputError(why_no_plane(picture))
        except InputError as error:
            plane = None
            advice.insert(0, Advice(topic="scale", text=f"No millimetres: {error}."))
        seen = describe_ends(ends, plane, pale_bark=camera.pale_bark)
        return Look(
            picture_id=picture_id,
            picture=_data_address(picture),
            width=picture.shape[1],
            height=picture.shape[0],
            frames_per_second=view.frames_per_second,
            ends=seen,
            advice=advise_on_scale(seen) + advice,
        )


def _changed(camera: CameraSettings, values: dict[str, Any]) -> CameraSettings:
    merged = dict(camera) | values
    if values.get("calibration") and values["calibration"].has_scale:
        merged["mm_per_px"] = None
    try:
        changed = CameraSettings.model_validate({n: v for n, v in merged.items() if v is not None})
        check_addresses({"this": changed})
    except ValidationError as error:
        raise InputError(explain(error)) from None
    except UsageError as error:
        raise InputError(str(error).replace("camera this", "the camera")) from None
    return changed


def _share_logs(one: CameraSettings, other: CameraSettings) -> bool:
    """One picture may show two belts, each with its own region."""
    if not (one.source and other.source):
        return False
    if one.region and other.region:
        corners, sizes = np.hsplit(np.array([one.region, other.region]), 2)
        shared = ((corners + sizes).min(axis=0) - corners.max(axis=0)).clip(0)
        if shared.prod() < _MOST_OVERLAP * sizes.prod(axis=1).min():
            return False
    if is_address(one.source) or is_address(other.source):
        return _without_login(one.source) == _without_login(other.source)
    ours, theirs = Path(one.source).resolve(), Path(other.source).resolve()
    return ours.is_relative_to(theirs) or theirs.is_relative_to(ours)


def _without_login(source: str) -> object:
    parts = urlsplit(source)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2].lower())


def _described(camera_id: str, camera: CameraSettings) -> CameraSetup:
    public = {name: value for name, value in camera if name in CameraSetup.model_fields}
    return CameraSetup(camera_id=camera_id, place=camera.source and shown(camera.source), **public)


def _data_address(picture: Picture) -> str:
    """Always encoded anew, so that nothing but the pixels of what was fetched comes back."""
    if (scale := SHOWN_PX / max(picture.shape)) < 1:
        size = [max(1, round(side * scale)) for side in picture.shape[1::-1]]
        picture = np.asarray(cv2.resize(picture, size, interpolation=cv2.INTER_AREA))
    return f"data:image/jpeg;base64,{base64.b64encode(encode_jpeg(picture, 80)).decode()}"
