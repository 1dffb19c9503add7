"""Serial consoles."""

from oslo_config import cfg

OPTIONS: dict[str, list[cfg.Opt]] = {
    "console": [
        cfg.IPOpt(
            "socat_address",
            default="127.0.0.1",
            help="Address on which serial consoles listen. They ask for no password: "
            "whoever can reach it can type at the servers.",
        ),
    ],
}
