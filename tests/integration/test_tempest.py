"""The API tests of ironic-tempest-plugin, unmodified, must give what they give against upstream Ironic."""

import json
import os
import signal
import subprocess
import sys
from collections import Counter

import pytest

from tests.programs import require
from tests.yardsticks.tempest_site import ROOT, TEMPEST_PYTHON

UNSHARE = ["unshare", "--net", "--map-root-user"]


@pytest.mark.timeout(900)
def test_the_api_tests_pass_without_authentication(tmp_path):
    require("unshare", "ip")
    if not TEMPEST_PYTHON.exists():
        pytest.skip("needs Tempest in .venv-tempest: make .venv-tempest/ready")
    if subprocess.run([*UNSHARE, "true"]).returncode:
        pytest.skip("needs the right to make a network namespace")
    command = [*UNSHARE, sys.executable, "-m", "tests.yardsticks.tempest_site", tmp_path]
    env = os.environ | {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}
    with subprocess.Popen(command, cwd=ROOT, env=env, start_new_session=True) as site:
        try:
            site.wait()
        except BaseException:
            os.killpg(site.pid, signal.SIGKILL)
            raise
    results = {}
    for file in tmp_path.glob("*/results.json"):
        results |= json.loads(file.read_text())
    # 94 of the skipped need Keystone, and 2 a graphical console.
    assert Counter(status for status, _ in results.values()) == {"passed": 398, "skipped": 96}
    assert site.returncode == 0
    for log in tmp_path.glob("*/log"):
        assert "Traceback" not in log.read_text()
