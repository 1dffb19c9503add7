"""How IPMI BMCs are treated."""

from oslo_config import cfg

LONGEST_COMMAND_INTERVAL = 20

OPTIONS: dict[str, list[cfg.Opt]] = {
    "ipmi": [
        cfg.FloatOpt(
            "min_command_interval",
            default=0,
            min=0,
            max=LONGEST_COMMAND_INTERVAL,
            help="Seconds of rest that a BMC gets between commands. "
            "A node's driver_info/ipmi_min_command_interval overrides it.",
        ),
    ],
}
