"""`ironic-lite bmc check` and `ironic-lite bmc record`: their arguments, output and exit statuses."""

import argparse
import json
import signal
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ironic_lite import errors, redaction
from ironic_lite.cli import files, output
from ironic_lite.cli.bmc import check_ipmi, check_redfish, dry_run, login, read_only, record, report
from ironic_lite.cli.bmc.anonymise import anonymise
from ironic_lite.cli.bmc.dry_run import OPERATIONS, LimitReached, Works
from ironic_lite.cli.command import ExitStatus, positive
from ironic_lite.cli.terminal import printable
from ironic_lite.conf import CONF
from ironic_lite.drivers.redfish import bmc, faults

_REDFISH_DEFAULTS = {"timeout": 20, "max_requests": 5000, "max_mib": 64, "max_seconds": 900}
_FALLS_SHORT = 1
_STATUSES = {"timeout": 3, "unreachable": 3, "login": 4, "certificate": 5, "other": 6}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ironic-lite bmc", description="Read a BMC. No service is needed.")
    commands = parser.add_subparsers(dest="command", required=True)
    summaries = {
        "check": "say what will and will not work on a machine, and why",
        "record": "save what a Redfish BMC answers, without its private values, for a bug report",
    }
    for name, summary in summaries.items():
        # With abbreviations, a password after --pass would be taken for a file's name, and shown in the error.
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        add = command.add_argument
        add("address", help="a host, https://HOST[:PORT][/redfish/v1/Systems/ID] or ipmi://HOST[:PORT]")
        login.add_arguments(command)
        for key, meaning in (
            ("timeout", "seconds for one answer"),
            ("max_requests", "requests in all"),
            ("max_mib", "MiB of answers in all"),
            ("max_seconds", "seconds in all"),
        ):
            flag = f"--{key.replace('_', '-')}"
            add(flag, type=positive, metavar="N", help=f"{meaning}, over Redfish; default: {_REDFISH_DEFAULTS[key]}")
        if name == "record":
            add("-o", "--output", type=Path, default=Path("bmc-recording.json"), help="default: %(default)s")
            command.set_defaults(json=False)
        else:
            add("--json", action="store_true", help="print one JSON object")
            meaning = f"fail unless this works too: {', '.join(OPERATIONS)}"
            add("--require", action="append", default=[], choices=OPERATIONS, metavar="OPERATION", help=meaning)
    return parser


def _redfish_info(address: str, options: argparse.Namespace) -> dict[str, Any]:
    origin, marker, system = address.partition("/redfish/v1/Systems/")
    info: dict[str, Any] = {"redfish_address": origin}
    info["redfish_address"] = bmc.login_of(dry_run.new_node("redfish", info)).origin
    if system:
        info["redfish_system_id"] = marker + system
    for key, default in _REDFISH_DEFAULTS.items():
        setattr(options, key, getattr(options, key) or default)
    CONF.set_override("read_timeout", options.timeout, "redfish")
    CONF.set_override("connect_timeout", options.timeout, "redfish")
    return info


def _ipmi_info(address: str, options: argparse.Namespace) -> dict[str, Any]:
    if options.command == "record":
        raise errors.Invalid("Only a Redfish BMC can be recorded.")
    for key in _REDFISH_DEFAULTS:
        if getattr(options, key):
            raise errors.Invalid(f"--{key.replace('_', '-')} is only for Redfish.")
    wrong = errors.Invalid("An IPMI address is ipmi://HOST or ipmi://HOST:PORT, with an IPv6 address in brackets.")
    try:
        parts = urlsplit(address)
        host, port = parts.hostname, parts.port
    except ValueError:
        raise wrong from None
    if not host or parts.path.strip("/") or parts.query or parts.fragment:
        raise wrong
    info = {"ipmi_address": host, "ipmi_port": port}
    return {key: value for key, value in info.items() if value is not None}


def _driver_info(options: argparse.Namespace) -> dict[str, Any]:
    """Checked as the service checks a node's, before anything is sent."""
    address = options.address.strip()
    if "@" in address:
        raise errors.Invalid("The address must not hold a login. Use --username.")
    protocol = "ipmi" if address.lower().startswith("ipmi://") else "redfish"
    info = _ipmi_info(address, options) if protocol == "ipmi" else _redfish_info(address, options)
    info |= login.driver_info(options, [protocol])[protocol]
    if protocol == "ipmi":
        check_ipmi.validate(info)
    else:
        bmc.Redfish().validate(dry_run.new_task(dry_run.new_node(protocol, info)))
    return info


def _connect(info: dict[str, Any], options: argparse.Namespace) -> AbstractContextManager[read_only.ReadOnlySession]:
    limits = read_only.Limits(options.max_requests, options.max_mib, options.max_seconds)
    return read_only.connect(bmc.login_of(dry_run.new_node("redfish", info)), limits)


def _check(info: dict[str, Any], options: argparse.Namespace) -> int:
    if "ipmi_address" in info:
        systems = [check_ipmi.check(info)]
    else:
        with _connect(info, options) as session:
            systems = list(check_redfish.check(session, info))
    for system in systems:
        if options.ca_file:
            system.driver_info["redfish_verify_ca"] = str(options.ca_file.absolute())
        # A BMC may quote the password in an error.
        for name, verdict in system.operations.items():
            system.operations[name] = replace(verdict, reason=redaction.text(verdict.reason, info))
    document = {"systems": [report.as_json(system) for system in systems], "error": None}
    lines = [line for system in systems for line in (*report.as_lines(system), "")]
    lines.append("Nothing was changed. A missing licence or privilege may show only when a change is sent.")
    output.print_document(document, lines, as_json=options.json)
    required = (system.operations[name] for system in systems for name in options.require)
    passes = all(map(report.can_deploy, systems)) and all(verdict.works is Works.YES for verdict in required)
    return 0 if passes else _FALLS_SHORT


def _record(info: dict[str, Any], options: argparse.Namespace) -> int:
    path: Path = options.output
    if path.exists() and not path.is_file():
        raise errors.Invalid(f"{path} is not a regular file.")
    # Made first, so that a wrong path is known before the BMC is read. The file is moved into place when it is whole.
    with files.replacing(path) as draft:
        with _connect(info, options) as session:
            recording = record.record(session, info)
        used = session.login
        known = {urlsplit(used.origin).hostname or "": "host", used.password: "secret", used.username: "person"}
        with draft.open("w") as file:
            json.dump(anonymise(recording.documents, known | dict.fromkeys(session.tokens, "secret")), file, indent=1)
    print(f"{path} holds {len(recording.documents) - 1} resources. Read it before you share it:")
    print("a private value in free text or under an unusual name may be left.")
    if recording.cut_short:
        _complain(f"The recording is not complete. {redaction.text(recording.cut_short, info)}")
    return _FALLS_SHORT if recording.cut_short else 0


def _complain(message: str) -> None:
    output.say(f"ironic-lite: {message}")


def _describe(error: Exception, info: dict[str, Any]) -> tuple[str, str]:
    """The kind of a failure, and its message."""
    message = redaction.text(dry_run.explain(error), info)
    if isinstance(error, errors.BMCTimeout):
        return "timeout", message
    if isinstance(error, faults.Busy) and error.reply is None:
        return "unreachable", message
    if isinstance(error, errors.BMCCertificateError):
        return "certificate", f"{message} For this command, give --ca-file or --insecure."
    if not isinstance(error, errors.BMCLoginRefused):
        return "other", message
    if not info.keys() & {"redfish_username", "ipmi_username"}:
        message += " Give --username."
    elif "redfish_address" in info and info.get("redfish_auth_type", "auto") == "auto":
        # The service would try that by itself, at the cost of a second refused login.
        message += " If this user may not open sessions, add --driver-info redfish_auth_type=basic."
    return "login", message


def main(arguments: Sequence[str]) -> None:
    parser = _parser()
    options = parser.parse_args(arguments)
    # As for Ctrl-C, so that the session is closed and no draft is left.
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(_run(parser, options))
    except KeyboardInterrupt:
        sys.exit(ExitStatus.INTERRUPTED)
    finally:
        signal.signal(signal.SIGTERM, handler)


def _run(parser: argparse.ArgumentParser, options: argparse.Namespace) -> int:
    try:
        info = _driver_info(options)
    except errors.Invalid as error:
        parser.error(printable(dry_run.explain(error)))
    try:
        return _check(info, options) if options.command == "check" else _record(info, options)
    except (errors.Error, LimitReached, OSError) as error:
        kind, message = _describe(error, info)
    if options.json:
        print(json.dumps({"systems": [], "error": {"kind": kind, "message": message}}))
    else:
        _complain(message)
    return _STATUSES[kind]
