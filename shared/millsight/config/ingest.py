"""How sources are read."""

from pydantic import PositiveFloat

from millsight.config.section import Section


class IngestSettings(Section):
    """The `[ingest]` table."""

    timeout_s: PositiveFloat = 5.0
    """A camera that gives no picture for this long is connected afresh."""
    snapshot_interval_s: PositiveFloat = 0.2
    """Between requests to a camera that answers each with one picture."""
    settle_s: PositiveFloat = 2.0
    """How long a watched file that cannot prove itself whole must stay unchanged."""
