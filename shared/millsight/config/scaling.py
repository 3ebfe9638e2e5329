"""How diameters become volumes."""

from millsight.config.section import Section


class ScalingSettings(Section):
    """The `[scaling]` table."""
