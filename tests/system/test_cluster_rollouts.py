"""A rollout in a cluster, judged by what the simulated BMCs saw."""

from tests.cluster import Cluster, chosen_database
from tests.rollouts import Racks, flows


def test_a_rollout_outlives_the_conductor_that_ran_it(tmp_path):
    with Cluster(tmp_path, chosen_database("postgresql")) as cluster:
        [(doomed,)] = cluster.query("SELECT holder FROM job_leases WHERE name = 'rollouts'")
        [survivor] = cluster.conductors.keys() - {doomed}
        # The first two nodes are being flashed when it dies, and one of them is its own.
        racks = Racks(cluster, ["r1", "r2", "r3"] * 2, conductors=[doomed, survivor] * 3)
        gates = racks.gates()
        rollout = racks.roll_out(steps=[racks.flash()], max_parallel=2, spread_by="extra.rack")
        assert {racks.nodes[name]["conductor"] for name in racks.await_flashes(2)} == {doomed, survivor}
        cluster.conductors[doomed].kill()
        for gate in gates.values():
            gate.set()
        rollout.rests("done", timeout=180, succeeded=6)
        assert (sorted(racks.flashed), racks.versions, racks.most_at_once()) == (sorted(racks.nodes), {"2.4"}, (2, 1))
        assert all(flows(node).count("service") == 1 for node in racks.nodes.values())

        # These requests have statements of their own, which the database must take too.
        failing = racks.roll_out(steps=[{"interface": "vendor", "step": "no_such_step"}])
        failing.rests("paused", failed=1, pending=5)
        failing.send("retry")
        failing.rests("paused", failed=1, pending=5)
        failing.send("cancel")
        failing.rests("cancelled", failed=1, skipped=5)
        cluster.api.delete(failing.path)
        assert "Traceback" not in cluster.front.log + cluster.conductors[survivor].log
