"""What the agent in a ramdisk calls. It has no login, and all that it sends is untrusted."""

import hmac
import math
import ssl
import time
from typing import Any
from urllib.parse import urlsplit

from ironic_lite import clock, db, errors, identifiers, redaction, states
from ironic_lite.api import bodies, values
from ironic_lite.api.request import Request
from ironic_lite.api.routing import Param, Route
from ironic_lite.conf import CONF
from ironic_lite.db import attachments
from ironic_lite.db.tables.nodes import nodes
from ironic_lite.objects import Node, boot_progress, mac_matching
from ironic_lite.objects.ramdisk_state import AgentSession
from ironic_lite.rpc import client, ring

INSPECTION_LIMIT = 16 * bodies.MIB
_MOST_ADDRESSES = 512
_MOST_DISKS = 16384
_WITHOUT_INSTANCE = (
    *(states.ENROLL, states.VERIFYING, states.MANAGEABLE, states.AVAILABLE),
    *(states.INSPECT_FAILED, states.CLEAN_FAILED, states.DEPLOY_FAILED),
)
# All that a stranger on the provisioning network may learn of a node: what the agent needs to choose disks.
_SHOWN = {
    "properties": ("root_device", "skip_block_devices", "capabilities", "cpu_arch", "local_gb"),
    "instance_info": ("root_device", "capabilities"),
}


def _match(addresses: list[Any]) -> mac_matching.Match:
    return mac_matching.match(set(filter(None, map(identifiers.mac_or_none, addresses[:_MOST_ADDRESSES]))))


def _expects_agent(node: Node) -> bool:
    is_booting = node.provision_state in states.WITH_AGENT or bool(node.ramdisk.booted_by)
    return not CONF.api.restrict_lookup or is_booting or _is_booted_by_hand(node)


def _is_booted_by_hand(node: Node) -> bool:
    return node.power_interface == "agent" and node.provision_state in _WITHOUT_INSTANCE


def _has_left(node: Node) -> bool:
    """Nobody sees a reboot by hand, so the token passes to a new agent once the last one has long been silent."""
    agent, timeout = node.agent, CONF.api.ramdisk_heartbeat_timeout
    if not _is_booted_by_hand(node) or agent.is_alive(timeout):
        return False
    return bool(agent.url) or time.time() > (agent.denied_at or math.inf) + timeout


def lookup(request: Request) -> dict[str, Any]:
    if not request.query.get("node_uuid") and not request.query.get("addresses"):
        raise errors.Invalid('A lookup needs "addresses" or "node_uuid".')
    if "node_uuid" in request.query:
        found = Node.find(uuid=request.query["node_uuid"])
    else:
        found = Node.find(nodes.c.uuid.in_(_match(request.query["addresses"].split(",")).node_uuids))
    refusal = errors.NotFound("No node that expects an agent matches.")
    if len(found) != 1 or not _expects_agent(found[0]):
        raise refusal

    def record_lookup() -> tuple[Node, str]:
        node = Node.get(uuid=found[0].uuid, lock=True)
        if not _expects_agent(node):
            raise refusal
        if _has_left(node):
            node.agent = AgentSession()
        agent = node.agent
        token = redaction.MASK if agent.token else node.issue_agent_token()
        if not agent.looked_up:
            agent.looked_up = True
            node.save()
            node.note("agent", "The agent looked its node up.")
        elif not (agent.url or agent.denied_at):
            agent.denied_at = time.time()
            node.note("agent", "A second lookup was answered without a token, since this boot's is taken.", "WARNING")
            _save_and_wake(node)
        return node, token

    node, token = db.transaction(record_lookup)
    shown = {
        field: {key: value for key, value in getattr(node, field).items() if key in keys}
        for field, keys in _SHOWN.items()
    }
    return {
        "node": {
            "uuid": node.uuid,
            **shown,
            "driver_internal_info": {},
            "links": request.links(f"nodes/{node.uuid}"),
        },
        "config": {
            "heartbeat_timeout": CONF.api.ramdisk_heartbeat_timeout,
            "agent_token": token,
            "agent_token_required": True,
            "permitted_image_formats": CONF.conductor.permitted_image_formats,
            "disable_deep_image_inspection": CONF.conductor.disable_deep_image_inspection,
            "enable_bios_bootloader_install": CONF.agent.enable_bios_bootloader_install,
        },
    }


def heartbeat(request: Request, identifier: str = "") -> None:
    """Needs no lease, so it is never refused or lost while a conductor works on the node."""
    body = request.payload
    identifier = identifier or body["node_ident"]
    uuid = identifiers.uuid_or_none(identifier)
    url, certificate = _callback_url(body), body.get("agent_verify_ca")

    def record_heartbeat() -> None:
        found = Node.find(uuid=uuid, lock=True) if uuid else Node.find(name=identifier, lock=True)
        # An unknown node gets the same answer, so that a stranger cannot try names.
        token = found[0].agent.token if found else None
        if not token or not hmac.compare_digest(token.encode(), body["agent_token"].encode()):
            raise errors.Invalid("The agent token is not the one that was issued for this boot.")
        node, agent = found[0], found[0].agent
        if not agent.url:
            # Only now: parsing it takes longer than the rest of a heartbeat, and later ones must bring the same.
            _check_certificate(certificate)
            boot_progress.note_first_call(node)
            agent.url, agent.certificate = url, certificate
            node.note("agent", f"First heartbeat, from the agent at {url} (version {body.get('agent_version')}).")
        if (agent.url, agent.certificate) != (url, certificate):
            raise errors.Invalid("The callback URL and the certificate cannot change during one boot.")
        agent.version, agent.heartbeat_at = body.get("agent_version"), time.time()
        node.driver_internal_info |= {
            "agent_url": url,
            "agent_version": agent.version,
            "agent_last_heartbeat": clock.now().isoformat(),
        }
        _save_and_wake(node)

    db.transaction(record_heartbeat)


def _callback_url(body: dict[str, Any]) -> str:
    schemes = ("https",) if CONF.agent.require_tls else ("https", "http")
    try:
        url = urlsplit(body["callback_url"])
        if url.scheme not in schemes or not url.hostname or url.port == 0 or url.username or url.path.strip("/"):
            raise ValueError
    except ValueError:
        raise errors.Invalid(f"callback_url must be {' or '.join(schemes)}://HOST:PORT.") from None
    return f"{url.scheme}://{url.netloc}"


def _check_certificate(certificate: str | None) -> None:
    if certificate is not None:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=certificate)
        except (ssl.SSLError, TypeError, ValueError):
            raise errors.Invalid("agent_verify_ca must be a certificate in PEM.") from None


def _save_and_wake(node: Node) -> None:
    if node.active_runs and not node.is_held:
        node.wake_at = clock.now()
        db.after_commit(lambda: client.wake(node))
    node.save()


def continue_inspection(request: Request) -> dict[str, Any]:
    # The agent sends no version here.
    if request.version > 1 and request.version < 84:
        raise errors.NotFound("continue_inspection needs API version 1.84, or none.")
    plugin_data = dict(request.payload)
    inventory = plugin_data.pop("inventory")
    candidates = [node for node in _inspected(request, inventory) if _awaits_inventory(node)]
    refusal = errors.NotFound("No node that is being inspected matches, or more than one does.")
    may_be_new = not candidates and CONF.auto_discovery.enabled and "node_uuid" not in request.query
    if may_be_new and (discovered := _discover(inventory, plugin_data)):
        return {"uuid": discovered}
    if len(candidates) != 1:
        raise refusal

    def record_report() -> None:
        node = Node.get(uuid=candidates[0].uuid, lock=True)
        if not _awaits_inventory(node):
            raise refusal
        # The first report of a boot stands; a second is a retry.
        if not node.agent.inventory_reported:
            attachments.put(node.uuid, "inspection report", {"inventory": inventory, "plugin_data": plugin_data})
            boot_progress.note_first_call(node)
            node.agent.inventory_reported = True
            node.note("agent", "The agent reported its inventory.")
            _save_and_wake(node)

    db.transaction(record_report)
    return {"uuid": candidates[0].uuid}


def _discover(inventory: dict[str, Any], plugin_data: dict[str, Any]) -> str | None:
    """The conductor answers once the node is stored. If it cannot, the agent gets 503 and tries again."""
    plugin_data.pop("logs", None)
    conductor = ring.conductor_for(str(inventory["interfaces"][:1]), CONF.auto_discovery.driver, "")
    return client.for_conductor(conductor).discover_node(report={"inventory": inventory, "plugin_data": plugin_data})


def _awaits_inventory(node: Node) -> bool:
    return node.provision_state in (states.INSPECTING, states.INSPECT_WAIT) and node.ramdisk.purpose == "inspect"


def _inspected(request: Request, inventory: dict[str, Any]) -> list[Node]:
    if "node_uuid" in request.query:
        return Node.find(uuid=request.query["node_uuid"])
    match = _match([nic.get("mac_address") for nic in inventory["interfaces"]])
    by_mac = Node.find(nodes.c.uuid.in_(match.node_uuids))
    if match.is_complete:
        return by_mac
    bmc = {inventory.get("bmc_address"), inventory.get("bmc_v6address")}
    inspecting = Node.find(nodes.c.provision_state.in_((states.INSPECTING, states.INSPECT_WAIT)))
    by_bmc = [node for node in inspecting if bmc.intersection(node.ramdisk.bmc_addresses)]
    # Where only some of a node's ports match, they may be ones that many servers share.
    return by_bmc if len(by_bmc) == 1 or not by_mac else by_mac


def _part(kind: str = "object", **properties: Any) -> dict[str, Any]:
    return {"type": [kind, "null"], "properties": properties}


_TEXT = {"type": ["string", "null"]}
_COUNT = {"type": ["integer", "null"], "minimum": 0}
_INVENTORY = {
    "type": "object",
    "required": ["interfaces"],
    "properties": {
        "interfaces": {"type": "array", "maxItems": _MOST_ADDRESSES, "items": {"type": "object"}},
        "disks": {
            "type": ["array", "null"],
            "maxItems": _MOST_DISKS,
            "items": {"type": "object", "required": ["size"], "properties": {"size": {"type": "integer"}}},
        },
        "cpu": _part(count=_COUNT, architecture=_TEXT),
        "memory": _part(total=_COUNT, physical_mb=_COUNT),
        "boot": _part(current_boot_mode=_TEXT, pxe_interface=_TEXT),
        "system_vendor": _part(manufacturer=_TEXT),
        "bmc_address": _TEXT,
        "bmc_v6address": _TEXT,
    },
}
_REPORT = values.Kind({"type": "object", "required": ["inventory"], "properties": {"inventory": _INVENTORY}})
_HEARTBEAT = {
    "callback_url": Param(values.text(2048), required=True),
    "agent_version": Param(values.TEXT, since=36),
    "agent_token": Param(values.TEXT, required=True),
    "agent_verify_ca": Param(values.text(65536), since=68),
    "agent_status": Param(values.one_of("start", "end", "error"), since=72),
    "agent_status_message": Param(values.LONG_TEXT, since=72),
}
_BY_UUID = {"node_uuid": Param(values.UUID)}
_BY_ADDRESS = {"addresses": Param(values.text(65536))}
_NODE_IN_BODY = _HEARTBEAT | {"node_ident": Param(values.TEXT, required=True)}
ROUTES = [
    Route("POST", "/heartbeat", heartbeat, "node:ipa_heartbeat", 202, since=22, body=_NODE_IN_BODY, public=True),
    Route("GET", "/lookup", lookup, "driver:ipa_lookup", since=22, query=_BY_UUID | _BY_ADDRESS, public=True),
    Route("POST", "/heartbeat/{node}", heartbeat, "node:ipa_heartbeat", 202, since=22, body=_HEARTBEAT, public=True),
    Route(
        "POST",
        "/continue_inspection",
        continue_inspection,
        "driver:ipa_continue_inspection",
        202,
        query=_BY_UUID,
        body=_REPORT,
        body_limit=INSPECTION_LIMIT,
        public=True,
    ),
]
