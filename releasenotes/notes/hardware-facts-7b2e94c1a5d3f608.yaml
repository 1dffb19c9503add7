---
features:
  - |
    ``GET /v1/nodes/NODE/facts`` shows a server's make, model, serial number,
    health, boot mode, secure boot, firmware versions and BIOS settings, each
    with the time when it was read. ``POST /v1/nodes/NODE/refresh`` and
    ``openstack baremetal node refresh`` read them now, in any state.
  - |
    There are three new events: ``baremetal.node.health_changed.success``,
    ``baremetal.node.bmc_unreachable.error`` and
    ``baremetal.node.bmc_reachable.success``.
upgrade:
  - |
    Conductors now read the facts of every managed node once an hour, active
    nodes included, and keep the node's ``health``, ``boot_mode`` and
    ``secure_boot`` current. The first readings are spread over half an hour
    after the upgrade, and each server that is not healthy gives an event. To
    turn this off, set ``[facts] refresh_interval = 0``.
