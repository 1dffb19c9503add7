---
features:
  - |
    The ``idrac`` hardware type has upstream's interface names, and the steps ``clear_job_queue``, ``reset_idrac`` and
    ``known_good_state``. It is enabled by default.
  - |
    Redfish firmware can be uploaded to the BMC. ``[redfish] tls_minimum_version`` and ``tls_ciphers`` reach old BMCs.
upgrade:
  - |
    ``[redfish] read_timeout`` is now 20 seconds by default instead of 8, and covers the whole answer.
  - |
    A Redfish firmware update whose task ends well and leaves the version as it was now succeeds, with a warning in the
    node's history. It used to fail.
  - |
    Redfish RAID no longer builds volumes on a Storage resource that lists no controller.
  - |
    sushy is no longer a dependency.
