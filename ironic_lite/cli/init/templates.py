"""The texts of a new configuration and of the systemd unit."""

CONFIGURATION = """\
# Written by `ironic-lite init`. You may edit this file: another run changes only what it asks about.
[DEFAULT]
state_path = {state}
# Callers must log in. `ironic-lite user` adds users and gives them roles.
auth_strategy = http_basic
http_basic_auth_user_file = {passwords}
http_basic_roles_file = {roles}
# BMC passwords are stored encrypted with this key. Keep a copy of it in a safe place.
secret_key_file = {secret_key}
# This host's address on the network that servers boot from.
my_ip =

[api]
enable_ssl_api = true
cert_file = {certificate}
key_file = {tls_key}
host_ip =
port =

[dhcp]
# Machines that are not enrolled get no answer.
answer_unknown_machines = false

[deploy]
# The agent stays up between inspection, cleaning and deployment, which saves two boots.
fast_track = true
# With erase_devices_priority = 0, cleaning erases only the disks' metadata. Without it, whole disks are erased.
"""

UNIT = """\
# Each run of `ironic-lite init` writes this file anew. Change it with `systemctl edit ironic-lite`.
[Unit]
Description=ironic-lite, API and conductor in one process
Wants=network-online.target
After=network-online.target
# It exits while its address is not yet there, and must keep trying.
StartLimitIntervalSec=0

[Service]
Type=exec
User={user}
ExecStart="{program}" serve --config-file "{configuration}"
Restart=always
RestartSec=2
# Only the service gets SIGTERM, so that a running step keeps its ipmitool.
KillMode=mixed
# Longer than graceful_shutdown_timeout.
TimeoutStopSec=90
{rights}NoNewPrivileges=yes
PrivateTmp=yes
ProtectHome=read-only
ProtectSystem=strict
ReadWritePaths="{state}"

[Install]
WantedBy=multi-user.target
"""

RIGHTS_OF_DNSMASQ = "AmbientCapabilities=CAP_NET_BIND_SERVICE CAP_NET_ADMIN CAP_NET_RAW\n"
