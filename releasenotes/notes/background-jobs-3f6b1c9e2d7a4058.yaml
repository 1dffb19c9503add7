---
features:
  - |
    The metric ``ironic_lite_consumer_backlog`` counts the events that wait for
    the bus and for Nova.
upgrade:
  - |
    Stored events are now limited in bytes too: ``[notifications] max_size_mib``
    (512) for the feed, and ``max_backlog_mib`` (4096) while the bus or Nova has
    not taken them. If you have raised ``max_count`` or ``max_backlog``, raise
    these as well.
  - |
    One conductor now reports power changes to Nova for the whole cluster, and
    events are kept until Nova has taken them. Reports that were waiting are
    sent after the upgrade, and Nova may hear of a present power state twice.
  - |
    The record of a conductor that has been down for 30 days is removed. Such a
    conductor registers again when it starts.
