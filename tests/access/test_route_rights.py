"""Every route, asked by every role, by password and by token.

`route_rights.txt` says who must be let in. A route that is not listed there fails these tests.
"""

import base64
import http.client
import itertools
import json
import re
import uuid
from contextlib import closing
from pathlib import Path

import pytest

from ironic_lite.access.policy_rules import list_rules
from ironic_lite.api.routes import ROUTES
from tests.api.support import new_trait, op, unique
from tests.logins import PASSWORD, Logins, by_password
from tests.service import Service, free_port
from tests.steps import step

RANKED = ("reader", "member", "manager", "admin")
ROLES = (*RANKED, "service")
# "owner" and "lessee" are the projects that have the records below, and "other" has nothing.
SCOPES = ("system", "owner", "lessee", "other")
GUARDED = {f"{route.method} {route.path}": route for route in ROUTES if not route.public}
# They would answer 404 to those who are let in, because the test's node has no such thing.
ABSENT = re.compile(r"\{.*\{|/inventory$")
EDIT = [op("add", "/extra/mark", 1)]
STEP = step("log_passthrough", "vendor")


def expected_rights():
    """For each route, the pairs of scope and role that it lets in."""
    rights = {}
    for line in Path(__file__).with_name("route_rights.txt").read_text().splitlines():
        if line and not line.startswith("#"):
            method, path, *cells = line.split()
            rights[f"{method} {path}"] = {
                (scope, role) for scope, cell in zip(SCOPES, cells, strict=True) for role in roles_in(cell)
            }
    return rights


def roles_in(cell):
    least, _, service = cell.partition("+")
    return (*(() if least == "-" else RANKED[RANKED.index(least) :]), *([service] if service else ()))


def make_records(service):
    """One of each thing that a path can name."""
    root, colleague = by_password(service, "root"), by_password(service, "colleague")
    node = root.create_node(owner="owner", lessee="lessee", resource_class="large", name="shared").make_active()
    in_node, owned = {"node_uuid": node.uuid}, {"owner": "owner"}
    bodies = {
        "chassis": ("/chassis", {}),
        "port": ("/ports", in_node | {"address": "52:54:00:00:00:01"}),
        "port_group": ("/portgroups", in_node),
        "volume_connector": ("/volume/connectors", in_node | {"type": "iqn", "connector_id": "one"}),
        "volume_target": ("/volume/targets", in_node | {"volume_type": "iscsi", "volume_id": "one", "boot_index": 0}),
        "allocation": ("/allocations", owned | {"node": node.uuid}),
        "runbook": ("/runbooks", owned | {"name": new_trait(), "steps": [STEP | {"order": 1}]}),
        "deploy_template": ("/deploy_templates", {"name": new_trait(), "steps": [step("deploy", priority=1)]}),
        "baseline": ("/baselines", owned | {"name": "one", "where": "name=none", "bios": {"Turbo": "on"}}),
        "inspection_rule": ("/inspection_rules", {"actions": [{"op": "log", "args": ["seen"]}]}),
        "webhook": ("/webhooks", {"url": f"http://127.0.0.1:{free_port()}", "events": ["none"]}),
    }
    names = {name: root.post(path, body)["uuid"] for name, (path, body) in bodies.items()}
    names |= {
        "node": node.uuid,
        "driver": "fake-hardware",
        "hostname": "test",
        "token": root.post("/tokens", {"name": "root's"})["uuid"],
        "aggregate": root.post("/os-aggregates", {"aggregate": {"name": "one"}})["aggregate"]["uuid"],
        "rollout": colleague.post("/rollouts", {"where": "name=shared", "steps": [STEP]})["uuid"],
    }
    # Being let in to create a record a second time ends in 409.
    creates = {path: body | {"uuid": names[name]} for name, (path, body) in bodies.items()}
    creates["/nodes"] = {"driver": "fake-hardware", "name": "shared"}
    creates["/webhooks"] = bodies["webhook"][1]
    creates["/allocations"] = {"resource_class": "none"}
    for path in ("/runbooks", "/baselines"):
        del creates[path]["owner"]
    return names, creates


class Caller:
    """Lighter than `Api`, since there are thousands of requests."""

    def __init__(self, service, names, creates):
        self._connection = http.client.HTTPConnection("127.0.0.1", service.options["api"]["port"], timeout=90)
        self._names, self._creates = names, creates

    def close(self):
        self._connection.close()

    def status(self, route, login):
        """A route's own rule is asked before If-Match is, so a stale tag keeps a request from changing anything.

        Where the handler asks policy, the request must be a real one.
        """
        path = re.sub(r"\{(\w+)\}", lambda found: self._names.get(found[1], str(uuid.uuid4())), route.path)
        headers = login | {"X-OpenStack-Ironic-API-Version": "1.115"}
        body = None
        if route.rule and (ABSENT.search(route.path) or not (route.method == "GET" or route.rule == "node:get")):
            headers["If-Match"] = '"stale"'
        elif route.method == "POST":
            body = self._creates[route.path]
        elif route.method == "PATCH":
            has_extra = not route.path.startswith(("/webhooks", "/inspection_rules"))
            body = EDIT if has_extra else []
        elif route.path == "/nodes/validate":
            path += "?node=shared"
        self._connection.request(route.method, f"/v1{path}", None if body is None else json.dumps(body), headers)
        reply = self._connection.getresponse()
        reply.read()
        return reply.status


def password_of(user):
    return {"Authorization": f"Basic {base64.b64encode(f'{user}:{PASSWORD}'.encode()).decode()}"}


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    directory = tmp_path_factory.mktemp("rights")
    logins = Logins(directory)
    logins.set("roleless", None)
    logins.set("colleague", "member", "owner")
    for scope, role in itertools.product(SCOPES, ROLES):
        logins.set(f"{scope}-{role}", role, None if scope == "system" else scope)
    with Service(directory, DEFAULT=logins.options | {"debug": False}, audit={"enabled": False}) as service:
        yield service
    assert "Traceback" not in service.log


@pytest.fixture(scope="module")
def caller(secured):
    with closing(Caller(secured, *make_records(secured))) as made:
        yield made


def token_of(service, scope, role):
    """The strongest user of the scope makes it, so that only the token's own role holds it back."""
    maker = by_password(service, f"{scope}-{'service' if role == 'service' else 'admin'}")
    return {"X-Auth-Token": maker.post("/tokens", {"name": unique(), "role": role})["token"]}


def test_every_route_is_listed_and_names_a_rule_that_exists():
    assert GUARDED.keys() ^ expected_rights().keys() == set(), "route_rights.txt must have a line for each route"
    known = {rule.name for rule in list_rules()}
    assert {route.rule for route in ROUTES if route.rule and f"baremetal:{route.rule}" not in known} == set()


def test_no_reader_may_change_anything_but_a_token():
    for_readers = {name for name, rights in expected_rights().items() if any(role == "reader" for _, role in rights)}
    not_reads = {name for name in for_readers if not name.startswith("GET ")}
    assert not_reads == {"POST /tokens", "POST /nodes/{node}/steps/preview"}


@pytest.mark.parametrize(("login", "scopes"), [("password", SCOPES), ("token", ("system", "owner"))])
def test_each_route_lets_in_the_listed_roles_and_no_others(secured, caller, login, scopes):
    wrong, expected = {}, expected_rights()
    for scope, role in itertools.product(scopes, ROLES):
        headers = password_of(f"{scope}-{role}") if login == "password" else token_of(secured, scope, role)
        for name, route in GUARDED.items():
            status = caller.status(route, headers)
            # A node that a create's body names, and that the caller cannot see, is bad input.
            is_let_in = status not in (403, 404) and (route.method, route.rule, status) != ("POST", None, 400)
            if is_let_in != ((scope, role) in expected.get(name, ())) or status == 401 or status >= 500:
                wrong.setdefault(name, []).append(f"{scope} {role}: {status}")
    assert not wrong, "\n".join(f"{name}: {found}" for name, found in wrong.items())


@pytest.mark.parametrize(
    ("login", "status"),
    [({}, 401), (password_of("unknown"), 401), ({"X-Auth-Token": "ilt_made-up"}, 401), (password_of("roleless"), 403)],
    ids=["nobody", "unknown user", "unknown token", "user without a role"],
)
def test_no_route_lets_in_a_caller_without_a_role(caller, login, status):
    assert {name for name, route in GUARDED.items() if caller.status(route, login) != status} == set()
