"""Start a real Keystone and a scratch service that asks it, and run Tempest's RBAC tests against them.

    unshare --net --map-root-user .venv/bin/python -m tests.yardsticks.tempest_rbac DIR

Results and logs are left in a new directory below DIR. The exit status is 1 unless all 94 tests pass.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.keystone import PASSWORD, Keystone
from tests.namespace import require_only_loopback
from tests.service import Service
from tests.yardsticks.tempest_site import ROOT, TEMPEST_PYTHON


def main(parent):
    require_only_loopback()
    directory = Path(tempfile.mkdtemp(prefix="rbac-", dir=parent)).resolve()
    with Keystone(directory) as keystone, Service(directory, **keystone.options(debug=False)) as service:
        keystone.register(service.url)
        options = ["--keystone", keystone.url, "--out", directory]
        command = [TEMPEST_PYTHON, "-m", "tests.yardsticks.tempest_run", service.url, "rbac_defaults", *options]
        subprocess.run(command, cwd=ROOT, env=os.environ | {"KEYSTONE_ADMIN_PASSWORD": PASSWORD})
    print(f"Results and logs are in {directory}")
    results = json.loads((directory / "results.json").read_text())
    return int(Counter(status for status, _ in results.values()) != {"passed": 94} or "Traceback" in service.log)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
