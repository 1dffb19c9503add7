"""Options for Nova. keystoneauth's options join [nova] on first use."""

from oslo_config import cfg

OPTIONS: dict[str, list[cfg.Opt]] = {
    "nova": [
        cfg.BoolOpt(
            "send_power_notifications",
            default=True,
            help="Tell Nova when an instance's power changes. Needs auth_type or endpoint_override in this group.",
        ),
    ],
}
