"""A BMC that does what the standard says. Each make's file overrides what it does otherwise."""

import re
from typing import Any, ClassVar

from ironic_lite.drivers.redfish.actions import Action, Request
from ironic_lite.drivers.redfish.client import Client
from ironic_lite.drivers.redfish.documents import Document, text

_PAST_POST = ("SystemHardwareInitializationComplete", "SetupEntered", "OSBootStarted", "OSRunning")


class Vendor:
    # Matches the start of the name that the BMC reports.
    names: ClassVar[re.Pattern[str]]
    # The boot targets that may stand for the virtual CD, best first.
    cd_targets: ClassVar[tuple[str, ...]] = ("Cd", "UsbCd")
    # A boot override is taken only with its target, its duration and its mode together.
    needs_whole_boot_override: ClassVar[bool] = False
    # Under UEFI, the disk must be left to the boot order.
    leaves_uefi_disk_to_boot_order: ClassVar[bool] = False
    # InsertMedia needs TransferProtocolType, though the BMC does not say so.
    needs_media_protocol: ClassVar[bool] = False
    # The name, under the BIOS resource, of a settings resource to which the BMC gives no link.
    unlinked_bios_settings: ClassVar[str | None] = None
    # A POST of the bare image to HttpPushUri starts an update.
    has_plain_push: ClassVar[bool] = True
    # Told to apply an upload immediately, the BMC reboots the server by itself, even under a running workload.
    reboots_for_immediate_update: ClassVar[bool] = False
    # The RAID controller takes a change at once only while the server is on.
    raid_needs_power: ClassVar[bool] = False
    # The message ID by which a task that is still "Running" says that it waits for the next boot.
    scheduled_message: ClassVar[str | None] = None

    def __init__(self, client: Client) -> None:
        self.client = client

    def boot_stage(self, system: Document) -> str | None:
        """How far the server has booted, as a value of BootProgress.LastState. None if the BMC does not say."""
        stage = text(system, "BootProgress", "LastState")
        return None if stage == "OEM" else stage

    def is_past_post(self, system: Document) -> bool:
        return self.boot_stage(system) in _PAST_POST

    def bootable_drives(self, drives: list[Document]) -> list[Document]:
        """Those of the virtual CD drives that the server can boot from."""
        return drives

    def boot_from_virtual_cd(self, persistent: bool) -> bool:
        """False if the standard boot override does it."""
        return False

    def bios_value(self, attribute: Any) -> Any:
        return attribute

    def update_parameters(self, action: Action, component: str) -> Document:
        """What SimpleUpdate takes beyond the standard."""
        return {}

    def upload_targets(self, component: str, resource_path: str) -> list[str]:
        """With no targets, the BMC decides from the image. That is not enough where it has several systems."""
        has_several = len(self.client.paths(self.client.root, "Systems")) > 1
        return [resource_path] if has_several else []

    def needs_raid_conversion(self, drive: Document) -> bool:
        return False

    def raid_conversion(self, drive_ids: list[str]) -> Request:
        """The request that makes drives fit for a volume."""
        self.client.lacks("a way to convert drives for RAID")
