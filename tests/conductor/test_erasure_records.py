"""A node's runs say which disks were erased, how and when."""

from datetime import datetime


def erase_steps(node):
    run = node.api.get(f"{node.path}/runs", flow="clean")["runs"][-1]
    return {step["step"]: step for step in run["steps"]}


def outcomes(step):
    return {disk["serial"]: disk["outcome"] for disk in step["erasure"]["disks"]}


def test_a_cleaning_names_each_disk_by_its_serial_number(site):
    server, node = site.enrol()
    steps = erase_steps(node.make_available())
    serials = [disk.serial for disk in server.disks]
    whole = steps["erase_devices"]
    assert outcomes(whole) == dict.fromkeys(serials, "reported done")
    assert [disk["size"] for disk in whole["erasure"]["disks"]] == [disk.size for disk in server.disks]
    assert (whole["erasure"]["extent"], whole["erasure"]["lists_all_disks"]) == ("whole disk", True)
    assert len(whole["erasure"]["allowed_methods"]) == 3
    assert datetime.fromisoformat(whole["started_at"]) <= datetime.fromisoformat(whole["finished_at"])
    assert outcomes(steps["erase_devices_metadata"]) == dict.fromkeys(serials, "not itemized")


def test_a_disk_that_was_skipped_is_not_called_erased(site):
    server, node = site.enrol()
    first, second = (disk.serial for disk in server.disks)
    node.patch(properties={"skip_block_devices": [{"serial": second}]})
    assert outcomes(erase_steps(node.make_available())["erase_devices"]) == {first: "reported done", second: "left out"}


def test_a_step_that_failed_has_no_record(site):
    _, node = site.enrol(failing_steps={"erase_devices"})
    node.go("manage", "manageable")
    node.go("provide", "clean failed")
    steps = erase_steps(node)
    assert (steps["erase_devices"]["status"], steps["erase_devices"]["erasure"]) == ("failed", None)
    assert steps["erase_devices_metadata"]["erasure"]["extent"] == "metadata"


def test_the_record_says_when_the_serial_numbers_are_not_known(site):
    server, node = site.enrol(failing_steps={"get_hardware_info"})
    erasure = erase_steps(node.make_available())["erase_devices"]["erasure"]
    assert [(disk["name"], disk["serial"]) for disk in erasure["disks"]] == [(disk.name, None) for disk in server.disks]
    assert erasure["lists_all_disks"] is False
