"""The guards of doc/security.md that no other test shows refusing."""

import ast
import json
from pathlib import Path

import pytest

import ironic_lite
from ironic_lite import errors, rules
from ironic_lite.api.routes import ROUTES
from tests.api import test_agent_endpoints
from tests.api.support import op, unique
from tests.api.test_agent_endpoints import heartbeat
from tests.drivers.test_redfish import enrol as enrol_redfish
from tests.service import Service, fault

agents, booted = test_agent_endpoints.agents, test_agent_endpoints.booted
SOURCE = Path(ironic_lite.__file__).parent
HOSTILE = "x'); DROP TABLE nodes; -- %s :name {{7*7}} $(true)"


def test_only_the_listed_routes_need_no_login():
    routes = ROUTES
    for_agents = {"/", "/v1", "/lookup", "/heartbeat", "/heartbeat/{node}", "/continue_inspection"}
    assert {route.path for route in routes if route.public} == for_agents | {"/healthcheck", "/ui", "/ui/{name}"}


def test_the_api_stays_on_loopback_until_logins_are_chosen(tmp_path):
    # An address for documentation, which no machine has.
    service = Service(tmp_path, api={"host_ip": "192.0.2.1"})
    assert service.run_to_end() == 1
    assert "auth_strategy" in service.log


def test_in_debug_mode_a_crash_shows_a_request_id_and_nothing_else(tmp_path):
    users = tmp_path / "users"
    users.write_text(f"one:$2b$04${'.' * 53}\n")
    options = {"debug": True, "auth_strategy": "http_basic", "http_basic_auth_user_file": users}
    with Service(tmp_path, DEFAULT=options) as service:
        users.unlink()
        response = service.api.request("GET", "/nodes", auth=("one", "x"), headers={"Accept": "text/html"})
    request_id = response.headers["X-OpenStack-Request-Id"]
    assert response.status_code == 500 and "Traceback" in service.log
    assert fault(response) == f"An internal error. The service's log has it under {request_id}."
    assert json.loads(response.json()["error_message"])["debuginfo"] is None


def test_only_the_services_user_can_read_its_state(service):
    for path in (service.state_path, *service.state_path.glob("*.db*")):
        assert path.stat().st_mode & 0o077 == 0, path
    assert (service.state_path / "ironic-lite.db").exists()


def test_the_source_has_no_shell_template_engine_debugger_or_mdns():
    banned = {"jinja2", "mako", "pdb", "zeroconf", "eval", "exec", "os.system", "os.popen", "subprocess.getoutput"}
    starts_programs = set()
    for path in SOURCE.rglob("*.py"):
        for part in ast.walk(ast.parse(path.read_text())):
            if isinstance(part, ast.Import | ast.ImportFrom):
                names = {name.partition(".")[0] for name in [getattr(part, "module", None) or part.names[0].name]}
                # The one template is a file that the configuration names, and a user's text is only a value in it.
                assert names & banned <= ({"jinja2"} if path.name == "ipxe_template.py" else set()), path
                starts_programs |= {path} if "subprocess" in names else set()
            elif isinstance(part, ast.Call):
                assert ast.unparse(part.func) not in banned, path
                # argcomplete's `shell` only names the language of the script that it returns.
                if ast.unparse(part.func) != "argcomplete.shellcode":
                    assert "shell" not in [keyword.arg for keyword in part.keywords], path
    # Neither is given an image or a config drive, so nothing of a tenant's is mounted, unpacked or run here.
    in_the_service = {"drivers/ipmi/ipmitool.py", "drivers/boot/dnsmasq.py"}
    in_the_operators_commands = {"cli/demo_drift.py", "cli/init/command.py", "ramdisk/build.py"}
    assert {str(path.relative_to(SOURCE)) for path in starts_programs} == in_the_service | in_the_operators_commands


def test_what_an_agent_reports_stays_data(site, agents):
    server, node = site.enrol(calls_home=False, fields={"inspect_interface": "agent"})
    node.go("manage", "manageable")
    node.go("inspect", "inspect wait")
    inventory = {
        "interfaces": [{"name": HOSTILE, "mac_address": server.mac}, {"name": "b", "mac_address": HOSTILE}],
        "bmc_address": HOSTILE,
        "hostname": HOSTILE,
        "system_vendor": {"manufacturer": HOSTILE},
    }
    agents.at("1.84").post("/continue_inspection", {"inventory": inventory})
    node.reaches("manageable")
    assert site.api.get(f"{node.path}/inventory")["inventory"]["hostname"] == HOSTILE
    assert [port["address"] for port in site.api.get(f"{node.path}/ports")["ports"]] == [server.mac]


def test_a_stranger_cannot_tell_which_nodes_exist(site, agents, booted):
    name = unique()
    idle = site.api.create_node(name=name)
    named = (name, idle.uuid, booted[1].uuid, unique(), idle.uuid[::-1].replace("-", ""))
    assert len({agents.refused(400, "POST", f"/heartbeat/{node}", heartbeat("x" * 43)) for node in named}) == 1
    assert len({agents.refused(404, "GET", f"/lookup?node_uuid={node}") for node in (idle.uuid, named[-1])}) == 1


def test_the_provisioning_listener_caps_bodies_before_parsing(agents):
    assert "deep" in agents.refused(400, "POST", "/heartbeat/any", data=b"[" * 100_000)
    agents.refused(413, "POST", "/heartbeat/any", data=b" " * (2**20 + 1))


def test_no_passthru_takes_a_bmc_path(site):
    server, node = enrol_redfish(site)
    for path in ("../../Systems/1", "/redfish/v1/Systems/1"):
        site.api.refused(404, "GET", f"{node.path}/vendor_passthru", params={"method": "get_subscription", "id": path})
        site.api.refused(404, "DELETE", f"{node.path}/vendor_passthru?method=delete_subscription", {"id": path})
    assert server.bmc.changes == []


def test_a_raw_command_is_no_step(site):
    _, node = site.enrol()
    node.go("manage", "manageable")
    raw = {"interface": "vendor", "step": "send_raw", "args": {"raw_bytes": "0x06 0x01"}}
    assert "send_raw" in node.refuses(400, "clean", clean_steps=[raw], disable_ramdisk=True)


def test_a_secret_is_in_no_reply_to_a_patch_nor_in_the_log(service, api):
    node, secret = api.create_node(), unique("secret")
    good = [op("add", "/driver_info/ipmi_password", secret), op("add", "/instance_info/configdrive", secret)]
    replies = [
        api.request("PATCH", node.path, patch) for patch in (good, [*good, op("remove", "/driver_info/no/such")])
    ]
    assert [reply.status_code for reply in replies] == [200, 400]
    assert secret not in replies[0].text + replies[1].text + service.log


def test_a_regular_expression_cannot_hold_a_conductor():
    def matches(regex):
        return {"op": "matches", "args": ["{inventory[hostname]}", regex]}

    rule = {"uuid": "one", "sensitive": False, "conditions": [matches("(a|aa)+")], "actions": []}
    with pytest.raises(errors.Invalid, match="takes more than"):
        rules.run(rule, rules.Subject({}, [], {"hostname": "a" * 200 + "!"}, {}))
    with pytest.raises(errors.Invalid, match="repeats"):
        rules.check([matches("((a{1000}){1000}){1000}")], [])
