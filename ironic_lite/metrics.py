"""This process's Prometheus metrics."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, disable_created_metrics

disable_created_metrics()

# A conductor's figures are kept apart: the API fetches them from each conductor, and labels them.
OF_CONDUCTOR = CollectorRegistry()

REQUEST_SECONDS = Histogram(
    "ironic_lite_request_seconds", "Time to answer an API request.", ["method", "route", "status"]
)
STEP_SECONDS = Histogram(
    "ironic_lite_step_seconds",
    "Time from the start of a step to its end.",
    ["flow", "step"],
    buckets=(0.1, 1, 5, 15, 60, 300, 900, 3600, 4 * 3600),
    registry=OF_CONDUCTOR,
)
# Agents name their own steps, so the names that become labels are limited.
_MOST_STEP_LABELS = 500
_step_labels: set[str] = set()


def observe_step(flow: str, title: str, seconds: float) -> None:
    if len(_step_labels) < _MOST_STEP_LABELS:
        _step_labels.add(title)
    STEP_SECONDS.labels(flow, title if title in _step_labels else "other").observe(seconds)


QUEUE_DEPTH = Gauge("ironic_lite_queue_depth", "Work that waits for a thread.", ["pool"], registry=OF_CONDUCTOR)

_BMC_ERRORS = Counter(
    "ironic_lite_bmc_errors", "Requests that a BMC refused or did not answer.", ["protocol"], registry=OF_CONDUCTOR
)
IPMI_ERRORS, REDFISH_ERRORS = _BMC_ERRORS.labels("ipmi"), _BMC_ERRORS.labels("redfish")

_CACHE_LOOKUPS = Counter(
    "ironic_lite_cache_lookups", "Images that were in the cache, or were not.", ["result"], registry=OF_CONDUCTOR
)
CACHE_HITS, CACHE_MISSES = _CACHE_LOOKUPS.labels("hit"), _CACHE_LOOKUPS.labels("miss")
