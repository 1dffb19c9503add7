---
features:
  - |
    ``ironic-lite init`` writes a configuration with a login, TLS and encrypted secrets, a ``clouds.yaml`` and a
    systemd unit. The manual's tutorial leads from there to a deployed server.
  - |
    ``ironic-lite ramdisk fetch`` downloads the published agent, and ``ironic-lite ramdisk build`` makes one from
    packages, with the site's SSH key, certificates and hardware managers.
  - |
    With ``[dhcp] proxy``, the conductor's dnsmasq works beside a DHCP server that somebody else runs. With IPv6
    addresses in ``my_ip`` and ``[dhcp] dhcp_range``, it serves DHCPv6. In both cases it answers only enrolled
    machines, unless auto-discovery is on.
  - |
    ``ironic-lite doctor`` sends a DHCP request on the provisioning network if the conductor is to run dnsmasq, and
    warns of a second DHCP server.
upgrade:
  - |
    With an IPv4 ``[dhcp] dhcp_range``, dnsmasq still answers every machine. Set
    ``[dhcp] answer_unknown_machines = false`` to have it answer only enrolled ones.
