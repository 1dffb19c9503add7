"""Installed outside the checkout, from a wheel and from a git URL. Dependencies come from this environment."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.programs import require
from tests.service import Service

CHECKOUT = Path(__file__).parents[2]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_deploys_a_node(tmp_path, source):
    require("git")
    copy, target = tmp_path / "copy", tmp_path / "installed"
    shutil.copytree(CHECKOUT / "ironic_lite", copy / "ironic_lite", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "setup.py", "pyproject.toml", "requirements.txt", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, copy)
    if source == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, copy)
        (origin,) = tmp_path.glob("*.whl")
    else:
        run(
            "sh",
            "-c",
            "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a",
            cwd=copy,
        )
        origin = f"git+{copy.as_uri()}"
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
        "--target",
        target,
        origin,
    )
    shutil.rmtree(copy)

    # -S keeps the checkout's editable install out of sight.
    env = {"PYTHONPATH": os.pathsep.join([str(target), sysconfig.get_path("purelib")])}
    with Service(tmp_path / "run", (sys.executable, "-S", target / "bin/ironic-lite", "serve"), env) as service:
        service.api.create_node().make_active()
        assert str(CHECKOUT / "ironic_lite") not in service.log
        for path in ("ui/", "ui/node.js", "metrics", "healthcheck"):
            assert service.api.request("GET", f"{service.url}/{path}").status_code == 200
        program = service.command[:-1]
        run(*program, "import", "--endpoint", service.url, CHECKOUT / "tests/fleets/fleet.csv", env=env)
        run(*program, "explain", "--endpoint", service.url, service.api.get("/nodes")["nodes"][0]["uuid"], env=env)
        run(*program, "doctor", "--config-file", service.directory / "ironic-lite.conf", env=env)
