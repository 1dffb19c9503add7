"""What the operator has set."""

from oslo_config import cfg

from ironic_lite.conf import CONF


def is_set(option: str, group: str | None = None) -> bool:
    place = CONF.get_location(option, group)
    return place is not None and place.location in (cfg.Locations.user, cfg.Locations.environment)
