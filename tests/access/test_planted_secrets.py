"""A secret is planted wherever a user can give one, and is then looked for wherever it could end up."""

import base64
import json
import re
import secrets
import sqlite3
from contextlib import closing
from urllib.parse import urlsplit

from cryptography.fernet import Fernet

from tests.api.support import new_trait, op
from tests.logins import PASSWORD, Logins, by_password, by_token
from tests.maintenance import database_bytes, key_file, run
from tests.receiver import Receiver
from tests.service import eventually
from tests.site import Site
from tests.steps import step


class Planted(dict):
    """planted["what it is"] is a secret that tells nothing by its look, and that fits an IPMI password."""

    def __missing__(self, name):
        return self.setdefault(name, f"x{secrets.token_hex(8)}")

    def signed(self, url, name):
        """The URL with a login and a signature."""
        return f"{url.replace('://', f'://me:{self[name]}@')}?temp_url_sig={self[f'signature of {name}']}"

    def found_in(self, content):
        return {name for name, secret in self.items() if secret.encode() in content}


def bios_step(secret, **more):
    return step("apply_configuration", "bios", settings=[{"name": "AdminPassword", "value": secret}]) | more


def deploy_a_server(site, planted):
    image = site.image | {"image_pull_secret": planted["pull secret"]}
    image["image_source"] = planted.signed(image["image_source"], "image")
    server, node = site.enrol(password=planted["BMC password"], fields={"instance_info": image})
    node.make_active(configdrive={"user_data": planted["config drive"]})
    node.go("service", "active", service_steps=[step("rotate_password", "management")], disable_ramdisk=True)
    planted["rotated BMC password"] = server.options.password


def fail_at_work(site, planted):
    """Errors like to quote what they were given."""
    api = site.api
    server, node = site.enrol(bmc="redfish", fields={"driver": "redfish"})
    node.patch(**{"driver_info/redfish_password": planted["wrong BMC password"]})
    assert node.go("manage", "enroll")["last_error"]
    node.patch(driver_info=server.driver_info)
    node.patch(**{"instance_info/image_source": planted.signed(site.origin.url("absent"), "absent image")})
    assert node.make_available().go("active", "deploy failed")["last_error"]
    api.refused(400, "PATCH", node.path, [op("add", "/driver_info/no/such", {"password": planted["refused patch"]})])
    by_password(site.service, "root", planted["mistyped password"]).refused(401, "GET", "/nodes")
    by_token(site.service, f"ilt_{planted['mistyped token']}").refused(401, "GET", "/nodes")


def store_definitions(site, planted):
    api = site.api
    node = api.create_node()
    volume = {"node_uuid": node.uuid, "volume_type": "iscsi", "volume_id": "one", "boot_index": 0}
    api.post("/volume/targets", volume | {"properties": {"auth_password": planted["volume"]}})
    api.post("/runbooks", {"name": new_trait(), "steps": [bios_step(planted["runbook"], order=1)]})
    api.post("/deploy_templates", {"name": new_trait(), "steps": [bios_step(planted["template"], priority=1)]})
    first, edited = (
        [{"op": "set-attribute", "args": ["/driver_info/ipmi_password", planted[name]]}]
        for name in ("inspection rule", "edited inspection rule")
    )
    rule = api.post("/inspection_rules", {"sensitive": True, "actions": first})
    api.patch(f"/inspection_rules/{rule['uuid']}", actions=edited)
    firmware = {"component": "bios", "version": "2", "url": planted.signed(site.origin.url("bios"), "firmware")}
    api.post("/baselines", {"name": "gold", "where": f"uuid={node.uuid}", "firmware": [firmware]})
    media = {"device_type": "cdrom", "image_url": planted.signed(site.origin.url("kernel"), "virtual media")}
    api.post(f"{node.path}/vmedia", media)
    cache = {"id": planted.signed(site.image["image_source"], "cached image"), "checksum": site.image["image_checksum"]}
    api.post("/os-aggregates/all/images", {"cache": [cache]})
    node.make_active().go("rescue", "rescue", rescue_password=planted["rescue password"])


def roll_out(site, planted, hooks):
    api = site.api
    api.create_node(name="serviced").make_active()
    api.create_node(name="deployed").make_available()
    deploy = {
        "image": planted.signed(site.image["image_source"], "rollout's image"),
        "checksum": site.image["image_checksum"],
        "user_data": planted["rollout's user data"],
        "nodes": {"deployed": {"user_data": planted["one node's user data"]}},
    }
    urls = {name: f"{hooks.url}/{planted[name]}" for name in ("before_url", "after_url")}
    for body in (
        {"where": "name=serviced", "steps": [bios_step(planted["rollout's step"])], **urls},
        {"where": "name=deployed", "deploy": deploy},
    ):
        path = f"/rollouts/{api.post('/rollouts', body)['uuid']}"
        eventually(lambda path=path: api.get(path)["state"] != "running")
        assert api.get(path)["counts"]["succeeded"] == 1, api.get(f"{path}/nodes")
    api.post("/rollouts", {"baseline": "gold"})


def decrypted(database, key):
    with closing(sqlite3.connect(database)) as connection:
        tokens = re.findall(r"fernet\t\w+\t([\w=-]+)", "\n".join(connection.iterdump()))
    return b"".join(map(Fernet(key).decrypt, tokens))


def test_planted_secrets_appear_nowhere(tmp_path):
    planted, keys, backup = Planted(), key_file(tmp_path / "keys"), tmp_path / "backup.db"
    with Receiver() as webhook, Receiver() as hooks:
        options = {
            "DEFAULT": Logins(tmp_path).options | {"secret_key_file": keys},
            "rollouts": {"allowed_hook_origins": f"http://{urlsplit(hooks.url).netloc}"},
        }
        with Site(tmp_path, **options) as site:
            service, api = site.service, site.api
            planted["token"] = by_password(service, "root").post("/tokens", {"name": "all"})["token"]
            api.session.headers["X-Auth-Token"] = planted["token"]
            webhook.subscribe(api, "*", url=f"{webhook.url}/{planted['path of the webhook']}")
            planted["webhook secret"] = webhook.secret.removeprefix("whsec_")
            planted["key"], planted["password"] = keys.read_text().strip(), PASSWORD
            planted["login header"] = base64.b64encode(f"root:{PASSWORD}".encode()).decode()
            deploy_a_server(site, planted)
            fail_at_work(site, planted)
            store_definitions(site, planted)
            roll_out(site, planted, hooks)
            api.create_node(name="last")
            webhook.awaits("last")
            run(service, "backup", backup)
            trail = api.get("/audit")["records"]
            places = {
                "database": database_bytes(service),
                "backup": backup.read_bytes(),
                "log": service.log.encode(),
                "audit trail": json.dumps(trail).encode(),
                "webhook": b"".join(delivery.body for delivery in webhook.deliveries),
                "rollout's hooks": b"".join(delivery.body for delivery in hooks.deliveries),
            }
    assert {place: planted.found_in(content) for place, content in places.items()} == {key: set() for key in places}

    # The search had something to find: each place is filled, and the key brings the stored secrets back.
    assert all(places.values()) and "Traceback" not in service.log
    assert {"/v1/rollouts", "/v1/baselines", "/v1/webhooks"} <= {record["path"] for record in trail}
    stored = planted.found_in(decrypted(backup, planted["key"]))
    assert stored >= {"rotated BMC password", "pull secret", "webhook secret", "firmware", "before_url", "runbook"}
    assert stored >= {"rollout's step", "rollout's image", "rollout's user data", "edited inspection rule"}
    assert not stored & {"token", "password", "mistyped password", "mistyped token"}
