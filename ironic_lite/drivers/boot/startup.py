"""What a conductor does for network boot when it starts."""

import logging
import re
from pathlib import Path

from ironic_lite import errors
from ironic_lite.conf import CONF
from ironic_lite.conf.provisioning import BASE_URL
from ironic_lite.drivers import web_root
from ironic_lite.drivers.boot import addresses, dnsmasq, dnsmasq_files, ipxe, ipxe_template, node_files
from ironic_lite.pause import PAUSE

LOG = logging.getLogger(__name__)


def check_web_root() -> None:
    if not re.fullmatch(BASE_URL, web_root.url() or ""):
        raise errors.ConfigurationError("[deploy] http_url must be an http or https URL with no login and no query.")
    if not web_root.is_writable(web_root.path()):
        raise errors.ConfigurationError(
            f"[deploy] http_root ({web_root.path()}) is not a directory that can be written."
        )


def prepare() -> None:
    """Earlier releases ignored these options, so a fault in one is a warning. A node that needs it fails validation."""
    hosts_option = CONF.get_location("dhcp_hostsdir", "dnsmasq")
    if dnsmasq_files.is_used():
        dnsmasq_files.check()
    elif dnsmasq.is_used() and hosts_option and hosts_option.location.is_user_controlled:
        LOG.warning("[dnsmasq] dhcp_hostsdir is not used: the options in [dhcp] have the conductor run dnsmasq")
    if web_root.url():
        try:
            check_web_root()
        except errors.ConfigurationError as error:
            LOG.warning("%s So http_url is not used, and servers can boot only from the provisioning listener.", error)
            CONF.set_override("http_url", None, "deploy")
    if CONF.pxe.ipxe_fallback_script and not addresses.fallback_script():
        LOG.warning("[pxe] ipxe_fallback_script is not used: without [deploy] http_url, it must be a whole URL")
    for work in (ipxe_template.load, _copy_loaders, _write_entry_script, _withdraw_if_paused):
        try:
            work()
        except errors.Error as error:
            LOG.warning("%s", error)


def _write_entry_script() -> None:
    if web_root.url():
        ipxe.write_entry_script()
        LOG.info("Servers boot from %s", addresses.entry_script())


def _withdraw_if_paused() -> None:
    """After a restore, a script may be meant for a server that has since gone into use. Resuming writes them anew."""
    for node_uuid in node_files.nodes_with_files() if PAUSE.is_on else ():
        node_files.replace(node_uuid, {})


def _copy_loaders() -> None:
    directories = [web_root.path()] if web_root.url() else []
    directories += filter(Path.is_dir, [Path(CONF.pxe.tftp_root)] if CONF.pxe.tftp_root else [])
    for name, source in CONF.pxe.loader_file_paths.items():
        if Path(name).name != name or not Path(source).is_file():
            LOG.warning("[pxe] loader_file_paths: %s must be a plain name, and %s a file", name, source)
        elif not directories:
            LOG.warning("[pxe] loader_file_paths: there is no tftp_root or http_root to copy %s into", name)
        else:
            for directory in directories:
                web_root.copy(Path(source), directory / name)
