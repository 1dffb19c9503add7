"""Baselines through their commands. What was changed is judged by what the simulated BMCs saw."""

import hashlib
import itertools
import json

import pytest

from ironic_lite.simulator.redfish.firmware import build_firmware
from tests.commands import ironic_lite
from tests.site import Site

IMAGE = {"component": "bios", "version": "2.10", "url": "http://127.0.0.1/2.10"}
_numbers = itertools.count()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("baselines"), rollouts={"confirm_timeout": 1}) as running:
        yield running
    assert "Traceback" not in running.service.log


@pytest.fixture
def api(site):
    return site.api


@pytest.fixture
def name():
    """Of the test's baseline, and the beginning of its nodes' names."""
    return f"group{next(_numbers)}"


@pytest.fixture
def baseline(site):
    def run(*arguments, status=0, stdin=""):
        done = ironic_lite("baseline", *arguments, "--endpoint", site.service.url, stdin=stdin)
        assert done.status == status, done.out + done.err
        return done

    return run


def redfish_node(site, name, version, **settings):
    server, node = site.enrol(bmc="redfish", fields={"driver": "redfish", "name": name})
    server.bmc.firmware.versions["bios"] = version
    server.bmc.firmware.settings |= settings
    node.go("manage", "manageable")
    return server, node


def fake_node(api, name, version):
    node = api.create_node(name=name)
    node.go("manage", "manageable")
    images = [{"component": "bios", "url": f"http://127.0.0.1/{version}"}]
    node.go(
        "clean", "manageable", clean_steps=[{"interface": "firmware", "step": "update", "args": {"settings": images}}]
    )
    return node


def changes(server):
    """The flashes, and the number of writes of BIOS settings."""
    flashes = [event for event in server.events if event.startswith("flash")]
    return flashes, sum(path.endswith("/Bios/Settings") for _, path, _ in server.bmc.changes)


def test_apply_changes_only_what_differs_and_then_nothing(site, api, baseline, name):
    old, old_node = redfish_node(site, f"{name}-old", "2.9")
    unset, unset_node = redfish_node(site, f"{name}-unset", "2.10", BootDelay=30)
    good, _ = redfish_node(site, f"{name}-good", "2.10")
    outside, _ = redfish_node(site, f"outside-{name}", "1.0")
    _, silent_node = site.enrol(fields={"name": f"{name}-ipmi"})
    old_node.go("provide", "available")
    old_node.go("active", "active")
    unset_node.go("provide", "available")
    image = site.publish("bios.bin", build_firmware("bios", "2.10"))
    content = ["--firmware", "bios", "2.10", *image.values(), "--bios", "BootDelay=5", "--bios", "QuietBoot=true"]
    baseline("create", name, "--where", f"name={name}-*", *content)

    report = baseline("drift", name, "--refresh", "--check", "--json", status=3).json
    assert [(node["status"], node["differences"]) for node in report] == [
        ("different", [{"field": "firmware.bios", "wanted": "2.10", "found": "2.9"}]),
        ("different", [{"field": "bios.BootDelay", "wanted": "5", "found": "30"}]),
        ("matching", []),
        ("unknown", []),
    ]
    assert [node["age_seconds"] is None for node in report] == [False, False, False, True]

    baseline("apply", name, stdin="n\n", status=1)
    assert api.get("/rollouts")["rollouts"] == []
    baseline("apply", name, "--max-parallel=2", stdin="y\n")
    servers = (old, unset, good, outside)
    assert list(map(changes, servers)) == [(["flash bios"], 0), ([], 1), ([], 0), ([], 0)]
    assert (old.bmc.firmware.versions["bios"], unset.bmc.firmware.settings["BootDelay"]) == ("2.10", 5)
    assert [node["provision_state"] for node in (old_node, unset_node, silent_node)] == [
        "active",
        "available",
        "enroll",
    ]
    baseline("drift", name, "--where", "driver=redfish", "--check")

    before = [list(server.bmc.changes) for server in servers], api.get("/rollouts")
    baseline("apply", name, "--yes")
    assert ([server.bmc.changes for server in servers], api.get("/rollouts")) == before


def test_the_bmc_is_read_again_before_a_change(site, baseline, name):
    server, node = redfish_node(site, name, "2.10", BootDelay=30)
    site.api.post(f"{node.path}/refresh")
    baseline("create", name, "--where", f"name={name}", "--bios", "BootDelay=5")
    server.bmc.firmware.settings["BootDelay"] = 5
    assert baseline("drift", name, "--json").json[0]["status"] == "different"
    baseline("apply", name, "--yes")
    assert changes(server) == ([], 0)


def test_a_change_that_the_bmc_does_not_confirm_fails(api, baseline, name):
    fake_node(api, name, "2.9")
    api.post(
        "/baselines", {"name": name, "where": f"name={name}", "firmware": [IMAGE | {"url": "http://127.0.0.1/2.8"}]}
    )
    baseline("apply", name, "--yes", "--name", name, status=1)
    [turn] = api.get(f"/rollouts/{name}/nodes")["nodes"]
    assert turn["status"] == "failed"
    assert "2.8" in turn["reason"]


def test_drift_is_filtered_paged_and_aged(api, name):
    for number, version in enumerate(["2.9", "2.10", "2.11", "2.8"]):
        fake_node(api, f"{name}-{number}", version)
    path = (
        f"/baselines/{api.post('/baselines', {'name': name, 'where': f'name={name}-*', 'firmware': [IMAGE]})['uuid']}"
    )
    page = api.get(f"{path}/drift", status="different", limit=2)
    assert page["counts"] == {"matching": 1, "different": 3, "unknown": 0}
    names = [node["name"] for node in page["nodes"] + api.ok("GET", page["next"])["nodes"]]
    assert names == [f"{name}-{number}" for number in (0, 2, 3)]
    api.patch(path, firmware=[IMAGE | {"allow_newer": True}])
    assert api.get(f"{path}/drift", max_age=86400)["counts"] == {"matching": 2, "different": 2, "unknown": 0}
    assert api.get(f"{path}/drift", max_age=0)["counts"] == {"matching": 0, "different": 0, "unknown": 4}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_keeps_its_versions_and_a_shown_baseline_can_be_read_again(baseline, name, tmp_path, encoding):
    checksum = hashlib.sha256(b"").hexdigest()
    lines = [f"name: {name}", "where: model=*R750", "firmware:", "  - component: bios", "    version: 2.10"]
    lines += ["    url: http://user:hunter2@127.0.0.1/bios", f"    checksum: {checksum}", "bios:", "  BootDelay: 5 "]
    (tmp_path / "file").write_bytes("\r\n".join(lines).encode(encoding))
    created = baseline("create", "--file", tmp_path / "file", "--json").json
    assert (created["firmware"][0]["version"], created["bios"]) == ("2.10", {"BootDelay": 5})
    assert baseline("set", "--file", "-", "--json", stdin=json.dumps(created)).json == created
    changed = baseline("set", name, "--firmware", "bmc", "7.0", "http://127.0.0.1/7", "--bios", "a/b=c", "--json").json
    assert [image["component"] for image in changed["firmware"]] == ["bios", "bmc"]
    assert changed["bios"] == {"BootDelay": 5, "a/b": "c"}
    assert "hunter2" not in baseline("show", name).out + baseline("list", "--json").out
    baseline("delete", name)
    baseline("show", name, status=1)


@pytest.mark.parametrize(
    "content",
    [
        {},
        {"bios": {"A": 1}, "where": "modle=R750"},
        {"bios": {"A": 1}, "where": ""},
        {"bios": {"AdminPassword": "x"}},
        {"bios": {"A": 1.5}},
        {"firmware": [IMAGE, IMAGE]},
        {"firmware": [IMAGE | {"version": 2.1}]},
        {"firmware": [IMAGE | {"url": "nowhere"}]},
        {"firmware": [IMAGE | {"colour": "red"}]},
    ],
    ids=str,
)
def test_a_wrong_baseline_is_refused(api, name, content):
    api.refused(400, "POST", "/baselines", {"name": name, "where": "uuid=*"} | content)


def test_the_openstack_client_has_the_commands(site, api, name):
    fake_node(api, name, "2.9")
    api.post("/baselines", {"name": name, "where": f"name={name}", "firmware": [IMAGE]})
    site.service.openstack("baseline", "apply", name, "--yes")
    listed = site.service.openstack("fleet", "list", "--where", f"name={name}", "--fields=firmware.bios", "-f", "json")
    assert json.loads(listed) == [{"firmware.bios": "2.10"}]
