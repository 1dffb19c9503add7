"""Network interfaces. Every hardware type supports them all."""

from ironic_lite.drivers.network.base import NetworkInterface, NoopNetwork
from ironic_lite.drivers.network.neutron import FlatNetwork, NeutronNetwork

NETWORKS: tuple[type[NetworkInterface], ...] = (NoopNetwork, FlatNetwork, NeutronNetwork)
