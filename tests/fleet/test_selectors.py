"""Selectors over the API: on each database, and for callers who may not see everything."""

import itertools
from contextlib import nullcontext

import bcrypt
import pytest
import sqlalchemy as sa

from ironic_lite.fleet import selectors
from tests.peers import MariaDB, PostgreSQL
from tests.service import Api, Service
from tests.steps import step

# Text that a database, LIKE or JSON treats in a way of its own.
AWKWARD = [
    "r1",
    "R1",
    "r1 ",
    "50%",
    "a_b",
    "a/b",
    "a\\b",
    'q"',
    "é🖥",
    "",
    "5",
    5,
    5.0,
    1e21,
    True,
    ["r1", 7],
    {"k": "r1"},
]


def names(api, where, **query):
    return [node["name"] for node in api.get("/fleet/nodes", where=where, **query)["nodes"]]


def with_facts(node, bios_version, **settings):
    node.go("manage", "manageable")
    image = {"component": "bios", "url": f"http://127.0.0.1/{bios_version}"}
    changes = [{"name": name, "value": value} for name, value in settings.items()]
    steps = [step("update", "firmware", settings=[image]), step("apply_configuration", "bios", settings=changes)]
    node.go("clean", "manageable", clean_steps=steps)
    return node


@pytest.fixture(scope="module", params=[nullcontext, MariaDB, PostgreSQL], ids=["SQLite", "MariaDB", "PostgreSQL"])
def api(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("selectors")
    with request.param() as server:
        url = server.url if server else f"sqlite:///{directory}/db"
        with Service(directory, database={"connection": url}) as service:
            enrol(service.api, url)
            yield service.api
        assert "Traceback" not in service.log


def enrol(api, database_url):
    for number, (rack, version) in enumerate([("r1", "2.9"), ("r2", "2.10"), ("r3", "1.12")], 1):
        node = api.create_node(
            name=f"web-{number}",
            driver_info={"fake_make": "Dell Inc.", "fake_model": f"PowerEdge R{number}50", "fake_health": "OK"},
            extra={"rack": rack, "site": {"row": number}, "example.org/zone": f"z{number}"},
            properties={"memory_mb": 8192 * number, "capabilities": f"boot_mode:uefi,slot:{number}"},
        )
        with_facts(node, version, BootDelay=5 * number, AdminPassword="hunter2")
    api.put("/nodes/web-1/traits", {"traits": ["CUSTOM_GPU", "CUSTOM_FAST"]})
    api.put("/nodes/web-2/maintenance", {})
    api.create_node(name="dpu-1", parent_node="web-1")
    edge = api.post("/os-aggregates", {"aggregate": {"name": "edge"}})["aggregate"]
    api.post(f"/os-aggregates/{edge['id']}/action", {"add_host": {"host": "test"}})
    for number, value in enumerate(AWKWARD):
        api.create_node(name=f"odd-{number}", extra={"x": value}, description=value if isinstance(value, str) else None)
    # Nodes are read in ranges of ids, so one lies far beyond the first range.
    far = api.create_node(name="far")
    with sa.create_engine(database_url, poolclass=sa.NullPool).begin() as connection:
        connection.execute(sa.text("UPDATE nodes SET id = 1000000 WHERE uuid = :uuid"), {"uuid": far.uuid})


def test_it_reaches_fields_keys_traits_aggregates_and_facts(api):
    expected = {
        "name=web-*,extra.rack in (r1,r2),provision_state=manageable,firmware.bios<2.10": ["web-1"],
        "firmware.bios>2.9": ["web-2"],
        "firmware.bios=2.10.0": ["web-2"],
        "bios.BootDelay>=10": ["web-2", "web-3"],
        'make="Dell Inc.",model=*R3*,health=OK': ["web-3"],
        "name=web-*,maintenance=False": ["web-1", "web-3"],
        "traits=CUSTOM_GPU,trait=CUSTOM_F*": ["web-1"],
        "name=web-*,traits!=CUSTOM_GPU": ["web-2", "web-3"],
        "extra.site.row=2,extra.example.org/zone=z2": ["web-2"],
        "properties.memory_mb>9000,properties.capabilities.slot=3": ["web-3"],
        "aggregate=edge,conductor=test,name in (far,dpu-1)": ["dpu-1", "far"],
        "aggregate=core": [],
        "parent_node=*": ["dpu-1"],
        "name=WEB-*": [],
        "name=f*,extra.rack!=*,created_at>2020-01-01": ["far"],
        'name="\' OR 1=1 --"': [],
    }
    assert {where: names(api, where) for where in expected} == expected


def test_the_database_passes_over_no_node_that_a_term_holds_for(api):
    written = ["r1", "R1", '"r1 "', "50%", "%", "a_b", "a/b", "a\\\\b", "'q\"'", "é*", "*🖥", '""', "5", "5.0", "1e*"]
    written += ["yes", "7", "*r1*", "*_*", "*/*", "*\\\\*"]
    texts = [value if isinstance(value, str) else None for value in AWKWARD]
    for (field, values), value in itertools.product({"extra.x": AWKWARD, "description": texts}.items(), written):
        [term] = selectors.parse(f"{field}={value}").terms
        expected = [f"odd-{number}" for number, each in enumerate(values) if term.holds_for(each)]
        assert names(api, f"name=odd-*,{field}={value}") == expected, (field, value)


@pytest.mark.parametrize("order", [{}, {"sort_dir": "desc"}, {"sort_key": "name"}], ids=str)
def test_pages_join_up(api, order):
    everyone = [node["name"] for node in api.get("/nodes", include_children=True, **order)["nodes"]]
    page, found = api.get("/fleet/nodes", where="name!=odd-1*", fields="name", limit=3, **order), []
    while True:
        assert len(page["nodes"]) <= 3
        found += [node["name"] for node in page["nodes"]]
        if "next" not in page:
            break
        page = api.ok("GET", page["next"])
    assert found == [name for name in everyone if not name.startswith("odd-1")]


def test_fields_are_the_nodes_own_and_those_that_a_selector_knows(api):
    [node] = api.at("1.1").get("/fleet/nodes", where="name=web-2", fields="name,firmware.bios,extra.site,bios.No")[
        "nodes"
    ]
    del node["links"]
    assert node == {"name": "web-2", "firmware.bios": "2.10", "extra.site": {"row": 2}, "bios.No": None}
    assert api.get("/fleet/nodes", where="name=web-1", detail=True)["nodes"] == [api.get("/nodes/web-1")]
    for query in ({"fields": "name,modle"}, {"where": "modle=R750"}):
        assert '"model"' in api.refused(400, "GET", "/fleet/nodes", params=query)
    for query in ({"fields": "bios.AdminPassword"}, {"where": "driver_info.fake_make=D*"}, {"where": ""}):
        api.refused(400, "GET", "/fleet/nodes", params=query)


def test_nodes_are_counted_by_a_field(api):
    def counts(**query):
        reply = api.get("/fleet/counts", where="name in (web-*,far)", **query)
        assert reply["total"] == 4
        return [(each["value"], each["count"]) for each in reply["counts"]], reply["values_left_out"]

    assert counts(by="firmware.bios") == ([("1.12", 1), ("2.9", 1), ("2.10", 1), (None, 1)], 0)
    assert counts(by="traits") == ([(None, 3), ("CUSTOM_FAST", 1), ("CUSTOM_GPU", 1)], 0)
    assert counts(by="maintenance", limit=1) == ([("false", 3)], 1)
    assert api.get("/fleet/counts") == {"total": len(AWKWARD) + 5}
    api.refused(400, "GET", "/fleet/counts?by=instance_info.configdrive")


def test_drift_is_found_on_every_database(api):
    image = {"component": "bios", "version": "2.10", "url": "http://127.0.0.1/2.10"}
    api.post("/baselines", {"name": "web", "where": "name in (web-*,far)", "firmware": [image]})
    report = api.get("/baselines/web/drift")
    assert [node["status"] for node in report["nodes"]] == ["different", "matching", "different", "unknown"]


@pytest.fixture(scope="module")
def login(tmp_path_factory):
    """login("lab") is the client of that project's manager. Only owners may read BIOS settings here."""
    directory = tmp_path_factory.mktemp("tenants")
    hashed = bcrypt.hashpw(b"password", bcrypt.gensalt(4)).decode()
    (directory / "users").write_text("".join(f"{user}:{hashed}\n" for user in ("root", "lab", "other")))
    (directory / "roles").write_text(
        "root: {role: admin}\nlab: {role: manager, project: lab}\nother: {role: manager, project: other}\n"
    )
    (directory / "policy.yaml").write_text('"baremetal:node:bios:get": "system_scope:all or rule:is_node_owner"')
    options = {
        "auth_strategy": "http_basic",
        "http_basic_auth_user_file": directory / "users",
        "http_basic_roles_file": directory / "roles",
    }

    def client(user):
        api = Api(service.url)
        api.session.auth = (user, "password")
        return api

    with Service(directory, DEFAULT=options, oslo_policy={"policy_file": directory / "policy.yaml"}) as service:
        root = client("root")
        for name, owner, lessee in [("owned", "lab", None), ("leased", "other", "lab"), ("foreign", "other", None)]:
            with_facts(root.create_node(name=name, owner=owner, lessee=lessee), "1.0", BootDelay=5)
        yield client
    assert "Traceback" not in service.log


def test_a_tenant_selects_and_counts_only_its_own_nodes(login):
    lab = login("lab")
    assert names(lab, "firmware.bios=1.0") == names(lab, None) == ["owned", "leased"]
    assert names(lab, "owner=other") == ["leased"]
    assert lab.get("/fleet/counts", by="driver")["counts"] == [{"value": "fake-hardware", "count": 2}]


def test_a_withheld_field_cannot_be_probed(login):
    lab = login("lab")
    for where in ("last_error!=*", "reservation!=x", "bios.BootDelay=5", "bios.BootDelay!=6"):
        assert names(lab, where) == ["owned"]
        assert names(login("root"), where) == ["owned", "leased", "foreign"]
    assert [node["bios.BootDelay"] for node in lab.get("/fleet/nodes", fields="bios.BootDelay")["nodes"]] == ["5", None]
    assert [each["value"] for each in lab.get("/fleet/counts", by="bios.BootDelay")["counts"]] == ["5", None]
    for path in ("nodes?where=conductor=test", "nodes?fields=aggregate", "counts?by=conductor"):
        lab.refused(403, "GET", f"/fleet/{path}")


def test_a_tenants_baseline_is_its_own_and_shows_only_what_it_may_read(login):
    lab, other, root = map(login, ("lab", "other", "root"))
    content = {"where": "uuid=*", "bios": {"BootDelay": 9}}
    assert lab.post("/baselines", content | {"name": "lab"})["owner"] == "lab"
    root.post("/baselines", content | {"name": "site"})
    report = lab.get("/baselines/lab/drift")["nodes"]
    assert [(node["name"], node["status"], len(node["differences"])) for node in report] == [
        ("owned", "different", 1),
        ("leased", "unknown", 0),
    ]
    assert [each["name"] for each in lab.get("/baselines")["baselines"]] == ["lab"]
    lab.refused(404, "GET", "/baselines/site/drift")
    other.refused(404, "DELETE", "/baselines/lab")
    lab.refused(403, "PATCH", "/baselines/lab", [{"op": "add", "path": "/owner", "value": "other"}])
    lab.refused(400, "POST", "/baselines", content | {"name": "gift", "owner": "other"})
