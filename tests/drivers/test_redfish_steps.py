"""BIOS, firmware and RAID steps against simulated Redfish BMCs."""

import time
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ironic_lite import errors
from ironic_lite.drivers.redfish import progress
from ironic_lite.drivers.redfish.raid_layout import Controller, Drive, place
from ironic_lite.simulator import Mishap, Quirk
from ironic_lite.simulator.redfish.firmware import build_firmware
from ironic_lite.simulator.redfish.protocol import ROOT, Reply
from tests.drivers.test_redfish import enrol
from tests.service import eventually
from tests.site import Site

GIB = 2**30


def step(name, **args):
    interface, _, name = name.partition(".")
    return {"interface": interface, "step": name, "args": args}


def bios(**wanted):
    return step("bios.apply_configuration", settings=[{"name": name, "value": value} for name, value in wanted.items()])


def flash(site, *updates):
    images = []
    for component, version, *label in updates:
        published = site.publish(
            f"{component.replace(':', '')}-{[*label, version][0]}.bin", build_firmware(component, version)
        )
        images.append(
            {"component": component, "url": published["image_source"], "checksum": published["image_checksum"]}
        )
    return step("firmware.update", settings=images)


def flashes(server):
    return [event.removeprefix("flash ") for event in server.events if event.startswith("flash ")]


def managed(site, **options):
    server, node = enrol(site, **options)
    node.go("manage", "manageable")
    return server, node


def active(site, **options):
    server, node = enrol(site, fields={"automated_clean": False}, **options)
    node.make_active()
    eventually(lambda: server.running == "disk")
    server.events.clear()
    return server, node


def clean(node, *steps, state="manageable"):
    return node.go("clean", state, clean_steps=list(steps))


def firmware(node):
    return {entry["component"]: entry for entry in node.api.get(f"{node.path}/firmware")["firmware"]}


def test_bios_settings_are_applied_in_setup_and_the_server_is_left_off(site):
    server, node = managed(site, boot_delay=0.2)
    site.api.put(f"{node.path}/management/boot_device", {"boot_device": "pxe", "persistent": True})
    clean(node, bios(Hyperthreading="Disabled", BootDelay="9", AdminPassword="open-sesame"))
    wanted = {"Hyperthreading": "Disabled", "BootDelay": 9, "QuietBoot": True, "AdminPassword": "open-sesame"}
    assert server.bmc.firmware.settings == wanted
    assert (server.events.count("firmware setup"), server.power) == (1, False)
    assert (server.boot_device, server.boot_persistent) == ("pxe", True)
    shown = site.api.get(f"{node.path}/bios/Hyperthreading")["Hyperthreading"]
    assert (shown["value"], shown["allowable_values"]) == ("Disabled", ["Enabled", "Disabled"])
    assert "open-sesame" not in site.service.log

    clean(node, bios(BootDelay=9))
    assert server.events.count("power on") == 1
    for _ in range(2):
        clean(node, step("bios.factory_reset"))
        assert site.api.get(f"{node.path}/bios/BootDelay")["BootDelay"]["value"] == "5"


def test_a_bmc_that_needs_no_reboot_gets_none(site):
    server, node = managed(site, quirks={Quirk.BIOS_AT_ONCE})
    clean(node, bios(QuietBoot="false"))
    assert (server.bmc.firmware.settings["QuietBoot"], server.events) == (False, [])


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        ({"Turbo": "On"}, "no setting named Turbo"),
        ({"Hyperthreading": "Maybe"}, "one of"),
        ({"BootDelay": 61}, "0 to 60"),
    ],
)
def test_a_setting_that_the_registry_forbids_is_not_sent(site, wanted, message):
    server, node = managed(site)
    assert message in clean(node, bios(**wanted), state="clean failed")["last_error"]
    assert server.bmc.changes == []


def test_a_setting_that_the_boot_does_not_take_fails_the_step(site):
    server, node = managed(site)
    server.bmc.overrides[f"{ROOT}/Registries"] = Reply(404)
    failed = clean(node, bios(Hyperthreading="Maybe"), state="clean failed")
    assert "Hyperthreading has no such value" in failed["last_error"]
    assert not server.power


def test_a_bios_reset_is_not_judged_by_the_progress_of_the_boot_before(site):
    server, node = managed(site, quirks={Quirk.STALE_BOOT_PROGRESS}, boot_delay=0.6, busy_seconds=0.5)
    clean(node, step("bios.factory_reset"))
    assert "firmware setup" in server.events


def test_a_deploy_step_changes_the_bios_under_a_running_agent(site):
    server, node = enrol(site, media=True, fields={"automated_clean": False})
    node.make_active(deploy_steps=[bios(BootDelay=1) | {"priority": 70}])
    eventually(lambda: server.running == "disk")
    assert server.bmc.firmware.settings["BootDelay"] == 1
    assert server.events.count("boot disk") == 1


def test_an_active_node_is_serviced_without_an_agent(site):
    server, node = active(site)
    node.go("service", "active", service_steps=[flash(site, ("bmc", "2.0"))])
    assert server.events == ["flash bmc"]

    node.go("service", "active", service_steps=[flash(site, ("bios", "2.0"), ("nic:1", "3.0")), bios(BootDelay=0)])
    assert server.bmc.firmware.versions == {"bmc": "2.0", "bios": "2.0", "nic:1": "3.0"}
    assert server.events.count("soft off") == server.events.count("power on") == 3
    eventually(lambda: server.running == "disk")
    assert "boot agent" not in server.events
    entry = firmware(node)["bios"]
    assert (entry["initial_version"], entry["current_version"], entry["last_version_flashed"]) == ("1.0", "2.0", "2.0")


def test_nothing_is_flashed_if_any_image_is_unsound(site):
    server, node = managed(site)
    update = flash(site, ("bmc", "4.0"), ("bios", "4.0"))
    update["args"]["settings"][1]["checksum"] = "0" * 64
    assert "Checksum mismatch" in clean(node, update, state="clean failed")["last_error"]
    assert server.bmc.changes == []


def test_a_failed_update_says_why_and_records_those_before_it(site):
    _, node = managed(site)
    update = flash(site, ("bmc", "5.0"))
    update["args"]["settings"].append({"component": "bios", "url": site.origin.url("kernel")})
    assert "The image is not firmware" in clean(node, update, state="clean failed")["last_error"]
    assert [firmware(node)[name]["last_version_flashed"] for name in ("bmc", "bios")] == ["5.0", None]


@pytest.fixture(scope="module")
def hasty_site(tmp_path_factory):
    options = {"conductor": {"service_callback_timeout": 1}, "redfish": {"read_timeout": 2, "apply_timeout": 2}}
    with Site(tmp_path_factory.mktemp("hasty"), **options) as running:
        yield running
    assert "Traceback" not in running.service.log


def test_an_update_outlasts_the_time_out_a_silent_bmc_and_a_restart(hasty_site):
    server, node = active(hasty_site, quirks={Quirk.FORGETS_TASKS})
    gate = server.gate("flash")
    node.send("service", service_steps=[flash(hasty_site, ("bios", "2.0"))])
    eventually(lambda: "flash bios" in server.events)
    node.reaches("service wait")
    server.bmc.silent, until = True, time.monotonic() + 3
    eventually(lambda: time.monotonic() > until)
    hasty_site.service.stop()
    hasty_site.service.start()
    assert node["provision_state"] == "service wait"
    assert server.events == ["flash bios"]
    server.bmc.drop_sessions()
    server.bmc.silent = False
    gate.set()
    assert node.reaches("active")["power_state"] == "power on"
    assert (firmware(node)["bios"]["current_version"], server.events.count("flash bios")) == ("2.0", 1)


def test_an_update_whose_task_and_effect_both_vanish_fails(hasty_site):
    server, node = managed(hasty_site, quirks={Quirk.FORGETS_TASKS})
    failed = clean(node, flash(hasty_site, ("bios", "1.0")), state="clean failed")
    assert "no other version than 1.0" in failed["last_error"]
    assert not server.power


def test_the_installed_version_can_be_flashed_again(site):
    server, node = managed(site)
    clean(node, flash(site, ("bios", "1.0"), ("bmc", "1.0"), ("nic:1", "1.0")))
    assert flashes(server) == ["bios", "bmc", "nic:1"]
    assert {entry["last_version_flashed"] for entry in firmware(node).values()} == {"1.0"}


@pytest.mark.parametrize("quirk", [Quirk.MULTIPART_ONLY, Quirk.PUSH_ONLY])
def test_firmware_is_uploaded_through_a_restart_of_the_bmc(site, quirk):
    server, node = managed(site, quirks={quirk}, bmc_restart_seconds=0.3)
    clean(node, flash(site, ("bmc", "2.0"), ("bios", "2.0")))
    assert (server.bmc.firmware.versions["bios"], flashes(server)) == ("2.0", ["bmc", "bios"])


def test_nothing_is_flashed_if_any_image_cannot_reach_the_bmc(site):
    server, node = managed(site, quirks={Quirk.MULTIPART_ONLY})
    failed = clean(node, flash(site, ("bmc", "2.0"), ("bios", "9" * 2**16, "large")), state="clean failed")
    assert "uploads of up to 65536 bytes" in failed["last_error"]
    assert server.bmc.changes == []


def test_a_second_node_on_a_bmc_waits_for_the_first_ones_update(site):
    server, first = managed(site, quirks={Quirk.PARALLEL_UPDATES, Quirk.NO_TASK_LIST})
    second = site.api.create_node("redfish", driver_info=server.driver_info)
    second.go("manage", "manageable")
    gate = server.gate("flash")
    first.send("clean", clean_steps=[flash(site, ("bmc", "2.0"))])
    eventually(lambda: flashes(server))
    second.send("clean", clean_steps=[flash(site, ("bmc", "3.0"))])
    second.reaches("clean wait")
    gate.set()
    for node in (first, second):
        node.reaches("manageable")
    assert (server.bmc.firmware.most_at_once, server.bmc.firmware.versions["bmc"]) == (1, "3.0")


def test_an_update_waits_for_one_that_somebody_else_has_started(site):
    server, node = managed(site, quirks={Quirk.PARALLEL_UPDATES})
    task, _ = server.bmc.firmware.start_task("Running", "Firmware update")
    node.send("clean", clean_steps=[flash(site, ("bmc", "2.0"))])
    node.reaches("clean wait")
    assert server.bmc.changes == []
    task["TaskState"] = "Completed"
    node.reaches("manageable")
    assert flashes(server) == ["bmc"]


@pytest.mark.parametrize("mishap", [Mishap.ANSWER_LOST, Mishap.DROPPED, Mishap.UNAVAILABLE])
def test_a_change_whose_request_fails_is_carried_out_once(hasty_site, mishap):
    server, node = managed(hasty_site)
    for method, path in (("POST", "SimpleUpdate"), ("PATCH", "Bios/Settings"), ("POST", "Volumes")):
        server.bmc.mishaps.plan(method, path, mishap)
    volume = step("raid.apply_configuration", raid_config={"logical_disks": [{"raid_level": "0", "size_gb": 1}]})
    clean(node, flash(hasty_site, ("bios", "2.0")), bios(BootDelay=1), volume)
    assert (server.bmc.mishaps.happened, server.bmc.mishaps.repeated) == ([mishap] * 3, [])
    assert (flashes(server), server.bmc.firmware.settings["BootDelay"]) == (["bios"], 1)
    assert len(server.bmc.storage.volumes) == 1


def test_a_step_that_the_first_release_began_is_read_whole():
    change = {"before": "1.0", "sent": True, "first_try": 5.0, "task": "/t/1", "state": "Completed", "on_reset": True}
    change |= {"ended": 6.0, "was_off": False, "shutdown_by": 600.0}
    volume = {"collection": "/v", "type": "RAID1", "bytes": None, "drives": ["/d"], "follows": False, "asked": {}}
    plan = {"delete": [{"collection": "/v", "path": "/v/1"}], "create": [volume]}
    task = SimpleNamespace(progress={"active_at": 5.0, "made": 1, "change": change, "plan": plan})
    state = progress.load(task)
    assert (state.made, state.checked, state.plan.create[0].raid_type) == (1, True, "RAID1")
    assert (state.change.accepted, state.change.sent_at, state.change.before) == (True, 5.0, "1.0")
    assert (state.change.task_state, state.change.reboot.shutdown) == ("succeeded", {"shutdown_by": 600.0})
    progress.store(task, state)
    assert progress.load(task) == state


def test_an_idrac_is_restarted_and_its_job_queue_cleared(site):
    server = site.fleet.add(bmc="redfish", make="dell", bmc_restart_seconds=0.3)
    node = site.api.create_node("idrac", driver_info=server.driver_info, boot_interface="idrac-redfish-virtual-media")
    shown = node.go("manage", "manageable")
    kinds = ("bios", "inspect", "management", "power", "raid", "vendor")
    assert {shown[f"{kind}_interface"] for kind in kinds} == {"idrac-redfish"}
    node.go("inspect", "manageable")
    assert site.api.get(f"{node.path}/inventory")["inventory"]["system_vendor"]["serial_number"].startswith("TAG")
    clean(node, step("management.known_good_state"))
    assert (server.events, server.bmc.manager.jobs) == (["restart bmc", "clear jobs"], [])
    server.cdrom = site.origin.url("kernel")
    site.api.post(f"{node.path}/vendor_passthru?method=eject_vmedia", {"boot_device": "cdrom"})
    assert server.cdrom is None


def test_raid_uses_only_a_controller_that_has_the_level(site):
    server, node = managed(site, make="dell", busy_seconds=0)

    def apply(level):
        config = {"logical_disks": [{"raid_level": level, "size_gb": 1}]}
        return step("raid.apply_configuration", raid_config=config, delete_existing=True)

    assert clean(node, apply("0"))["raid_config"]["logical_disks"][0]["controller"] == "RAID"
    assert "can build RAID 6" in clean(node, apply("6"), state="clean failed")["last_error"]
    assert len(server.bmc.storage.volumes) == 1


@pytest.mark.parametrize("quirks", [set(), {Quirk.RAID_ON_RESET}], ids=["at once", "on reset"])
def test_raid_is_built_and_deleted(site, quirks):
    server, node = managed(site, quirks=quirks)
    disks = [{"raid_level": "5", "size_gb": "MAX"}, {"raid_level": "1", "size_gb": 100, "is_root_volume": True}]
    site.api.put(f"{node.path}/states/raid", {"logical_disks": disks})
    built = clean(node, step("raid.create_configuration"))
    volumes = server.bmc.storage.volumes
    assert [(each["RAIDType"], each["CapacityBytes"] // GIB) for each in volumes.values()] == [
        ("RAID1", 100),
        ("RAID5", 6000),
    ]
    assert [disk["physical_disks"][0] for disk in built["raid_config"]["logical_disks"]] == ["Bay0", "Bay2"]
    assert built["properties"]["local_gb"] == 100
    assert (server.events.count("power on"), server.power) == (2 if quirks else 0, False)

    assert clean(node, step("raid.delete_configuration"))["raid_config"] == {}
    assert volumes == {}


def test_a_layout_that_does_not_fit_deletes_nothing(site):
    server, node = managed(site)

    def apply(size):
        config = {"logical_disks": [{"raid_level": "1+0", "size_gb": size}]}
        return step("raid.apply_configuration", raid_config=config, delete_existing=True)

    assert len(clean(node, apply(10), apply(4000))["raid_config"]["logical_disks"]) == 1
    assert "Free drives: Bay0" in clean(node, apply(4001), state="clean failed")["last_error"]
    assert [volume["CapacityBytes"] for volume in server.bmc.storage.volumes.values()] == [4000 * GIB]


LOGICAL_DISK = st.fixed_dictionaries(
    {"raid_level": st.sampled_from(["0", "1", "5"]), "size_gb": st.just("MAX") | st.integers(1, 300)},
    optional={"share_physical_disks": st.booleans(), "disk_type": st.sampled_from(["hdd", "ssd"])},
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(LOGICAL_DISK, min_size=1, max_size=3), st.lists(st.sampled_from([100, 200, 400]), min_size=6, max_size=9)
)
def test_a_layout_never_overfills_a_drive_or_shares_one_unasked(disks, sizes):
    drives = [Drive(str(n), str(n), size * GIB, ("hdd", "ssd")[n % 2], "sas") for n, size in enumerate(sizes)]
    try:
        volumes = place(disks, [Controller("c", "/c", None, drives)])
    except errors.Invalid:
        return
    assert len(volumes) == len(disks)
    for drive, size in zip(drives, sizes, strict=True):
        users = [volume for volume in volumes if drive.path in volume.drives]
        assert len(users) < 2 or all(volume.asked["share_physical_disks"] for volume in users)
        assert all(volume.asked.get("disk_type", drive.disk_type) == drive.disk_type for volume in users)
        shares = [(each.size or 0) / (len(each.drives) - (each.raid_type != "RAID0")) for each in users]
        assert sum(shares) <= size * GIB
