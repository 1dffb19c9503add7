"""The commands of the manual that `tests.manual` does not run, each with what runs it, or the reason why nothing does.

If such a command is one of `ironic-lite` or `openstack`, its arguments must still parse.
"""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Elsewhere:
    # A regular expression for the start of the command.
    command: str
    # A file of the repository.
    run_by: str = ""
    reason: str = ""
    # Without a page, it holds for all.
    page: str = ""

    def covers(self, page, command):
        return self.page in ("", page.name) and bool(re.match(self.command, command.text))


ELSEWHERE = [
    Elsewhere("", page="doc/tutorial.md", run_by="devstack/tutorial/follow.py", reason="needs root and QEMU"),
    Elsewhere("", page="doc/quickstart.md", run_by="tests/manual/test_manual.py"),
    Elsewhere("make demo", run_by="tests/manual/test_manual.py"),
    Elsewhere(r"make test|make \.venv-", run_by=".ci/run", reason="the test suite and its peers"),
    Elsewhere("(sudo )?make (metal|tutorial)", reason="starts a lab, which needs root and QEMU"),
    Elsewhere("sudo ironic-lite ramdisk build", run_by="devstack/tutorial/follow.py", reason="needs root and mirrors"),
    Elsewhere(r"tox -e soak|\S*python -m tests\.benchmarks\.", reason="a measurement that takes minutes"),
    Elsewhere(r"pip install \./examples/", run_by="tests/drivers/test_example_driver.py"),
    Elsewhere(r"pip install ('\.\[cli\]'|--upgrade)", reason="needs PyPI, and would change the tests' environment"),
    Elsewhere("sudo systemctl ", reason="needs root and systemd; the scenario stops and starts the service instead"),
    Elsewhere("openstack (flavor|server) ", reason="a client of Nova, which needs Keystone for this"),
    Elsewhere("openstack (user|role|service|endpoint) ", reason="a client of Keystone, which CI does not install"),
]


def listed(page, command):
    return any(entry.covers(page, command) for entry in ELSEWHERE)
