from oslo_config import cfg


def _timeout(name: str, work: str) -> cfg.Opt:
    return cfg.IntOpt(
        name,
        default=1800,
        min=0,
        help=f"Seconds that {work} may wait without a sign of life before it fails; 0 waits for ever.",
    )


OPTIONS: dict[str, list[cfg.Opt]] = {
    "conductor": [
        cfg.StrOpt(
            "conductor_group",
            default="",
            regex=r"^[\w.-]{0,255}$",
            help="This conductor serves the nodes that have the same conductor_group.",
        ),
        cfg.IntOpt(
            "workers_pool_size",
            default=64,
            min=1,
            help="Threads that run steps. Those that wait for a silent BMC or agent do not count.",
        ),
        cfg.IntOpt(
            "power_workers",
            default=32,
            min=1,
            help="Threads that run power requests. Those that wait for a silent BMC do not count.",
        ),
        cfg.IntOpt(
            "workers_queue_limit",
            default=10000,
            min=1,
            help="Nodes that may queue for a thread before further requests get 503.",
        ),
        cfg.FloatOpt(
            "heartbeat_interval",
            default=5,
            min=0.1,
            help="Seconds between renewals of this conductor's leases.",
        ),
        cfg.FloatOpt(
            "heartbeat_timeout",
            default=20,
            min=0.5,
            help="Seconds without a renewal after which a conductor counts as dead and loses its nodes.",
        ),
        cfg.FloatOpt(
            "node_lock_wait",
            default=10,
            min=0,
            help="Seconds that a request waits for a locked node before it gets 409.",
        ),
        _timeout("deploy_callback_timeout", "a deployment"),
        _timeout("clean_callback_timeout", "cleaning"),
        _timeout("service_callback_timeout", "servicing"),
        _timeout("rescue_callback_timeout", "a rescue"),
        _timeout("inspect_wait_timeout", "an inspection"),
        cfg.IntOpt(
            "interrupted_boot_timeout",
            default=40,
            min=0,
            help="If a conductor or the database was away while a server booted the ramdisk, the least number of "
            "seconds that the server then gets to show a sign of life before it is booted again.",
        ),
        cfg.BoolOpt(
            "automated_clean",
            default=True,
            help="Clean a node before it becomes available, unless its automated_clean says otherwise.",
        ),
        cfg.IntOpt(
            "bmc_retry_timeout",
            default=60,
            min=0,
            help="Seconds for which a BMC that is busy, gives server errors or does not answer is tried again. "
            "For IPMI, [ipmi] command_retry_timeout takes its place.",
        ),
        cfg.IntOpt(
            "power_state_change_timeout",
            default=60,
            min=1,
            help="Seconds that a server gets to reach the power state that was asked for.",
        ),
        cfg.IntOpt(
            "soft_power_off_timeout",
            default=600,
            min=1,
            help="Seconds that an operating system gets to shut down on a soft power request.",
        ),
        cfg.IntOpt(
            "workload_shutdown_timeout",
            default=120,
            min=0,
            help="Seconds that a deployed server gets to shut down by itself before its power is cut "
            "to boot the ramdisk for servicing or rescue.",
        ),
        cfg.IntOpt(
            "sync_power_state_interval",
            default=60,
            min=0,
            help="Seconds between readings of every node's power state; 0 turns them off.",
        ),
        cfg.IntOpt("sync_power_state_workers", default=512, min=1, help="The most BMCs that are read at once."),
        cfg.IntOpt(
            "power_state_sync_max_retries",
            default=3,
            min=1,
            help="Failed readings in a row that put a node in maintenance, until its BMC answers again.",
        ),
        cfg.BoolOpt(
            "force_power_state_during_sync",
            default=False,
            help="Switch a server back to its recorded power state, instead of recording the one found.",
        ),
        cfg.IntOpt("node_runs_max_entries", default=20, min=1, help="Finished runs of each flow kept for each node."),
        cfg.BoolOpt(
            "node_history",
            default=True,
            help="Record each node's history. Without it, the timeline and `explain` have less to show.",
        ),
        cfg.IntOpt("node_history_max_entries", default=300, min=1, help="History rows kept for each node."),
    ],
}
