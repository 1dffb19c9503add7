---
features:
  - |
    A rollout runs steps or a runbook on many nodes, within limits on how many run at once, in each rack and in which
    hours. It can drain and check each node through your own URLs, pauses on failures, and goes on after a crash. See
    ``ironic-lite rollout``, ``openstack baremetal rollout`` and ``/v1/rollouts``.
  - |
    ``ironic-lite deploy`` pre-caches an image and takes many nodes to ``active``, each with its host name, SSH keys and
    user data.
upgrade:
  - |
    In a cluster, a rollout starts a node only once that node's conductor has been upgraded and ``pin_release_version``
    is unset. Until then the node waits.
