"""Configuration. Each module of this package declares its options, by group, in OPTIONS."""

import importlib
import pkgutil
from collections.abc import Iterator

from oslo_config import cfg
from oslo_utils import netutils

CONF = cfg.CONF


def list_options() -> Iterator[tuple[str, list[cfg.Opt]]]:
    for module in pkgutil.iter_modules(__path__):
        yield from importlib.import_module(f"{__name__}.{module.name}").OPTIONS.items()


def provisioning_url() -> str | None:
    """Where booting machines reach this conductor, if it has a provisioning address."""
    if not CONF.my_ip:
        return None
    return f"http://{netutils.escape_ipv6(CONF.my_ip)}:{CONF.provisioning.port}"


for _group, _options in list_options():
    CONF.register_opts(_options, None if _group == "DEFAULT" else _group)
