"""What every stage reports. Labels come from fixed sets, never from a message."""

from prometheus_client import Counter, Gauge, Histogram

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)

MESSAGES = Counter("millsight_messages", "Messages that a stage has finished.", ["stage", "topic"])
WORK = Histogram(
    "millsight_stage_work_seconds",
    "Time spent on one step: preparing or applying a message, or saving a checkpoint.",
    ["stage", "step"],
    buckets=_SECONDS,
)
LATENCY = Histogram(
    "millsight_stage_latency_seconds",
    "From a message entering its topic until the stage has sent its results.",
    ["stage", "lane"],
    buckets=_SECONDS,
)
LAG = Gauge("millsight_lag_messages", "Messages that wait for this replica.", ["stage"])
PARTITIONS = Gauge("millsight_partitions", "Partitions that this replica holds.", ["stage"])
HEALTHY = Gauge("millsight_stage_healthy", "1 while the stage keeps going, else 0.", ["stage"])
REPLAYS = Counter("millsight_replays", "Returns to the last checkpoint after a fault.", ["stage"])
DEAD_LETTERS = Counter("millsight_dead_letters", "Messages that a stage gave up on.", ["stage"])
EXPIRED = Counter(
    "millsight_expired_messages", "Messages that the broker deleted unread.", ["stage"]
)
EMBEDDED_LOG_BYTES = Gauge("millsight_embedded_log_bytes", "Unfinished messages in the log.")
