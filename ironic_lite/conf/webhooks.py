from oslo_config import cfg

OPTIONS: dict[str, list[cfg.Opt]] = {
    "webhooks": [
        cfg.IntOpt("timeout", default=15, min=1, help="Seconds that a receiver gets to connect, and then to answer."),
        cfg.IntOpt(
            "max_backoff",
            default=60,
            min=1,
            help="Longest pause, in seconds, between two attempts at a receiver that fails.",
        ),
        cfg.StrOpt("ca_file", help="CA certificates that receivers are verified with, in place of the public ones."),
    ],
}
