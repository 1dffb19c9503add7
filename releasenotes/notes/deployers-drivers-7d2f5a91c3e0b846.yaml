---
features:
  - New deploy interfaces are ``custom-agent``, ``bootc``, ``autodetect`` and ``noop``.
  - New boot interfaces are ``http``, ``http-ipxe`` and ``redfish-https``.
  - The power interface ``agent`` deploys a server that has no BMC.
  - The vendor interface ``redfish`` manages event subscriptions, and ``ipmitool`` sends raw commands.
  - Images, kernels and ISOs can come from a container registry, as ``oci://`` URLs.
  - A ramdisk can be a ready-made ``deploy_iso``, or be chosen by architecture. An ISO carries the node's ``network_data``.
  - Servers can boot from a web server and a dnsmasq that you run.
  - Inspection has upstream's hooks, with LLDP, ``add_ports`` and ``keep_ports``.
  - Sensor data can be sent to ``ironic-prometheus-exporter``.
  - A node's runs say which disks a cleaning erased, and when.
upgrade:
  - |
    ``[deploy] http_url`` and ``http_root`` were ignored. If both are usable, servers, BMCs and agents now get their files
    from that URL. Remove ``http_url`` if no web server answers there.
  - |
    ``[inspector] keep_ports``, ``add_ports`` and ``hooks`` were ignored, and now take effect. A ``keep_ports`` other than
    ``all`` deletes ports. The step priority overrides in ``[conductor]`` take effect too.
  - |
    A deployment now makes ``instance_info/project_id`` the lessee of a node that has none. Set
    ``[conductor] automatic_lessee_source = none`` to prevent that.
  - |
    New ``ipmi`` and ``redfish`` nodes get the vendor interface ``ipmitool`` or ``redfish``. Existing nodes keep
    ``no-vendor`` until you change it.
  - The ``flat`` network interface no longer sends ``local_link_information`` for a VIF.
  - |
    ``[redfish] instance_media_lifetime`` has no effect. The URL of an ISO now works for as long as the ISO is in its drive.
fixes:
  - A node with ``disable_power_off`` takes a soft reboot, if its BMC speaks Redfish.
  - After a takeover, Neutron's DHCP sends a booting server to its new conductor.
  - A VIF that has been bound to another machine since it was attached is no longer taken back.
