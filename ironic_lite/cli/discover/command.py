"""`ironic-lite discover`: its arguments, its list of what it found, its question, and the enrolment."""

import argparse
import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from ironic_lite import errors
from ironic_lite.cli import command, import_jobs, output, progress
from ironic_lite.cli.bmc import check_ipmi, dry_run, login
from ironic_lite.cli.command import ExitStatus
from ironic_lite.cli.discover import names, ranges, scan
from ironic_lite.cli.discover.enrolled import SERIAL_KEY, Enrolled
from ironic_lite.cli.discover.scan import Endpoint, Finding, Status
from ironic_lite.client.connection import Connection
from ironic_lite.drivers.ipmi import session as ipmi_session
from ironic_lite.drivers.redfish import bmc
from ironic_lite.importer.document import Item
from ironic_lite.importer.fleet import Fleet
from ironic_lite.importer.plan import Planner
from ironic_lite.importer.remote import Target
from ironic_lite.importer.report import Place, Report

MOST_PROBES = 4 * ranges.MOST_ADDRESSES
_HIGHEST_RATE = 500
# Nearly all of a probe's time is spent in waiting for an address that never answers.
_PROBES_AT_ONCE = 128
_LOGINS_AT_ONCE = 16
_COLUMNS = ("#", "bmc", "make", "model", "serial_number", "nics", "name", "status")


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("ranges", nargs="+", metavar="RANGE", help="as in 10.0.0.0/24, 10.0.0.10-50 or 2001:db8::/120, or one address")
    add("--name", default="node-{number}", metavar="PATTERN", help=f"with {names.PLACEHOLDERS}; default: %(default)s")
    command.add_yes(parser)
    add("--dry-run", action="store_true", help="list what is found, and enrol nothing")
    login.add_arguments(parser, needs_user=True)
    add = parser.add_argument_group("searching").add_argument
    add("--protocol", choices=("redfish", "ipmi"), help="look only for this one")
    add("--redfish-port", metavar="PORTS", help="as in 443,8000-8003; default: 443, or 80 with --http")
    add("--ipmi-port", metavar="PORTS", help="default: 623")
    add("--http", action="store_true", help="speak Redfish without TLS, which sends the password in clear text")
    add("--rate", type=command.positive, default=50, metavar="N", help="probes in a second; default: %(default)s")
    add("--timeout", type=command.positive, default=3, metavar="SECONDS", help="of a probe; default: %(default)s")
    add("--include-enrolled", action="store_true", help="log in to BMCs that a node has, to find further systems")


def _endpoints(options: argparse.Namespace) -> list[Endpoint]:
    if options.protocol == "ipmi" and (options.redfish_port or options.http):
        raise errors.Invalid("--redfish-port and --http are only for Redfish.")
    if options.protocol == "redfish" and options.ipmi_port:
        raise errors.Invalid("--ipmi-port is only for IPMI.")
    if options.http and (options.ca_file or options.insecure):
        raise errors.Invalid("With --http there is no certificate, so --ca-file and --insecure have no use.")
    scheme, services = "http" if options.http else "https", []
    for protocol, each, given in (("redfish", scheme, options.redfish_port), ("ipmi", "ipmi", options.ipmi_port)):
        if options.protocol in (None, protocol):
            ports = [scan.USUAL_PORTS[each]] if given is None else ranges.numbers(given, 65535, f"--{protocol}-port")
            services += [(port, each) for port in ports]
    addresses = ranges.addresses(options.ranges)
    if len(addresses) * len(services) > MOST_PROBES:
        raise errors.Invalid(f"One run tries no more than {MOST_PROBES} pairs of an address and a port. Give fewer.")
    return [Endpoint(str(address), *service) for address in addresses for service in services]


def _scanner(options: argparse.Namespace, host: str) -> scan.Scanner:
    if options.rate > _HIGHEST_RATE:
        raise errors.Invalid(f"--rate is at most {_HIGHEST_RATE}.")
    if not options.username.strip():
        raise errors.Invalid("--username is empty.")
    logins = login.driver_info(options, [options.protocol] if options.protocol else ["redfish", "ipmi"])
    try:
        if "redfish" in logins:
            bmc.login_of(dry_run.new_node("redfish", logins["redfish"] | {"redfish_address": host}))
        # A password that is too long for IPMI may still be right for every Redfish BMC.
        if options.protocol == "ipmi":
            check_ipmi.validate(logins["ipmi"] | {"ipmi_address": host})
    except errors.Invalid as error:
        raise errors.Invalid(dry_run.explain(error)) from None
    return scan.Scanner(logins, options.rate, options.timeout)


def _find(
    scanner: scan.Scanner, endpoints: list[Endpoint], enrolled: Enrolled, include_enrolled: bool
) -> list[Finding]:
    answers = progress.run_all([partial(scanner.probe, each) for each in endpoints], "probing", _PROBES_AT_ONCE)
    found, readings = [], []
    for _, at_address in itertools.groupby(filter(None, answers), lambda answer: answer.endpoint.host):
        unread = []
        for answer in scan.one_protocol(list(at_address)):
            # A node's password may have been changed since, and a refused login could lock the service out.
            if not include_enrolled and (nodes := enrolled.behind(answer.endpoint)):
                found += nodes
            elif answer.status is Status.UNSURE:
                found.append(answer)
            else:
                unread.append(answer.endpoint)
        if unread:
            readings.append(partial(scanner.read, unread))
    try:
        found += itertools.chain(*progress.run_all(readings, "reading BMCs", _LOGINS_AT_ONCE))
    finally:
        ipmi_session.close_all()
    order = {endpoint: position for position, endpoint in enumerate(endpoints)}
    return sorted(found, key=lambda finding: order[finding.endpoint])


def _name_new_servers(found: list[Finding], enrolled: Enrolled, pattern: names.Names) -> None:
    for server in _with_status(found, Status.NEW):
        if same := enrolled.same_server(server):
            server.status, server.name, server.note = Status.KNOWN, same[0], f"{same[0]} has the same {same[1]}."
            continue
        try:
            server.name = pattern.choose(server, enrolled.names)
        except errors.Invalid as error:
            server.status, server.note = Status.FAILED, str(error)
        else:
            enrolled.add(server, server.name)


def _with_status(found: list[Finding], *statuses: Status) -> list[Finding]:
    return [each for each in found if each.status in statuses]


def _table(found: list[Finding]) -> output.Table:
    rows = [
        {"#": number, "bmc": str(each.endpoint), "system": each.system, **asdict(each.identity), "nics": each.macs}
        | {"name": each.name, "status": each.status.value, "note": each.note}
        for number, each in enumerate(found, 1)
    ]
    return output.Table(list(rows[0]), rows)


def _print_for_a_person(found: list[Finding]) -> None:
    output.print_table(output.Table(_COLUMNS, _table(found).rows))
    for number, each in enumerate(found, 1):
        # A BMC that a node has needs no sentence.
        if each.note and (each.status is not Status.KNOWN or each.driver):
            output.say(f"#{number}: {each.note}")


def _ask(found: list[Finding]) -> list[Finding]:
    new = _with_status(found, Status.NEW)
    answer = command.ask(f"Enrol {output.counted(len(new), 'new server')}? [y/N, or rows as in 1,3-5]")
    if answer.lower() in ("y", "yes"):
        return new
    if not answer[:1].isdecimal():
        raise errors.Error("Nothing was enrolled." + ("" if answer else " Give --yes to enrol without a question."))
    chosen = [found[number - 1] for number in ranges.numbers(answer, len(found), "Nothing was enrolled. The answer")]
    if any(each.status is not Status.NEW for each in chosen):
        raise errors.Invalid("Nothing was enrolled, because only rows that are new can be chosen.")
    return chosen


def _item(value: Any, place: Place) -> Item:
    return Item({key: _item(each, place) for key, each in value.items()} if isinstance(value, dict) else value, place)


def _enrol(api: Connection, servers: list[Finding], options: argparse.Namespace) -> None:
    """The importer checks and writes them, as if each stood on a line of a file."""
    report, target = Report(), Target(api)
    fleet = Fleet(report)
    for line, server in enumerate(servers):
        trusts_ca = options.ca_file and server.endpoint.protocol == "redfish"
        serial_number = server.identity.serial_number
        fields = {
            "name": server.name,
            "driver": server.driver if server.driver in target.drivers else server.endpoint.protocol,
            "driver_info": server.driver_info
            | ({"redfish_verify_ca": str(options.ca_file.absolute())} if trusts_ca else {}),
            "extra": {SERIAL_KEY: serial_number} if serial_number else {},
        }
        node = fleet.add_node(Place(line, 0))
        node.fields = _item(fields, node.place).value
        for mac in server.macs:
            node.add_port(Item(mac, node.place))
    jobs = list(itertools.chain(*Planner(fleet, target).stages()))
    problems = {place.line: message for place, message in report.problems}
    jobs = [job for job in jobs if job.place.line not in problems]
    refusals = progress.run_all([partial(import_jobs.write, job, api) for job in jobs], "enrolling")
    problems |= {job.place.line: refusal for job, refusal in zip(jobs, refusals, strict=True) if refusal}
    for line, server in enumerate(servers):
        server.status, server.note = (Status.FAILED, problems[line]) if line in problems else (Status.ENROLLED, None)
        if server.note:
            output.say(f"{server.name}: {server.note}")


def _summarise(found: list[Finding], options: argparse.Namespace) -> None:
    counts = Counter(each.status for each in found)
    output.say(", ".join(f"{counts[status]} {status}" for status in Status if counts[status]) + ".")
    enrolled = _with_status(found, Status.ENROLLED)
    if without_ports := [each for each in enrolled if not each.macs]:
        output.say(
            f"The BMCs of {output.counted(len(without_ports), 'node')} tell no NICs; IPMI never does. Before a network "
            "boot, add a port to each: openstack baremetal port create MAC --node UUID"
        )
    if enrolled and options.ca_file:
        output.say(f"Each conductor needs {options.ca_file.absolute()}, under [conductor] file_url_allowed_paths.")
    if enrolled:
        output.say(f"To deploy one: ironic-lite deploy --where name={enrolled[0].name} --image URL --checksum SUM")


def _run(api: Connection, options: argparse.Namespace) -> output.Table | int:
    is_for_a_person = options.format == "table"
    if not (is_for_a_person or options.yes or options.dry_run):
        raise errors.Invalid("JSON and CSV leave no room for a question. Give --yes or --dry-run.")
    pattern, endpoints = names.Names(options.name), _endpoints(options)
    # This comes first, so that a service which cannot be reached costs no BMC a login.
    enrolled = Enrolled(api)
    found = _find(_scanner(options, endpoints[0].host), endpoints, enrolled, options.include_enrolled)
    if not found:
        raise errors.NotFound(
            "No BMC answered. Check the range, that this machine can reach it, and --redfish-port and --ipmi-port."
        )
    _name_new_servers(found, enrolled, pattern)
    if is_for_a_person:
        _print_for_a_person(found)
    if (new := _with_status(found, Status.NEW)) and not options.dry_run:
        _enrol(api, new if options.yes else _ask(found), options)
    _summarise(found, options)
    falls_short = _with_status(found, Status.FAILED) or found == _with_status(found, Status.UNSURE)
    status = ExitStatus.UNFINISHED if falls_short else ExitStatus.SUCCESS
    return status if is_for_a_person else replace(_table(found), exit_status=status)


DISCOVER = command.Command(
    "Find the BMCs in a range of addresses, and enrol their servers", _add_arguments, _run, prints_data=True
)


def main(arguments: Sequence[str]) -> None:
    command.main("discover", DISCOVER, arguments)
