---
features:
  - |
    A selector such as ``extra.rack in (r1,r2),firmware.bios<2.10`` chooses nodes by their fields, traits, aggregates
    and facts. ``ironic-lite nodes`` and ``GET /v1/fleet/nodes`` list them, and other commands take it as ``--where``.
  - |
    A baseline says which firmware and BIOS settings a selection of servers should have. ``ironic-lite baseline drift``
    lists the differences, and ``ironic-lite baseline apply`` mends them. The demo shows both.
  - |
    ``ironic-lite discover RANGE`` finds Redfish and IPMI BMCs, and enrols the servers that you confirm.
  - |
    ``ironic-lite completion`` prints a script for shell completion. ``ironic-lite demo`` takes ``--port``, and
    ``ironic-lite bmc`` takes ``--password-stdin``.
upgrade:
  - |
    Without ``--endpoint``, ``--os-cloud`` or ``OS_*`` variables, a command now uses the cloud named ``ironic-lite`` if
    a ``clouds.yaml`` has one. Otherwise it still talks to ``http://127.0.0.1:6385``.
