"""Odd requests get a refusal that names the cause: no 5xx, and no silent misreading."""

import re
import uuid
from contextlib import nullcontext

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.api.support import new_trait, op, unique, uuids
from tests.peers import MariaDB, PostgreSQL
from tests.service import Service

NODE = b'{"driver": "fake-hardware", "extra": {"a": %s}}'


@pytest.fixture(scope="module", params=[nullcontext, MariaDB, PostgreSQL], ids=["SQLite", "MariaDB", "PostgreSQL"])
def service(request, tmp_path_factory):
    """Every test here must get the same answers from each database."""
    directory = tmp_path_factory.mktemp("bad-input")
    with request.param() as server:
        database = {"connection": server and server.url}
        if server:
            assert Service(directory, ("ironic-lite-dbsync", "upgrade"), database=database).run_to_end() == 0
        with Service(directory, database=database) as running:
            yield running
    assert "Traceback" not in running.log


@pytest.fixture(scope="module")
def node(service):
    return service.api.create_node(extra={"list": [1], "text": "abc"})


@pytest.mark.parametrize(
    "body",
    [
        *(b"", b"null", b"[]", b"5", b'{"driver": "fake-', b"{}\0", b"\xff\xfe{\0}\0", b"driver=fake-hardware"),
        *(NODE % value for value in (b"NaN", b"1e999", b"-Infinity", b"9" * 5000, b"18446744073709551616")),
        *(NODE % value for value in (rb'"\ud800"', rb'{"\udc00": 1}', b'"\xff"', b'"\0"', b"[" * 2000 + b"]" * 2000)),
        b'{"driver": "fake-hardware", "name": "first", "name": "second"}',
    ],
    ids=lambda body: ascii(body[-30:]),
)
def test_a_body_that_is_not_strict_json(api, body):
    api.refused(400, "POST", "/nodes", data=body)


@pytest.mark.parametrize("content_type", [None, "text/plain", "application/json; charset=nonsense"])
def test_json_is_utf8_whatever_its_label_and_may_have_a_byte_order_mark(api, content_type):
    body = b"\xef\xbb\xbf" + NODE % '"é"'.encode()
    assert api.ok("POST", "/nodes", data=body, headers={"Content-Type": content_type})["extra"] == {"a": "é"}


def test_size_limits_hold_however_the_data_arrives(api):
    body = NODE % (b'"' + b"x" * 2**20 + b'"')
    api.refused(413, "POST", "/nodes", data=body)
    api.refused(413, "POST", "/nodes", data=iter([body[:1000], body[1000:]]))
    node = api.create_node(extra={"a": "x" * 700_000})
    api.refused(413, "PATCH", node.path, [op("add", "/extra/b", "x" * 700_000)])
    api.delete(node.path)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(
            ("name", name)
            for name in ("a\n", "..", "a/b", "é", "", "x" * 256, "detail", "validate", uuid.UUID(int=1).hex)
        ),
        *(
            ("properties", value)
            for value in ({"cpus": -1}, {"cpus": "1\n"}, {"capabilities": 5}, {"capabilities": "x"}, [])
        ),
        ("driver", None),
        ("driver", "no-such"),
        ("uuid", "nope"),
        ("instance_uuid", f"{uuid.UUID(int=1)}\n"),
        ("resource_class", "x" * 81),
        ("description", "x" * 4097),
        ("owner", "a\0"),
        ("owner", 5),
        ("maintenance", "maybe"),
        ("maintenance", 2),
        ("conductor_group", "a b"),
        ("conductor_group", "unserved"),
        ("provision_state", "active"),
        ("power_interface", "no-such"),
        ("parent_node", "no-such"),
        ("no_such", None),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_bad_field(api, node, field, value):
    before = node.show()
    api.refused(400, "POST", "/nodes", {"driver": "fake-hardware", field: value})
    api.refused(400, "PATCH", node.path, [op("add", f"/{field}", value)])
    assert node.show() == before


def test_a_uuid_is_the_same_in_any_spelling(api):
    given = uuid.uuid4()
    assert api.create_node(uuid=given.hex.upper(), conductor_group=None).uuid == str(given)
    for spelling in (str(given), given.urn, f"{{{given}}}"):
        api.refused(409, "POST", "/nodes", {"driver": "fake-hardware", "uuid": spelling})
        assert api.get(f"/nodes/{spelling}")["uuid"] == str(given)


@pytest.mark.parametrize(
    "patch",
    [
        *({}, None, [5], [{}], [op("add", "/extra/a")], [op("test", "/extra", {})], [op("move", "/extra/a")]),
        *(
            [op("add", path, 1)]
            for path in ("", "/", "extra", "/uuid", "/extra/a/b", "/extra/~2", "/name/x", "//extra")
        ),
        *([op("add", f"/extra/list/{index}", 1)] for index in ("5", "-1", "01", "x", "0\n", "9" * 1000)),
        *([op("remove", path)] for path in ("/driver", "/extra/text/0", "/extra/list/-", "/extra/absent")),
        [op("replace", "/extra/absent", 1)],
        [op("remove", "/extra/")],
    ],
    ids=lambda patch: ascii(patch)[:60],
)
def test_a_bad_patch(api, node, patch):
    api.refused(400, "PATCH", node.path, patch)
    assert node["extra"] == {"list": [1], "text": "abc"}


@pytest.mark.parametrize(
    "query",
    [
        *(f"limit={limit}" for limit in ("-1", "x", "1.5", "", "9" * 30, "1&limit=2")),
        *(f"sort_key={key}" for key in ("tags", "extra", "conductor", "work", "", "id%20desc")),
        *("sort_dir=up", "fields=nope", "fields=agent", "fields=", "marker=nope", "maintenance=maybe", "nope=1"),
        *("owner=%00", "owner=%ff", "provision_state=nope", "instance_uuid=nope"),
    ],
)
def test_a_bad_query(api, query):
    api.refused(400, "GET", f"/nodes?{query}")


def test_searches_are_literal_and_exact(api):
    label = unique()
    node = api.create_node(description=f"{label} 5%_\\", owner=label)
    for name, value, found in [
        ("description_contains", f"{label.upper()} 5%_\\", True),
        *(("description_contains", f"{label}{wildcard}", False) for wildcard in ("%", "_", "' OR '1'='1")),
        *(("owner", near, False) for near in (label.upper(), f"{label} ", f"{label[:-1]}_")),
    ]:
        assert uuids(api, "/nodes", "nodes", **{name: value}) == [node.uuid] * found, value
    api.refused(404, "GET", f"/nodes?marker={uuid.uuid4()}")


def test_what_is_within_the_limits_is_stored_whole(api):
    fields = {"extra": {"a": "é" * 70_000, "\0": 2**63 - 1}, "description": "🖥" * 4096, "owner": "🖥" * 255}
    assert api.create_node(**fields).show().items() >= fields.items()


@pytest.mark.parametrize(
    "version", ["+1.5_0", "1. 50", "1.50, 1.60", "1.-1", "1." + "9" * 5000, "1.\xb2"], ids=lambda v: v[:9]
)
def test_a_bad_version(api, version):
    api.at(version).refused(406, "GET", "/nodes")


def test_a_mac_address_is_one_whatever_its_spelling_or_is_refused(api, node):
    def port(address):
        return {"node_uuid": node.uuid, "address": address}

    assert api.post("/ports", port("52:54:00:AB:CD:EF"))["address"] == "52:54:00:ab:cd:ef"
    for same in ("52-54-00-ab-cd-ef", "5254.00ab.cdef", "525400ABCDEF"):
        api.refused(409, "POST", "/ports", port(same))
    for bad in ("52:54:00:ab:cd:ef\n", "52:54:00:ab:cd", "52:54:00:ab:cd:eg", "\uff152:54:00:ab:cd:ef", "", 5, None):
        api.refused(400, "POST", "/ports", port(bad))


def test_other_resources_and_settings(api, node):
    target = {"node_uuid": node.uuid, "volume_type": "iscsi", "volume_id": "v", "boot_index": 0}
    step = {"interface": "deploy", "step": "hold", "priority": 2**63 - 1}
    for method, path, body in [
        ("POST", "/chassis", {"description": "x" * 256}),
        ("POST", "/volume/targets", target | {"boot_index": 2**31}),
        ("POST", "/volume/targets", target | {"volume_id": "x" * 256}),
        ("POST", "/deploy_templates", {"name": new_trait(), "steps": [step]}),
        ("POST", "/allocations", {"resource_class": "x" * 81}),
        ("POST", "/portgroups", {"node_uuid": node.uuid, "mode": "x" * 256}),
        ("POST", "/inspection_rules", {"actions": [{"op": "log", "args": ["x"]}], "priority": 2**31}),
        ("PUT", f"{node.path}/traits", {"traits": ["CUSTOM_A\n"]}),
        ("PUT", f"{node.path}/maintenance", {"reason": "x" * 4097}),
        ("PATCH", node.path, [op("add", "/parent_node", node.uuid)]),
    ]:
        api.refused(400, method, path, body)


def test_a_bad_path_or_method(api, node):
    for status, path in [(404, f"{node.path}/states/nope"), (404, "/nope"), (404, f"/nodes/{'x' * 5000}")]:
        api.refused(status, "GET", path)
    for path in ("/nodes/%00", "/nodes/%ff", "/chassis/nope"):
        api.refused(400, "GET", path)
    api.refused(405, "PUT", "/nodes")
    api.refused(405, "PUT", f"{node.path}/states/nope")
    api.refused(403, "GET", "/nodes", headers={"Origin": "http://elsewhere.example"})


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        *(("power", {"target": "power on", "timeout": timeout}) for timeout in (1.9, 0, True, 2**62, "x")),
        *(("power", body) for body in ({}, {"target": "on"}, {"target": ["power on"]}, [])),
        *(("provision", {"target": "clean", "clean_steps": steps}) for steps in ([5], [], {}, [{"step": "x"}], None)),
        ("provision", {"target": "manage", "configdrive": "x"}),
        ("provision", {"target": "manage", "runbook": "x"}),
        ("provision", {"target": "provide"}),
    ],
    ids=ascii,
)
def test_a_bad_action(api, node, kind, body):
    api.refused(400, "PUT", f"{node.path}/states/{kind}", body)
    assert (node["provision_state"], node["power_state"]) == ("enroll", None)


ODD = st.sampled_from([None, True, -1, 2**63, 1.5, "", "\0", "a\n", "é" * 300, "CUSTOM_A", "1"])
VALUES = st.recursive(
    ODD,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["step", "traits", "\0"]), inner),
    max_leaves=3,
)


@pytest.mark.parametrize(
    "path",
    ["/nodes", "/chassis", "/allocations", "/deploy_templates", "/runbooks", "/volume/connectors", "/volume/targets"],
)
def test_no_value_of_any_field_breaks_the_service(api, node, path):
    step = {"interface": "deploy", "step": "hold"}

    def valid():
        return {
            "/nodes": {"driver": "fake-hardware"},
            "/chassis": {},
            "/allocations": {"resource_class": unique()},
            "/deploy_templates": {"name": new_trait(), "steps": [step | {"priority": 1}]},
            "/runbooks": {"name": new_trait(), "steps": [step | {"order": 1}]},
            "/volume/connectors": {"node_uuid": node.uuid, "type": "iqn", "connector_id": unique()},
            "/volume/targets": {
                "node_uuid": node.uuid,
                "volume_type": "iscsi",
                "volume_id": "v",
                "boot_index": uuid.uuid4().int % 2**31,
            },
        }[path]

    record = api.post(path, valid())
    fields = [name for name in record if not re.search("_interface$", name)]

    @settings(max_examples=30, derandomize=True, deadline=None, database=None)
    @given(st.sampled_from(fields), VALUES)
    def check(field, value):
        created = api.request("POST", path, valid() | {field: value})
        patched = api.request("PATCH", f"{path}/{record['uuid']}", [op("add", f"/{field}", value)])
        assert max(created.status_code, patched.status_code) < 500

    check()
    assert api.get(path, detail=True)
