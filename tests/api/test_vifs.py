import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.api.test_portgroups import add_group
from tests.api.test_ports import add_port, refuses_patch
from tests.service import Service


def vifs(node):
    return [vif["id"] for vif in node.api.get(f"{node.path}/vifs")["vifs"]]


def attach(node, vif, **body):
    node.api.post(f"{node.path}/vifs", {"id": vif, **body})


def refuses_vif(node, status, vif, **body):
    return node.api.refused(status, "POST", f"{node.path}/vifs", {"id": vif, **body})


def vif_on(api, carrier):
    return api.get(carrier["links"][0]["href"])["internal_info"].get("tenant_vif_port_id")


def test_vifs_take_a_group_then_a_boot_port_then_any(api):
    node = api.create_node()
    plain, boot, group = add_port(node, pxe_enabled=False), add_port(node), add_group(node)
    member, _ = add_port(node, portgroup_uuid=group["uuid"]), add_group(node)
    for vif in "abc":
        attach(node, vif)
    assert [vif_on(api, carrier) for carrier in (group, boot, plain, member)] == ["a", "b", "c", None]
    assert "no free port" in refuses_vif(node, 400, "d")
    assert "already attached" in refuses_vif(node, 409, "a")
    api.delete(f"{node.path}/vifs/a")
    api.refused(400, "DELETE", f"{node.path}/vifs/a")
    assert sorted(vifs(node)) == ["b", "c"]


def test_a_vif_can_name_its_port_or_group(api):
    node = api.create_node()
    group = add_group(node)
    first, second = (add_port(node, portgroup_uuid=group["uuid"]) for _ in range(2))
    api.at("1.66").refused(406, "POST", f"{node.path}/vifs", {"id": "a", "port_uuid": second["uuid"]})
    refuses_vif(node, 400, "a", port_uuid=second["uuid"], portgroup_uuid=group["uuid"])
    refuses_vif(node, 400, "a", port_uuid=add_port(api.create_node())["uuid"])
    attach(node, "a", port_uuid=second["uuid"])
    refuses_vif(node, 400, "b", portgroup_uuid=group["uuid"])
    attach(node, "b")
    assert [vif_on(api, carrier) for carrier in (first, second, group)] == ["b", "a", None]


@pytest.mark.parametrize("body", [{}, {"id": 5}, {"id": ""}, {"id": "../networks"}, []])
def test_a_bad_id_is_refused(api, body):
    node = api.create_node()
    add_port(node)
    api.refused(400, "POST", f"{node.path}/vifs", body)


def test_a_port_with_a_vif_stays_until_undeploy(api):
    node, vif = api.create_node(), str(uuid.uuid4())
    path = f"/ports/{add_port(node)['uuid']}"
    attach(node, vif.upper())
    assert vif in api.refused(409, "DELETE", path)
    refuses_patch(api, 409, path, node_uuid=api.create_node().uuid)
    node.make_active()
    assert vifs(node) == [vif]
    node.go("deleted", "available")
    assert api.get(path)["internal_info"] == {}
    api.delete(path)


def test_rival_attachments_wait_for_each_other(api):
    node = api.create_node()
    for _ in range(5):
        add_port(node)
    with ThreadPoolExecutor(6) as pool:
        replies = pool.map(lambda vif: api.request("POST", f"{node.path}/vifs", {"id": vif}), "aabcde")
        assert sorted(reply.status_code for reply in replies) == [*[204] * 5, 409]
    assert sorted(vifs(node)) == list("abcde")


def test_a_long_lock_is_never_a_409(tmp_path):
    with Service(tmp_path, conductor={"node_lock_wait": 0}, fake={"deploy_delay": 600}) as service:
        node = service.api.create_node()
        add_port(node)
        node.make_available().send("active")
        node.until(lambda found: found["reservation"] and found["deploy_step"])
        assert "locked" in refuses_vif(node, 503, "a")


def test_flat_says_when_neutron_is_not_configured(api):
    node = api.create_node(network_interface="flat")
    add_port(node)
    assert "[neutron]" in api.get(f"{node.path}/validate")["network"]["reason"]
    assert "[neutron]" in refuses_vif(node, 400, str(uuid.uuid4()))


def test_events_about_our_vifs_go_into_the_history(api):
    node, vif = api.create_node(), str(uuid.uuid4())
    event = {"event": "network.bind_port", "port_id": vif, "mac_address": add_port(node)["address"], "status": "ERROR"}
    attach(node, vif)
    api.at("1.53").refused(404, "POST", "/events", {"events": [event]})
    for bad in ([], [event | {"event": "other"}], [event, event | {"mac_address": "none"}]):
        api.refused(400, "POST", "/events", {"events": bad})
    api.post("/events", {"events": [event, event | {"port_id": str(uuid.uuid4()), "binding:host_id": None}]})
    assert [line for line in node.history() if "Neutron" in line] == [
        f"Neutron reports network.bind_port for its port {vif}, which is ERROR."
    ]
