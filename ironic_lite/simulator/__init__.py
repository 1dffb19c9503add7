"""Simulated servers, for the demo, tests and benchmarks. They speak the real protocols on loopback."""

from ironic_lite.simulator.fleet import Fleet
from ironic_lite.simulator.options import Options, Step
from ironic_lite.simulator.redfish.mishaps import Mishap
from ironic_lite.simulator.redfish.protocol import Quirk
from ironic_lite.simulator.server import Server

__all__ = ["Fleet", "Mishap", "Options", "Quirk", "Server", "Step"]
