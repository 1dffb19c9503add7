from oslo_config import cfg

LEVELS = ("debug", "info", "warning", "error", "critical")

OPTIONS: dict[str, list[cfg.Opt]] = {
    "DEFAULT": [
        cfg.StrOpt(
            "notification_level",
            choices=LEVELS,
            help="Lowest priority that goes to the message bus. While unset, nothing does. The feed has every event.",
        ),
        cfg.ListOpt(
            "versioned_notifications_topics",
            default=["ironic_versioned_notifications"],
            help="Topics that each notification is published to.",
        ),
    ],
    "notifications": [
        cfg.IntOpt("max_age", default=7 * 86400, min=1, help="Seconds that an event stays in the feed."),
        cfg.IntOpt("max_count", default=100_000, min=1, help="Events that the feed keeps."),
        cfg.IntOpt("max_size_mib", default=512, min=1, help="MiB of payloads that the feed keeps."),
        cfg.IntOpt(
            "max_backlog",
            default=1_000_000,
            min=1,
            help="Events that are kept, whatever max_age, max_count and max_size_mib say, "
            "while the bus, Nova or a webhook has not taken them.",
        ),
        cfg.IntOpt("max_backlog_mib", default=4096, min=1, help="The same limit as max_backlog, in MiB of payloads."),
        cfg.IntOpt(
            "max_streams",
            default=32,
            min=0,
            max=64,
            help="Event streams that one API process serves at a time. Each holds one of its 256 threads.",
        ),
    ],
}
