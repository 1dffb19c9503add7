"""The tables of upstream's options and node keys, against upstream 39 itself and against our own source."""

import ast
import json
import re
import subprocess
from importlib.metadata import entry_points
from pathlib import Path

import pytest
from keystoneauth1 import loading

import ironic_lite
from ironic_lite.conf import list_options
from ironic_lite.upstream import entries
from ironic_lite.upstream.entries import EVERY_OTHER, Support
from ironic_lite.upstream.node_keys import KEYS
from ironic_lite.upstream.options import DIFFERENT_DEFAULTS, OPTIONS, entry_for
from tests import upstream_ironic

# Upstream's own list leaves some of its sections out, so what it has registered counts too.
LIST_OPTIONS = """
import json
from importlib.metadata import entry_points
from ironic.conf import CONF

names = {(section, name) for section in CONF if isinstance(CONF[section], CONF.GroupAttr) for name in CONF[section]}
sources = ("ironic", "oslo.concurrency", "oslo.db", "oslo.middleware", "oslo.policy", "oslo.service", "osprofiler")
for entry in entry_points(group="oslo.config.opts"):
    for group, options in entry.load()() if entry.name.startswith(sources) else ():
        section = getattr(group, "name", group) or "DEFAULT"
        for option in options:
            names.add((section, option.dest))
            for old in option.deprecated_opts if entry.name == "ironic" else ():
                if "-" not in (old.name or ""):
                    names.add((old.group or section, old.name or option.dest))
print(json.dumps(sorted(names)))
"""
# The names that upstream's code gives to each field.
VARIABLES = {
    "driver_info": r"driver_info",
    "instance_info": r"instance_info|i_info",
    "properties": r"node\.properties",
    "capabilities": r"capabilities",
}
# Upstream uses those names for other things too: parsed copies, its own notes, and what a boot interface can do.
NOT_KEYS = {
    "driver_info": "address auth_type cipher_suite force_boot_device password port priv_level protocol_version "
    "system_id uuid",
    "instance_info": "label",
    "properties": "",
    "capabilities": "",
}


def listed(table, support=None):
    for section, rows in table.items():
        for entry in rows:
            if support in (None, entry.support):
                yield from ((section, name, entry) for name in entry.names)


def names_of(options):
    for group, members in options:
        section = getattr(group, "name", group) or "DEFAULT"
        for option in members:
            yield section, option.dest
            yield from ((old.group or section, old.name or option.dest) for old in option.deprecated_opts)


@pytest.fixture(scope="module")
def upstream_source():
    if not (found := list(upstream_ironic.BIN.parent.glob("lib/*/site-packages/ironic"))):
        pytest.skip("needs upstream Ironic: make peers")
    return found[0]


@pytest.fixture(scope="module")
def is_read():
    """Whether the service's code has this name: as an attribute, as a string, or as what an f-string can give."""
    package, words, patterns = Path(ironic_lite.__file__).parent, set(), set()
    for path in package.rglob("*.py"):
        if path.relative_to(package).parts[0] in ("conf", "upstream", "simulator", "importer", "cli", "osc"):
            continue
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Attribute | ast.Constant):
                words.add(node.attr if isinstance(node, ast.Attribute) else node.value)
            elif isinstance(node, ast.JoinedStr):
                parts = [part.value if isinstance(part, ast.Constant) else None for part in node.values]
                if re.fullmatch(r"\w{4,}", "".join(filter(None, parts))):
                    patterns.add("".join(part or r"\w+" for part in parts))
    return lambda name: name in words or any(re.fullmatch(pattern, name) for pattern in patterns)


def test_every_option_of_upstream_is_in_the_table(upstream_source):
    names = json.loads(subprocess.check_output([upstream_ironic.BIN / "python", "-I", "-c", LIST_OPTIONS]))
    assert len(names) > 700
    old_names = set(names_of(list_options()))
    assert [name for name in map(tuple, names) if not entry_for(*name) and name not in old_names] == []
    # A current name needs a row even if we have the option.
    ours = {(section, option.dest) for section, options in list_options() for option in options}
    assert [name for name in map(tuple, names) if name in ours and not entry_for(*name)] == []


def test_an_option_is_carried_out_if_and_only_if_we_read_it(is_read):
    (database,) = entry_points(group="oslo.config.opts", name="oslo.db")
    ours = set(names_of(list_options()))
    declared = ours | set(names_of(database.load()()))
    # These are read only as $name, in the value of another option.
    indirect = {"default_hooks", "default_inspection_hooks", "pybasedir"}
    unread = [
        (section, name)
        for section, name, entry in listed(OPTIONS, Support.CARRIED_OUT)
        if not entry.library and not ((section, name) in declared and (is_read(name) or name in indirect))
    ]
    assert unread == []
    assert [name for name in ours if (entry := entry_for(*name)) and entry.support is not Support.CARRIED_OUT] == []
    assert not is_read("hash_partition_exponent")


def test_an_option_that_is_left_to_a_library_is_one_of_its_own():
    login = [*loading.get_auth_common_conf_options(), *loading.get_session_conf_options()]
    login += loading.get_adapter_conf_options()
    for plugin in ("password", "v2password"):
        login += loading.get_auth_plugin_conf_options(plugin)
    for section, name, entry in listed(OPTIONS):
        if entry.library == "keystoneauth1":
            assert name in {option.dest for option in login} | {"auth_plugin", "user_name"}
        elif entry.library == "ironic_prometheus_exporter":
            from ironic_prometheus_exporter import messaging

            assert name in {option.dest for option in messaging.prometheus_opts}
        elif entry.library:
            (library,) = entry_points(group="oslo.config.opts", name=entry.library)
            assert (section, name) in set(names_of(library.load()()))


def test_every_key_that_upstream_reads_is_in_the_table(upstream_source):
    found = {field: set() for field in KEYS}
    for path in upstream_source.rglob("*.py"):
        if "tests" in path.relative_to(upstream_source).parts:
            continue
        source = path.read_text()
        for field, variable in VARIABLES.items():
            found[field].update(re.findall(rf"\b(?:{variable})(?:\.get\(|\[)\s*['\"](\w+)['\"]", source))
        # Each interface also lists its keys, with their help.
        for table in re.findall(r"^\w*PROPERTIES = \{$.*?^\}", source, re.MULTILINE | re.DOTALL):
            found["driver_info"].update(re.findall(r"^    ['\"](\w+)['\"]:", table, re.MULTILINE))
    assert {"ipmi_password", "vmedia_transport_protocol"} <= found["driver_info"]
    missing = {
        field: sorted(key for key in keys - set(NOT_KEYS[field].split()) if not entries.find(KEYS[field], key))
        for field, keys in found.items()
    }
    assert missing == {field: [] for field in KEYS}


def test_a_key_that_is_carried_out_is_one_that_we_read(is_read):
    assert [name for _, name, _ in listed(KEYS, Support.CARRIED_OUT) if not is_read(name)] == []


@pytest.mark.parametrize("table", [OPTIONS, KEYS])
def test_each_name_has_one_row_and_each_row_its_reason(table):
    names = [(section, name) for section, name, _ in listed(table)]
    assert len(names) == len(set(names))
    assert all(entry.explanation for _, _, entry in listed(table) if entry.support is not Support.CARRIED_OUT)
    assert all(entry.support is not Support.CARRIED_OUT for _, name, entry in listed(table) if name == EVERY_OTHER)
    assert all(entry.interface for _, _, entry in listed(KEYS, Support.REFUSED))
    assert all(entry_for(*name) for name in DIFFERENT_DEFAULTS)


@pytest.mark.parametrize(
    ("value", "is_refused"),
    [(None, False), ("", False), (False, False), (" No ", False), (0, False), ("True", True), ([1], True)],
)
def test_a_refused_setting_may_have_the_value_that_asks_for_nothing(value, is_refused):
    assert entries.refused("name", "Why.", unless="false").refuses(value) is is_refused
