"""The dashboard and its history."""

from millsight.config.section import Section


class DashboardSettings(Section):
    """The `[dashboard]` table."""
