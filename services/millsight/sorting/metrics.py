"""The sorting stage's metrics."""

from prometheus_client import Counter, Gauge, Histogram

LATENCY = Histogram(
    "millsight_decision_latency_seconds",
    "From capture to decision",
    buckets=(0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 10),
)
DEADLINE_MISSES = Counter("millsight_deadline_misses", "Decisions that were made too late")
SORTED_LOGS = Counter("millsight_sorted_logs", "Logs that were given a bin", ["bin"])
CLOCK_SKEW = Gauge(
    "millsight_clock_skew_seconds", "How far at least a camera's clock is ahead", ["camera"]
)
PLAN_REFUSED = Gauge("millsight_sort_plan_refused", "1 while the settings file is invalid")
PLC_OFFERS = Counter(
    "millsight_plc_offers", "Sequence numbers that were acknowledged or withdrawn", ["outcome"]
)
PLC_TRIGGERS = Counter("millsight_plc_triggers", "Photo-eye triggers, by answer", ["reason"])
