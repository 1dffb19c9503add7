"""`ironic-lite import`: enrol a fleet from a file, or copy it from a running Ironic."""

import argparse
import getpass
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

from keystoneauth1 import http_basic, session

from ironic_lite import errors, redaction
from ironic_lite.cli import import_jobs, output, progress
from ironic_lite.cli.terminal import printable
from ironic_lite.client import connection
from ironic_lite.importer import formats, plan
from ironic_lite.importer.fleet import Fleet
from ironic_lite.importer.migration import Migration
from ironic_lite.importer.remote import Target
from ironic_lite.importer.report import Report

_PASSWORD_VARIABLE = "IRONIC_SOURCE_PASSWORD"
_RETRY_ADVICE = "Run the same command again to finish."


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="ironic-lite import", description="Enrol a fleet. It is safe to repeat.")
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("file", nargs="?", metavar="FILE", help="CSV, .xlsx, YAML or JSON; - for standard input")
    what.add_argument("--from-ironic", metavar="URL", help="copy from this Ironic, which is only read")
    connection.add_arguments(parser)
    parser.add_argument("--dry-run", action="store_true", help="check and report, but write nothing")
    files = parser.add_argument_group("for a file")
    files.add_argument("--format", choices=formats.NAMES, help="default: told by the content")
    files.add_argument("--sheet", metavar="NAME", help="of an .xlsx file in which several sheets list servers")
    files.add_argument("--driver", default="ipmi", help="for a new node whose BMC address implies none; default: ipmi")
    files.add_argument("--update-passwords", action="store_true", help="write passwords that a node already has, too")
    files.add_argument("--password-spaces", choices=("keep", "strip"), help="what to do with spaces around a password")
    login = parser.add_argument_group("logging in to the source").add_mutually_exclusive_group()
    login.add_argument("--from-cloud", metavar="NAME", help="with this entry of clouds.yaml")
    login.add_argument("--from-user", metavar="NAME", help=f"by HTTP basic; with ${_PASSWORD_VARIABLE}, or a prompt")
    return parser.parse_args(arguments)


def _run_stages(stages: Iterable[Sequence[Callable[[], None]]]) -> None:
    """The jobs of one stage run side by side."""
    stages = list(stages)
    try:
        for jobs in stages:
            progress.run_all(jobs, "importing")
    except errors.Error as error:
        raise errors.Error(f"{error} {_RETRY_ADVICE}") from None


def _run_job(job: plan.Job, target: Target, report: Report, dry_run: bool) -> None:
    if refusal := None if dry_run else import_jobs.write(job, target.connection):
        report.failures.append(f"{job.label} ({job.place}): {refusal}")
        report.count(job.outcomes[0][0], "failed")
        return
    for outcome in job.outcomes:
        report.count(*outcome)


def _import_file(options: argparse.Namespace, report: Report) -> None:
    try:
        with sys.stdin.buffer if options.file == "-" else Path(options.file).open("rb") as file:
            data = file.read(formats.MAX_FILE_BYTES + 1)
    except OSError as error:
        raise errors.Invalid(f"{options.file} cannot be read: {error.strerror}.") from None
    fleet = Fleet(report, options.password_spaces)
    formats.read(data, fleet, options.format, options.sheet)
    if not (fleet.nodes or fleet.chassis):
        return
    target = Target(connection.connect(options))
    stages = plan.Planner(fleet, target, options.driver, options.update_passwords).stages()
    if report.problems:
        return
    for job in (job for jobs in stages for job in jobs if options.dry_run and job.writes):
        paths = [step["path"][1:] for write in job.writes if write.method == "PATCH" for step in write.body]
        verb = "create" if job.outcomes[0][1] == "created" else "update"
        output.print_lines([f"Would {verb} {job.label}{': ' if paths else ''}{', '.join(paths)}"])
    _run_stages([partial(_run_job, job, target, report, options.dry_run) for job in jobs] for jobs in stages)


def _connect_to_source(options: argparse.Namespace) -> connection.Connection:
    """The target's credentials, and the OS_* variables that hold them, are never sent to the source."""
    login = None
    if options.from_user:
        password = os.environ.get(_PASSWORD_VARIABLE) or getpass.getpass(f"Password of {options.from_user}: ")
        login = session.Session(http_basic.HTTPBasicAuth(username=options.from_user, password=password))
    elif options.from_cloud:
        import openstack.config
        import yaml
        from keystoneauth1.exceptions import ClientException

        files = [*filter(None, [os.environ.get("OS_CLIENT_CONFIG_FILE")]), *openstack.config.loader.CONFIG_FILES]
        try:
            clouds = openstack.config.OpenStackConfig(config_files=files, load_envvars=False)
            login = clouds.get_one(options.from_cloud).get_session()
        except (openstack.exceptions.SDKException, ClientException, yaml.YAMLError, OSError) as error:
            raise errors.ConfigurationError(f"--from-cloud cannot be used: {redaction.text(str(error))}") from None
    return connection.Connection(options.from_ironic, login)


def _summarise(options: argparse.Namespace, report: Report) -> None:
    for message, subjects in report.notes.items():
        shown = sorted(subjects) if options.from_ironic else subjects[:3]
        more = f" and {len(subjects) - len(shown)} more" if len(subjects) > len(shown) else ""
        output.print_lines([f"Note: {message}: {'; '.join(shown)}{more}."])
    for kind in dict.fromkeys(kind for kind, _ in report.counts):
        counts = (f"{count} {outcome}" for (other, outcome), count in sorted(report.counts.items()) if other == kind)
        output.print_lines([f"{kind}: {', '.join(counts)}"])
    for place, message in sorted(set(report.problems)):
        output.say(f"{options.file}: {place}: {message}")
    for failure in sorted(report.failures):
        output.say(f"Failed: {failure}")


def main(arguments: Sequence[str]) -> None:
    options, report = _parse(arguments), Report()
    try:
        if options.from_ironic is None:
            _import_file(options, report)
        else:
            target = Target(connection.connect(options))
            _run_stages(Migration(_connect_to_source(options), target, report, dry_run=options.dry_run).stages())
    except errors.Error as error:
        # The error may quote the source.
        sys.exit(f"ironic-lite: {printable(str(error))}")
    except KeyboardInterrupt:
        sys.exit(f"ironic-lite: Interrupted. {_RETRY_ADVICE}")
    finally:
        _summarise(options, report)
    if count := len(set(report.problems)):
        sys.exit(f"ironic-lite: The file has {output.counted(count, 'problem')}. Nothing was written.")
    if options.dry_run:
        output.print_lines(["This was a dry run. Nothing was written."])
    if report.failures:
        sys.exit("ironic-lite: Not everything can be imported. Mend what failed, and run this again.")
