import csv
import io
import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from ironic_lite.importer import bmc, checks, document, formats
from ironic_lite.importer.fleet import Fleet
from ironic_lite.importer.migration import without_masks
from ironic_lite.importer.report import Report

FLEETS = Path(__file__).parents[1] / "fleets"
SAMPLES = sorted(FLEETS.iterdir())
seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)
passwords = st.text(st.characters(exclude_categories=("Cs", "Cc")), min_size=1, max_size=20).filter(str.strip)


def read(data, name=None, **options):
    fleet = Fleet(Report(), **options)
    formats.read(data.encode() if isinstance(data, str) else data, fleet, name)
    for node in fleet.nodes:
        bmc.fill_driver_info(node, bmc.implied_driver(node) or "ipmi", fleet.report)
    return fleet


def nodes(data, **options):
    fleet = read(data, **options)
    assert not fleet.report.problems
    return [node.body() | {"macs": [checks.mac(port.get("address")) for port in node.ports]} for node in fleet.nodes]


def problems(data):
    return [(*place, message) for place, message in read(data).report.problems]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(",", ";"),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", ", "),
        lambda text: "sep=;\n" + text.replace(",", ";"),
        lambda text: 'Rack 2: "new",,\n\n' + text,
        lambda text: text.replace("\n", "\n,,,\n\n"),
        lambda text: text.replace("\n", ",,\n"),
        lambda text: text + text.splitlines()[0] + "\n# spare,none\n",
        lambda text: text.replace("hostname,bmc_ip,bmc_username", " Host Name ,BMC IP,BMC-User"),
        lambda text: text.replace("eksa-cp,127.0.2.1,root", ' eksa-cp\xa0, "127.0.2.1", root '),
        lambda text: text.replace("52:54:00:20:00:01", "5254.0020.0001"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(save):
    clean = (FLEETS / "eks-anywhere.csv").read_text()
    assert nodes(save(clean)) == nodes(clean)
    assert nodes(clean)[0]["driver_info"]["ipmi_password"] == "007123"


@pytest.mark.parametrize(
    "text", ["52-54-00-0A-0B-0C", "5254000a0b0c", "525400-0a0b0c", "52 54 00 0a 0b 0c", "52:54:0:a:b:c"]
)
def test_mac_spellings(text):
    assert nodes(f"name,mac\na,{text}")[0]["macs"] == ["52:54:00:0a:0b:0c"]


@pytest.mark.parametrize("text", ["5.254E+11", "52:54:00:0a:0b", "52:54:00:0a:0b:", "5254000a0b0", "52:54:00:0a:0b:0g"])
def test_damaged_macs(text):
    assert checks.mac(text) is None


@pytest.mark.parametrize(
    "password", ["007123", "no", "true", "1e3", "1.50", "0x1F", "12:30:45", "2024-01-02", "123456"]
)
def test_an_unquoted_password_stays_text(password):
    text = f"nodes:\n- driver: ipmi\n  driver_info:\n    ipmi_password: {password}\n"
    assert nodes(text)[0]["driver_info"] == {"ipmi_password": password}


@pytest.mark.parametrize("password", ["#hunter2", "*hunter2", "&hunter2", "!hunter2", "@hunter2", '"hunter2', "~"])
def test_a_password_that_yaml_takes_for_syntax_is_refused_unquoted(password):
    [(line, _, message)] = problems(f"nodes:\n- driver: ipmi\n  driver_info:\n    ipmi_password: {password}")
    assert line in (4, 5)
    assert "hunter2" not in message


def test_spaces_around_a_password_need_a_decision():
    text = "name,bmc,password\na,127.0.0.1, two words \n"
    [(line, column, message)] = problems(text)
    assert (line, column, "--password-spaces" in message) == (2, 3, True)
    assert nodes(text, password_spaces="keep")[0]["driver_info"]["ipmi_password"] == " two words "
    assert nodes(text, password_spaces="strip")[0]["driver_info"]["ipmi_password"] == "two words"


@pytest.mark.parametrize(
    ("data", "line", "column", "words"),
    [
        ("name,password\na,pass,word\n", 2, 3, "longer than the header"),
        ('name,description\na,"x\ny"\nb,"open\n', 4, 1, "quotes"),
        ("name,mac,hostname\n", 1, 3, "same as column 1"),
        ("name,mac\nTotal,\n", 2, 1, "one value"),
        ("name,memory_mb\na,8.192\nb,8.0\n", 2, 2, "whole number"),
        ("nodes:\n\t- name: a\n", 2, 1, "not tabs"),
        ("name,disk\na,100\n", 2, 2, "device"),
        ("name,bmc\na,127.0.0.300\n", 2, 2, "address"),
        ("name,bmc\na,https://root:pw@127.0.0.1\n", 2, 2, "without a login"),
        ("name,bmc\na,irmc://127.0.0.1\n", 2, 2, "irmc"),
        ("name,mac\n", 1, 1, "no nodes"),
        ("", 1, 1, "no nodes"),
        ("a,b\n1,2\n", 1, 1, "--format"),
        ("name,mac\nk\xf6ln,x".encode("latin-1"), 2, 2, "UTF-8"),
        ("name,mac\na,b".encode("utf-16"), 1, 1, "UTF-8"),
        ('{"nodes": [\n\t{"driver": "ipmi",}]}', 2, 20, "not valid JSON"),
        ('{"nodes": [\n  {"driver": "a", "driver": "b"}]}', 2, 19, "already given"),
        ("nodes:\n- driver: ipmi\n  ports: none\n", 3, 10, "must be a list"),
        ("nodes: &a [*a]", 1, 12, "alias"),
        ("kind: BareMetalHost\nmetadata: {name: a}\nspec:\n  bmc: {credentialsName: b}", 4, 26, "no Secret"),
    ],
)
def test_a_problem_has_its_place(data, line, column, words):
    [found] = problems(data)
    assert found[:2] == (line, column)
    assert words in found[2]


def test_limits(monkeypatch):
    assert "larger than 16 MiB" in problems(b"a" * (formats.MAX_FILE_BYTES + 1))[0][2]
    for deep in ("a: " + "[" * 100_000, '{"a":' * 100_000, '{"a":' * 40 + "1" + "}" * 40):
        assert " nest" in problems(deep)[0][2]
    assert "aliases expanded" in problems(f"a: &a {'x' * 2**20}\nb: [{'*a,' * 100}]")[0][2]
    monkeypatch.setattr(document, "MAX_VALUES", 10_000)
    bomb = "l0: &l0 x\n" + "".join(f"l{n + 1}: &l{n + 1} [{f'*l{n},' * 9}]\n" for n in range(12))
    assert "aliases expanded" in problems(bomb)[0][2]


@pytest.mark.parametrize(
    ("address", "info"),
    [
        ("ipmi://bmc.example:6230", {"ipmi_address": "bmc.example", "ipmi_port": 6230}),
        ("::1", {"ipmi_address": "::1"}),
        ("[::1]:6230", {"ipmi_address": "::1", "ipmi_port": 6230}),
        ("redfish://[::1]:8443/redfish/v1/", {"redfish_address": "https://[::1]:8443"}),
        ("ilo5-redfish+http://bmc/a/1", {"redfish_address": "http://bmc", "redfish_system_id": "/a/1"}),
    ],
)
def test_bmc_addresses(address, info):
    assert nodes(f"name,bmc\na,{address}")[0]["driver_info"] == info


def test_a_format_can_be_forced():
    text = '{"nodes": [{"name": "a", "cpu": "4"}]}'
    assert "no driver" in problems(text)[0][2]
    assert nodes(text, name="instackenv")[0]["properties"] == {"cpus": 4}


def test_masks_are_taken_out_wherever_they_are():
    given = {
        "info": {"user": "a", "password": "******", "url": "http://a:******@b", "none": None},
        "steps": [["******"]],
    }
    assert without_masks(given) == ({"info": {"user": "a", "none": None}}, ["info.password", "info.url", "steps"])


@seeded
@given(passwords, st.sampled_from(",;\t"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
def test_any_password_survives_any_format(password, delimiter, quoting):
    table = io.StringIO()
    csv.writer(table, delimiter=delimiter, quoting=quoting).writerows([["password", "bmc"], [password, "127.0.0.1"]])
    tree = {"nodes": [{"pm_addr": "127.0.0.1", "pm_password": password}]}
    for text in (table.getvalue(), json.dumps(tree), yaml.safe_dump(tree)):
        assert nodes(text, password_spaces="keep")[0]["driver_info"]["ipmi_password"] == password


@seeded
@given(
    st.recursive(
        st.none() | st.booleans() | st.integers(-(10**9), 10**9) | st.text(),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("abc"), inner, max_size=3),
        max_leaves=10,
    )
)
def test_json_is_read_as_the_library_reads_it_with_true_places(value):
    text = json.dumps([value], indent="\t")
    [tree] = document.read_json(text)
    assert tree.plain() == [value]
    for _, item in tree.walk():
        lines = text.split("\n")[item.place.line - 1 :]
        assert json.JSONDecoder().raw_decode("\n".join(lines)[item.place.column - 1 :])[0] == item.plain()


@settings(seeded, max_examples=400)
@given(st.sampled_from(SAMPLES), st.integers(0, 700), st.integers(0, 30), st.text('\n :-,"[]{}&*!#a1\x07', max_size=4))
def test_a_damaged_file_gives_nodes_or_problems(sample, start, length, insert):
    text = sample.read_text()
    damaged = text[:start] + insert + text[start + length :]
    fleet = read(damaged)
    assert fleet.nodes or fleet.chassis or fleet.report.problems
    for place, message in fleet.report.problems:
        assert 1 <= place.line <= damaged.count("\n") + 2
        assert "007123" not in message
