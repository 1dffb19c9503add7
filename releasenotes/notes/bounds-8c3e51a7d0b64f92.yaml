---
upgrade:
  - |
    A page of a list now ends at 16 MiB of JSON fields, and a page of the event feed at 2 MiB. A program must follow
    ``next`` or ``Notifications-Cursor``, and not take a short page for the last.
  - |
    A list of steps may be 1 MiB in all, and so may a deployment's steps together with those of its templates. A body
    may have about 500,000 values. There can be 1000 host aggregates, 1000 inspection rules of 16 MiB in all, and 100
    unfinished pre-caching requests. What is already stored beyond these limits stays.
  - |
    A conductor now removes old ramdisk logs. It keeps 20 files of each node, and ``[agent] deploy_logs_max_size_mib``
    in all. Copy those that you want to keep before you upgrade.
  - |
    In a cluster, a config drive or a discovered inventory that is too large for the broker now goes through the
    database, and one of that size is stored in parts. Older services do not know this, so set
    ``pin_release_version`` while any of them runs.
fixes:
  - |
    A config drive of 64 MiB and an inventory of 16 MiB are stored on MariaDB with its default ``max_allowed_packet``.
  - |
    A patch that nests a field deeper and deeper gets 400, and a backup that fails leaves no file behind.
