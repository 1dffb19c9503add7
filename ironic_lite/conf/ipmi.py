"""How IPMI BMCs are treated."""

from oslo_config import cfg, types

LONGEST_COMMAND_INTERVAL = 20
DEFAULT_CIPHER_SUITES = [3, 17]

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
        cfg.IntOpt(
            "command_retry_timeout",
            default=60,
            min=1,
            help="Longest time, in seconds, for which a BMC that is silent or busy is tried again. "
            "One call waits for 15 s at most.",
        ),
        cfg.ListOpt(
            "cipher_suite_versions",
            item_type=types.Integer(min=0, max=17),
            default=DEFAULT_CIPHER_SUITES,
            help="Cipher suites for a node without driver_info/ipmi_cipher_suite. The last is tried first. "
            "The ipminative interfaces have only 3 and 17.",
        ),
        cfg.BoolOpt(
            "disable_boot_timeout",
            default=True,
            help="Ask a BMC to keep its boot device even if the server does not start within a minute. "
            "A node's driver_info/ipmi_disable_boot_timeout overrides it.",
        ),
        cfg.MultiStrOpt(
            "additional_retryable_ipmi_errors",
            default=[],
            help="A refusal that contains this text is treated as a busy BMC, and tried again.",
        ),
    ],
}
