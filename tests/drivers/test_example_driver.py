"""The out-of-tree package in examples/, installed and driven."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.service import eventually
from tests.site import Site, holds_image

EXAMPLE = Path(__file__).parents[2] / "examples/acme-driver"


@pytest.fixture(scope="module")
def acme(tmp_path_factory):
    directory = tmp_path_factory.mktemp("acme")
    # A build leaves files beside its source.
    source, target = shutil.copytree(EXAMPLE, directory / "source"), directory / "installed"
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    subprocess.run([sys.executable, "-m", "pip", "install", *offline, "--target", target, source], check=True)
    env = os.environ | {"PYTHONPATH": str(target)}
    with Site(directory, env=env, DEFAULT={"enabled_hardware_types": "acme-gen1,acme-gen2"}) as site:
        yield site
    assert "Traceback" not in site.service.log


def test_the_second_generation_inherits_and_adds(acme):
    first, second = (acme.api.get(f"/drivers/acme-gen{number}") for number in (1, 2))
    assert first["default_vendor_interface"] == second["default_vendor_interface"] == "acme"
    assert (first["default_management_interface"], second["default_management_interface"]) == ("ipminative", "acme")
    assert second["enabled_management_interfaces"] == ["acme", *first["enabled_management_interfaces"]]
    assert "acme_max_celsius" in acme.api.get("/drivers/acme-gen2/properties")
    body = {"driver": "acme-gen1", "management_interface": "acme"}
    assert "acme-gen1 does not support it" in acme.api.refused(400, "POST", "/nodes", body)


def test_its_passthru_and_periodic_task_run(acme):
    _, node = acme.enrol(fields={"driver": "acme-gen1"})
    assert acme.api.get(f"{node.path}/vendor_passthru", method="bmc_version") == {"version": "1.00"}
    eventually(lambda: "Acme servers of the first generation" in acme.service.log)
    # Two hardware types share the one instance.
    assert acme.service.log.count("Acme servers of the first generation") == 1


def test_it_deploys_and_runs_its_step(acme):
    server, node = acme.enrol(fields={"driver": "acme-gen2"})
    node.make_active()
    assert holds_image(server.disk)
    check = {"interface": "management", "step": "check_temperature"}
    node.go("service", "active", service_steps=[check], disable_ramdisk=True)
    strict = check | {"args": {"max_celsius": 22}}
    failed = node.go("service", "service failed", service_steps=[strict], disable_ramdisk=True)
    assert "CPU Temp is at" in failed["last_error"]
