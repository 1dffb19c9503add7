"""The provisioning listener: boot scripts, images, and the agent's three endpoints. Nothing else."""

import logging
import re
import threading
from concurrent import futures
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from ironic_lite import db, errors, identifiers, images
from ironic_lite.drivers import lasting_files
from ironic_lite.drivers.boot import ipxe, ipxe_programs, listener_scripts
from ironic_lite.httpd.gateway import Gateway
from ironic_lite.httpd.large_files import LargeFiles
from ironic_lite.objects import boot_progress
from ironic_lite.pause import PAUSE

LOG = logging.getLogger(__name__)

_IMAGE = re.compile(r"/images/(?:([0-9a-f-]{36})/)?([^/]+)/([^/]+)")
_SCRIPT = re.compile(r"/boot/([^/]+)\.ipxe")
_RANGE = re.compile(r"bytes=([0-9]{0,30})-([0-9]{0,30})", re.IGNORECASE)
_TEXT = [("content-type", "text/plain; charset=utf-8")]
_NOTING_SECONDS = 1
_MOST_UNWRITTEN_NOTES = 4096


class Listener:
    """Takes RSGI requests. A download holds none of the threads that answer them."""

    # Downloads that may wait at one time for their entry in the node's history.
    WAITING_DOWNLOADS = 32

    def __init__(self, agent_api: Gateway) -> None:
        self._agent_api, self._files = agent_api, LargeFiles()
        self._note_writers = futures.ThreadPoolExecutor(4, thread_name_prefix="listener")
        self._room_for_notes = threading.Semaphore(_MOST_UNWRITTEN_NOTES)
        self._room_to_wait = threading.Semaphore(self.WAITING_DOWNLOADS)

    def handle(self, scope: Any, protocol: Any) -> None:
        try:
            # After a restore, a stored boot script may be meant for a server that has since gone into use.
            PAUSE.require_off()
            if scope.method not in ("GET", "HEAD"):
                self._agent_api.handle(scope, protocol)
            elif image := _IMAGE.fullmatch(scope.path):
                self._serve_image(scope, protocol, *image.groups())
            elif scope.path == "/boot.ipxe":
                protocol.response_str(200, _TEXT, listener_scripts.entry_script())
            elif (script := _SCRIPT.fullmatch(scope.path)) and (mac := identifiers.mac_or_none(script[1])):
                nics = _nics_in(scope.query_string)
                self._agent_api.run(protocol, lambda: protocol.response_str(200, _TEXT, _script_or_retry(mac, nics)))
            elif scope.path.endswith(".efi") and (program := ipxe_programs.find(scope.path.removeprefix("/"))):
                self._send_file(scope, protocol, program, program.stat().st_size)
            else:
                self._agent_api.handle(scope, protocol)
        except errors.Error as error:
            protocol.response_str(error.status, _TEXT, f"{error}\n")

    def _serve_image(self, scope: Any, protocol: Any, node_uuid: str | None, grant: str, name: str) -> None:
        lasting = node_uuid and lasting_files.find(node_uuid, grant, name)
        path = lasting or images.shared_cache().open_grant(grant)
        size = path.stat().st_size
        if node_uuid and name in boot_progress.DOWNLOADS and scope.method == "GET":
            self._record_download(grant, node_uuid, name, size)
        self._send_file(scope, protocol, path, size)

    def _send_file(self, scope: Any, protocol: Any, path: Path, size: int) -> None:
        headers = [("content-type", "application/octet-stream"), ("accept-ranges", "bytes")]
        status, span = 200, (0, size)
        if wanted := _wanted_span(scope.headers.get("range") or "", size):
            status, span = 206, wanted
            if span[0] >= span[1]:
                protocol.response_empty(416, [("content-range", f"bytes */{size}")])
                return
            headers.append(("content-range", f"bytes {span[0]}-{span[1] - 1}/{size}"))
        headers.append(("content-length", str(span[1] - span[0])))
        if scope.method == "HEAD" or not size:
            protocol.response_empty(status, headers)
        else:
            self._files.send(scope, protocol, status, headers, path, range(*span))

    def _record_download(self, grant: str, node_uuid: str, name: str, size: int) -> None:
        """Waits a moment, so that the history keeps its order; but no download depends on the database."""
        if not self._room_for_notes.acquire(blocking=False):
            LOG.warning("A download of node %s was not recorded: too many wait for the database", node_uuid)
            return
        noting = self._note_writers.submit(_note_download, grant, node_uuid, name, size)
        noting.add_done_callback(lambda _: self._room_for_notes.release())
        if self._room_to_wait.acquire(blocking=False):
            futures.wait([noting], _NOTING_SECONDS)
            self._room_to_wait.release()


@lru_cache(maxsize=4096)
def _note_download(_grant: str, node_uuid: str, name: str, size: int) -> None:
    """Once for a URL, since a BMC reads an ISO in thousands of ranges."""
    try:
        boot_progress.note_download(node_uuid, name, size)
    except (errors.Error, *db.DatabaseError) as error:
        LOG.warning("A download of node %s was not recorded: %s", node_uuid, error)


def _nics_in(query: str) -> list[str]:
    reported = dict(parse_qsl(query)).get("nics", "").split(",")[: ipxe.MOST_NICS]
    return list(filter(None, map(identifiers.mac_or_none, reported)))


def _script_or_retry(mac: str, nics: list[str]) -> str:
    try:
        return listener_scripts.script_for(mac, nics)
    except (errors.Error, *db.DatabaseError) as error:
        LOG.warning("There is no boot script for %s yet: %s", mac, error)
        return listener_scripts.retry_script()


def _wanted_span(header: str, size: int) -> tuple[int, int] | None:
    """None, for the whole file, unless it is one sound range. WebOb fails on "bytes=-" and misreads "bytes=-0"."""
    match = _RANGE.fullmatch(header)
    first, last = match.groups() if match else ("", "")
    if not first:
        return (max(size - int(last), 0), size) if last else None
    if not last:
        return int(first), size
    return (int(first), min(int(last) + 1, size)) if int(first) <= int(last) else None
