from oslo_config import cfg

OPTIONS: dict[str, list[cfg.Opt]] = {
    "rollouts": [
        cfg.ListOpt(
            "allowed_hook_origins",
            default=[],
            item_type=cfg.types.String(regex=r"^https?://[^/?#@\s*]+/?$"),
            help="Origins, such as https://drain.example.com:8443, that a rollout's before_url and after_url may "
            "have. While the list is empty, rollouts can have no hooks.",
        ),
        cfg.StrOpt(
            "hook_ca_file",
            help="File with the certificates that hooks' servers are verified against, in place of the usual ones.",
        ),
        cfg.IntOpt(
            "confirm_timeout",
            default=120,
            min=0,
            help="Seconds that a BMC has, after a baseline's steps, to report what the baseline asks for.",
        ),
        cfg.IntOpt("max_nodes", default=10_000, min=1, help="Nodes that one rollout may have."),
        cfg.IntOpt(
            "max_age", default=90 * 86400, min=1, help="Seconds that a rollout is kept once it is done or cancelled."
        ),
        cfg.IntOpt("max_count", default=1000, min=1, help="Rollouts that are kept once they are done or cancelled."),
    ],
}
