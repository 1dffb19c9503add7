"""What this process counts and times, for Prometheus."""

from prometheus_client import Histogram

REQUEST_SECONDS = Histogram(
    "ironic_lite_request_seconds", "Time to answer an API request.", ["method", "route", "status"]
)
STEP_SECONDS = Histogram(
    "ironic_lite_step_seconds",
    "Time from the start of a step to its end.",
    ["flow", "step"],
    buckets=(0.1, 1, 5, 15, 60, 300, 900, 3600, 4 * 3600),
)
