"""The conductor and a user write to one node at once, and each changes only what it means to."""

from tests.service import Service
from tests.steps import step


def test_an_edit_made_while_a_step_holds_the_node_survives_the_step(tmp_path):
    with Service(tmp_path, fake={"raid_delay": 2}) as service:
        node = service.api.create_node().make_active()
        node.send("service", service_steps=[step("delete_configuration", "raid")])
        node.until(lambda found: found["service_step"])
        node.patch(extra={"rack": 4}, description="moved", properties={"cpus": 8}, maintenance=True)
        done = node.reaches("active")
        assert (done["extra"], done["description"], done["properties"]) == ({"rack": 4}, "moved", {"cpus": 8})
        assert done["maintenance"]


def test_inspection_keeps_properties_that_were_set_meanwhile(site):
    server, node = site.enrol(boot_delay=1)
    node.go("manage", "manageable")
    node.send("inspect")
    node.patch(properties={"capabilities": "gpu:true"})
    found = node.reaches("manageable")["properties"]
    assert (found["capabilities"], found["local_gb"]) == ("gpu:true", 7)
    assert not server.power
