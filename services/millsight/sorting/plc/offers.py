"""What the PLC is told about one log."""

from dataclasses import dataclass
from enum import IntEnum

GREATEST_VALUE = 32767
"""Every value fits a signed integer, which is all that some PLCs have."""


class Reason(IntEnum):
    RULE_FITS = 1
    NO_RULE_FITS = 2
    NO_LOG = 3
    AMBIGUOUS = 4
    LATE = 5


@dataclass(frozen=True, slots=True)
class Offer:
    """Times are on the monotonic clock, so setting the host's clock revives nothing."""

    bin: int
    reason: Reason
    crossed_s: float
    expires_s: float
    diameter_mm: int = 0
    species_code: int = 0
    log_number: int = 0
    """The PLC's own, from its trigger."""
