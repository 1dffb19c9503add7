"""Every command in README.md and the manual works. `tests/manual/` says how they are run."""

import subprocess
import sys

import pytest

from tests.manual import elsewhere, guides
from tests.manual.following import SCENARIOS
from tests.manual.pages import CHECKOUT, Page, all_pages
from tests.programs import require
from tests.service import PREVIOUS_RELEASE

PAGES = [page for page in all_pages() if page.commands]


def follow(*names):
    require("unshare", "ip", "curl", "jq", "openssl", "docker-registry")
    command = [sys.executable, "-m", "tests.manual", *names]
    return subprocess.run(command, cwd=CHECKOUT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def test_the_guides_do_what_their_titles_say():
    if not PREVIOUS_RELEASE.exists():
        pytest.skip("needs the previous release: make peers")
    done = follow(*guides.BY_PAGE)
    assert done.returncode == 0, done.stdout


# These are about forty pages, so on a slow machine the usual limit is too near.
@pytest.mark.timeout(1200)
def test_the_other_pages_work_and_wrong_commands_are_found(tmp_path):
    """The wrong pages share the run, because starting one is slow."""
    wrong = {
        "unknown-program": "no-such-program",
        "refused-by-the-service": "openstack baremetal node undeploy web1",
        "error-status": "curl http://127.0.0.1:6385/v1/no-such-thing | cat",
        "wrong-flag-of-openstack": "openstack flavor create large --no-such-flag",
        "wrong-flag-of-ironic-lite": "sudo ironic-lite ramdisk build --no-such-flag",
    }
    for name, command in wrong.items():
        (tmp_path / name).write_text(f"```sh\n{command}\n```\n")
    right = [page.name for page in PAGES if page.name not in guides.BY_PAGE]
    done = follow(*right, *(tmp_path / name for name in wrong))
    verdicts = [line for line in done.stdout.splitlines() if line.startswith(("ok ", "FAILED "))]
    assert verdicts == [f"ok {name}" for name in right] + [f"FAILED {tmp_path / name}" for name in wrong], done.stdout
    assert done.returncode == 1


def test_the_lists_name_only_what_exists():
    commands = [(page, command) for page in PAGES for command in page.commands]
    for entry in elsewhere.ELSEWHERE:
        assert any(entry.covers(page, command) for page, command in commands), entry
        assert (CHECKOUT / entry.run_by).is_file() if entry.run_by else entry.reason, entry
    assert set(SCENARIOS) <= {page.name for page in PAGES}


@pytest.mark.parametrize(
    ("markdown", "commands"),
    [
        (
            "```sh\n# note\none \\\n  more\ntwo 'a\nb'  # it's two\n```",
            ["one \\\n  more", "two 'a\nb'  # it's two"],
        ),
        ("```console\n$ one\nits output, isn't it\n$ two |\n  three\n```", ["one", "two |\n  three"]),
        ("1. In a list:\n\n   ```bash\n   one\n   ```", ["one"]),
        ("```text\n$ one\noutput\n```", ["one"]),
        ("```\nironic-lite nodes\n```", ["ironic-lite nodes"]),
        ("```ini\n[api]\nport = 1\n```", []),
    ],
)
def test_commands_are_found_in_every_kind_of_block(markdown, commands):
    assert [command.text for command in Page("example", markdown).commands] == commands
