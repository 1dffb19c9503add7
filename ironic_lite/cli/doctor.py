"""`ironic-lite doctor`: checks an installation, whether it runs or not, and changes nothing."""

import json
import logging
import os
import queue
import shutil
import ssl
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path

import oslo_messaging as messaging
import sqlalchemy as sa
from oslo_config import cfg

from ironic_lite import db, errors, given_options, images, redaction
from ironic_lite.api import auth
from ironic_lite.cli import dhcp_checks
from ironic_lite.cli.findings import FAULT, OK, WARNING, Finding
from ironic_lite.conf import CONF
from ironic_lite.db import conductors, engine, schema
from ironic_lite.drivers.loader import Drivers
from ironic_lite.images import resolve
from ironic_lite.notifications import bus
from ironic_lite.runtime import frontend, http, option_check, process, settings, unknown_options
from ironic_lite.runtime.tls import check_broker, listener_tls_files, tls_files

_CHECK_TIMEOUT = 30
_MIB = 2**20
_MIN_FREE_BYTES = 256 * _MIB
# A difference from upstream that needs no action.
_NOTE = "note"

_Findings = Iterator[Finding]


def _fault_of(check: Callable[[], object], remedy: str = "") -> _Findings:
    try:
        check()
    except (errors.Error, cfg.Error) as error:
        yield Finding(FAULT, str(error), remedy)


def _configuration() -> _Findings:
    faults = [fault for read in process.option_readers() for fault in _fault_of(read)]
    if not faults:
        for check in (
            Drivers,
            auth.check_configuration,
            frontend.check_configuration,
            tls_files,
            listener_tls_files,
            check_broker,
            bus.check_configuration,
        ):
            faults += _fault_of(check)
    faults += [Finding(FAULT, *fault) for fault in (*unknown_options.find(), *unknown_options.find_logins())]
    names = ", ".join(map(str, given_options.files()))
    yield from faults or [Finding(OK, f"Read {names}." if names else "There is no file, so the defaults apply.")]


def _differences_from_upstream() -> _Findings:
    """Options with the same explanation share a line."""
    labels: dict[tuple[str, str], list[str]] = {}
    for option, entry in option_check.not_carried_out():
        severity = _NOTE if not entry.refuses(option.value) else FAULT if entry.is_unsafe else WARNING
        labels.setdefault((severity, entry.explanation), []).append(option.label)
    for (severity, explanation), named in labels.items():
        verdict = "Needless here" if severity == _NOTE else "Not supported"
        yield Finding(severity, f"{verdict}: {', '.join(named)}.", explanation)
    if labels or any(path.name == "ironic.conf" for path in given_options.files()):
        for label, difference in option_check.different_defaults():
            yield Finding(_NOTE, f"{label} is unset, and its default differs.", difference)


def _database() -> _Findings:
    url = sa.make_url(CONF.database.connection)
    embedded = url.get_backend_name() == "sqlite"
    name = url.database if embedded else url.set(query={}).render_as_string()
    if embedded and url.database and not os.access(url.database, os.F_OK):
        yield from _faults_if_unwritable(Path(url.database).parent, "[database] connection") or [
            Finding(OK, f"{name} will be created at the first start.")
        ]
        return
    try:
        engine.limit_waits()
        if embedded:
            with db.reading() as connection:
                if (result := connection.exec_driver_sql("PRAGMA quick_check(1)").scalar()) != "ok":
                    yield Finding(FAULT, f"{name} is damaged: {result}", "Restore a backup.")
                    return
        if schema.current() in (None, *schema.revisions()[:-1]):
            remedy = "`ironic-lite serve` migrates it when it starts. For a cluster, run `ironic-lite-dbsync upgrade`."
            yield Finding(WARNING, f"The schema in {name} is missing or old.", remedy)
            return
        alive = [known.hostname for known in conductors.everyone() if known.alive]
    except ImportError as error:
        yield Finding(FAULT, f"{name} needs {error.name}.", "Install the mysql or postgresql extra of ironic-lite.")
    except db.DatabaseError as error:
        remedy = (
            "Check its owner and mode, or restore a backup."
            if embedded
            else "Start it, or correct [database] connection."
        )
        yield Finding(FAULT, f"{name} cannot be used: {str(error).splitlines()[0]}", remedy)
    else:
        yield Finding(OK, f"{name} is up to date. Conductors that run: {', '.join(alive) or 'none'}.")


def _broker() -> _Findings:
    urls = {CONF.oslo_messaging_notifications.transport_url}
    messaging.TransportURL.parse(CONF)
    if settings.is_set("transport_url") or (bus.takes("ERROR") and "messagingv2" in bus.drivers() and not any(urls)):
        urls.add(CONF.transport_url)
    if not any(urls):
        yield Finding(OK, "None is configured, and `ironic-lite serve` needs none.")
    for url in filter(None, urls):
        hosts = messaging.TransportURL.parse(CONF, url).hosts
        name = ", ".join(f"{host.hostname}:{host.port or 5672}" for host in hosts) or "localhost:5672"
        # The message goes to a queue that does not exist, so the broker drops it.
        nobody = messaging.Target(topic="ironic_lite.doctor", server=uuid.uuid4().hex)
        try:
            messaging.get_rpc_client(messaging.get_rpc_transport(CONF, url), nobody, retry=0).cast({}, "ping")
        except Exception as error:
            remedy = "Start it, or correct the address, user, password and virtual host in transport_url."
            yield Finding(FAULT, f"{name} cannot be used: {error}", remedy)
        else:
            yield Finding(OK, f"{name} takes messages.")


def _is_ironic_lite(address: str, port: int, tls: bool = False) -> bool:
    # The certificate names the service, not this address. It need not be checked, because no secret is sent.
    unverified = ssl._create_unverified_context()
    peer = HTTPSConnection(address, port, timeout=5, context=unverified) if tls else HTTPConnection(address, port, 5)
    with suppress(OSError, HTTPException, ValueError, TypeError), closing(peer):
        peer.request("GET", "/healthcheck")
        return "healthy" in json.loads(peer.getresponse().read(1000))
    return False


def _unix_socket(path: Path) -> _Findings:
    if path.is_socket() and http.is_listening(path):
        yield Finding(OK, f"A service listens on {path}.")
    elif path.exists() and not path.is_socket():
        yield Finding(FAULT, f"{path} is not a socket.", "Remove it, or change [api] unix_socket.")
    elif not os.access(path.parent, os.W_OK | os.X_OK):
        yield Finding(FAULT, f"{path} cannot be made.", "Create its directory for the service's user.")
    else:
        yield Finding(OK, f"{path} is free.")


def _ports() -> _Findings:
    wanted = []
    if CONF.api.unix_socket:
        yield from _unix_socket(Path(CONF.api.unix_socket))
    else:
        wanted.append((CONF.api.host_ip, CONF.api.port, "[api] host_ip and port", CONF.api.enable_ssl_api))
    if CONF.my_ip:
        wanted.append((CONF.my_ip, CONF.provisioning.port, "my_ip and [provisioning] port", False))
    for address, port, options, tls in wanted:
        try:
            http.bind(address, port, options).close()
            yield Finding(OK, f"{address} port {port} is free.")
        except http.PortTaken as error:
            if _is_ironic_lite(address, port, tls):
                yield Finding(OK, f"ironic-lite answers on {address} port {port}.")
            else:
                remedy = f"Stop the program that `ss -ltnp 'sport = {port}'` names, or choose another port."
                yield Finding(FAULT, str(error), remedy)
        except errors.ConfigurationError as error:
            yield Finding(FAULT, str(error), "Use an address that `ip address` lists, and a port above 1023.")


def _boot_files() -> _Findings:
    if not CONF.my_ip:
        yield Finding(WARNING, "No server can boot the agent.", "Set my_ip to this host's provisioning address.")
    for purpose in ("deploy", "service", "rescue"):
        urls = {name: CONF.conductor[name] for name in (f"{purpose}_kernel", f"{purpose}_ramdisk")}
        remedy = f"Set [conductor] {' and '.join(urls)}."
        if not any(urls.values()):
            if purpose == "deploy":
                remedy = f"Run `ironic-lite ramdisk fetch` or `ironic-lite ramdisk build`. Or: {remedy}"
                yield Finding(WARNING, "Only nodes with a ramdisk in their driver_info can boot the agent.", remedy)
        elif not all(urls.values()):
            yield Finding(FAULT, f"The {purpose} kernel and ramdisk are used only as a pair.", remedy)
        for option, url in urls.items():
            if url:
                source = images.Source(url, trusted=True)
                try:
                    resolve.probe(source)
                    yield Finding(OK, f"{source} is there.")
                except errors.Error as error:
                    yield Finding(FAULT, f"{source}: {error}", f"Put the file there, or correct [conductor] {option}.")


def _dnsmasq() -> _Findings:
    yield from dhcp_checks.check(lambda: _is_ironic_lite(CONF.my_ip, CONF.provisioning.port))


def _nearest_existing(path: Path) -> Path:
    return next(place for place in (path.absolute(), *path.absolute().parents) if os.access(place, os.F_OK))


def _faults_if_unwritable(directory: Path, option: str) -> list[Finding]:
    if (place := _nearest_existing(directory)).is_dir() and os.access(place, os.W_OK | os.X_OK):
        return []
    remedy = f"Run as the service's user, give that user the directory, or change {option}."
    return [Finding(FAULT, f"{place} is not a directory that this user can write to.", remedy)]


def _disk() -> _Findings:
    state, cache = Path(CONF.state_path), Path(CONF.image_cache.directory)
    if faults := _faults_if_unwritable(state, "state_path") or _faults_if_unwritable(cache, "[image_cache] directory"):
        yield from faults
        return
    free = shutil.disk_usage(_nearest_existing(state)).free
    text = f"{state} has {free // _MIB} MiB free."
    yield Finding(OK, text) if free >= _MIN_FREE_BYTES else Finding(FAULT, text, "Free space, or move state_path.")
    room = shutil.disk_usage(_nearest_existing(cache)).free + sum(blob.stat().st_size for blob in cache.glob("blobs/*"))
    if room < CONF.image_cache.max_size_mib * _MIB + _MIN_FREE_BYTES:
        text = f"The image cache may grow to {CONF.image_cache.max_size_mib} MiB, but its disk has {room // _MIB}."
        yield Finding(WARNING, text, "Lower [image_cache] max_size_mib, or move [image_cache] directory.")


_CHECKS = {
    "configuration": _configuration,
    "upstream": _differences_from_upstream,
    "database": _database,
    "broker": _broker,
    "ports": _ports,
    "boot files": _boot_files,
    "dnsmasq": _dnsmasq,
    "disk": _disk,
}


def _run_with_timeout(check: Callable[[], _Findings]) -> list[Finding]:
    """The check runs in a thread, since a server that connects and never answers can hold a client for ever."""
    outcome: queue.Queue[list[Finding]] = queue.Queue()

    def attempt() -> None:
        try:
            outcome.put(list(check()))
        except Exception as error:
            outcome.put([Finding(FAULT, f"The check could not be made: {error}", "Correct its options.")])

    threading.Thread(target=attempt, daemon=True).start()
    try:
        return outcome.get(timeout=_CHECK_TIMEOUT)
    except queue.Empty:
        return [Finding(FAULT, f"There was no answer in {_CHECK_TIMEOUT} s.", "Check its address, and any firewall.")]


def main(arguments: Sequence[str]) -> None:
    with process.clear_errors():
        process.read_options(arguments, "ironic-lite doctor")
    with suppress(cfg.Error):  # The check of the configuration reports a wrong value.
        frontend.choose_address()
    logging.disable()
    faults = 0
    for subject, check in _CHECKS.items():
        for severity, text, remedy in _run_with_timeout(check):
            faults += severity == FAULT
            print(f"{severity:8}{subject:15}{' '.join(redaction.text(text).split())}", flush=True)
            if remedy:
                print(f"{'':23}{remedy}")
    process.exit_now(f"ironic-lite: {faults} fault{'s' * (faults > 1)} to mend." if faults else None)
