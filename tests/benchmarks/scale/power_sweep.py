"""One embedded service reads the power of 10,000 servers: half IPMI, half Redfish over TLS, and 5% silent."""

import argparse
import gc
import random
import re
import ssl
import sys
import tempfile
import time
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric import rsa

from ironic_lite.simulator import Fleet
from ironic_lite.simulator.ipmi_options import IpmiOptions
from tests.benchmarks.scale import measuring
from tests.benchmarks.scale.copies import copy_node
from tests.benchmarks.scale.measuring import ShowProbe, port_of, processor_seconds, resident_megabytes
from tests.benchmarks.scale.tls import self_signed
from tests.service import Service, eventually

_ANSWER_SECONDS = 0.2
_INTERVAL = 60
_SWEEP, _MEMORY, _SHOW = "Sweep, s", "Most memory so far, MB", "Show a node, 99th percentile, ms"
_TARGETS = {_SWEEP: _INTERVAL, _MEMORY: 500, _SHOW: 100}
_SWEEP_ENDED = re.compile(r"The power sweep of (\d+) nodes took ([\d.]+) s")
_SWITCHED_SHARE = 0.02


def rack(fleet, count, directory):
    """The servers. Each packet of IPMI and each request of Redfish is answered after 200 ms."""
    certificate, key = self_signed(rsa.generate_private_key(65537, 2048))
    (directory / "ca.pem").write_text(certificate)
    (directory / "bmc.pem").write_text(certificate + key)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(directory / "bmc.pem")
    return [
        fleet.add(bmc="redfish", bmc_address="127.0.0.1", bmc_tls=tls, bmc_delay=_ANSWER_SECONDS)
        if number % 2
        else fleet.add(ipmi=IpmiOptions(delay=_ANSWER_SECONDS))
        for number in range(count)
    ]


def enrol(service, servers):
    """The servers by their nodes' UUIDs, in an order that mixes the two kinds."""
    with service:
        models = [service.api.create_node(server.driver, driver_info=server.driver_info) for server in servers[:2]]
        for node in models:
            node.go("manage", "manageable")
    found = {node.uuid: server for node, server in zip(models, servers, strict=False)}
    for start in range(2, len(servers), 40):
        for offset, model in enumerate(models):
            alike = servers[start + offset : start + 40 : 2]
            uuids = copy_node(service, model.uuid, [{"driver_info": server.driver_info} for server in alike])
            found |= zip(uuids, alike, strict=True)
    return found


def time_sweep(service, servers, began, chance):
    """The sweep that begins at `began`. Before it, some servers are switched behind the service's back."""
    answering = {uuid: server for uuid, server in servers.items() if not server.bmc.silent}
    for server in chance.sample(list(answering.values()), round(len(servers) * _SWITCHED_SHARE)):
        server.power = not server.power
    earlier, pid = len(_SWEEP_ENDED.findall(service.log)), service.process.pid
    probe = ShowProbe(port_of(service), next(iter(servers)))
    time.sleep(max(began - time.monotonic(), 0))
    service_before, simulator_before = processor_seconds(pid), time.process_time()
    with probe:
        count, seconds = eventually(lambda: _SWEEP_ENDED.findall(service.log)[earlier:], 900)[0]
    figures = {
        _SWEEP: float(seconds),
        _MEMORY: resident_megabytes(pid, "VmHWM"),
        _SHOW: probe.slow_ms,
        "The service's processor time, s": processor_seconds(pid) - service_before,
        "The simulator's processor time, s": time.process_time() - simulator_before,
    }
    assert int(count) == len(servers)
    for node in measuring.all_nodes(port_of(service), "uuid,power_state,maintenance,maintenance_reason"):
        # One failed reading puts a node in maintenance, so none can pass unseen.
        server = servers[node["uuid"]]
        assert node["maintenance"] == server.bmc.silent, node
        assert server.bmc.silent or node["power_state"] == ("power on" if server.power else "power off"), node
    print(figures, file=sys.stderr)
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--servers", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    chance, first, later = random.Random(0), [], []
    with tempfile.TemporaryDirectory() as scratch, Fleet(Path(scratch) / "fleet") as fleet:
        directory = Path(scratch)
        racked = rack(fleet, options.servers, directory)
        for number in range(options.rounds):
            service = Service(
                directory / str(number),
                DEFAULT={"debug": None, "default_log_levels": "ironic_lite.conductor.jobs.power_sync=DEBUG"},
                conductor={"sync_power_state_interval": _INTERVAL, "power_state_sync_max_retries": 1},
                redfish={"verify_ca": directory / "ca.pem"},
            )
            for server in racked:
                server.bmc.silent = server.power = False
            servers = enrol(service, racked)
            for server in chance.sample(racked, len(racked) // 20):
                server.bmc.silent = True
            # Otherwise the collector's passes over the simulated servers would stop all of them for a second.
            gc.freeze()
            with service:
                began = time.monotonic() + _INTERVAL - 1
                first.append(time_sweep(service, servers, began, chance))
                # If the first sweep overran, the second is under way already, and the third is measured.
                if first[-1][_SWEEP] > _INTERVAL - 5:
                    eventually(lambda service=service: len(_SWEEP_ENDED.findall(service.log)) > 1, 900)
                    began += max(first[-1][_SWEEP], _INTERVAL)
                later.append(time_sweep(service, servers, began + _INTERVAL, chance))
    columns = {"First sweep after a start": first, "A later sweep": later}
    measuring.print_table(columns)
    missed = [
        f"{heading}: {label}"
        for heading, rounds in columns.items()
        for label, most in _TARGETS.items()
        if measuring.median_of(rounds, label) >= most
    ]
    sys.exit(f"Missed: {'; '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
