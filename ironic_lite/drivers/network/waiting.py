"""Waiting for Neutron's agents to carry out what its API has accepted."""

import time
from collections.abc import Callable
from typing import TypeVar

import tenacity

from ironic_lite.conf import CONF
from ironic_lite.workers import waiting_for_hardware

T = TypeVar("T")

# Upstream's defaults, for a configuration that sets only one of its two options.
_ATTEMPTS, _INTERVAL = 100, 10


def timeout() -> int:
    attempts, interval = CONF.agent.neutron_agent_max_attempts, CONF.agent.neutron_agent_status_retry_interval
    if attempts is None and interval is None:
        return int(CONF.neutron.port_binding_timeout)
    return int((_ATTEMPTS if attempts is None else attempts) * (_INTERVAL if interval is None else interval))


@waiting_for_hardware()
def poll(read: Callable[[], T], is_pending: Callable[[T], bool]) -> T:
    """What was read last. It is still pending if the time ran out."""
    return tenacity.Retrying(
        retry=tenacity.retry_if_result(is_pending),
        wait=tenacity.wait_exponential(multiplier=0.05, max=3),
        stop=tenacity.stop_after_delay(timeout()),
        retry_error_callback=lambda state: state.outcome and state.outcome.result(),
    )(read)


@waiting_for_hardware()
def pause(seconds: float) -> None:
    time.sleep(seconds)
