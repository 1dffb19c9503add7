"""Configuration. Each module of this package declares its options, by group, in OPTIONS."""

from collections.abc import Iterator

from oslo_config import cfg
from oslo_utils import netutils

from ironic_lite.conf import (
    access,
    api,
    boot,
    conductor,
    console,
    deploy,
    drivers,
    encryption,
    facts,
    images,
    inspection,
    ipmi,
    neutron,
    notifications,
    nova,
    provisioning,
    redfish,
    rollouts,
    sensor_data,
    service,
    webhooks,
)

CONF = cfg.CONF

OPTION_MODULES = (
    rollouts,
    deploy,
    sensor_data,
    webhooks,
    access,
    boot,
    encryption,
    api,
    conductor,
    console,
    drivers,
    facts,
    images,
    inspection,
    ipmi,
    neutron,
    notifications,
    nova,
    provisioning,
    redfish,
    service,
)


def list_options() -> Iterator[tuple[str, list[cfg.Opt]]]:
    for module in OPTION_MODULES:
        yield from module.OPTIONS.items()


def provisioning_url() -> str | None:
    """Where booting machines reach this conductor, if it has a provisioning address."""
    if not CONF.my_ip:
        return None
    return f"http://{netutils.escape_ipv6(CONF.my_ip)}:{CONF.provisioning.port}"


for _group, _options in list_options():
    CONF.register_opts(_options, None if _group == "DEFAULT" else _group)
