---
upgrade:
  - |
    Work on a node whose BMC is busy or silent is now tried again for about a
    minute before it fails. To have it fail at once, as before, set
    ``[conductor] bmc_retry_timeout`` to 0, and lower
    ``[ipmi] command_retry_timeout``.
