"""The whole settings file."""

from pathlib import Path
from typing import Literal

from millsight.config.cameras import CameraSettings
from millsight.config.dashboard import DashboardSettings
from millsight.config.fraud import FraudSettings
from millsight.config.ingest import IngestSettings
from millsight.config.scaling import ScalingSettings
from millsight.config.section import Section, SettingsPath
from millsight.config.sorting import SortingSettings
from millsight.config.streams import StreamSettings


class Settings(Section):
    data_dir: SettingsPath = Path("millsight-data")
    detector_model: SettingsPath | None = None
    second_look: bool = True
    """A network checks the ends of stacks. Without it they are found faster, and with no doubts."""
    species_model: SettingsPath | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["text", "json"] = "text"
    species_groups: dict[str, list[str]] = {}
    """Names for several species at once, for sorting rules and manifests."""
    cameras: dict[str, CameraSettings] = {}
    ingest: IngestSettings = IngestSettings()
    streams: StreamSettings = StreamSettings()
    scaling: ScalingSettings = ScalingSettings()
    sorting: SortingSettings = SortingSettings()
    fraud: FraudSettings = FraudSettings()
    dashboard: DashboardSettings = DashboardSettings()

    def camera(self, camera_id: str) -> CameraSettings:
        return self.cameras.get(camera_id) or CameraSettings()
