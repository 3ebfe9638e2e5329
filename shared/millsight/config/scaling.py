"""How diameters become volumes."""

from itertools import pairwise
from typing import Annotated, Literal

from pydantic import Field, PositiveInt, field_validator

from millsight.config.section import Section

RuleName = Literal["huber", "smalian", "jas", "doyle", "scribner", "international", "hoppus"]


class ScalingSettings(Section):
    """The `[scaling]` table."""

    rule: RuleName = "smalian"
    """A rule that is not in m3 gives a load's `trade_volume`, beside Smalian's `volume_m3`."""
    taper_cm_per_m: float = Field(default=1.0, ge=0, le=10)
    taper_tolerance_cm_per_m: float = Field(default=0.3, ge=0, le=10)
    """How far a load's mean taper may be from that, 19 times in 20."""
    diameter_tolerance: float = Field(default=0.01, ge=0, le=0.5)
    """How far all the diameters of a face may be off together, as a share, 19 times in 20."""
    bark: Literal["spruce", "beech", "pine"] | Annotated[float, Field(gt=0, le=200)] | None = None
    """Taken off what a `pale_bark` camera measures over bark: a table, or mm for both sides."""
    floor_mid_diameter: bool = False
    """Count only whole centimetres of the mid diameter, as German trade does with Huber."""
    diameter_classes: Literal["rvr", "jas"] | tuple[PositiveInt, ...] = "rvr"
    """A standard, or the top diameters in millimetres at which the mill's own classes start."""
    visit_hours: float = Field(default=6, gt=0, le=240)
    """Other wood that comes under a load's label after this long is a new delivery."""
    remember_days: float = Field(default=14, gt=0, le=36_500)
    """How long a load or manifest with no news is kept, to be matched with a later one."""

    @field_validator("diameter_classes")
    @classmethod
    def _rising(cls, classes: str | tuple[int, ...]) -> str | tuple[int, ...]:
        if isinstance(classes, tuple) and any(a >= b for a, b in pairwise(classes)):
            raise ValueError("each class must start above the one before")
        if not classes:
            raise ValueError("name at least one diameter")
        return classes
