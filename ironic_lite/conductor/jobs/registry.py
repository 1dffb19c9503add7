"""The list of background jobs."""

from collections.abc import Callable

from ironic_lite.conductor.jobs import (
    access_retention,
    bus,
    housekeeping,
    neutron_boot,
    nova,
    precache_outcomes,
    rollouts,
    sensor_data,
)
from ironic_lite.conductor.jobs.boot_files import BootFiles
from ironic_lite.conductor.jobs.delivery import delivery_job
from ironic_lite.conductor.jobs.facts import FactsRefresher
from ironic_lite.conductor.jobs.power_sync import PowerSync
from ironic_lite.conductor.jobs.precache import PrecacheRequests
from ironic_lite.conductor.jobs.runner import ClusterJob, ConductorJob, Job
from ironic_lite.conductor.jobs.webhooks import WebhookJobs
from ironic_lite.conductor.scheduler import Scheduler
from ironic_lite.conf import CONF
from ironic_lite.notifications import consumers, retention
from ironic_lite.rpc import large_values


def all_jobs(scheduler: Scheduler, precache: PrecacheRequests, sweep_consoles: Callable[[], None]) -> list[Job]:
    """The jobs that this conductor is configured to run. A cluster job's name is stored, so keep it as it is."""
    jobs = [
        precache.job,
        rollouts.job(),
        ClusterJob("rollout_retention", 600, rollouts.trim),
        BootFiles(scheduler.tasks.drivers).job,
        WebhookJobs().job,
        ConductorJob("console_sweep", CONF.conductor.heartbeat_interval, sweep_consoles),
        ConductorJob("precache_expiry", CONF.conductor.heartbeat_interval, precache_outcomes.refresh_expiry),
        ConductorJob("image_eviction", 60, housekeeping.evict_images, run_at_start=False),
        ConductorJob("rpc_value_retention", 600, large_values.remove_unread),
        ClusterJob("outbox_retention", 30, retention.trim),
        ClusterJob("history_retention", 60, housekeeping.history_retention().trim),
        ClusterJob("run_retention", 60, housekeeping.run_retention().trim),
        ClusterJob("precache_retention", 600, precache_outcomes.trim),
        ClusterJob("conductor_retention", 3600, housekeeping.forget_conductors),
        ClusterJob("access_retention", 3600, access_retention.trim),
    ]
    if interval := CONF.conductor.sync_power_state_interval:
        jobs.append(ConductorJob("power_sync", interval, PowerSync(scheduler).sweep, run_at_start=False))
    jobs += sensor_data.jobs(scheduler)
    jobs += neutron_boot.jobs(scheduler)
    if CONF.facts.refresh_interval:
        jobs.append(FactsRefresher(scheduler).job)
    if bus.is_enabled():
        jobs.append(delivery_job(consumers.BUS, bus.deliver, min_interval=0.02, max_backoff=2))
    if nova.is_enabled():
        jobs.append(delivery_job(consumers.NOVA, nova.deliver, min_interval=0.1, max_backoff=10))
    return jobs
