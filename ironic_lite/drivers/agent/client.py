"""The agent's command API."""

import json
import ssl
import threading
import time
from typing import Any
from urllib.parse import urlencode

import cachetools
import orjson
import urllib3

from ironic_lite import errors, redaction, schemas
from ironic_lite.conf import CONF
from ironic_lite.drivers.agent.polling import POLLS
from ironic_lite.drivers.steps import Waiting
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Node
from ironic_lite.objects.runs import WaitKind
from ironic_lite.workers import waiting_for_hardware

_LONGEST_REPLY = 256 * 2**20
# OpenSSL's X509_V_FLAG_NO_CHECK_TIME: the certificate is pinned, and a fresh server's clock is often wrong.
_ANY_TIME = 0x200000
_RESULT = {
    "type": "object",
    "required": ["command_status"],
    "properties": {"command_result": {"type": ["object", "null"]}},
}
_ONE = schemas.Schema(_RESULT)
_ALL = schemas.Schema(
    {
        "type": "object",
        "required": ["commands"],
        "properties": {"commands": {"type": "array", "items": _RESULT}},
    }
)


class AgentChanged(errors.AgentError):
    """The agent refused a step, unrun, because its hardware managers are not the ones that listed it."""


class AgentStopped(errors.AgentUnreachable):
    """The server is there, but nothing listens on the agent's port."""


# By URL and certificate. Each boot has a new certificate, so a connection that lies idle is soon closed.
_pools: cachetools.TTLCache[tuple[str, str | None], urllib3.HTTPConnectionPool] = cachetools.TTLCache(2048, ttl=60)
_pools_lock = threading.Lock()


def _pool(url: str, certificate: str | None) -> urllib3.HTTPConnectionPool:
    with _pools_lock:
        pool = _pools.get((url, certificate))
    pool = pool or _new_pool(url, certificate)
    with _pools_lock:
        # Storing it again starts its idle time anew.
        _pools[url, certificate] = pool
    return pool


def _new_pool(url: str, certificate: str | None) -> urllib3.HTTPConnectionPool:
    if not url.startswith("https:"):
        return urllib3.connection_from_url(url)
    context = ssl.create_default_context(cadata=certificate)
    if certificate:
        context.verify_flags |= _ANY_TIME
    return urllib3.connection_from_url(url, ssl_context=context)


@waiting_for_hardware()
def _request(task: Task, method: str, body: dict[str, Any] | None = None, **query: str) -> Any:
    session = task.node.agent
    if not (session.url and session.token):
        raise errors.AgentUnreachable("no agent has called from this boot")
    try:
        reply = _pool(session.url, session.certificate).urlopen(
            method,
            "/v1/commands/?" + urlencode(query | {"agent_token": session.token}),
            body=None if body is None else orjson.dumps(body, option=orjson.OPT_NAIVE_UTC),
            headers={"Content-Type": "application/json"},
            timeout=urllib3.Timeout(connect=5, read=CONF.agent.command_timeout),
            retries=False,
            preload_content=False,
        )
        content = reply.read(_LONGEST_REPLY)
    except urllib3.exceptions.HTTPError as error:
        if isinstance(error.args[0], ssl.SSLCertVerificationError):
            raise errors.AgentError(f"{session.url} does not have the certificate that the agent announced.") from None
        kind = AgentStopped if isinstance(error.__cause__, ConnectionRefusedError) else errors.AgentUnreachable
        raise kind(f"{session.url}: {type(error).__name__}") from None
    if reply.status in (409, 503):
        raise errors.AgentUnreachable(f"{session.url} is busy with another command")
    if reply.status >= 300:
        raise errors.AgentError(f"The agent answered HTTP {reply.status}: {content[:500].decode(errors='replace')}")
    try:
        answer = json.loads(content)
        (_ALL if body is None else _ONE).check(answer, "reply")
    except (ValueError, RecursionError, errors.Invalid) as error:
        raise errors.AgentError(f"The agent's reply cannot be read: {error}") from None
    return answer


def history(task: Task) -> list[dict[str, Any]]:
    """Every command since the agent started, oldest first."""
    return _request(task, "GET")["commands"]


def _send(task: Task, name: str, params: dict[str, Any], *, wait: bool) -> dict[str, Any]:
    task.check_lease()
    return _request(task, "POST", {"name": name, "params": params}, wait=str(wait).lower())


def _result(name: str, command: dict[str, Any]) -> dict[str, Any]:
    if command["command_status"] == "SUCCEEDED":
        return command.get("command_result") or {}
    error = command.get("command_error")
    if str(command["command_status"]).endswith("VERSION_MISMATCH"):
        raise AgentChanged(f"The agent's hardware managers changed before {name}.")
    cause = (error.get("details") or error.get("message")) if isinstance(error, dict) else error
    raise errors.AgentError(f"The agent failed {name}: {cause}")


def call(task: Task, name: str, **params: Any) -> dict[str, Any]:
    """Run a short command that is safe to repeat."""
    return _result(name, _send(task, name, params, wait=True))


def start(task: Task, name: str) -> None:
    """Send a command whose end nobody will see, because it takes the agent down."""
    command = _send(task, name, {}, wait=False)
    if command["command_status"] != "RUNNING":
        _result(name, command)


def run(task: Task, name: str, params: dict[str, Any], *, repeatable: bool = True) -> dict[str, Any] | Waiting:
    """Start a long command, or look at the one that an earlier call for this step started."""
    notes, boot = task.progress.get(name), task.node.agent.boot_id
    if notes and notes["boot"] != boot and not repeatable:
        raise errors.StepFailed("The ramdisk restarted during the step, which is not safe to repeat.")
    commands = history(task)
    if not notes or notes["boot"] != boot:
        # Stored first: after a crash, the command is found among the later ones instead of being sent twice.
        notes = task.progress[name] = {"boot": boot, "earlier": len(commands)}
        task.save()
    ours = [entry for entry in commands[notes["earlier"] :] if name.endswith(str(entry.get("command_name")))]
    command = ours[0] if ours else _send(task, name, params, wait=False)
    if command["command_status"] == "RUNNING":
        return Waiting(
            "the agent to finish the step",
            until=POLLS.plan(task.node.uuid, notes.setdefault("running_since", time.time())),
            alive_at=task.node.agent.heartbeat_at,
            kind=WaitKind.AGENT_COMMAND,
        )
    POLLS.cancel(task.node.uuid)
    return _result(name, command)


def subject(task: Task) -> dict[str, Any]:
    """The node and its ports, as most commands take them."""
    return {"node": node_view(task.node), "ports": [port.values() for port in task.ports]}


def node_view(node: Node) -> dict[str, Any]:
    view = redaction.data({name: value for name, value in node.values().items() if name not in node.internal})
    view["driver_internal_info"] |= {
        "agent_erase_devices_iterations": CONF.deploy.shred_random_overwrite_iterations,
        "agent_erase_devices_zeroize": CONF.deploy.shred_final_overwrite_with_zeros,
        "agent_continue_if_secure_erase_failed": CONF.deploy.continue_if_disk_secure_erase_fails,
        # The older name of the same setting, which the agent still reads.
        "agent_continue_if_ata_erase_failed": CONF.deploy.continue_if_disk_secure_erase_fails,
        "agent_enable_ata_secure_erase": CONF.deploy.enable_ata_secure_erase,
        "agent_enable_nvme_secure_erase": CONF.deploy.enable_nvme_secure_erase,
        "agent_erase_skip_read_only": CONF.deploy.erase_skip_read_only,
        "disk_erasure_concurrency": CONF.deploy.disk_erasure_concurrency,
    }
    return view
