"""This conductor's figures, for the API's /metrics."""

from typing import Any

from prometheus_client import ProcessCollector

from ironic_lite import metrics
from ironic_lite.conductor.endpoints.base import Endpoint, rpc
from ironic_lite.rpc import calls


class Monitoring(Endpoint, calls.MonitoringCalls):
    def start(self) -> None:
        ProcessCollector(namespace="ironic_lite_conductor", registry=metrics.OF_CONDUCTOR)
        metrics.QUEUE_DEPTH.labels("steps").set_function(lambda: self.scheduler.step_pool.queue_size)
        metrics.QUEUE_DEPTH.labels("power").set_function(lambda: self.scheduler.power_pool.queue_size)

    @rpc
    def get_metrics(self) -> list[dict[str, Any]]:
        return [
            {
                "name": family.name,
                "help": family.documentation,
                "type": family.type,
                "samples": [[sample.name, sample.labels, sample.value] for sample in family.samples],
            }
            for family in metrics.OF_CONDUCTOR.collect()
        ]
