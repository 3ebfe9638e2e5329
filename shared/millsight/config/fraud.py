"""How loads are checked against manifests."""

from millsight.config.section import Section


class FraudSettings(Section):
    """The `[fraud]` table."""
