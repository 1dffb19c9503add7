---
features:
  - |
    The configurations of Metal3, Bifrost and Kolla start the service. ``ironic-lite doctor`` reads such a file and says
    what will differ, and the start warns of each option that has no effect.
  - |
    The API can listen on a unix socket or on both address families, behind a proxy, with CORS, or under a WSGI server
    as ``ironic_lite.wsgi:application``. ``ironic-lite-dbsync`` takes upstream's commands.
  - A cluster uses its database's clock, reads its own writes on Galera, and honours ``[database] max_retries``.
security:
  - |
    A configuration with ``[keystone_authtoken]`` and no ``auth_strategy`` ran with no login. It now means Keystone.
    Other half-configured logins and TLS settings stop the start, with a message that says what to set.
upgrade:
  - |
    ``[api] middleware``, and a ``[conductor] automated_cleaning_step_source`` that asks for a runbook, now stop the start.
    They were ignored, which is unsafe.
  - |
    ``default_resource_class``, ``default_conductor_group``, ``[conductor] node_history`` and
    ``disable_deep_image_inspection`` were ignored, and now take effect.
  - |
    With a login, no proxy and no ``[api] host_ip``, the API listens on every address if
    ``[service_catalog] endpoint_override`` names its port beyond loopback. Set ``host_ip`` to prevent that.
  - |
    A node's ``network_data`` is checked as strictly as upstream checks it, when it is set or changed. Stored data stays.
  - |
    A node fails validation, and cannot be booted, while its ``driver_info`` asks for ``pxe_template``,
    ``config_via_removable``, a file share in ``vmedia_transport_protocol`` or a CA in ``agent_verify_ca``. These were
    ignored. Remove the key.
