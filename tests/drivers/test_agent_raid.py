import pytest

from ironic_lite.simulator.commands import Commands
from ironic_lite.simulator.options import Step
from tests.site import holds_image

ROOT = {"controller": "software", "raid_level": "1", "size_gb": 6, "is_root_volume": True}
DATA = {"controller": "software", "raid_level": "0", "size_gb": "MAX"}
HARDWARE = {"controller": "slot 1", "raid_level": "5", "size_gb": "MAX", "is_root_volume": True}


@pytest.fixture(autouse=True)
def results(monkeypatch):
    """The simulated agent builds no RAID, so it is lent the real one's answer: the software RAID it was asked for.

    A test may add an answer, as from a vendor's hardware manager.
    """
    answers, execute = [], Commands._execute_step

    async def answering(self, flow, /, step, node, ports, **more):
        reply = await execute(self, flow, step, node, ports, **more)
        if step["step"] in ("create_configuration", "apply_configuration"):
            # The real agent's create_configuration takes no arguments.
            assert step["step"] == "apply_configuration" or not step["args"]
            asked = step["args"].get("raid_config") or node["target_raid_config"]
            is_software = asked["logical_disks"][0].get("controller") == "software"
            reply[f"{flow}_result"] = answers.pop() if answers else asked if is_software else {}
        return reply

    monkeypatch.setattr(Commands, "_execute_step", answering)
    return answers


def managed(site, *disks, **options):
    _, usual = site.enrol(port=False)
    fields = {f"{kind}_interface": usual[f"{kind}_interface"] for kind in ("power", "management", "boot", "deploy")}
    fields |= {"driver": "fake-hardware", "raid_interface": "agent", "automated_clean": False}
    server, node = site.enrol(fields=fields, **options)
    node.go("manage", "manageable")
    aim(node, *disks)
    return server, node


def aim(node, *disks):
    node.api.put(f"{node.path}/states/raid", {"logical_disks": list(disks)} if disks else {})


def raid(name, **args):
    return {"interface": "raid", "step": f"{name}_configuration", "args": args}


def test_cleaning_builds_the_target_and_records_the_root_volume(site):
    server, node = managed(site, ROOT, DATA)
    built = node.go("clean", "manageable", clean_steps=[raid("delete"), raid("create")])
    ran = [event for event in server.events if event.startswith("finished")]
    assert ran == ["finished clean delete_configuration", "finished clean create_configuration"]
    assert built["raid_config"]["logical_disks"] == [ROOT, DATA]
    assert "last_updated" in built["raid_config"]
    assert built["properties"] == {"local_gb": 6, "capabilities": "raid_level:1"}
    built = node.go("clean", "manageable", clean_steps=[raid("create", create_nonroot_volumes=False)])
    assert built["raid_config"]["logical_disks"] == [ROOT]
    assert built["target_raid_config"]["logical_disks"] == [ROOT, DATA]


def test_a_hardware_managers_hint_comes_and_goes_with_its_volume(site, results):
    rebooting = Step("create_configuration", interface="raid", reboot_requested=True)
    server, node = managed(site, HARDWARE, extra_steps=[rebooting])
    results.append({"logical_disks": [HARDWARE | {"size_gb": 900, "root_device_hint": {"wwn": "0x5"}}]})
    properties = node.go("clean", "manageable", clean_steps=[raid("create")])["properties"]
    assert properties == {"local_gb": 900, "root_device": {"wwn": "0x5"}, "capabilities": "raid_level:5"}
    assert server.events.count("boot agent") == 2
    deleted = node.go("clean", "manageable", clean_steps=[raid("delete")])
    assert (deleted["raid_config"], deleted["properties"]) == ({}, {"local_gb": 900, "capabilities": ""})


def test_an_agent_that_builds_nothing_fails_the_step(site):
    _, node = managed(site, HARDWARE)
    assert "built nothing" in node.go("clean", "clean failed", clean_steps=[raid("create")])["last_error"]


def test_a_missing_or_wrong_target_is_refused_before_any_boot(site):
    server, node = managed(site)
    for disks, args, complaint in [
        ([], {}, "no target_raid_config"),
        ([DATA], {}, "level 1 for the first"),
        ([ROOT, DATA, DATA], {}, "one or two"),
        ([ROOT, DATA | {"controller": "slot 1"}], {}, "on every logical disk"),
        ([ROOT | {"size_gb": "MAX"}, DATA], {}, "at most once"),
        ([ROOT | {"physical_disks": [{"colour": "red"}, {"size": 8}]}], {}, "unknown hint"),
        ([ROOT], {"create_root_volume": False}, "leave no logical disk"),
        ([ROOT], {"quickly": True}, "quickly"),
    ]:
        aim(node, *disks)
        assert complaint in node.refuses(400, "clean", clean_steps=[raid("delete"), raid("create", **args)])
    aim(node, DATA)
    assert site.api.get(f"{node.path}/validate")["raid"]["result"] is False
    assert server.events == []


def test_a_deployment_applies_raid_before_it_writes_the_image(site):
    server, node = managed(site)
    node.go("provide", "available")
    step = raid("apply", raid_config={"logical_disks": [ROOT]})
    assert "wipe the image" in node.refuses(400, "active", deploy_steps=[step | {"priority": 70}])
    wrong = raid("apply", raid_config={"logical_disks": [DATA]}) | {"priority": 97}
    assert "level 1" in node.refuses(400, "active", deploy_steps=[wrong])
    deployed = node.go("active", "active", deploy_steps=[step | {"priority": 97}])
    ran = [event for event in server.events if event.startswith("finished")]
    assert ran == ["finished deploy apply_configuration", "finished deploy write_image"]
    assert deployed["raid_config"]["logical_disks"] == [ROOT]
    assert holds_image(server.disk)
