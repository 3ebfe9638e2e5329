"""The work behind the Species page.

It runs in processes of its own, at the lowest priority, so that it holds neither the interpreter
nor a core that a sorting decision wants.
"""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import structlog

from millsight.app.live_settings import LiveSettings
from millsight.dashboard.species import LookAlikes, SpeciesModels, TrainedModel, TrainingProgress
from millsight.errors import InputError, UsageError
from millsight.species.library import ModelLibrary
from millsight.species.model import SpeciesModel

_FEW_GROUPS = 6
_REGROUP_AFTER_S = 60
NICENESS = 19
START_METHOD = "spawn"
"""The host has threads, so it cannot be forked."""

_log = structlog.get_logger()


class BackgroundTrainer:
    def __init__(self, live: LiveSettings) -> None:
        self._live = live
        self._library = ModelLibrary(live.current)
        self._lock = threading.Lock()
        self._training: TrainingProgress | None = None
        self._failure: str | None = None
        self._grouping: threading.Thread | None = None
        self._groups: list[LookAlikes] = []
        self._dealt_with: set[str] = set()
        self._regroup_at_s = 0.0
        self._has_grouped = False

    def models(self) -> SpeciesModels:
        # Before the notes are read, lest training seem to have ended with no model.
        training, failure = self._training, self._failure
        choice, models = self._library.choice(), list[TrainedModel]()
        for file in self._library.folder.glob("*.json"):
            if file.with_suffix(".model").exists():
                with suppress(ValueError):
                    models.append(TrainedModel.model_validate_json(file.read_bytes()))
        models.sort(key=lambda model: str(model.trained_at), reverse=True)
        configured = self._library.configured
        if configured and all(model.version != configured.profile.version for model in models):
            models.append(describe_model(configured))
        return SpeciesModels(
            in_use=self._library.version_in_use(),
            previous=choice.previous if choice else None,
            switched_by=choice.by if choice else None,
            switched_at=choice.at if choice else None,
            models=models,
            training=training,
            failure=failure,
        )

    def train(self, by: str) -> None:
        with self._lock:
            if self._training:
                raise InputError("a model is being trained already")
            self._training, self._failure = TrainingProgress(step="Starting", share=0), None
        threading.Thread(target=self._train, args=(by,), daemon=True).start()

    def switch(self, version: str | None, by: str) -> None:
        with self._lock:
            try:
                self._library.switch(version, by)
            except OSError as error:
                raise InputError(f"{self._library.folder}: {error.strerror}") from None
            # This model has other doubts.
            self._groups, self._dealt_with, self._grouping = [], set(), None
            self._regroup_at_s, self._has_grouped = 0, False

    def groups(self, *, wait: bool) -> list[LookAlikes] | None:
        """A group never changes once it is offered, since a scaler may be looking at it."""
        with self._lock:
            is_due = time.monotonic() >= self._regroup_at_s or (wait and not self._groups)
            if not self._grouping and len(self._groups) < _FEW_GROUPS and is_due:
                offered = {log.log_id for group in self._groups for log in group.logs}
                self._grouping = threading.Thread(
                    target=self._regroup, args=(offered | self._dealt_with,), daemon=True
                )
                self._grouping.start()
            grouping = self._grouping
        if wait and grouping and not self._groups:
            grouping.join()
        return self._groups if self._has_grouped else None

    def withdraw(self, log_ids: Collection[str]) -> None:
        with self._lock:
            self._dealt_with.update(log_ids)
            self._groups = self._untouched(self._groups)
            if not self._groups:
                self._regroup_at_s, self._has_grouped = 0, False

    def offer_again(self, log_ids: Collection[str]) -> None:
        with self._lock:
            self._dealt_with.difference_update(log_ids)
            self._regroup_at_s = 0

    def _untouched(self, groups: list[LookAlikes]) -> list[LookAlikes]:
        return [g for g in groups if self._dealt_with.isdisjoint(log.log_id for log in g.logs)]

    def _train(self, by: str) -> None:
        try:
            _in_a_process("retrain", (self._live.current, by), self._note_progress)
        except (InputError, OSError) as error:
            self._failure = str(error)
        finally:
            self._training = None

    def _note_progress(self, progress: TrainingProgress) -> None:
        self._training = progress

    def _regroup(self, passed_over: set[str]) -> None:
        groups, named = list[LookAlikes](), set[str]()
        try:
            groups, named = _in_a_process("find_look_alikes", (self._live.current, passed_over))
        except InterruptedError:
            pass
        except (InputError, OSError) as error:
            _log.warning("unknown logs could not be grouped", cause=str(error))
        with self._lock:
            if self._grouping is threading.current_thread():
                self._groups = [*self._groups, *self._untouched(groups)]
                self._dealt_with |= named
                self._grouping, self._has_grouped = None, True
                self._regroup_at_s = time.monotonic() + _REGROUP_AFTER_S


def describe_model(model: SpeciesModel) -> TrainedModel:
    figures = model.metadata.figures
    return TrainedModel(
        version=model.profile.version,
        species=model.profile.species,
        log_count=figures.pictures,
        named=figures.named,
        names_right=figures.names_right,
        disagreements=list(map(str, figures.disagreements)),
    )


def _in_a_process(
    task: str,
    arguments: tuple[object, ...],
    on_progress: Callable[[TrainingProgress], None] = lambda _: None,
) -> Any:
    """Run a function of `history.py`, by name so that only the worker imports training."""
    context: Any = multiprocessing.get_context(START_METHOD)
    receiving, sending = context.Pipe(duplex=False)
    worker = context.Process(target=_work, args=(task, arguments, NICENESS, sending), daemon=True)
    with receiving:
        with sending:
            worker.start()
        try:
            while isinstance(message := receiving.recv(), TrainingProgress):
                on_progress(message)
        except EOFError:
            worker.join()
            if worker.exitcode == -signal.SIGTERM:
                raise InterruptedError("the work was told to stop") from None
            raise InputError("the work stopped, perhaps for want of memory: see the log") from None
        finally:
            worker.join()
    if isinstance(message, InputError):
        raise message
    return message


def _work(task: str, arguments: tuple[object, ...], niceness: int, sending: Connection) -> None:
    # Ctrl-C reaches the whole process group, and the host ends its workers itself.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(niceness)
    from millsight.app.species import history
    from millsight.species.training.examples import Job

    job = Job(
        on_progress=lambda step, share: sending.send(TrainingProgress(step=step, share=share))
    )
    with suppress(BrokenPipeError):
        try:
            outcome = getattr(history, task)(*arguments, job)
        except (InputError, UsageError, OSError) as error:
            outcome = InputError(str(error))
        sending.send(outcome)
