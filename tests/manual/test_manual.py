"""The manual builds, and its quick start works as written."""

import html
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from ironic_lite import conf, states
from ironic_lite.access import policy_rules
from ironic_lite.api.routes import ROUTES
from tests.namespace import require_only_loopback
from tests.programs import require
from tests.service import BIN, eventually

CHECKOUT = Path(__file__).parents[2]
# Python and the tests' own paths stay off PATH: the page must find its programs by itself.
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"


def test_it_builds_without_warnings_and_its_references_are_whole(tmp_path):
    require("dot", "unshare")
    offline = ["unshare", "--net", "--map-root-user"]
    build = [*offline, BIN / "sphinx-build", "-W", "-q", CHECKOUT / "doc", tmp_path]
    done = subprocess.run(build, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

    def text(page):
        return html.unescape(re.sub("<[^>]*>", "", (tmp_path / f"reference/{page}.html").read_text()))

    routes = [route for route in ROUTES if route.path not in ("/", "/v1")]
    expected = {
        "api": [f"{route.method} /v1{route.path}" for route in routes]
        + [field.name for route in routes for field in getattr(route.of, "fields", ())],
        "options": [option.dest for _, options in conf.list_options() for option in options] + ["<the host name>"],
        "policy": [part for rule in policy_rules.list_rules() for part in (rule.name, rule.check_str)],
        "commands": ["usage: ironic-lite watch", "usage: ironic-lite rollout create", "--spread-by", "--paused"],
        "drivers": ["manual-management", "idrac-redfish-virtual-media", "ipminative, ipmitool"],
        "steps": ["hold", "deploy.write_image", "80 in deploy", "settings (required)", "management.rotate_password"],
    }
    for page, names in expected.items():
        shown = text(page)
        assert [name for name in names if name not in shown] == []
    drawn = html.unescape("".join(path.read_text() for path in tmp_path.glob("_images/*.svg")))
    assert [(state, after) for state, _, after in states.MACHINE if f">{state}->{after}<" not in drawn] == []


def test_the_quick_start_works_as_written(tmp_path):
    """Its two halves run at once, because the CLI's --wait mostly sleeps."""
    require("make", "unshare", "ip")
    with ThreadPoolExecutor() as pool:
        for done in pool.map(follow_in_isolation, [tmp_path / "demo", tmp_path / "serve"]):
            assert done.returncode == 0, done.stdout + done.stderr
    assert (tmp_path / "serve/.local/state/ironic-lite/ironic-lite.db").exists()


def follow_in_isolation(clone):
    """In namespaces of its own, where the default port is free. Only make's installing is left out."""
    (clone / ".venv").mkdir(parents=True)
    for name in ("Makefile", "setup.cfg", "requirements.txt"):
        shutil.copy(CHECKOUT / name, clone)
    (clone / ".venv/bin").symlink_to(BIN)
    (clone / ".venv/ready").touch()
    isolated = ["unshare", "--map-root-user", "--net", "--mount", "--pid", "--fork", "--kill-child"]
    return subprocess.run(
        [*isolated, sys.executable, "-m", __name__, clone], cwd=CHECKOUT, capture_output=True, text=True
    )


def shell(clone, script, **options):
    """Of a user other than root, whose home is the clone."""
    return subprocess.Popen(
        ["unshare", "--map-user=1000", "--map-group=1000", "sh", "-ec", script],
        cwd=clone,
        env={"PATH": SYSTEM_PATH, "HOME": str(clone), "TMPDIR": str(clone), "LANG": "C.UTF-8"},
        text=True,
        **options,
    )


def is_listening():
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", 6385)) == 0


@contextmanager
def first_terminal(clone, script, ready_at=""):
    screen = clone / "screen"
    with screen.open("w") as output:
        process = shell(clone, script, stdout=output, stderr=output, start_new_session=True)

    def is_ready():
        assert process.poll() is None, screen.read_text()
        return ready_at in screen.read_text() and is_listening()

    eventually(is_ready, 120, screen.read_text)
    yield
    os.killpg(process.pid, signal.SIGINT)
    process.wait()
    eventually(lambda: not is_listening() and not list(clone.glob("ironic-lite-demo-*")))


def second_terminal(clone, script):
    process = shell(clone, script, stdout=subprocess.PIPE)
    output = process.communicate()[0]
    assert process.returncode == 0, output
    return output


def follow_quick_start(clone):
    require_only_loopback()
    if Path("/etc/ironic-lite").exists():
        # It would name this machine's real database.
        subprocess.run(["mount", "-t", "tmpfs", "none", "/etc/ironic-lite"], check=True)
    page = (CHECKOUT / "doc/quickstart.md").read_text()
    demo, drive, serve, enrol = re.findall(r"^```\w*\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    if clone.name == "demo":
        with first_terminal(clone, demo, ready_at="Ctrl-C"):
            output = second_terminal(clone, drive)
        assert len(re.findall(r"power on +\| active", output)) == 6, output
        explanation = output.rpartition("-+\n")[2]
        assert re.search("sim-001.*available", explanation), output
    else:
        exports = "".join(re.findall(r"^export .*\n", drive, re.MULTILINE))
        with first_terminal(clone, serve):
            output = second_terminal(clone, exports + enrol)
        assert output.splitlines()[-1] == "active", output


if __name__ == "__main__":
    follow_quick_start(Path(sys.argv[1]))
