---
features:
  - |
    ``GET /v1/nodes/NODE/runs`` lists each piece of work on a node, with its
    steps, who asked and how it ended. The list of a node's steps says whether
    each destroys data, stops the instance or must finish, and
    ``POST /v1/nodes/NODE/steps/preview`` says so for given arguments.
  - |
    ``openstack baremetal node force abort`` ends a step that hangs.
upgrade:
  - |
    Conductors of the previous release cannot run beside this one. In a
    cluster, stop them all before ``ironic-lite-dbsync upgrade``, which refuses
    to migrate while one is running. The APIs may keep running. Work in flight
    is migrated, and goes on. ``doc/cluster.md`` has the order.
  - |
    While a step that must finish runs on a node or on its child, such as a
    firmware update, requests to power the node off, reboot it, undeploy it or
    delete it get 409. So do an NMI and a vendor method that writes. Wait for
    the step, or force an abort if it hangs. A driver's step counts as such a
    step unless it is abortable or declares ``must_finish=False``.
  - |
    A deployment that fails in a step that must finish now leaves the server
    powered on.
  - |
    ``service`` and ``clean`` on a node in maintenance get 400, and so does a
    parent's step on such a child. ``abort`` and ``unservice`` in
    ``service failed`` get 409 there. Unset maintenance first.
  - |
    ``provide`` on a retired node gets 400, as upstream answers, and not 409.
  - |
    A step that destroys data, such as ``raid.delete_configuration``, gets 403
    on a protected node. Unset ``protected`` first.
  - |
    A request to power a node off gets 409 while a deployment or other work is
    under way that would switch it on again. Abort the work first.
  - |
    A request for a locked node gets 409 at once if 16 others are already
    waiting for it. Clients that retry on 409 need no change.
  - |
    ``task.editing()`` in a driver no longer keeps a transaction open. It still
    sees the current node, and saves it at the end. To change a node while its
    row is locked, use ``task.transaction(function)``.
fixes:
  - |
    Every out-of-band step now works with ``execute_on_child_nodes``.
  - |
    A restart of a conductor no longer power-cycles the servers that are
    booting their ramdisk, unless their boot was lost.
  - |
    Asynchronous passthru calls and virtual media that were acknowledged before
    a crash are carried out, or reported as failed in ``last_error``.
  - |
    Work goes on after the database's disk was full. Work that the database
    will never store fails with that cause, and is not tried again for ever.
