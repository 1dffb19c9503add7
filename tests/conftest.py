import os
import threading

import pytest

from tests.compute_api import Nova
from tests.logins import Logins
from tests.service import Service
from tests.site import Site


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """One service at its defaults, shared by all tests: use names of your own, and expect others' nodes."""
    with Service(tmp_path_factory.mktemp("service")) as running:
        yield running
    assert "Traceback" not in running.log


@pytest.fixture
def api(service):
    return service.api


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """The same, with simulated servers."""
    with Site(tmp_path_factory.mktemp("site")) as running:
        yield running
    assert "Traceback" not in running.service.log


@pytest.fixture(scope="module")
def logins(tmp_path_factory):
    return Logins(tmp_path_factory.mktemp("logins"))


@pytest.fixture(scope="module")
def secured(tmp_path_factory, logins):
    """A service for one module, whose users log in by password and have roles."""
    with Service(tmp_path_factory.mktemp("secured"), DEFAULT=logins.options) as running:
        yield running
    assert "Traceback" not in running.log


@pytest.fixture
def nova():
    with Nova() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.answering.set()
        server.shutdown()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"A skip is a failure in CI: {report.longrepr}"
    return report
