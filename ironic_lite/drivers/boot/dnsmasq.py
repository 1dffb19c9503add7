"""DHCP and TFTP on the provisioning network, by a dnsmasq that the conductor keeps running."""

import logging
import os
import shutil
import signal
import subprocess
import threading

from ironic_lite import errors
from ironic_lite.conf import CONF
from ironic_lite.drivers.boot import dnsmasq_config
from ironic_lite.drivers.boot.known_machines import KnownMachines

LOG = logging.getLogger(__name__)

# dnsmasq ends when its standard input closes, so not even kill -9 of the conductor leaves it behind.
# The kernel's parent-death signal would not do: it is lost when dnsmasq drops its privileges.
_TETHER = 'exec 3<&0; (read -r _ <&3; kill $$) >/dev/null 2>&1 & exec "$@" 3<&-'


def is_used() -> bool:
    """Without a range of addresses or a proxy, the same provider means a dnsmasq that someone else runs."""
    return CONF.dhcp.dhcp_provider == "dnsmasq" and bool(CONF.dhcp.dhcp_range or CONF.dhcp.proxy)


def program() -> str:
    if found := shutil.which("dnsmasq", path=f"{os.environ.get('PATH', '')}:/usr/sbin:/sbin"):
        return found
    raise errors.ConfigurationError(
        "dhcp_provider = dnsmasq, but there is no dnsmasq. Install dnsmasq-base, or dnsmasq."
    )


class Dnsmasq:
    def __init__(self) -> None:
        self._command = ["sh", "-c", _TETHER, "sh", program(), "--keep-in-foreground", "--conf-file=/dev/null"]
        self._command += ["--log-facility=-", "--pid-file=", *(f"--{line}" for line in dnsmasq_config.lines())]
        self._known = None if dnsmasq_config.answers_everyone() else KnownMachines()
        if self._known:
            self._command += [f"--{line}" for line in self._known.dnsmasq_lines()]
        self._stopping = threading.Event()
        # SIGHUP would end a dnsmasq that is still starting.
        self._launching = threading.Lock()

    def start(self) -> None:
        self._launch()
        threading.Thread(target=self._supervise, name="dnsmasq", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()
        self._process.terminate()
        self._process.wait()
        if self._known:
            self._known.remove()

    def update_known_machines(self) -> None:
        with self._launching:
            if self._known and not self._stopping.is_set() and self._known.update():
                self._process.send_signal(signal.SIGHUP)

    def _launch(self) -> None:
        self._process = subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            start_new_session=True,
        )
        said = []
        for line in self._process.stderr or ():
            if "started, version" in line:
                return
            said.append(line.strip())
        self._process.communicate()
        raise errors.ConfigurationError(
            f"dnsmasq did not start: {' '.join(said).strip()}. `ironic-lite doctor` says what to mend."
        )

    def _supervise(self) -> None:
        while True:
            for line in self._process.stderr or ():
                LOG.info("%s", line.strip())
            self._process.communicate()
            delay = 0.1
            while not self._stopping.wait(delay):
                LOG.error("dnsmasq ended with status %s; starting it again", self._process.returncode)
                try:
                    with self._launching:
                        self._launch()
                    break
                except errors.ConfigurationError as error:
                    LOG.error("%s", error)
                    delay = min(delay * 2, 30)
            else:
                return
