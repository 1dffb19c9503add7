import subprocess
import sys
import tempfile

from tests.manual.isolation import SYSTEM_PATH
from tests.namespace import UNSHARE

# Whatever a page has left running ends with the namespace of processes.
ISOLATED = [*UNSHARE, "--mount-proc", "--pid", "--fork", "--kill-child"]

with tempfile.TemporaryDirectory(prefix="manual-") as directory:
    command = [*ISOLATED, sys.executable, "-m", "tests.manual.isolation", directory, *sys.argv[1:]]
    sys.exit(subprocess.run(command, env={"PATH": SYSTEM_PATH, "LANG": "C.UTF-8"}).returncode)
