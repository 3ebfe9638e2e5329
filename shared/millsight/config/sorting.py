"""The sort plan and the PLC link."""

from millsight.config.section import Section


class SortingSettings(Section):
    """The `[sorting]` table."""
