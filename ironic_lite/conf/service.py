"""Options that every process reads."""

import os
import socket
from pathlib import Path

from oslo_config import cfg


def _default_state_path() -> Path:
    if os.geteuid() == 0:
        return Path("/var/lib/ironic-lite")
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "ironic-lite"


OPTIONS: dict[str, list[cfg.Opt]] = {
    "DEFAULT": [
        cfg.StrOpt(
            "host",
            default=socket.gethostname(),
            sample_default="<the host name>",
            help="This service's name. Each conductor needs its own, and should keep it across restarts.",
        ),
        cfg.StrOpt(
            "state_path",
            default=str(_default_state_path()),
            sample_default="/var/lib/ironic-lite",
            help="Directory for the embedded database, the image cache and agent logs. "
            "For users other than root the default is ~/.local/state/ironic-lite.",
        ),
        cfg.StrOpt(
            "pin_release_version",
            choices=["1.0", "1.1", "1.2", "1.3"],
            help="During a rolling upgrade, the RPC version of the oldest release that still runs. "
            "This service then neither sends nor offers anything newer.",
        ),
        cfg.IntOpt(
            "graceful_shutdown_timeout",
            default=60,
            min=0,
            help="Seconds that running steps get to end after SIGTERM.",
        ),
    ],
}
