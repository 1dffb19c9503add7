"""Run the API tests of ironic-tempest-plugin, unmodified, against one endpoint.

    .venv-tempest/bin/python -m tests.yardsticks.tempest_run ENDPOINT [REGEX] [options]

The tests create and delete resources and name outside URLs: use a scratch service, in a network namespace
that has only loopback. The RBAC tests need --keystone, and the VIF tests --neutron; without, they are skipped.
The exit status is 1 if a test failed or none passed.
"""

import argparse
import configparser
import importlib
import json
import os
import re
import sys
import tempfile
import unittest
from collections import Counter, defaultdict
from pathlib import Path

from tests.yardsticks.tempest_identity import Identity

PACKAGE = "ironic_tempest_plugin.tests.api"


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("endpoint", type=lambda url: url.rstrip("/"), help="the API's root URL, without /v1")
    parser.add_argument("regex", nargs="?", default="", help="run only the tests whose ids match")
    parser.add_argument("--max-microversion", default="1.115")
    parser.add_argument("--hardware-types", default="fake-hardware,ipmi", help="those that the service has")
    parser.add_argument(
        "--keystone",
        metavar="URL",
        help='a Keystone v3 whose catalogue lists ENDPOINT, with the user and project "admin" '
        'and the password in $KEYSTONE_ADMIN_PASSWORD (default "lab")',
    )
    parser.add_argument("--basic", metavar="USER:PASSWORD", help="credentials for a service with http_basic")
    parser.add_argument("--neutron", metavar="URL", help="the Neutron that the service uses")
    parser.add_argument("--part", default="1/1", metavar="K/N", help="run the K-th of N parts, each on its own service")
    parser.add_argument("--out", type=Path, metavar="DIR", help="keep results.json and tempest.log here")
    arguments = parser.parse_args()
    if arguments.keystone and (arguments.basic or arguments.neutron):
        parser.error("--keystone goes with neither --basic nor --neutron")
    return arguments


def credentials(arguments, directory):
    """The identity service's URL, and Tempest's [auth] options."""
    if arguments.keystone:
        return arguments.keystone, {
            "use_dynamic_credentials": True,
            "admin_username": "admin",
            "admin_project_name": "admin",
            "admin_domain_name": "Default",
            "admin_password": os.environ.get("KEYSTONE_ADMIN_PASSWORD", "lab"),
        }
    admin = {"password": "unused", "roles": ["admin"], "user_domain_name": "Default"}
    accounts = [
        admin | {"username": "admin", "project_name": "admin", "project_domain_name": "Default"},
        admin | {"username": "system-admin", "system": "all"},
    ]
    (directory / "accounts.yaml").write_text(json.dumps(accounts))
    identity = Identity(arguments.endpoint, arguments.neutron, arguments.basic)
    return identity.url, {"use_dynamic_credentials": False, "test_accounts_file": directory / "accounts.yaml"}


def configure(arguments, directory, out):
    identity, auth = credentials(arguments, directory)
    config = configparser.ConfigParser(interpolation=None)
    config.read_dict(
        {
            "DEFAULT": {"log_file": out / "tempest.log", "use_stderr": False},
            "oslo_concurrency": {"lock_path": directory / "locks"},
            "auth": auth,
            "identity": {"uri_v3": identity, "region": "RegionOne", "v3_endpoint_type": "public"},
            "service_available": dict.fromkeys(("nova", "glance", "cinder", "swift"), False)
            | {"ironic": True, "neutron": bool(arguments.neutron)},
            # The bare-metal client takes its gap between polls from here.
            "compute": {"build_interval": 0},
            "enforce_scope": {"ironic": bool(arguments.keystone)},
            "baremetal": {
                "driver": "fake-hardware",
                "max_microversion": arguments.max_microversion,
                "enabled_hardware_types": arguments.hardware_types,
                "power_timeout": 30,
                "unprovision_timeout": 30,
            },
        }
    )
    with (directory / "tempest.conf").open("w") as file:
        config.write(file)
    os.environ.update(TEMPEST_CONFIG_DIR=str(directory), TEMPEST_CONFIG="tempest.conf")


def flatten(suite):
    for item in suite:
        yield from flatten(item) if isinstance(item, unittest.TestSuite) else [item]


def name(test):
    return test.id().split("[")[0]


def discover(regex):
    """The matching tests, as a list for each class."""
    where = Path(importlib.import_module(PACKAGE).__path__[0])
    loader, classes = unittest.TestLoader(), defaultdict(list)
    found = loader.discover(str(where), top_level_dir=str(where.parents[2]))
    if loader.errors:
        sys.exit("\n".join(loader.errors))
    for test in flatten(found):
        if re.search(regex, name(test)):
            classes[type(test)].append(test)
    return list(classes.values())


def run_class(tests):
    """{id: (status, detail)}. What befalls the class's set-up befalls each of its tests."""
    ids, result = list(map(name, tests)), unittest.TestResult()
    unittest.TestSuite(tests).run(result)
    outcomes = dict.fromkeys(ids, ("passed", ""))
    unexpected = [(test, "an unexpected success") for test in result.unexpectedSuccesses]
    for status, entries in (
        ("skipped", result.skipped + result.expectedFailures),
        ("failed", result.errors + result.failures + unexpected),
    ):
        for test, detail in entries:
            ident = name(getattr(test, "test_case", test))
            outcomes |= dict.fromkeys(ids if ident.startswith("setUpClass") else [ident], (status, str(detail)))
    return outcomes


def main():
    arguments, results = parse_arguments(), {}
    part, parts = map(int, arguments.part.split("/"))
    with tempfile.TemporaryDirectory(prefix="tempest-") as directory:
        out = (arguments.out or Path(directory)).resolve()
        out.mkdir(parents=True, exist_ok=True)
        configure(arguments, Path(directory), out)
        for tests in discover(arguments.regex)[part - 1 :: parts]:
            outcomes = run_class(tests)
            results |= outcomes
            for ident, (status, detail) in outcomes.items():
                if status == "failed":
                    print(f"FAILED {ident}", *detail.strip().splitlines()[-6:], sep="\n    ", flush=True)
        (out / "results.json").write_text(json.dumps(results, indent=1, sort_keys=True))
    tally = Counter(status for status, _ in results.values())
    print(f"{tally['passed']} passed, {tally['failed']} failed, {tally['skipped']} skipped")
    return int(bool(tally["failed"]) or not tally["passed"])


if __name__ == "__main__":
    sys.exit(main())
