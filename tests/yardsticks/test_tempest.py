"""The API tests of ironic-tempest-plugin, unmodified, must give what they give against upstream Ironic."""

import json
from collections import Counter

import pytest

from tests.namespace import run_isolated
from tests.yardsticks.tempest_site import TEMPEST_PYTHON


@pytest.mark.timeout(900)
def test_the_api_tests_pass_without_authentication(tmp_path):
    if not TEMPEST_PYTHON.exists():
        pytest.skip("needs Tempest in .venv-tempest: make .venv-tempest/ready")
    exit_status = run_isolated("tests.yardsticks.tempest_site", tmp_path)
    results = {}
    for file in tmp_path.glob("*/results.json"):
        results |= json.loads(file.read_text())
    # 94 of the skipped need Keystone, and 2 a graphical console.
    assert Counter(status for status, _ in results.values()) == {"passed": 398, "skipped": 96}
    assert exit_status == 0
    for log in tmp_path.glob("*/log"):
        assert "Traceback" not in log.read_text()
