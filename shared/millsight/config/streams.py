"""The embedded log and Kafka."""

from millsight.config.section import Section


class StreamSettings(Section):
    """The `[streams]` table."""
