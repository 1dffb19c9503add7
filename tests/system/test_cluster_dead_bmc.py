"""No state keeps a node whose BMC is gone."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from ironic_lite import states
from tests.cluster import each
from tests.service import eventually
from tests.site import Site
from tests.steps import step


def remove(node):
    node.api.put(f"{node.path}/maintenance", {"reason": "The BMC is gone."})
    # A node that is locked is deleted once its conductor has given the BMC up.
    eventually(lambda: node.api.request("DELETE", node.path).status_code != 409, 120)
    node.api.refused(404, "GET", node.path)


def test_maintenance_and_deletion_work_from_every_state(tmp_path):
    with Site(tmp_path, conductor={"automated_clean": False}) as site:
        # Every state, as a row: these BMCs never answer, so work could not reach most of them.
        placed = {state: site.enrol() for state in states.MACHINE.states}
        with closing(sqlite3.connect(site.service.state_path / "ironic-lite.db", timeout=60)) as database, database:
            for state, (server, node) in placed.items():
                server.bmc.silent = True
                database.execute("UPDATE nodes SET provision_state = ? WHERE uuid = ?", (state, node.uuid))
        each(remove, [node for _, node in placed.values()])

        # And with work in hand: running against the silent BMC, waiting for a boot, and held.
        working = running, waiting, held = [site.enrol() for _ in range(3)]
        each(lambda pair: pair[1].make_available(), working)
        waiting[0].options.boot_delay = 600
        waiting[1].go("active", "wait call-back")
        held[1].go("manage", "manageable")
        held[1].go("clean", "clean hold", clean_steps=[step("hold")])
        for server, _ in working:
            server.bmc.silent = True
        running[1].send("active")
        with ThreadPoolExecutor() as pool:
            list(pool.map(remove, [node for _, node in working]))
    assert "Traceback" not in site.service.log
