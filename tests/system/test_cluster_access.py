"""Roles, tokens, audit, If-Match, encryption and webhooks, where the API and the conductor run apart."""

from tests.api.support import op
from tests.api.test_etags import race, send, tag
from tests.cluster import Cluster, chosen_database
from tests.logins import PASSWORD, Logins, by_password, by_token
from tests.maintenance import key_file
from tests.receiver import Receiver
from tests.service import NodeClient, eventually
from tests.steps import step


class SecuredCluster(Cluster):
    def await_ring(self, *hosts):
        self.api.session.auth = ("root", PASSWORD)
        super().await_ring(*hosts)


def test_a_team_shares_a_cluster(tmp_path):
    logins = Logins(tmp_path)
    logins.set("ci", "member", "lab")
    options = logins.options | {"secret_key_file": key_file(tmp_path / "keys")}
    with SecuredCluster(tmp_path, chosen_database("mariadb"), ("c1",), DEFAULT=options) as cluster, Receiver() as hook:
        root, ci = cluster.api, by_password(cluster.front, "ci")
        hook.subscribe(root, "baremetal.node.provision_set.end")
        made = ci.post("/tokens", {"name": "pipeline"})
        program = by_token(cluster.front, made["token"])
        created = root.request("POST", "/nodes", {"driver": "fake-hardware", "name": "web1", "owner": "lab"})
        node = NodeClient(program, created.json()["uuid"])
        patched = send(program, created.headers["ETag"], "PATCH", node.path, [op("add", "/extra/a", 1.5)])
        assert patched.headers["ETag"] == tag(program, node.path)
        # The drive is too large for a message, so the API stores it before the conductor accepts anything.
        node.make_available()
        deploy = {"target": "active", "configdrive": {"user_data": "x" * 3_000_000}}
        assert send(program, tag(program, node.path), "PUT", f"{node.path}/states/provision", deploy).status_code == 202
        node.reaches("active")
        program.refused(403, "DELETE", node.path)

        records = root.get("/audit", node="web1", user="ci")["records"]
        assert [record["status"] for record in records] == [200, 202, 202, 202, 403]
        assert {record["token_uuid"] for record in records} == {made["uuid"]}
        states = [change["after"].get("provision_state") for change in records[3]["changes"]]
        assert "deploying" in states

        assert set(hook.awaits("web1")) == {"web1"}
        node.patch(**{"driver_info/ipmi_password": "planted"})
        assert cluster.query("SELECT driver_info FROM nodes")[0][0].startswith("fernet")

        # The conductor checks the creator's rights by itself, and acts in that name.
        logins.set("ci", "manager", "lab")
        rollout = ci.post("/rollouts", {"where": "name=web1", "steps": [step("log_passthrough", "vendor")]})
        eventually(lambda: ci.get(f"/rollouts/{rollout['uuid']}")["counts"]["succeeded"])
        started = root.get("/audit", node="web1", sort_dir="desc")["records"][0]
        assert (started["user"], started["status"], started["address"]) == ("ci", 202, None)

        for _ in range(5):
            raced = root.create_node()
            assert len(race(root, raced)) == 1
            assert len(root.get("/audit", node=raced.uuid)["records"]) == 2

        ci.delete(f"/tokens/{made['uuid']}")
        program.refused(401, "GET", "/nodes")
        assert "Traceback" not in cluster.front.log + cluster.conductors["c1"].log
