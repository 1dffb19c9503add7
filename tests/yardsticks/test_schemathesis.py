"""Requests made up from the OpenAPI document get no server error, and replies that match it."""

import pytest

from tests.namespace import run_isolated
from tests.yardsticks.schemathesis_site import SCHEMATHESIS


@pytest.mark.timeout(600)
def test_generated_requests(tmp_path):
    if not SCHEMATHESIS.exists():
        pytest.skip("needs schemathesis in .venv-schemathesis: make .venv-schemathesis/ready")
    assert run_isolated("tests.yardsticks.schemathesis_site", tmp_path) == 0
    assert "Traceback" not in (tmp_path / "log").read_text()
