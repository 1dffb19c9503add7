"""Every key that upstream 39 reads in a node's driver_info, instance_info, properties and capabilities.

Node validation and the manual read this table. A key that is not in it is the user's own, and is left alone.
"""

from ironic_lite import errors
from ironic_lite.objects import Node
from ironic_lite.upstream.entries import Entry, carried_out, needless, refused

_FROM_THE_CACHE = "Agents get their images from the conductor's cache."

KEYS: dict[str, tuple[Entry, ...]] = {
    "driver_info": (
        carried_out(
            "ipmi_address ipmi_bridging ipmi_cipher_suite ipmi_disable_boot_timeout ipmi_force_boot_device "
            "ipmi_hex_kg_key ipmi_local_address ipmi_password ipmi_port ipmi_priv_level ipmi_protocol_version "
            "ipmi_target_address ipmi_target_channel ipmi_terminal_port ipmi_transit_address ipmi_transit_channel "
            "ipmi_username"
        ),
        carried_out(
            "redfish_address redfish_auth_type redfish_password redfish_system_id redfish_tls_ciphers "
            "redfish_tls_minimum_version redfish_username redfish_verify_ca"
        ),
        carried_out(
            "bootloader deploy_iso deploy_kernel deploy_ramdisk external_http_url fast_track "
            "force_persistent_boot_device image_pull_secret kernel_append_params redfish_deploy_iso "
            "redfish_rescue_iso rescue_iso rescue_kernel rescue_ramdisk"
        ),
        carried_out(
            "cleaning_network fail_on_binding_failure inspection_network provisioning_network rescuing_network "
            "servicing_network"
        ),
        needless("image_download_source image_http_proxy image_https_proxy image_no_proxy", _FROM_THE_CACHE),
        needless("deploy_forces_oob_reboot", "The BMC always cuts the power, after the agent has flushed the disks."),
        needless("firmware_update_unresponsive_bmc_wait", "A firmware step outlasts a silent BMC by itself."),
        needless("has_dedicated_power_supply", "A child node's power is never tied to its parent's."),
        needless("cleaning_runbook", "It counts only with an automated_cleaning_step_source that is refused."),
        needless(
            "ansible_clean_playbook ansible_clean_steps_config ansible_deploy_playbook ansible_key_file "
            "ansible_playbooks_path ansible_python_interpreter ansible_shutdown_playbook ansible_username",
            "Only the deploy interface ansible uses it, and that is not here.",
        ),
        refused(
            "agent_verify_ca",
            "An agent must have the certificate that it announced, or one that the conductor's host trusts. "
            "Add your CA to the host's store.",
            unless="true false",
            interface="boot",
        ),
        refused(
            "config_via_floppy config_via_removable",
            "The agent's settings go onto the ISO that is built from deploy_kernel and deploy_ramdisk, "
            "and never onto a second medium.",
            unless="false",
            interface="boot",
        ),
        refused(
            "vmedia_transport_protocol",
            "The BMC reads the ISO by HTTP or HTTPS, and not from a file share.",
            unless="http https",
            interface="boot",
        ),
        refused(
            "pxe_template",
            "A node has no boot template of its own. Use kernel_append_params, or [pxe] ipxe_config_template.",
            interface="boot",
        ),
    ),
    "instance_info": (
        carried_out(
            "boot_iso bootc_authorized_keys bootc_tpm2_luks capabilities configdrive deploy_boot_mode display_name "
            "ephemeral_format ephemeral_gb image_checksum image_disk_format image_os_hash_algo image_os_hash_value "
            "image_pull_secret image_rootfs_uuid image_source image_type ironic_ramdisk_deploy kernel "
            "preserve_ephemeral project_id ramdisk ramdisk_image_download_source ramdisk_kernel_arguments "
            "root_device root_gb swap_mb traits"
        ),
        carried_out(
            "kernel_append_params",
            "It reaches only an instance that runs as a ramdisk. The agent's ramdisk takes the one in driver_info.",
        ),
        needless("image_download_source", _FROM_THE_CACHE),
        needless(
            "ephemeral_mb hashed_rescue_password image_container_format image_mem_req image_properties "
            "image_request_authorization_secret image_tags image_url oci_image_manifest_url original_image_source "
            "partitions rescue_password root_mb",
            "Upstream writes it for itself while it works. Here a run keeps its own notes.",
        ),
        needless("ks_template stage2", "Only the deploy interface anaconda uses it, and that is not here."),
    ),
    "properties": (
        carried_out("capabilities cpu_arch local_gb memory_mb root_device skip_block_devices vendor"),
        needless("boot_mode", "Upstream reads it only for disallowed_deployment_boot_modes. Set the capability."),
    ),
    "capabilities": (
        carried_out("boot_mode disk_label secure_boot"),
        needless("boot_option", "A deployed server always boots from its disk, under upstream too."),
        needless("fibre_channel_boot iscsi_boot", "Only the storage interface cinder uses it, and that is not here."),
    ),
}


def validate(node: Node, *interfaces: str) -> None:
    """Refuse the keys that ask one of these kinds of interface for something that it does not do."""
    for field, entries in KEYS.items():
        for entry in entries:
            for key in entry.names if entry.interface in interfaces else ():
                if entry.refuses(getattr(node, field).get(key)):
                    raise errors.Invalid(
                        f"{field}/{key} of node {node.label} is not supported, so remove it. {entry.explanation}"
                    )
