"""Every verb in every state, with each flag of a node, is answered as upstream answers it.

`python -m tests.api.test_verbs_and_flags` checks the table below against upstream itself, which takes minutes.
"""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from ironic_lite import states
from tests.cluster import each
from tests.service import Service
from tests.steps import step
from tests.upstream_ironic import Upstream

FLAGS = (None, "maintenance", "protected", "retired")
VERBS = [verb for verb in states.VERBS if verb not in ("deploy", "undeploy", "unservice")]
STEPS = [step("log_passthrough", "vendor")]
BODIES = {
    "clean": {"clean_steps": STEPS},
    "service": {"service_steps": STEPS},
    "rescue": {"rescue_password": "let-me-in"},
}
CASES = [
    (state, verb, flag)
    for state in sorted(set(states.MACHINE.states) - states.RUNNING)
    for verb in VERBS
    if states.can(state, states.VERBS[verb].event)
    for flag in FLAGS
]

# (flag, verb): the status. Every other case is accepted.
REFUSED = {
    **{("maintenance", verb): 400 for verb in ("active", "rebuild", "clean", "service", "rescue", "unrescue")},
    ("protected", "deleted"): 403,
    ("protected", "rebuild"): 403,
    ("retired", "provide"): 400,
}
EXPECTED = {(state, verb, flag): REFUSED.get((flag, verb), 202) for state, verb, flag in CASES}
EXPECTED["service failed", "abort", "maintenance"] = 409
# (state, verb) that upstream refuses with any flag. It lets a hold end in fewer ways, and its fake inspection cannot
# be aborted.
ONLY_OURS = {
    ("clean hold", "clean"),
    ("deploy hold", "active"),
    ("deploy hold", "deleted"),
    ("service hold", "deleted"),
    ("inspect wait", "abort"),
}


def statuses(api, database):
    """The state and the flag are written to the database: no series of requests reaches every combination."""
    nodes = each(lambda _: api.create_node(instance_info={"image_source": "file:///image"}), CASES)
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        for node, (state, _, flag) in zip(nodes, CASES, strict=True):
            changes = "provision_state = ?" + (f", {flag} = 1" if flag else "")
            connection.execute(f"UPDATE nodes SET {changes} WHERE uuid = ?", (state, node.uuid))
    return {
        case: api.request(
            "PUT", f"{node.path}/states/provision", {"target": case[1], **BODIES.get(case[1], {})}
        ).status_code
        for node, case in zip(nodes, CASES, strict=True)
    }


def test_the_whole_table(tmp_path):
    with Service(tmp_path, DEFAULT={"debug": False}) as service:
        assert statuses(service.api, service.state_path / "ironic-lite.db") == EXPECTED


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, Upstream(directory) as upstream:
        found = statuses(upstream.api, Path(directory, "ironic.db"))
    expected = {case: 400 if case[:2] in ONLY_OURS else status for case, status in EXPECTED.items()}
    differences = [f"{case}: {found[case]}, not {expected[case]}" for case in CASES if found[case] != expected[case]]
    print(*differences, f"Upstream differs in {len(differences)} of {len(CASES)} cases.", sep="\n")
