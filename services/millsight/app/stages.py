"""The stages by name. Each is imported only when it is wanted."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from millsight.errors import InputError

if TYPE_CHECKING:
    from millsight.config.settings import Settings
    from millsight.sorting.stage import KnownSpecies
    from millsight.streams.stage import Stage

StageName: TypeAlias = Literal[
    "ingest", "detector", "species", "volume", "sorting", "fraud", "webhook", "dashboard"
]


def whole_pipeline(settings: "Settings") -> list[StageName]:
    """In the order that data flows."""
    webhook: list[StageName] = ["webhook"] if settings.fraud.webhook else []
    return ["detector", "species", "sorting", "volume", "fraud", *webhook, "dashboard"]


def build_stage(
    name: StageName, settings: "Settings", *, save_crops: Path | None = None
) -> "Stage[Any]":
    match name:
        case "detector":
            from millsight.tracking.stage import DetectorStage

            return DetectorStage(settings)
        case "species":
            from millsight.species.stage import SpeciesStage

            return SpeciesStage(settings, save_crops)
        case "sorting":
            from millsight.sorting.stage import SortingStage

            return SortingStage(settings, known_species(settings))
        case "volume":
            from millsight.volume.stage import VolumeStage

            return VolumeStage(settings)
        case "fraud":
            from millsight.fraud.stage import FraudStage
            from millsight.species.library import ModelLibrary

            library = ModelLibrary(settings)
            return FraudStage(settings, library.profile_in_use(), library.profile_of)
        case "webhook":
            from millsight.fraud.webhook import WebhookStage

            return WebhookStage(settings)
        case "dashboard":
            from millsight.dashboard.stage import DashboardStage

            return DashboardStage(settings)
    raise ValueError(f"{name} is a source, and reads no topic")


def known_species(settings: "Settings") -> "KnownSpecies":
    """It follows the Species page, where the model may be switched at any time."""
    from millsight.species.library import ModelLibrary

    library = ModelLibrary(settings)
    profile_of = lru_cache(maxsize=1)(library.profile_of)

    def of_the_model_in_use() -> list[str] | None:
        try:
            version = library.version_in_use()
        except (InputError, OSError):  # The species stage reports it.
            return None
        profile = profile_of(version) if version else None
        return list(profile.species) if profile else None

    return of_the_model_in_use
