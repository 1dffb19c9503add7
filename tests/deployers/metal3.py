"""The settings that Metal3 gives upstream, as read from ironic-config/ironic.conf.j2 of metal3-io/ironic-image.

That project is on no package index, so its template cannot be rendered here. This follows its commit 02b3a23e, with
every optional setting on except ironic-networking.
"""

from tests.deployers.templates import relocated
from tests.service import free_port

_KERNEL_PARAMETERS = (
    'nofb nomodeset vga=normal ipa-insecure=1 fips=1 sshkey="ssh-ed25519 AAAA me@host" console=ttyS0 '
    "systemd.journald.forward_to_console=yes"
)
_INTERFACES = {
    "bios": "no-bios,redfish,idrac-redfish",
    "boot": "ipxe,pxe,fake,redfish-virtual-media,idrac-redfish-virtual-media,redfish-https",
    "deploy": "autodetect,direct,fake,ramdisk,custom-agent,bootc",
    "firmware": "no-firmware,fake,redfish",
    "inspect": "no-inspect,agent,fake,redfish,idrac-redfish",
    "management": "ipmitool,fake,redfish,idrac-redfish,noop",
    "network": "noop",
    "power": "ipmitool,fake,redfish,idrac-redfish",
    "raid": "no-raid,agent,fake,redfish,idrac-redfish",
    "vendor": "no-vendor,ipmitool,idrac-redfish,redfish,fake",
}


def write(directory, *, behind_proxy):
    api_url, files_url = f"https://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}"
    images = "file:///shared/html/images"
    on_socket = {"unix_socket": "/shared/ironic.sock", "unix_socket_mode": "0666", "public_endpoint": api_url}
    sections = {
        "DEFAULT": {
            "auth_strategy": "noauth",
            "debug": "true",
            "default_deploy_interface": "autodetect",
            "autodetect_deploy_interfaces": "ramdisk,bootc,direct",
            "default_inspect_interface": "agent",
            "default_network_interface": "noop",
            "enabled_hardware_types": "ipmi,idrac,fake-hardware,redfish,manual-management",
            **{f"enabled_{kind}_interfaces": names for kind, names in _INTERFACES.items()},
            "rpc_transport": "json-rpc",
            "use_stderr": "true",
            "hash_ring_algorithm": "sha256",
            "my_ip": "127.0.0.1",
            "my_ipv6": "::1",
            "host": "127.0.0.1",
            "webserver_verify_ca": "/certs/tls.crt",
            "isolinux_bin": "/usr/share/syslinux/isolinux.bin",
            "grub_config_path": "EFI/centos/grub.cfg",
            "tempdir": "/shared/tmp",
        },
        "agent": {
            "deploy_logs_collect": "always",
            "deploy_logs_local_path": "/shared/log/ironic/deploy",
            "max_command_attempts": 30,
            "certificates_path": "/conf/certs",
            "api_ca_file": "/certs/tls.crt",
        },
        "api": (on_socket if behind_proxy else {"host_ip": "127.0.0.1", "enable_ssl_api": "true"}) | {"api_workers": 0},
        "conductor": {
            "automated_clean": "true",
            "deploy_callback_timeout": 4800,
            "bootloader": f"{images}/esp.img",
            "bootloader_by_arch": f"x86_64:{images}/esp.img,aarch64:{images}/esp-arm.img",
            "verify_step_priority_override": "management.clear_job_queue:90",
            "node_history": "False",
            "power_state_change_timeout": 120,
            "deploy_kernel": f"{images}/agent.kernel",
            "deploy_kernel_by_arch": f"x86_64:{images}/agent.kernel",
            "deploy_ramdisk": f"{images}/agent.initramfs",
            "deploy_ramdisk_by_arch": f"x86_64:{images}/agent.initramfs",
            "disable_deep_image_inspection": "True",
            "file_url_allowed_paths": "/shared/html/images,/templates",
        },
        "database": {"connection": f"sqlite:///{directory}/ironic.sqlite", "sqlite_synchronous": "False"},
        "deploy": {
            "default_boot_option": "local",
            "erase_devices_metadata_priority": 10,
            "erase_devices_priority": 0,
            "http_root": "/shared/html/",
            "http_url": files_url,
            "fast_track": "true",
            "iso_master_path": "/shared/html/master_iso_images",
            "ramdisk_image_download_source": "local",
            "external_http_url": f"https://127.0.0.1:{free_port()}",
            "external_callback_url": api_url,
        },
        "dhcp": {"dhcp_provider": "none"},
        "inspector": {
            "require_managed_boot": "False",
            "power_off": "False",
            "extra_kernel_params": "ipa-inspection-collectors=default,logs ipa-enable-vlan-interfaces=all "
            "ipa-inspection-dhcp-all-interfaces=1 ipa-collect-lldp=1",
            "hooks": "$default_hooks,accelerators,parse-lldp",
            "add_ports": "all",
            "keep_ports": "present",
            "force_dhcp": "false",
        },
        "auto_discovery": {"enabled": "false", "driver": "ipmi"},
        "ipmi": {
            "use_ipmitool_retries": "false",
            "min_command_interval": 5,
            "command_retry_timeout": 60,
            "cipher_suite_versions": "3,17",
        },
        "json_rpc": {
            "auth_strategy": "http_basic",
            "http_basic_auth_user_file": "/conf/htpasswd-rpc",
            "host_ip": "::",
            "port": 6189,
            "use_ssl": "true",
            "cafile": "/certs/tls.crt",
            "insecure": "false",
        },
        "nova": {"send_power_notifications": "false"},
        "oslo_messaging_notifications": {
            "driver": "prometheus_exporter",
            "location": "/shared/ironic_prometheus_exporter",
            "transport_url": "fake://",
        },
        "sensor_data": {"send_sensor_data": "true", "interval": 160},
        "metrics": {"backend": "collector"},
        "pxe": {
            "boot_retry_timeout": 1200,
            "images_path": "/shared/html/tmp",
            "instance_master_path": "/shared/html/master_images",
            "tftp_master_path": "/shared/tftpboot/master_images",
            "tftp_root": "/shared/tftpboot",
            "kernel_append_params": _KERNEL_PARAMETERS,
            "enable_netboot_fallback": "true",
            "ipxe_fallback_script": "inspector.ipxe",
            "ipxe_config_template": "/conf/ipxe_config.template",
        },
        "redfish": {"use_swift": "false", "kernel_append_params": _KERNEL_PARAMETERS, "verify_ca": "/certs/tls.crt"},
        "service_catalog": {"endpoint_override": api_url},
        "ssl": {"cert_file": "/certs/tls.crt", "key_file": "/certs/tls.key"},
        "oci": {"authentication_config": "/conf/oci.json"},
    }
    text = "".join(
        f"[{section}]\n" + "".join(f"{name} = {value}\n" for name, value in options.items())
        for section, options in sections.items()
    )
    (path := directory / "ironic.conf").write_text(relocated(text, directory))
    return path
