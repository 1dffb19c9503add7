from oslo_config import cfg

OPTIONS: dict[str, list[cfg.Opt]] = {
    "facts": [
        cfg.IntOpt(
            "refresh_interval",
            default=3600,
            min=0,
            help="Seconds after which a node's facts, such as its health and firmware versions, are read again "
            "in the background; 0 turns all background readings off.",
        ),
        cfg.FloatOpt(
            "check_interval",
            default=30,
            min=0.1,
            help="Seconds between two searches for the nodes whose facts are due.",
        ),
        cfg.IntOpt(
            "refresh_workers",
            default=16,
            min=1,
            help="BMCs whose facts a conductor reads at once in the background. Silent ones do not count.",
        ),
    ],
}
