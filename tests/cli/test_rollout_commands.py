"""`ironic-lite rollout` and `openstack baremetal rollout`."""

import io
import json
import sys
from unittest import mock

import pytest

from ironic_lite.cli import command
from ironic_lite.cli.fleet import rollout_watch
from ironic_lite.client.connection import Connection
from tests.commands import ironic_lite
from tests.rollouts import HOLD, QUICK, Group, RolloutClient, flows, held

STEPS = json.dumps([QUICK])


@pytest.fixture
def group(api):
    return Group(api)


@pytest.fixture
def rollout(service):
    return lambda *arguments, **options: ironic_lite("rollout", *arguments, "--endpoint", service.url, **options)


def test_it_shows_the_plan_and_starts_only_after_a_yes(group, rollout):
    nodes = group.add_active(2, extra={"rack": "r1"})
    enrolled = group.add()
    create = ("create", group.tag, "--where", group.where, "--steps", STEPS, "--spread-by", "extra.rack")
    for ended, status in (
        (rollout(*create, "--dry-run"), 0),
        (rollout(*create, stdin="n\n"), 1),
        (rollout(*create), 1),
    ):
        assert ended.status == status
        assert all(name in ended.out for name in group.nodes) and "vendor.log_passthrough" in ended.out
        # The warning that this node has no rack.
        assert enrolled.name in ended.err
        group.api.refused(404, "GET", f"/rollouts/{group.tag}")
    assert rollout(*create, stdin="y\n").status == 0
    assert [flows(node).count("service") for node in nodes] == [1, 1]
    assert rollout("show", group.tag, "--json").json["counts"]["succeeded"] == 2
    assert group.tag in rollout("list", "--state", "done").out
    assert [row["name"] for row in rollout("nodes", group.tag, "--status", "skipped", "--json").json] == [enrolled.name]
    assert rollout("delete", group.tag).status == 0
    assert rollout("show", group.tag).status == 1


def test_a_plan_that_changes_during_the_question_is_shown_again(group, rollout):
    group.add_active(1)
    questions = []

    def answer(question):
        questions.append(question)
        if len(questions) == 1:
            group.add_active(1)

    with mock.patch.object(command, "confirm", answer):
        assert rollout("create", "--where", group.where, "--steps", STEPS).status == 0
    assert len(questions) == 2
    assert [flows(node).count("service") for node in group.nodes.values()] == [1, 1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_gives_the_rollout_and_flags_count_first(group, rollout, tmp_path, encoding):
    first, _ = group.add_active(2)
    text = f"""
name: {group.tag}
where: {group.where}
steps:
  - {{interface: vendor, step: log_passthrough}}
max_parallel: 50%
max_failures: 1
window: {{days: [mon-sun], hours: 00:00-24:00, timezone: Europe/Berlin}}
"""
    (file := tmp_path / "rollout.yaml").write_bytes(text.replace("\n", " \r\n").encode(encoding))
    ended = rollout("create", "-f", file, "--max-failures", 3, "--where", f"name={first.name}", "--yes")
    assert ended.status == 0, ended.err
    shown = group.api.get(f"/rollouts/{group.tag}")
    assert (shown["total"], shown["max_failures"], shown["window"]["timezone"]) == (1, 3, "Europe/Berlin")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("- a list", "mapping"), ("steps: [", "line"), ("max_paralel: 2", "max_paralel"), ("dry_run: maybe", "dry_run")],
)
def test_a_faulty_file_is_refused_with_the_cause(group, rollout, tmp_path, text, cause):
    group.add()
    (file := tmp_path / "rollout.yaml").write_text(text)
    ended = rollout("create", "-f", file, "--where", group.where, "--steps", STEPS, "--yes")
    assert ended.status == 1 and cause in ended.err


def test_the_exit_status_tells_the_result(group, rollout):
    first, second, _ = group.add_active(3)
    create = ("create", group.tag, "--where", group.where, "--steps", json.dumps([HOLD]), "--yes", "--no-wait")
    assert rollout(*create).status == 0
    held(first).send("abort")
    failed = rollout("watch", group.tag)
    assert failed.status == 1 and first["last_error"] in failed.err
    assert rollout("retry", group.tag, "--where", f"name={second.name}").status == 1
    assert rollout("retry", group.tag, "--where", f"name={first.name}").status == 0
    held(first)
    assert rollout("pause", group.tag).status == 0
    first.send("unhold")
    assert rollout("watch", group.tag).status == 3
    assert rollout("resume", group.tag).status == 0
    held(second)
    assert rollout("cancel", group.tag).status == 0
    second.send("unhold")
    assert rollout("cancel", group.tag, "--wait").status == 3
    RolloutClient(group.api, {"name": group.tag}).rests("cancelled", succeeded=2, skipped=1)


def test_progress_is_drawn_in_place_on_a_terminal(group, service, monkeypatch):
    [node] = group.add_active(1)
    running = group.roll_out(steps=[HOLD])
    held(node)

    class Terminal(io.StringIO):
        is_released = False

        def isatty(self):
            return True

        def write(self, text):
            if node.name in text and not self.is_released:
                self.is_released = True
                node.send("unhold")
            return super().write(text)

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    assert rollout_watch.watch(Connection(service.url), running.created["name"]) == 0
    assert "0/1" in terminal.getvalue() and "\x1b[" in terminal.getvalue()


def test_the_openstack_client_has_the_same_commands(group, service):
    [node] = group.add_active(1)
    steps = json.dumps([{"interface": "vendor", "step": "no_such_step"}])
    # The helper fails on any exit status but 0.
    with pytest.raises(AssertionError, match=f"{node.name} failed"):
        service.openstack("rollout", "create", group.tag, "--where", group.where, "--yes", "--steps", steps)
    [row] = json.loads(service.openstack("rollout", "nodes", group.tag, "-f", "json"))
    assert (row["name"], row["status"]) == (node.name, "failed")
    service.openstack("rollout", "resume", group.tag)
    assert group.api.get(f"/rollouts/{group.tag}")["state"] == "done"
