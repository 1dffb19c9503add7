"""Roles from a file, the commands that edit users, and tokens for programs."""

import json

import pytest

from tests.api.support import unique
from tests.logins import Logins, by_password, by_token, run, with_new_token
from tests.service import Service, eventually

# Where a project's member passes each rule.
ASKED_RULES = {
    "node:list": ["always"],
    "node:set_power_state": ["as_owner", "as_lessee"],
    "node:set_provision_state": ["as_owner"],
    "node:delete": [],
}


@pytest.fixture
def root(secured):
    return by_password(secured, "root")


@pytest.fixture
def user(secured, logins):
    """user("member", "lab") is the name and the client of a new user."""

    def add(role, project=None):
        name = logins.set(unique(), role, project)
        return name, by_password(secured, name)

    return add


def rights(api):
    shown = api.get("/whoami")
    return shown["role"], shown["project"]


def test_callers_learn_who_they_are(user, api):
    name, member = user("member", "lab")
    shown = member.get("/whoami")
    may = shown.pop("may")
    assert shown == {
        "login": "password",
        "user": name,
        "user_name": name,
        "role": "member",
        "roles": ["member", "reader"],
        "scope": "project",
        "project": "lab",
        "token_uuid": None,
    }
    where = {rule: [key for key, rules in may.items() if rule in rules] for rule in ASKED_RULES}
    assert where == ASKED_RULES
    anyone = api.get("/whoami")
    assert (anyone["login"], anyone["role"]) == ("none", "admin") and set(ASKED_RULES) < set(anyone["may"]["always"])


def test_a_project_sees_and_changes_only_its_own_nodes(root, user):
    project = unique()
    own, other = root.create_node(owner=project), root.create_node()
    name, member = user("member", project)
    assert [node["uuid"] for node in member.get("/nodes")["nodes"]] == [own.uuid]
    member.refused(404, "PUT", f"{other.path}/maintenance", {})
    member.refused(403, "DELETE", own.path)
    member.put(f"{own.path}/states/provision", {"target": "manage"})
    own.reaches("manageable")
    assert name in {entry["user"] for entry in root.get(f"{own.path}/history", detail=True)["history"]}


def test_a_user_who_is_not_in_the_roles_file_gets_nothing_until_added(user, logins):
    name, api = user(None)
    for path in ("/nodes", "/whoami", "/drivers"):
        api.refused(403, "GET", path)
    logins.set(name, "reader")
    api.get("/drivers")
    api.refused(403, "POST", "/chassis", {})


@pytest.mark.parametrize("broken", ["root: {role: admin", "root: {role: admin, projet: lab}", None])
def test_a_broken_edit_keeps_the_last_good_roles_and_says_so(secured, logins, root, user, broken):
    _, reader = user("reader")
    assert rights(reader) == ("reader", None)
    complaints = secured.log.count("ERROR")
    logins.roles_file.write_text(broken) if broken else logins.roles_file.unlink()
    try:
        assert rights(reader) == ("reader", None)
        assert str(logins.roles_file) in root.get("/whoami")["roles_file_error"]
        assert secured.log.count("ERROR") == complaints + 1
    finally:
        logins.write()
    assert root.get("/whoami")["roles_file_error"] is None


def test_a_broken_roles_file_stops_the_start(tmp_path):
    logins = Logins(tmp_path)
    logins.roles_file.write_text("root: {role: admin}\nci: {role: boss}\n")
    service = Service(tmp_path, DEFAULT=logins.options)
    assert service.run_to_end() == 1
    assert "line 2" in service.log and "Traceback" not in service.log


def test_the_commands_edit_the_users_of_a_running_service(secured, logins, root):
    def command(*arguments, stdin=""):
        return run(
            "ironic-lite", "user", *arguments, f"--config-file={secured.directory}/ironic-lite.conf", stdin=stdin
        )

    try:
        assert command("add", "zoë", "--role", "member", "--project", "lab", stdin="first\r\n").returncode == 0
        zoe = by_password(secured, "zoë".encode(), "first")
        assert rights(zoe) == ("member", "lab")
        token = zoe.post("/tokens", {"name": "hers"})
        assert command("add", "zoë", "--role", "admin", stdin="other\n").returncode == 1
        assert command("set", "zoë", "--role", "reader", "--password", stdin="second\n").returncode == 0
        zoe.refused(401, "GET", "/whoami")
        zoe = by_password(secured, "zoë".encode(), "second")
        assert rights(zoe) == ("reader", "lab")
        assert ["zoë", "reader", "project", "lab"] in [line.split() for line in command("list").stdout.splitlines()]
        assert command("remove", "zoë").returncode == 0
        zoe.refused(401, "GET", "/whoami")
        root.refused(404, "GET", f"/tokens/{token['uuid']}")
    finally:
        logins.write()


def test_the_stock_cli_logs_in_with_a_token_until_it_is_deleted(secured, root):
    node, made = root.create_node(), root.post("/tokens", {"name": "ci", "role": "reader", "expires_in": 3600})
    login = {"OS_AUTH_TYPE": "admin_token", "OS_ENDPOINT": secured.url, "OS_TOKEN": made["token"]}
    listed = run("openstack", "baremetal", "node", "list", "-f", "value", HOME=str(secured.directory), **login)
    assert node.uuid in listed.stdout, listed.stderr
    api = by_token(secured, made["token"])
    api.refused(403, "DELETE", node.path)
    root.delete(f"/tokens/{made['uuid']}")
    api.refused(401, "GET", "/nodes")


def test_a_token_is_shown_once_and_stored_nowhere(secured, root):
    made = root.post("/tokens", {"name": "once"})
    by_token(secured, made["token"]).post("/chassis", {})
    replies = [root.get(path) for path in ("/tokens", f"/tokens/{made['uuid']}", "/audit?sort_dir=desc")]
    assert all(made["uuid"] in json.dumps(reply) and made["token"] not in json.dumps(reply) for reply in replies)
    for path in (*secured.state_path.glob("*.db*"), secured.directory / "log"):
        assert made["token"].encode() not in path.read_bytes()


def test_a_token_expires(secured, root):
    api = with_new_token(secured, root, expires_in=1)
    eventually(lambda: api.request("GET", "/nodes").status_code == 401)


@pytest.mark.parametrize("body", [{}, {"name": "x", "role": "boss"}, {"name": "x", "expires_in": 0}])
def test_a_bad_token_request_is_refused(root, body):
    root.refused(400, "POST", "/tokens", body)


def test_a_token_is_never_stronger_than_its_maker_is_now(secured, logins, user):
    name, maker = user("member")
    for role in ("admin", "manager", "service"):
        maker.refused(403, "POST", "/tokens", {"name": "up", "role": role})
    token = with_new_token(secured, maker, role="member")
    token.refused(403, "POST", "/tokens", {"name": "child", "role": "reader"})
    logins.set(name, "admin")
    assert rights(token) == ("member", None)
    logins.set(name, "reader")
    assert rights(token) == ("reader", None)
    for assignment in (("member", "lab"), (None,)):
        logins.set(name, *assignment)
        token.refused(403, "GET", "/nodes")
    logins.remove(name)
    token.refused(401, "GET", "/nodes")


def test_users_reach_only_their_own_tokens_and_a_token_only_itself(secured, root, user):
    (name, ada), (_, bob) = user("admin", "lab"), user("admin", "lab")
    strong, weak = (ada.post("/tokens", {"name": role, "role": role}) for role in ("admin", "reader"))
    program = by_token(secured, weak["token"])

    def seen(api, **query):
        return {token["uuid"] for token in api.get("/tokens", **query)["tokens"]}

    assert seen(ada) == seen(root, user=name) == {strong["uuid"], weak["uuid"]}
    assert (seen(bob), seen(program)) == (set(), {weak["uuid"]})
    for api in (bob, program):
        api.refused(404, "DELETE", f"/tokens/{strong['uuid']}")
    program.delete(f"/tokens/{weak['uuid']}")
    root.delete(f"/tokens/{strong['uuid']}")
    assert seen(ada) == set()


def test_without_a_roles_file_users_are_administrators_and_tokens_still_have_roles(tmp_path):
    options = Logins(tmp_path).options | {"http_basic_roles_file": None}
    with Service(tmp_path, DEFAULT=options) as service:
        root = by_password(service, "root")
        node, reader = root.create_node(), with_new_token(service, root, role="reader")
        reader.get(node.path)
        reader.refused(403, "DELETE", node.path)
        root.delete(node.path)


def test_without_a_login_there_are_no_tokens(api):
    api.refused(400, "POST", "/tokens", {"name": "useless"})
