"""How loads are checked against manifests."""

from pydantic import Field, HttpUrl, PositiveFloat, Secret

from millsight.config.section import Section, SettingsPath


class FraudSettings(Section):
    """The `[fraud]` table."""

    false_alarm_rate: float = Field(0.01, gt=0, le=0.2)
    """The greatest share of honest loads that may be called suspect."""
    least_share: float = Field(0.1, gt=0, lt=1)
    """The least share of undeclared wood that matters."""
    shared_error: float = Field(0.03, gt=0, lt=1)
    """The correlation between the model's errors on two logs of one load."""
    least_steady_share: float = Field(0.065, gt=0, lt=1)
    """The least share of undeclared wood that matters, over a supplier's recent loads."""
    supplier_shared_error: float = Field(0.005, gt=0, lt=1)
    """The correlation between the model's errors on two logs of one supplier."""
    count_tolerance: float = Field(0.1, gt=0)
    volume_tolerance: float = Field(0.1, gt=0)
    manifest_wait_minutes: float = Field(30, ge=0)
    """How long a truck's manifest may come after the truck."""
    repeat_days: PositiveFloat = 90
    """How long a delivered stack is known again if it comes under another load."""
    remember_days: PositiveFloat = 400
    """How long a delivery's alerts can be withdrawn, and its document number is remembered."""
    aliases: SettingsPath | None = None
    protected: SettingsPath | None = None
    webhook: Secret[HttpUrl] | None = None
    """Secret, because such addresses usually hold a token."""
