"""Completion, through bash and the script that `ironic-lite completion bash` prints."""

import os
import subprocess

import pytest

from tests.commands import ironic_lite
from tests.service import BIN

# What bash does when Tab is pressed at the end of the line $1.
PRESS_TAB = """
COMP_LINE="$1" COMP_POINT=${#1} COMP_TYPE=9
"$(complete -p ironic-lite | sed 's/.*-F \\([^ ]*\\).*/\\1/')" ironic-lite
echo "${COMPREPLY[@]}"
"""


@pytest.mark.parametrize(
    ("line", "choices"),
    [
        ("d", {"demo", "deploy", "discover", "doctor"}),
        ("baseline d", {"delete", "drift"}),
        ("baseline drift web --status ", {"matching", "different", "unknown"}),
        ("bmc check --password-", {"--password-file", "--password-stdin"}),
        # oslo.config builds this command's parser.
        ("serve --pa", {"--paused"}),
    ],
)
def test_bash_completes(tmp_path, line, choices):
    script = ironic_lite("completion", "bash").out + PRESS_TAB
    env = {"PATH": f"{BIN}:{os.defpath}", "HOME": str(tmp_path)}
    arguments = ["bash", "-c", script, "bash", f"ironic-lite {line}"]
    done = subprocess.run(arguments, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert set(done.stdout.split()) == choices, done.stderr
    assert not list(tmp_path.iterdir())
