---
features:
  - Virtual media boots in BIOS mode, if ISOLINUX is installed on the conductor.
  - An instance can ask for secure boot, or boot a live ISO with ``instance_info/boot_iso``.
  - BMCs can fetch their media over HTTPS with ``[provisioning] tls_port``, or from ``external_http_url``.
  - The ``ipmitool`` interfaces speak IPMI 1.5, and reach a controller behind the BMC by bridging.
upgrade:
  - |
    ``secure_boot: true`` in the capabilities of ``instance_info`` was ignored. Now secure boot is turned on, or the
    deployment is refused, as it is on every IPMI node.
  - A port without ``pxe_enabled`` no longer gets a ramdisk. Check that the port from which a server boots has it.
  - |
    ``ipmi_force_boot_device``, ``ipmi_disable_boot_timeout``, ``force_persistent_boot_device`` and
    ``external_http_url`` in ``driver_info`` were ignored, and now take effect.
  - A download with ``Content-Encoding`` is now decoded, unless its checksum matches as it came.
fixes:
  - An IPMI reset or shutdown is no longer carried out several times on a slow link.
