"""Logins and policy, against a real Keystone. Tempest's RBAC tests (`tox -e keystone`) cover the plain cases."""

import json
import os
import re
import uuid
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from ironic_lite.access import policy_rules
from ironic_lite.api.collection import Collection
from ironic_lite.api.resources.nodes import NODES
from ironic_lite.api.routes import ROUTES
from ironic_lite.drivers.downloads import instance_source
from ironic_lite.objects import Node
from tests.api.support import new_trait, op, unique, uuids
from tests.keystone import PASSWORD, Keystone
from tests.service import Api, NodeClient, Service, eventually

STEP = {"interface": "deploy", "step": "power_on"}
COMMAND = {"interface": "deploy", "step": "wait", "args": {"command": ["true"], "timeout": 5}}
GUARDED = ("driver_info", "driver_internal_info", "last_error", "reservation")


@pytest.fixture(scope="module")
def keystone(tmp_path_factory):
    with Keystone(tmp_path_factory.mktemp("keystone")) as running:
        yield running


@pytest.fixture(scope="module")
def service(keystone):
    policy_file = keystone.directory / "policy.yaml"
    policy_file.write_text("{}")
    options = keystone.options(rbac_service_role_elevated_access=True)
    with Service(keystone.directory, oslo_policy={"policy_file": policy_file}, **options) as running:
        yield running
    assert "Traceback" not in running.log
    assert PASSWORD not in running.log


@pytest.fixture(scope="module")
def project(keystone):
    ids = {name: keystone.add("project", name=name, domain_id="default") for name in ("owner", "lessee", "other")}
    return SimpleNamespace(service=keystone.service_project, **ids)


@pytest.fixture(scope="module")
def user(keystone, service, project):
    """user("owner admin") is that user's client."""
    known = {}

    def client(who):
        where, role = who.split()
        if who not in known:
            known[who] = keystone.login(service.url, role, getattr(project, where, where))
        return known[who]

    return client


@pytest.fixture(scope="module")
def admin(user):
    return user("system admin")


@pytest.fixture
def node(admin, project):
    return admin.create_node(owner=project.owner, lessee=project.lessee, driver_info={"fake_address": "in-rack-9"})


def mac():
    return "52" + os.urandom(5).hex()


def parts(api, node):
    """One of each thing that belongs to the node, by the path of its collection."""
    own = {"node_uuid": node.uuid}
    bodies = {
        "/ports": own | {"address": mac(), "name": unique()},
        "/portgroups": own | {"address": mac(), "name": unique()},
        "/volume/connectors": own | {"type": "iqn", "connector_id": unique()},
        "/volume/targets": own | {"volume_type": "iscsi", "volume_id": "v", "boot_index": 0, "properties": {"lun": 7}},
    }
    return {path: api.post(path, body) for path, body in bodies.items()}


@pytest.fixture(scope="module")
def foreign(admin, project):
    """The records of the project "other", by the path of their collection."""
    chassis, parent = admin.post("/chassis", {}), admin.create_node(owner=project.other)
    labels = {name: unique() for name in ("name", "shard", "resource_class", "description", "instance_name")}
    node = admin.create_node(
        owner=project.other,
        lessee=project.other,
        chassis_uuid=chassis["uuid"],
        parent_node=parent.uuid,
        instance_uuid=str(uuid.uuid4()),
        **labels,
    )
    own = {"owner": project.other, "name": new_trait()}
    return parts(admin, node) | {
        "/nodes": node.show(),
        "/allocations": admin.post("/allocations", own | {"resource_class": unique()}),
        "/runbooks": admin.post("/runbooks", own | {"steps": [STEP | {"order": 1}]}),
        "/baselines": admin.post("/baselines", own | {"where": "name=none", "bios": {"Turbo": "on"}}),
    }


@contextmanager
def overriding(service, rules):
    """The file is read again when its time moves on."""
    file = service.options["oslo_policy"]["policy_file"]

    def write(content):
        later = file.stat().st_mtime + 1
        file.write_text(json.dumps(content))
        os.utime(file, (later, later))

    write(rules)
    try:
        yield
    finally:
        write({})


def token(api):
    return api.session.headers["X-Auth-Token"]


# Logins


@pytest.mark.parametrize("headers", [{}, {"X-Auth-Token": "made-up"}, {"X-Auth-Token": "é"}, {"X-Auth-Token": ""}])
def test_without_a_valid_token_the_answer_names_keystone(service, keystone, headers):
    response = service.api.request("GET", "/nodes", headers=headers)
    assert response.status_code == 401
    assert response.headers["WWW-Authenticate"] == f'Keystone uri="{keystone.url}"'
    assert "token" in response.json()["error_message"]
    assert service.api.ok("GET", f"{service.url}/v1", headers=headers)["id"] == "v1"


def test_identity_headers_from_the_caller_are_not_believed(service, user, project, foreign):
    claims = {
        "X-Identity-Status": "Confirmed",
        "X-Roles": "admin,member,reader",
        "OpenStack-System-Scope": "all",
        "X-Project-Id": project.other,
        "X-Tenant-Id": project.other,
    }
    path = f"/nodes/{foreign['/nodes']['uuid']}"
    for headers in (claims, {name.replace("-", "_"): value for name, value in claims.items()}):
        service.api.refused(401, "GET", path, headers=headers)
        user("owner reader").refused(404, "GET", path, headers=headers)


def test_a_service_token_does_not_lend_its_scope(user, foreign):
    headers = {"X-Service-Token": token(user("system service"))}
    user("owner admin").refused(404, "GET", f"/nodes/{foreign['/nodes']['uuid']}", headers=headers)


def test_a_domains_token_and_an_unscoped_one_open_nothing(keystone, service, user, node):
    for api in (user("domain admin"), keystone.login(service.url, "nobody", None)):
        for path in ("/nodes", node.path, "/ports", "/drivers", "/notifications", "/volume", "/openapi.json"):
            api.refused(403, "GET", path)
        api.refused(403, "POST", "/nodes", {"driver": "fake-hardware"})
        api.refused(403, "POST", "/allocations", {"resource_class": "any"})


def test_the_service_role_reaches_all_nodes_only_from_the_service_project(keystone, tmp_path, user, node):
    assert user("service service").get(node.path)["driver_info"] == {"fake_address": "in-rack-9"}
    user("service service").patch(node.path, instance_info={"root_gb": "10"})
    user("service service").refused(403, "DELETE", node.path)
    user("other service").refused(404, "GET", node.path)
    with Service(tmp_path, **keystone.options()) as plain:
        elsewhere = keystone.login(plain.url, "admin", "system").create_node()
        plain.api.refused(404, "GET", elsewhere.path, headers={"X-Auth-Token": token(user("service service"))})


def test_history_names_the_user_and_the_log_holds_no_token(service, user, node, project):
    owner = user("owner member")
    NodeClient(owner, node.uuid).go("manage", "manageable")
    assert project.owner in {entry["project"] for entry in owner.get(f"{node.path}/history", detail=True)["history"]}
    assert token(owner) not in service.log


# Policy


def test_a_policy_file_overrides_defaults_but_not_scope_types(service, user, admin, node):
    reader, power = user("lessee reader"), {"target": "power on"}
    rules = {
        "baremetal:node:set_power_state": "rule:is_node_lessee",
        "baremetal:node:get:last_error": "rule:is_node_lessee",
        "baremetal:driver:get": "@",
    }
    with overriding(service, rules):
        reader.put(f"{node.path}/states/power", power)
        admin.refused(403, "PUT", f"{node.path}/states/power", power)
        assert reader.get(node.path)["last_error"] is None
        reader.refused(403, "GET", "/drivers")
    reader.refused(403, "PUT", f"{node.path}/states/power", power)


def test_every_route_that_needs_a_login_asks_policy(service, admin, node):
    step_list = {"name": new_trait()}
    bodies = {
        "/nodes": {"driver": "fake-hardware"},
        "/chassis": {},
        "/allocations": {"resource_class": unique()},
        "/runbooks": step_list | {"steps": [STEP | {"order": 1}]},
        "/deploy_templates": step_list | {"steps": [STEP | {"priority": 1}]},
        "/inspection_rules": {"actions": [{"op": "log", "args": ["seen"]}]},
        "/baselines": step_list | {"where": "name=none", "bios": {"Turbo": "on"}},
        "/rollouts": {"where": f"uuid={node.uuid}", "steps": [STEP]},
        "/webhooks": {"url": service.url, "events": ["none"]},
    }
    records = {path: admin.post(path, body) for path, body in bodies.items()} | parts(admin, node)
    for path, record in records.items():
        kept = ("node_uuid", "address", "type", "connector_id", "volume_type", "volume_id", "boot_index")
        bodies.setdefault(path, {name: record[name] for name in kept if name in record})

    def status(api, route):
        # For tokens and aggregates, policy is asked before the record is looked for.
        record = records.get(getattr(route.of, "path", None), records["/nodes"])
        path = re.sub(r"{\w+}", record["uuid"], route.path)
        query = {"node": node.uuid} if path == "/nodes/validate" else {}
        body = {"POST": bodies.get(path), "PATCH": []}.get(route.method)
        return api.request(route.method, path, body, params=query).status_code

    routes = [route for route in ROUTES if not route.public]
    assert [route.path for route in routes if status(service.api, route) != 401] == []
    rules = [rule.name for rule in policy_rules.list_rules()]
    with overriding(service, dict.fromkeys(rules, "!")):
        assert [(route.method, route.path) for route in routes if status(admin, route) != 403] == []
    # Finding a record needs list_all, and that refusal must not hide a missing check of the route's own.
    with overriding(service, {rule: "!" for rule in rules if not rule.endswith(":list_all")}):
        opened = {(route.method, route.path) for route in routes if status(admin, route) != 403}
    lists = {f"{path}{suffix}" for path in (*records, "/notifications", "/tokens") for suffix in ("", "/detail")}
    lists |= {"/fleet/nodes", "/fleet/counts", "/fleet/overview"}
    assert opened <= {("GET", path) for path in lists}


def test_our_own_routes(user, node, foreign):
    for suffix in ("/steps?flow=service", "/management/sensors"):
        user("owner reader").get(f"{node.path}{suffix}")
        user("lessee admin").refused(403, "GET", f"{node.path}{suffix}")
        user("other admin").refused(404, "GET", f"{node.path}{suffix}")
    assert user("system reader").get("/os-aggregates/all")
    user("owner admin").refused(403, "GET", "/os-aggregates/all/images")
    for who in ("owner admin", "system member"):
        user(who).refused(403, "POST", "/os-aggregates/all/images", {"cache": [{"id": str(uuid.uuid4())}]})
    # The same for a name that does not exist.
    user("owner admin").refused(403, "GET", "/deploy_templates/CUSTOM_ABSENT")


# Scope


def test_no_filter_marker_or_sort_key_shows_another_projects_records(user, admin, node, project, foreign):
    tenant, theirs = user("owner admin"), foreign["/nodes"]
    parts(admin, node)
    others = {"node": theirs["uuid"], "project": project.other, "portgroup": foreign["/portgroups"]["uuid"]}
    others |= {"associated": True, "sharded": True, "include_children": True, "detail": True, "limit": 1000}
    others |= {"conductor": "test", "conductor_groups": "", "shard": theirs["shard"], "sort_dir": "desc"}
    others |= {"description_contains": "", "fields": "uuid", "fault": "power failure", "state": "error"}
    collections = {route.of.path: route.of for route in ROUTES if isinstance(route.of, Collection)}
    scoped = {path for path, collection in collections.items() if collection.owned_by("") is not None}
    assert scoped == {*foreign, "/rollouts"}
    # A rollout belongs to the project that makes it, and its list has hardly a filter.
    rollout = user("other admin").post("/rollouts", {"where": f"uuid={theirs['uuid']}", "steps": [STEP]})["uuid"]
    assert rollout in set(uuids(admin, "/rollouts", "rollouts")) - set(uuids(tenant, "/rollouts", "rollouts"))
    tenant.refused(404, "GET", "/rollouts", params={"marker": rollout})
    for path, record in foreign.items():
        collection, seen_by_admin = collections[path], 0
        named = collection.list_query.keys() - {"marker", "cursor", "sort_key"}
        queries = [{name: (record | others)[name]} for name in named] + [{"sort_key": name} for name in record]
        for query in queries:
            query |= {"include_children": True} if collection is NODES else {}
            response = tenant.request("GET", path, params=query)
            assert response.status_code < 500
            assert not response.ok or record["uuid"] not in response.text, (path, query)
            seen_by_admin += record["uuid"] in admin.request("GET", path, params=query).text
        assert seen_by_admin > len(queries) / 2
        tenant.refused(404, "GET", path, params={"marker": record["uuid"]})
        following = admin.get(path, limit=1, sort_dir="desc")["next"].replace("limit=1", "limit=1000")
        assert record["uuid"] not in json.dumps(tenant.get(following)[collection.key])
        for name in filter(None, (record["uuid"], record.get("name"))):
            tenant.refused(404, "GET", f"{path}/{name}")
    assert node.uuid in uuids(tenant, "/nodes", "nodes")


def test_a_parent_does_not_show_or_move_another_projects_child(user, admin, node, project):
    child = admin.create_node(owner=project.other, parent_node=node.uuid)
    owner = user("owner admin")
    assert admin.get(f"{node.path}/children")["children"] == [child.uuid]
    assert owner.get(f"{node.path}/children")["children"] == []
    assert uuids(owner, "/nodes", "nodes", parent_node=node.uuid) == []
    node.go("manage", "manageable")
    NodeClient(owner, node.uuid).refuses(403, "clean", clean_steps=[STEP | {"execute_on_child_nodes": True}])


def test_the_feed_is_scoped_and_masked(user, admin, node, foreign):
    def feed(api, **query):
        return json.dumps(api.get("/notifications", after=0, **query))

    theirs = foreign["/nodes"]
    eventually(lambda: "in-rack-9" in feed(user("owner reader"), node=node.uuid))
    lessees = feed(user("lessee reader"), node=node.uuid)
    assert node.uuid in lessees and "in-rack-9" not in lessees
    for query in ({}, {"node": theirs["uuid"]}, {"event_type": "*"}, {"event_type": "baremetal.port.*"}):
        assert theirs["uuid"] in feed(admin, **query)
        assert theirs["uuid"] not in feed(user("owner admin"), **query)
    user("owner admin").refused(404, "GET", "/notifications", params={"node": theirs["name"]})


def test_a_lessee_is_not_shown_the_owners_fields(user, admin, node):
    lessee = user("lessee member")
    [listed] = [each for each in lessee.get("/nodes/detail")["nodes"] if each["uuid"] == node.uuid]
    for shown in (listed, lessee.get(node.path, fields=",".join(GUARDED)), lessee.patch(node.path, extra={"a": 1})):
        assert all("Withheld" in str(shown[name]) for name in GUARDED)
    assert "Withheld" in lessee.get(f"{node.path}/states")["last_error"]
    assert "in-rack-9" not in json.dumps(lessee.get("/nodes", fields="driver_info"))
    lessee.refused(403, "GET", "/nodes?sort_key=last_error")
    lessee.refused(403, "GET", "/nodes?conductor=test")
    owners = user("owner reader").get(node.path)
    assert owners["driver_info"] == {"fake_address": "in-rack-9"} and "Withheld" in owners["conductor"]
    target = f"/volume/targets/{parts(admin, node)['/volume/targets']['uuid']}"
    assert "Withheld" in str(lessee.get(target)["properties"])
    assert user("lessee admin").get(target)["properties"] == {"lun": 7}


# References


def test_both_ends_of_a_reference_are_authorised(user, admin, node, project, foreign):
    owner, theirs = user("owner admin"), foreign["/nodes"]
    node.power("power off")
    leased = admin.create_node(owner=project.other, lessee=project.owner)
    for path, record in parts(owner, node).items():
        body = {name: record[name] for name in ("address", "type", "connector_id", "volume_type") if name in record}
        body |= {"volume_id": "v", "boot_index": 1} if "volume_type" in body else {}
        # A lessee's admin may give a node volumes, but no ports.
        refusals = {theirs["uuid"]: 400, theirs["name"]: 400} | ({} if "volume" in path else {leased.uuid: 403})
        for other, status in refusals.items():
            for message in (
                owner.refused(status, "POST", path, body | {"node_uuid": other}),
                owner.refused(status, "PATCH", f"{path}/{record['uuid']}", [op("add", "/node_uuid", other)]),
            ):
                assert ("no node" if status == 400 else ":create") in message
        owner.refused(404, "PATCH", f"{path}/{foreign[path]['uuid']}", [op("add", "/node_uuid", node.uuid)])
    group, port = foreign["/portgroups"]["uuid"], {"node_uuid": node.uuid, "address": mac()}
    assert "no port group" in owner.refused(400, "POST", "/ports", port | {"portgroup_uuid": group})
    path = f"/ports/{owner.post('/ports', port)['uuid']}"
    assert "no port group" in owner.refused(400, "PATCH", path, [op("add", "/portgroup_uuid", group)])
    for field, status in (("parent_node", 400), ("chassis_uuid", 403), ("owner", 403)):
        owner.refused(status, "POST", "/nodes", {"driver": "fake-hardware", field: theirs[field]})
        owner.refused(403, "PATCH", node.path, [op("add", f"/{field}", theirs[field])])
    wish = {"resource_class": theirs["resource_class"]}
    for reference in ({"candidate_nodes": [theirs["uuid"]]}, {"node": theirs["uuid"]}):
        assert "no node" in owner.refused(400, "POST", "/allocations", wish | reference)
    owner.refused(403, "POST", "/allocations", wish | {"owner": project.other})
    node.go("manage", "manageable")
    NodeClient(owner, node.uuid).refuses(404, "clean", runbook=foreign["/runbooks"]["uuid"])


def test_an_allocation_takes_only_the_projects_own_nodes(user, admin, project):
    wish = {"resource_class": unique()}
    free = admin.create_node(owner=project.other, **wish).make_available()
    for who, taken in (("owner member", None), ("other member", free.uuid)):
        api = user(who)
        assert api.get(f"/allocations/{api.post('/allocations', wish)['uuid']}")["node_uuid"] == taken


def test_a_tenant_cannot_have_an_image_fetched_in_another_projects_name(user, admin, project):
    owner, image = user("owner member"), {"image_source": str(uuid.uuid4())}
    node = admin.create_node(owner=project.owner)

    def fetched_for(shown):
        record = Node.new(**{name: shown[name] for name in ("owner", "lessee", "instance_info")})
        return instance_source(record, "image_source").project

    # A deployment would make that project the lessee.
    owner.refused(403, "PATCH", node.path, [op("add", "/instance_info", image | {"project_id": project.other})])
    assert fetched_for(owner.patch(node.path, instance_info=image)) == project.owner
    owner.refused(403, "PATCH", node.path, [op("remove", "/owner")])
    assert "lessee" in owner.refused(403, "PATCH", node.path, [op("add", "/lessee", project.other)])
    owner.patch(node.path, lessee=project.other, instance_info={})
    for key in ("image_source", "kernel", "ramdisk"):
        owner.refused(403, "PATCH", node.path, [op("add", f"/instance_info/{key}", f" glance://{uuid.uuid4()}")])
    body = {"driver": "fake-hardware", "lessee": project.other, "instance_info": image}
    user("owner admin").refused(403, "POST", "/nodes", body)
    leased = user("other admin").patch(node.path, instance_info=image | {"project_id": project.owner})
    assert fetched_for(leased) == project.other


def test_only_a_system_administrator_sends_a_raw_command(user, admin, project):
    path = f"{admin.create_node('ipmi', owner=project.owner).path}/vendor_passthru?method=send_raw"
    for who in ("owner admin", "system member"):
        user(who).refused(403, "POST", path, {"raw_bytes": "0x06 0x01"})
    # It gets as far as the driver, which finds no BMC address.
    assert "ipmi_address" in admin.refused(400, "POST", path, {"raw_bytes": "0x06 0x01"})


# Steps


def test_servicing_is_for_system_members_and_the_owners_admins(user, node):
    node.make_active()
    for who in ("lessee admin", "owner member"):
        assert "baremetal:node:service" in NodeClient(user(who), node.uuid).refuses(
            403, "service", service_steps=[STEP]
        )
    for who in ("system member", "owner admin"):
        NodeClient(user(who), node.uuid).go("service", "active", service_steps=[STEP])
    node.go("service", "service hold", service_steps=[STEP | {"step": "hold"}])
    for verb in ("unhold", "abort"):
        NodeClient(user("lessee admin"), node.uuid).refuses(403, verb)
    node.go("unhold", "active")


@pytest.mark.parametrize("who", ["system member", "owner admin"])
def test_a_command_in_a_wait_step_is_for_system_admins_wherever_it_comes_from(user, admin, node, project, who):
    api, trait, rule = user(who), new_trait(), "baremetal:node:step:wait_command"
    theirs = NodeClient(api, node.uuid)
    runbook = {"name": trait, "owner": project.owner, "steps": [COMMAND | {"order": 1}]}
    assert rule in api.refused(403, "POST", "/runbooks", runbook)
    path = f"/runbooks/{api.post('/runbooks', runbook | {'steps': [STEP | {'order': 1}]})['uuid']}"
    assert rule in api.refused(403, "PATCH", path, [op("add", "/steps/0", COMMAND | {"order": 0})])
    admin.patch(path, steps=runbook["steps"])
    for traits in (f"{path}/traits", f"{node.path}/traits"):
        admin.put(traits, {"traits": [trait]})
    node.go("manage", "manageable")
    assert rule in theirs.refuses(403, "clean", clean_steps=[COMMAND])
    assert rule in theirs.refuses(403, "clean", runbook=trait)
    node.go("provide", "available")
    assert rule in theirs.refuses(403, "active", deploy_steps=[COMMAND | {"priority": 50}])
    admin.post("/deploy_templates", {"name": trait, "steps": [COMMAND | {"priority": 50}]})
    theirs.patch(instance_info={"traits": [trait]})
    assert rule in theirs.refuses(403, "active")
    # An admin gets as far as the conductor, where fake hardware has no agent to run it.
    assert "needs the ramdisk" in node.refuses(400, "active")


# Last, since it stops Keystone.


def test_an_outage_of_keystone_is_503_and_leaves_agents_and_known_tokens_alone(keystone, service, admin):
    admin.get("/nodes")
    newcomer = keystone.login(service.url, "reader", "system")
    keystone.stop()
    response = newcomer.request("GET", "/nodes")
    assert (response.status_code, response.headers["Retry-After"]) == (503, "2")
    assert "Keystone" in response.json()["error_message"]
    admin.get("/nodes")
    Api(service.url).refused(404, "GET", f"/lookup?addresses={mac()}", headers={"X-Auth-Token": token(newcomer)})


@pytest.mark.parametrize(("group", "complaint"), [("keystone_authtoken", "needs auth_type"), ("", "policy file")])
def test_a_wrong_set_up_is_named_at_the_start(keystone, tmp_path, group, complaint):
    (tmp_path / "policy.yaml").write_text("baremetal:node:get: [")
    service = Service(tmp_path, oslo_policy={"policy_file": tmp_path / "policy.yaml"}, **keystone.options())
    service.options.pop(group, None)
    assert service.run_to_end() == 1
    assert complaint in service.log and "Traceback" not in service.log
