import pytest

from tests.steps import hardware_events, step

ON_CHILDREN = {"execute_on_child_nodes": True}


@pytest.fixture
def family(site):
    parent = site.api.create_node().make_active()
    return parent, [site.enrol(fields={"parent_node": parent.uuid}) for _ in range(2)]


def test_a_step_runs_on_the_children_in_place_of_the_parent(family):
    parent, children = family
    only_second = {"limit_child_node_execution": [children[1][1].uuid]}
    steps = [step("power_on", "power") | ON_CHILDREN, step("power_off", "power") | ON_CHILDREN | only_second]
    assert parent.go("service", "active", service_steps=steps)["power_state"] == "power on"
    assert [server.power for server, _ in children] == [True, False]
    assert [node["power_state"] for _, node in children] == ["power on", "power off"]


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        (step("burnin_cpu"), "out-of-band"),
        (step("hold"), "out-of-band"),
        (step("power_on", "power", gently=True), "gently"),
        (step("power_on", "power") | {"limit_child_node_execution": ["nobody"]}, "nobody"),
    ],
)
def test_what_a_child_cannot_run_is_refused(family, wrong, named):
    parent, children = family
    assert named in parent.refuses(400, "service", service_steps=[wrong | ON_CHILDREN])
    assert not any(hardware_events(server) for server, _ in children)


def test_a_childs_failure_names_it(family):
    parent, children = family
    children[1][0].options.password = "changed-at-the-rack"
    failed = parent.go("service", "service failed", service_steps=[step("power_on", "power") | ON_CHILDREN])
    assert children[1][1].uuid in failed["last_error"]
    assert children[1][1]["reservation"] is None
