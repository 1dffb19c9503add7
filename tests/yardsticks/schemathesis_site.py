"""Start a scratch service and run schemathesis against its OpenAPI document.

    unshare --net --map-root-user .venv/bin/python -m tests.yardsticks.schemathesis_site DIR [OPTION...]

Options go to `schemathesis run`, as in `--seed 2 --max-examples 50`.
"""

import subprocess
import sys
from pathlib import Path

from tests.namespace import require_only_loopback
from tests.service import Service

SCHEMATHESIS = Path(__file__).parents[2] / ".venv-schemathesis/bin/schemathesis"
CHECKS = "not_a_server_error,content_type_conformance,response_schema_conformance"


def records(api):
    """Values for path arguments, without which nearly every request would end in 404."""
    node = api.create_node(name="fuzzed").uuid
    step = {"interface": "deploy", "step": "hold"}
    bodies = {
        "chassis": ("/chassis", {}),
        "port": ("/ports", {"node_uuid": node, "address": "52:54:00:00:00:01"}),
        "port_group": ("/portgroups", {"node_uuid": node}),
        "allocation": ("/allocations", {"resource_class": "none"}),
        "deploy_template": ("/deploy_templates", {"name": "CUSTOM_A", "steps": [step | {"priority": 1}]}),
        "runbook": ("/runbooks", {"name": "CUSTOM_A", "steps": [step | {"order": 1}]}),
        "inspection_rule": ("/inspection_rules", {"actions": [{"op": "log", "args": ["seen"]}]}),
        "volume_connector": ("/volume/connectors", {"node_uuid": node, "type": "iqn", "connector_id": "a"}),
        "volume_target": (
            "/volume/targets",
            {"node_uuid": node, "volume_type": "iscsi", "volume_id": "a", "boot_index": 0},
        ),
    }
    aggregate = api.post("/os-aggregates", {"aggregate": {"name": "fuzzed"}})["aggregate"]["uuid"]
    known = {"node": node, "driver": "fake-hardware", "hostname": "test", "aggregate": aggregate}
    return known | {name: api.post(path, body)["uuid"] for name, (path, body) in bodies.items()}


def main(directory, *options):
    require_only_loopback()
    directory = Path(directory).resolve()
    with Service(directory, DEFAULT={"debug": False}) as service:
        known = {f"path.{name}": value for name, value in records(service.api).items()}
        known["header.X-OpenStack-Ironic-API-Version"] = "latest"
        lines = (f'"{name}" = "{value}"\n' for name, value in known.items())
        (directory / "schemathesis.toml").write_text("".join(["[parameters]\n", *lines]))
        command = [
            *(SCHEMATHESIS, "run", f"{service.url}/v1/openapi.json", "--url", service.url, "--checks", CHECKS),
            *("--header", "X-OpenStack-Ironic-API-Version: latest", "--phases", "fuzzing", "--seed", "1"),
            *("--max-examples", "4", "--no-shrink", "--generation-database", "none", "--warnings", "off"),
            *("--generation-with-security-parameters", "false", "--suppress-health-check", "all", *options),
        ]
        # Deletions come last, or the records would be gone for the other requests.
        rounds = (["--exclude-method", "DELETE"], ["--include-method", "DELETE"])
        return max(abs(subprocess.run([*command, *which], cwd=directory).returncode) for which in rounds)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
