"""A rollout can do only what its creator may do, node by node."""

import pytest

from tests.commands import ironic_lite
from tests.logins import PASSWORD, by_password, with_new_token
from tests.rollouts import HOLD, QUICK, Group, RolloutClient, flows, held


@pytest.fixture
def group(secured):
    """Its tag is also the name of a project."""
    return Group(by_password(secured, "root"))


@pytest.fixture
def user(secured, logins, group):
    return lambda name, role, project=group.tag: by_password(secured, logins.set(name + group.tag, role, project))


def test_a_tenant_reaches_only_the_nodes_that_it_could_service_itself(group, user):
    first, own, sold = group.add_active(3, owner=group.tag)
    [leased], [foreign] = group.add_active(1, lessee=group.tag), group.add_active(1)
    ada = user("ada", "admin")
    rollout = group.roll_out(ada, steps=[HOLD])
    assert foreign.name not in rollout.nodes()
    held(first)
    sold.patch(owner="another")
    first.send("unhold")
    held(own).send("unhold")
    rollout.until_node(leased.name, lambda row: row["stage"] == "run" or row["status"] == "skipped")
    direct = {"target": "service", "service_steps": [QUICK]}
    ada.refused(403, "PUT", f"{leased.path}/states/provision", direct)
    rollout.rests("done", succeeded=2, skipped=2)
    assert "service" not in flows(sold) + flows(leased) + flows(foreign)
    [record] = group.api.get("/audit", node=own.uuid, user=f"ada{group.tag}")["records"]
    assert record["status"] == 202


def test_only_the_creators_project_sees_a_rollout_and_a_reader_cannot_steer_it(group, user):
    [node] = group.add_active(1, owner=group.tag)
    rollout = group.roll_out(user("ada", "admin"), steps=[HOLD])
    stranger, reader = user("eve", "admin", "another"), user("bob", "reader")
    assert rollout.created["uuid"] not in str(stranger.get("/rollouts"))
    for path in (rollout.path, f"{rollout.path}/nodes"):
        stranger.refused(404, "GET", path)
        reader.get(path)
    for api, status in ((stranger, 404), (reader, 403), (user("max", "member"), 403)):
        api.refused(status, "PUT", f"{rollout.path}/state", {"target": "cancel"})
    reader.refused(403, "POST", "/rollouts", {"where": group.where, "steps": [QUICK]})
    held(node).send("unhold")
    rollout.rests("done", succeeded=1)


def test_a_rollout_pauses_when_its_creators_login_ends_and_borrows_nobody_elses(secured, group, user):
    first, second = group.add_active(2, owner=group.tag)
    ada = user("ada", "admin")
    created = group.roll_out(with_new_token(secured, ada), steps=[HOLD]).created
    as_root, as_ada = RolloutClient(group.api, created), RolloutClient(ada, created)
    held(first)
    ada.delete(f"/tokens/{ada.get('/tokens')['tokens'][0]['uuid']}")
    first.send("unhold")
    assert as_root.rests("paused", succeeded=1, pending=1)["pause_cause"] == "creator"
    as_root.send("resume")
    as_root.rests("paused", succeeded=1, pending=1)
    as_ada.send("resume")
    held(second).send("unhold")
    as_ada.rests("done", succeeded=2)


def test_a_tenant_deploys_without_the_right_to_precache(secured, group, user, monkeypatch):
    node = group.add(owner=group.tag)
    user("ada", "admin")
    login = {"AUTH_TYPE": "http_basic", "ENDPOINT": secured.url, "USERNAME": f"ada{group.tag}", "PASSWORD": PASSWORD}
    for name, value in login.items():
        monkeypatch.setenv(f"OS_{name}", value)
    # The fake driver fetches no image.
    ended = ironic_lite("deploy", "--where", group.where, "--image", f"{secured.url}/os", "--checksum", "0" * 64, "-y")
    assert (ended.status, node["provision_state"]) == (0, "active"), ended.err
