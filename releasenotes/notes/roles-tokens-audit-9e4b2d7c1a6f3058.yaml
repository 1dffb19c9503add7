features:
  - |
    ``[DEFAULT] http_basic_roles_file`` gives each user of ``http_basic`` a role and, if you wish, a project.
    ``ironic-lite user`` adds, changes and removes users while the service runs. ``GET /v1/whoami`` tells callers what
    they may do.
  - |
    ``POST /v1/tokens`` makes a token that a program sends as ``X-Auth-Token``.
  - |
    The audit trail records each request that changes something or is refused for lack of rights. Read it with
    ``ironic-lite audit`` or ``GET /v1/audit``.
  - |
    Resources have an ``ETag``, and a request with a stale ``If-Match`` gets 412.
upgrade:
  - |
    A service whose callers log in now keeps an audit trail in its database, for 365 days. Change that with
    ``[audit] retention_days``, or turn it off with ``[audit] enabled = false``.
  - |
    ``If-Match`` used to be ignored. A client that sends one which does not match now gets 412.
