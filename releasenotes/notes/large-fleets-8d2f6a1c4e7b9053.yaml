---
features:
  - |
    Writes, long lists, deployments and image downloads take less processor time. The manual's page on performance has
    the figures for a fleet of 10,000 servers.
upgrade:
  - |
    The default of ``[conductor] sync_power_state_workers`` is now 512, where it was 32. A sweep starts its readings at
    an even pace, and logs a warning if it takes longer than its interval. Set the option if many nodes share one BMC,
    or if a firewall limits new connections.
  - |
    The default of ``[redfish] connection_cache_size`` is now 10000, where it was 1000, so that the power sweep of a
    large fleet does not log in again each time.
  - |
    The provisioning listener closes the connection after a plain HTTP reply of 8 MiB or more.
  - |
    The embedded database needs SQLite's JSON functions. Every SQLite since 3.38 has them, unless it was built without.
