"""With automatic_lessee_source = request, the project of whoever asks for a deployment leases the node."""

import pytest

from tests.logins import Logins, by_password
from tests.service import Service, eventually


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    logins = Logins(tmp_path_factory.mktemp("logins"))
    logins.set("ann", "admin", "red")
    options = {"automatic_lessee_source": "request"}
    with Service(tmp_path_factory.mktemp("lessee"), DEFAULT=logins.options, conductor=options) as running:
        yield running


def go(api, node, target, state):
    path = f"/nodes/{node['uuid']}"
    api.put(f"{path}/states/provision", {"target": target})
    eventually(lambda: api.get(path)["provision_state"] == state)
    return api.get(path)


@pytest.mark.parametrize(
    ("user", "before", "while_deployed"),
    [("ann", None, "red"), ("ann", "green", "green"), ("root", None, None)],
    ids=["a project asks", "the node is leased already", "no project asks"],
)
def test_the_callers_project_leases_the_node_while_it_is_deployed(secured, user, before, while_deployed):
    root = by_password(secured, "root")
    node = root.create_node(owner="red", lessee=before, instance_info={"project_id": "blue"})
    go(root, node, "manage", "manageable")
    go(root, node, "provide", "available")
    assert go(by_password(secured, user), node, "active", "active")["lessee"] == while_deployed
    assert go(root, node, "deleted", "available")["lessee"] == before
