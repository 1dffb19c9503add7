"""The signs of life that a booting server gives, and what it means when the next one does not come."""

import time
from typing import NamedTuple

from ironic_lite import db
from ironic_lite.conf import CONF
from ironic_lite.objects.nodes import Node

# By the file name in a URL.
DOWNLOADS = {
    "kernel": "The server began to download the kernel",
    "ramdisk": "The server began to download the ramdisk",
    "boot.iso": "The BMC began to read the boot ISO",
    "image": "The agent began to download the image",
}


class Sign(NamedTuple):
    awaited: str  # completes "waiting for ..."
    advice: str


_SCRIPT = Sign(
    "the server to ask for its boot script",
    "check DHCP, the boot NIC and the node's ports, since it was powered on but has not asked",
)
_KERNEL = Sign(
    "the server to download the kernel",
    "it fetched its boot script but never the kernel, so read iPXE's error on the console",
)
_RAMDISK = Sign(
    "the server to download the ramdisk",
    "it asked for the kernel but never the ramdisk, so check that the kernel suits the server's architecture, "
    "and that Secure Boot is off",
)
_ISO = Sign(
    "the BMC to read the boot ISO",
    "it took the ISO's URL but never asked for it, so check that the BMC can reach my_ip and the [provisioning] port",
)
_NO_CALL = "but the agent never called, so check on the console that the ramdisk boots, gets an address and can reach"
_CALL_FROM_RAMDISK = Sign("the agent to call home", f"the server downloaded the ramdisk {_NO_CALL} my_ip")
_CALL_FROM_ISO = Sign("the agent to call home", f"the BMC read the ISO {_NO_CALL} my_ip")
_CALL = Sign("the agent to call home", "check that the ramdisk boots and can reach my_ip")
_CALL_FROM_WEB_SERVER = Sign(
    "the agent to call home",
    "the web server's log shows what was downloaded from http_url, and the console whether the ramdisk reaches the API",
)
_HEARTBEAT = Sign("the agent's first heartbeat", "it has looked its node up, so read its log on the console")


def next_sign(node: Node) -> Sign:
    """What a server that has been powered on owes next."""
    boot = node.ramdisk
    if node.agent.looked_up:
        return _HEARTBEAT
    if CONF.deploy.http_url:
        # The conductor does not see these downloads.
        return _CALL_FROM_WEB_SERVER
    if boot.media:
        if CONF.deploy.ramdisk_image_download_source != "local":
            return _CALL
        return _CALL_FROM_ISO if "boot.iso" in boot.fetched else _ISO
    if not boot.netboot:
        return _CALL
    if "ramdisk" in boot.fetched:
        return _CALL_FROM_RAMDISK
    if "kernel" in boot.fetched:
        return _RAMDISK
    return _KERNEL if boot.script_fetched else _SCRIPT


def advice_on_agent(node: Node, *, answers: bool) -> str | None:
    """For an agent that has called at least once."""
    if node.agent.heartbeat_at is None:
        return None
    silence = time.time() - node.agent.heartbeat_at
    if silence > CONF.api.ramdisk_heartbeat_timeout:
        return f"its last heartbeat was {silence:.0f} s ago, so check on the console whether the ramdisk has crashed"
    if answers:
        return None
    return (
        f"it has called but cannot be reached, so check that it still runs, and the route and any firewall "
        f"from the conductor to {node.agent.url}"
    )


def note_first_call(node: Node) -> None:
    """Remember how long this server takes to boot. A later boot that takes far longer may have been lost."""
    if node.ramdisk.booted_by and not node.agent.has_called:
        node.ramdisk.last_boot_seconds = round(time.time() - node.ramdisk.powered_on_at, 1)


def note_download(node_uuid: str, name: str, size: int) -> None:
    """Once a boot for each file, however often it is asked for."""

    def is_news(node: Node) -> bool:
        return node.ramdisk.is_offered and name not in node.ramdisk.fetched

    def record() -> None:
        for node in filter(is_news, Node.find(uuid=node_uuid, lock=True)):
            node.ramdisk.fetched.append(name)
            node.save()
            node.note("boot", f"{DOWNLOADS[name]} ({size / 2**20:.1f} MiB).")

    if any(map(is_news, Node.find(uuid=node_uuid))):
        db.transaction(record)
