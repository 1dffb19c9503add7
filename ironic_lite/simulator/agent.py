"""The network side of a simulated ironic-python-agent: calling home, and its HTTPS API."""

import asyncio
import contextlib
import datetime
import ipaddress
import json
import random
import ssl
import time
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ironic_lite.simulator import http, inventory
from ironic_lite.simulator.commands import Commands, Fault

if TYPE_CHECKING:
    from ironic_lite.simulator.server import Server

# The microversions that brought lookup, and then each field of a heartbeat.
_OLDEST_API = (1, 31)
_VERSION_API = (1, 36)
_TOKEN_API = (1, 62)
_CERTIFICATE_API = (1, 68)
_MIN_TOKEN_LENGTH = 32


class Agent:
    """One boot of the ramdisk. It ends when the task in `run` is cancelled."""

    def __init__(self, server: "Server", arguments: list[str]) -> None:
        self.server = server
        self.kernel_arguments = {key: value for key, _, value in (word.partition("=") for word in arguments)}
        self.api_url = self.kernel_arguments.get("ipa-api-url", "").split(",")[0].rstrip("/")
        self.token = self.kernel_arguments.get("ipa-agent-token")
        self.node: dict[str, Any] = {}
        self.config: dict[str, Any] = {}
        self.url: str | None = None
        self.certificate: str | None = None
        # How many the service has accepted.
        self.heartbeats = 0
        self.commands = Commands(self)
        self._started_at = time.time()
        self._api_version: tuple[int, ...] | None = None
        self._heartbeat_due = asyncio.Event()
        self._serving = True
        self._tasks: set[asyncio.Task[None]] = set()

    def heartbeat(self) -> None:
        """Send one now. Any thread may ask."""
        self.server.fleet.call(self._heartbeat_due.set)

    def stop_serving(self) -> None:
        self._serving = False
        self._heartbeat_due.set()

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run `work` until it ends or the power goes."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def tls(self) -> ssl.SSLContext:
        insecure = self.kernel_arguments.get("ipa-insecure", "").lower() in ("1", "true", "yes")
        return http.trust(self.server.fleet.ca_file, insecure=insecure)

    async def run(self) -> None:
        if not self.server.options.calls_home:
            return
        callback = self.kernel_arguments.get("ipa-inspection-callback-url")
        node_uuid = await self._report_inventory(callback.split(",")[0]) if callback else None
        if not self.api_url or not await self._look_up(node_uuid):
            return
        secure = await self._version() >= _CERTIFICATE_API
        listener = await asyncio.start_server(
            self._accept, self.server.address, 0, ssl=self._make_certificate() if secure else None
        )
        try:
            port = listener.sockets[0].getsockname()[1]
            self.url = f"{'https' if secure else 'http'}://{self.server.address}:{port}"
            await self._keep_heartbeating()
            listener.close()
            await asyncio.Future()
        finally:
            self._serving = False
            listener.close()
            for task in self._tasks:
                task.cancel()

    async def _call(self, url: str, post: Any = None, version: tuple[int, ...] = ()) -> http.Response:
        """A service that cannot be reached counts as one that answers 503."""
        headers = {"Accept": "application/json"}
        if version:
            headers["X-OpenStack-Ironic-API-Version"] = ".".join(map(str, version))
        try:
            response = await http.request(url, self.tls, post=post, headers=headers)
        except http.Unreachable as error:
            response = http.Response(503, str(error).encode())
        if response.status >= 400:
            self.server.print(f"{url}: {response.status} {response.body[:300].decode(errors='replace')}")
        return response

    async def _version(self) -> tuple[int, ...]:
        if self._api_version is None:
            response = await self._call(f"{self.api_url}/")
            with contextlib.suppress(ValueError, LookupError, TypeError):
                version = json.loads(response.body)["default_version"]["version"]
                self._api_version = tuple(map(int, version.split(".")))
        return self._api_version or _OLDEST_API

    async def _report_inventory(self, url: str) -> str | None:
        found = inventory.collect(self.server)
        report = {
            "inventory": found,
            "root_disk": found["disks"][0] if found["disks"] else None,
            "boot_interface": self.server.mac,
            "configuration": {
                "collectors": ["default", "logs"],
                "managers": [{"name": n, "version": v} for n, v in self.commands.manager_versions().items()],
            },
            "logs": inventory.logs(self.server),
            "error": None,
        }
        pauses = http.back_off()
        while (response := await self._call(url, report)).status >= 500 or response.status == 409:
            await asyncio.sleep(next(pauses))
        if response.status >= 400:
            self.server.record(f"inspection refused {response.status}")
            return None
        self.server.record("inspection")
        return json.loads(response.body).get("uuid")

    async def _look_up(self, node_uuid: str | None) -> bool:
        interfaces = inventory.collect(self.server)["interfaces"]
        query = {"addresses": ",".join(nic["mac_address"] for nic in interfaces if nic.get("mac_address"))}
        if node_uuid:
            query["node_uuid"] = node_uuid
        url = f"{self.api_url}/v1/lookup?{urlencode(query)}"
        for pause in http.back_off():
            response = await self._call(url, version=min(await self._version(), _TOKEN_API))
            if response.status == 200:
                break
            await asyncio.sleep(pause)
        reply = json.loads(response.body)
        self.node, self.config = reply["node"], reply["config"]
        self.server.record("lookup")
        token = self.config.get("agent_token") or ""
        if len(token) >= _MIN_TOKEN_LENGTH:
            self.token = token
        elif token == "******" and not self.token:
            # Someone else was given this boot's token. The real agent shuts itself in.
            self.server.record("agent locked down")
            return False
        return True

    async def _keep_heartbeating(self) -> None:
        retries = http.back_off()
        while self._serving:
            self._heartbeat_due.clear()
            options = self.server.options
            if options.calls_home and await self._send_heartbeat():
                retries = http.back_off()
                pause = options.heartbeat_interval or (self.config["heartbeat_timeout"] * random.uniform(0.3, 0.6))
            else:
                pause = next(retries)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await self._heartbeat_due.wait()

    async def _send_heartbeat(self) -> bool:
        api = await self._version()
        body = {"callback_url": self.url}
        if api >= _TOKEN_API:
            body["agent_token"] = self.token
        if api >= _VERSION_API and self.server.options.agent_version is not None:
            body["agent_version"] = self.server.options.agent_version
        if self.certificate:
            body["agent_verify_ca"] = self.certificate
        url = f"{self.api_url}/v1/heartbeat/{self.node['uuid']}"
        accepted = (await self._call(url, body, min(api, _CERTIFICATE_API))).status == 202
        self.heartbeats += accepted
        return accepted

    def _make_certificate(self) -> ssl.SSLContext:
        key = ec.generate_private_key(ec.SECP256R1())
        name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, self.server.serial)])
        address = x509.IPAddress(ipaddress.ip_address(self.server.address))
        now = datetime.datetime.now(datetime.UTC)
        certificate = (
            x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
            .not_valid_before(now - datetime.timedelta(hours=1))
            .not_valid_after(now + datetime.timedelta(days=30))
            .add_extension(x509.SubjectAlternativeName([address]), critical=True)
            .sign(key, hashes.SHA256())
        ).public_bytes(serialization.Encoding.PEM)
        self.certificate = certificate.decode()
        secret = key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        # The ssl module loads keys only from files.
        path = self.server.directory / "agent.pem"
        path.write_bytes(secret + certificate)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(path)
        path.unlink()
        return context

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if not self._serving:
            writer.transport.abort()
            return
        task = self.spawn(http.serve(self._answer, reader, writer))
        task.add_done_callback(lambda done: writer.transport.abort() if done.cancelled() else None)

    async def _answer(self, method: str, target: str, body: bytes) -> tuple[int, Any]:
        if not self._serving:
            # Drops a connection that was kept alive.
            raise asyncio.CancelledError
        parts = urlsplit(target)
        try:
            return 200, await self._route(method, parts.path, dict(parse_qsl(parts.query)), body)
        except Fault as fault:
            side = "Server" if fault.code >= 500 else "Client"
            return fault.code, {"faultcode": side, "faultstring": str(fault)}

    async def _route(self, method: str, path: str, query: dict[str, str], body: bytes) -> Any:
        route = path.removeprefix("/v1").strip("/").split("/")
        if route[0] == "commands" and (not self.token or query.get("agent_token") != self.token):
            raise Fault("Unauthorized", "the agent token is missing or wrong", 401)
        match method, route:
            case "GET", [""]:
                return {"versions": [{"id": "v1"}], "default_version": {"id": "v1"}}
            case "GET", ["status"]:
                return {"started_at": self._started_at, "version": self.server.options.agent_version}
            case "GET", ["commands"]:
                return {"commands": [command.document for command in self.commands.history.values()]}
            case "GET", ["commands", identifier] if identifier in self.commands.history:
                command = self.commands.history[identifier]
            case "POST", ["commands"]:
                command = await self.commands.start(*_parse_command(body))
            case _:
                raise Fault("NotFound", f"nothing answers {method} {path}", 404)
        if query.get("wait", "").lower() == "true":
            await command.done.wait()
        return command.document


def _parse_command(body: bytes) -> tuple[str, dict[str, Any]]:
    with contextlib.suppress(ValueError):
        match json.loads(body):
            case {"name": str(name), "params": dict(params)}:
                return name, params
    raise Fault("BadRequest", "a command needs a name and an object of params", 400)
