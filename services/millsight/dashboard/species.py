"""What the Species page shows of models and their training, and asks of whoever trains them."""

from collections.abc import Collection
from typing import Protocol

from pydantic import AwareDatetime

from millsight.events.base import Record


class OfferedLog(Record):
    log_id: str
    picture_id: str
    load_id: str


class LookAlikes(Record):
    id: str
    logs: list[OfferedLog]
    """The least alike last."""
    suggestion: str | None
    """What the model in use takes most of them for."""


class ModelTrial(Record):
    version: str | None
    named: float
    names_right: float | None
    """Of the names that can be checked: against a scaler's, or else against the manifest."""


class ModelComparison(Record):
    """On loads that neither model learned from."""

    loads: list[str]
    log_count: int
    old: ModelTrial
    new: ModelTrial


class TrainedModel(Record):
    version: str
    species: list[str]
    trained_at: AwareDatetime | None = None
    """Null for the model of the settings."""
    trained_by: str | None = None
    log_count: int
    named: float | None
    """In validation, as is `names_right`."""
    names_right: float | None
    comparison: ModelComparison | None = None
    disagreements: list[str] = []
    warnings: list[str] = []


class TrainingProgress(Record):
    step: str
    share: float
    """Of this step."""


class SpeciesModels(Record):
    in_use: str | None
    previous: str | None
    switched_by: str | None
    switched_at: AwareDatetime | None
    models: list[TrainedModel]
    """The latest first."""
    training: TrainingProgress | None
    failure: str | None
    """Why the latest training made no model."""


class SpeciesTrainer(Protocol):
    """Its methods raise InputError with a cause for the person who asked."""

    def models(self) -> SpeciesModels: ...

    def train(self, by: str) -> None:
        """Start training on the history, in the background."""

    def switch(self, version: str | None, by: str) -> None: ...

    def groups(self, *, wait: bool) -> list[LookAlikes] | None:
        """Unknown and doubtful logs. None while the first are being grouped, unless waited for."""

    def withdraw(self, log_ids: Collection[str]) -> None:
        """These logs are dealt with. The rest of their groups will be grouped anew."""

    def offer_again(self, log_ids: Collection[str]) -> None: ...
