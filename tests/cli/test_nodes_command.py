"""`ironic-lite nodes`, and the --where that the commands share."""

import csv
import io
import json
import uuid

import pytest

from tests.commands import ironic_lite
from tests.service import Service


@pytest.fixture(scope="module")
def where(service):
    group = uuid.uuid4().hex
    for number, (rack, note) in enumerate([("r10", "=1+1"), ("r9", "\x1b[2J"), ("r9", "a,b")]):
        extra = {"group": f"g{group}", "rack": rack, "note": note}
        service.api.create_node(name=f"{group}-{number}", extra=extra, driver_info={"fake_model": f"M{number}"})
    return f"extra.group=g{group}"


@pytest.fixture
def run(service, where):
    return lambda *arguments: ironic_lite(*arguments, "--where", where, "--endpoint", service.url)


def test_it_prints_a_table_json_and_csv(run):
    fields = ["nodes", "--fields", "extra.rack,extra.note", "--sort", "extra.rack"]
    assert [node["extra.note"] for node in run(*fields, "--json").json] == ["\x1b[2J", "a,b", "=1+1"]
    assert list(csv.reader(io.StringIO(run(*fields, "--csv").out))) == [
        ["extra.rack", "extra.note"],
        ["r9", " [2J"],
        ["r9", "a,b"],
        ["r10", "'=1+1"],
    ]
    table = run(*fields).out
    assert [line.split()[0] for line in table.splitlines()] == ["extra.rack", "r9", "r9", "r10"]
    assert "\x1b" not in table


def test_it_counts(run):
    counts = run("nodes", "--count-by", "extra.rack", "--json").json
    assert counts == [{"extra.rack": "r9", "count": 2}, {"extra.rack": "r10", "count": 1}]
    assert run("nodes", "--count", "--json", "--where", "extra.rack=r10").json == 1


def test_a_mistake_ends_it_with_the_suggestion(run):
    done = run("nodes", "--where", "modle=R750")
    assert (done.status, done.out) == (1, "")
    assert '"model"' in done.err


def test_refresh_and_explain_work_on_the_selected_nodes(run):
    assert run("refresh", "--where", "extra.rack=r9").status == 0
    assert [node["model"] for node in run("nodes", "--json").json] == [None, "M1", "M2"]
    explained = [json.loads(line)["node"]["name"] for line in run("explain", "--json").out.splitlines()]
    assert [name[-1] for name in explained] == ["0", "1", "2"]
    assert run("refresh", "--where", "extra.rack=none").status == 1


def test_audit_and_resume_work_on_the_selected_nodes(tmp_path):
    service = Service(tmp_path, audit={"enabled": True}, fake={"deploy_delay": 600})
    with service:
        nodes = [service.api.create_node(name=name).make_available() for name in ("web-1", "db-1")]
        service.api.create_node(name="web-idle")
        for node in nodes:
            node.send("active")
    service.command = ("ironic-lite", "serve", "--paused")
    with service:
        selection = ["--where", "name=web-*", "--endpoint", service.url]
        newest = ironic_lite("audit", "--last=2", "--json", *selection).out.splitlines()
        assert [json.loads(line)["node_name"] for line in newest] == ["web-idle", "web-1"]
        assert ironic_lite("resume", *selection).status == 2
        assert ironic_lite("resume", "--abort", *selection).status == 0
        assert [node["provision_state"] == "deploy failed" for node in nodes] == [True, False]
        assert service.api.get("/pause")["paused"]
