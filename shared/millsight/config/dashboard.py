"""The dashboard and its history."""

from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import Field, PositiveFloat, PositiveInt, SecretStr

from millsight.config.section import Section, SettingsPath

Days = Annotated[int, Field(gt=0, le=36_500)]


class DashboardSettings(Section):
    """The `[dashboard]` table."""

    mill_name: str | None = None
    """Heads every page and every load ticket."""
    time_zone: ZoneInfo | None = None
    """Such as "Europe/Stockholm". By default, that of the computer."""
    password: Annotated[SecretStr, Field(min_length=8)] | None = None
    """A shared administrator, and a bearer token. Any address but loopback needs it, or a user."""
    simulated: bool = False
    """Says so on every page, and keeps the records apart from the real history."""
    camera_folders: list[SettingsPath] | None = None
    """Where Set-up may read a camera's files. By default, the working and the settings' folder."""
    upload_limit_mb: PositiveInt = 50
    picture_budget_gb: PositiveFloat = 20
    """Past this the oldest pictures make room, but never those that are an alert's evidence."""
    keep_records_days: Days | None = None
    """By default for ever. A load with an alert stays as long as the alert."""
    keep_alerts_days: Days | None = None
    """By default for ever."""
