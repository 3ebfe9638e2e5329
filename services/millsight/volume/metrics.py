"""What the volume stage tells Prometheus. Gate and conveyor have labels, and are never summed."""

from prometheus_client import Counter

from millsight.events.loads import Load

_LOADS = Counter("millsight_loads", "Finished loads.", ["kind"])
_NO_VOLUME = Counter("millsight_loads_without_volume", "Loads that ended with no volume.", ["kind"])
_VOLUME = Counter("millsight_volume_cubic_meters", "Solid volume of finished loads.", ["kind"])


def count_load(load: Load, gained_m3: float, *, is_new: bool) -> None:
    """A counter cannot fall, so a revision adds only what it gains."""
    _LOADS.labels(load.kind).inc(is_new)
    _NO_VOLUME.labels(load.kind).inc(is_new and load.log_count > 0 and load.volume_m3 is None)
    _VOLUME.labels(load.kind).inc(gained_m3)
