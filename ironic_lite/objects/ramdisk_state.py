"""What is known of the ramdisk that a server boots, and of the agent in it. Times are as from time.time()."""

import time
from typing import Any

from msgspec import Struct, field


class AgentSession(Struct, kw_only=True, omit_defaults=True):
    """The agent of the current boot. The API writes it as the agent calls, and it is dropped at power-off."""

    # Tells this boot from the ones before it.
    boot_id: str | None = field(default=None, name="boot")
    token: str | None = None
    looked_up: bool = False
    # When a second lookup was answered without the token.
    denied_at: float | None = None
    # These come with the heartbeats.
    url: str | None = None
    certificate: str | None = None
    version: str | None = None
    heartbeat_at: float | None = None
    inventory_reported: bool = field(default=False, name="reported")
    # The flows whose steps the agent has listed, and the versions of its hardware managers at that time.
    listed_flows: list[str] = field(default_factory=list, name="listed")
    managers: Any = None
    # The features whose absence is already in the node's history.
    missing_features: list[str] = field(default_factory=list, name="lacks")

    @property
    def has_called(self) -> bool:
        """Whether the boot is over: the agent has sent a heartbeat or its inventory."""
        return self.url is not None or self.inventory_reported

    def is_alive(self, heartbeat_timeout: float) -> bool:
        return self.heartbeat_at is not None and time.time() < self.heartbeat_at + heartbeat_timeout


class RamdiskBoot(Struct, kw_only=True, omit_defaults=True):
    # What the ramdisk is booted for. It is set before the server is touched, so that a failure is undone.
    purpose: str | None = None
    # The purpose for which a boot script is offered, or an ISO is inserted. It may also be "instance".
    netboot: str | None = None
    media: str | None = None
    # The next power-on will boot the ramdisk.
    prepared: bool = False
    # The conductor that powered the server on, and when.
    booted_by: str | None = None
    powered_on_at: float = 0
    # A digest of the settings that it was booted with.
    settings_digest: str | None = field(default=None, name="recipe")
    script_fetched: bool = False
    # The names of the files that the server or its BMC has begun to download.
    fetched: list[str] = []
    # By these the agent of a node that has no ports is recognised.
    bmc_addresses: list[str] = []
    # How long the last complete boot took, from power-on to the agent's first call. It outlives the ramdisk.
    last_boot_seconds: float | None = None

    def offer(self, *, netboot: str | None = None, media: str | None = None) -> None:
        """Offer a boot script or an ISO for a purpose. Nothing of it has been fetched yet."""
        self.netboot, self.media, self.script_fetched, self.fetched = netboot, media, False, []

    def offer_nothing(self) -> None:
        self.offer()

    @property
    def is_offered(self) -> bool:
        return bool(self.netboot or self.media)

    @property
    def is_in_use(self) -> bool:
        """Whether there is anything to undo."""
        return bool(self.purpose or self.is_offered or self.booted_by or self.bmc_addresses)
