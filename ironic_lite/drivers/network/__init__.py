"""Network interfaces. Every hardware type supports them all."""

from ironic_lite.drivers.network.base import NetworkInterface, NoopNetwork

NETWORKS: tuple[type[NetworkInterface], ...] = (NoopNetwork,)
