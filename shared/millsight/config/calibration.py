"""How a camera's pixels become millimetres."""

from millsight.config.section import Section


class Calibration(Section):
    """A `[cameras.NAME.calibration]` table."""
