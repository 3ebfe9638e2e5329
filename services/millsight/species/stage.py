"""The species stage: ends in, logs out."""

import asyncio
import contextlib
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import structlog
from prometheus_client import Counter

from millsight.config.settings import Settings
from millsight.errors import InputError
from millsight.events.base import Event, Topic, derive_id
from millsight.events.logs import End, FaceEnd, Log, MeasuredLog
from millsight.species.library import ModelLibrary
from millsight.species.model import Identification, SpeciesModel
from millsight.species.rejection import Rejection
from millsight.streams.messages import Message, Received
from millsight.streams.stage import Stage, State
from millsight.telemetry import health
from millsight.vision.crops import load_folder_name, save_crop
from millsight.vision.pictures import decode_picture

MOST_VIEWS = 8
_WATCHED_ENDS = 20
_LEAST_ENDS = 3
_WARNING_S = 3600
_LOOK_EVERY_S = 1
_SWITCHING = "species model"
_SAVING = "saving crops"

_ANSWERS = Counter(
    "millsight_species_answers", "Logs given to the species model, by outcome.", ["outcome"]
)
_UNSAVED = Counter("millsight_unsaved_crops", "Logs whose crops could not be saved.")


@dataclass(frozen=True)
class Classified:
    messages: list[Message]
    camera_id: str
    answer: Identification | None = None


class SpeciesStage(Stage[Classified]):
    """With `save_crops`, every log's views are also saved there, in a folder for its load."""

    name = "species"
    inputs = (Topic.ENDS,)
    partitioned = True
    holds_up_sorting = True

    def __init__(self, settings: Settings, save_crops: Path | None = None) -> None:
        self._library = ModelLibrary(settings)
        self._model = self._library.in_use()
        self._following: asyncio.Task[None] | None = None
        self._save_crops = save_crops
        self._misfits: dict[str, deque[bool]] = defaultdict(lambda: deque(maxlen=_WATCHED_ENDS))

    async def start(self) -> None:
        if self._save_crops:
            # The first log tries again, and reports the cause.
            with contextlib.suppress(OSError):
                self._save_crops.mkdir(parents=True, exist_ok=True)
        if self._model:
            await asyncio.to_thread(self._model.warm_up)
        self._following = asyncio.create_task(self._follow_library())

    async def stop(self) -> None:
        if self._following:
            self._following.cancel()
            await asyncio.wait([self._following])

    async def _follow_library(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_EVERY_S)
            await asyncio.to_thread(self.take_chosen_model)

    def take_chosen_model(self) -> None:
        """Logs go on being named by the old model until the new one is ready."""
        try:
            version = self._library.version_in_use()
            if version != (self._model.profile.version if self._model else None):
                model = self._library.load(version) if version else None
                if model:
                    model.warm_up()
                self._model = model
                structlog.get_logger().info("switched the species model", version=version)
        except (InputError, OSError) as error:
            remedy = "Choose a model again on the Species page."
            health.report(_SWITCHING, f"the old model is still in use: {error}", remedy)
        else:
            health.clear(_SWITCHING)

    def prepare(self, message: Received) -> Classified:
        if (message.headers.get("type") or message.parse(Event).type) == "face_end":
            face_end = message.parse(FaceEnd)
            passed_on = Message.of(face_end, urgent=message.urgent, topic=Topic.LOGS)
            return Classified([passed_on], face_end.camera_id)

        end = message.parse(End)
        if self._save_crops:
            self._save_views(end, self._save_crops)
        model = self._model
        answer = _identify(model, end.crops) if model else None
        log = self._log_of(end, model, answer)
        # The picture goes first, so that it is there when a reader of the log asks for it.
        headers = {"camera_id": end.camera_id, "role": "crop"}
        evidence = (
            [Message(Topic.PICTURES, log.picture_id, end.crops[0], headers)]
            if log.picture_id
            else []
        )
        return Classified(
            [*evidence, Message.of(log, urgent=message.urgent)], end.camera_id, answer
        )

    def apply(self, prepared: Classified, state: State) -> Iterable[Message]:
        if answer := prepared.answer:
            _ANSWERS.labels("named" if answer.species else answer.rejection or "no picture").inc()
            self._watch_sizes(prepared.camera_id, answer)
        return prepared.messages

    def _save_views(self, end: End, folder: Path) -> None:
        """Crops are a by-product: a log is sorted whether or not they can be written."""
        try:
            for view, crop in enumerate(end.crops, start=1):
                log = f"{end.camera_id}-{end.id}"
                save_crop(crop, folder / load_folder_name(end.load_id), log, view)
        except OSError as error:
            _UNSAVED.inc()
            cause = f"crops are not being saved in {folder}: {error.strerror}"
            health.report(_SAVING, cause, "Free the disk, or let millsight write in that folder.")
        else:
            health.clear(_SAVING)

    def _log_of(self, end: End, model: SpeciesModel | None, answer: Identification | None) -> Log:
        fields = {name: getattr(end, name) for name in MeasuredLog.model_fields if name != "type"}
        if end.crops:
            fields["picture_id"] = derive_id("crop", end.id)
        if model is None or answer is None:
            return Log(**fields)
        return Log(
            **fields,
            species=answer.species,
            species_confidence=answer.confidence,
            species_reason=answer.reason,
            species_candidates=answer.candidates,
            species_model=model.profile.version,
        )

    def _watch_sizes(self, camera_id: str, answer: Identification) -> None:
        """One odd log is no fault of the camera's; most of its recent logs are."""
        misfit = answer.rejection in (Rejection.TOO_SMALL, Rejection.TOO_LARGE)
        recent, part = self._misfits[camera_id], f"species for camera {camera_id}"
        recent.append(misfit)
        if misfit and sum(recent) >= max(_LEAST_ENDS, len(recent) / 2):
            health.warn(
                part,
                f"most ends are outside the species model's sizes ({answer.reason})",
                "Move the camera nearer or farther, or train a model on its loads, under Species.",
                camera_id=camera_id,
                lasts_s=_WARNING_S,
            )
        elif sum(recent) <= len(recent) / 4:
            health.clear(part)


def _identify(model: SpeciesModel, crops: list[bytes]) -> Identification:
    views = []
    for crop in crops[:MOST_VIEWS]:
        # A dead letter would take the log out of the load's count and volume too.
        with contextlib.suppress(InputError):
            views.append(decode_picture(crop))
    if not views:
        return Identification(None, "no picture: the end came with no readable crop", [])
    return model.identify(views, always_rank=False)
