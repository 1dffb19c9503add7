"""Routes, options, tables and payloads are listed by hand. These tests find what a list has forgotten."""

import graphlib
import importlib
import pkgutil

import grimp

from ironic_lite import conf
from ironic_lite.api import resources
from ironic_lite.api.routes import ROUTES
from ironic_lite.db import schema, tables
from ironic_lite.notifications import payloads


def modules_of(package):
    found = pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    return {importlib.import_module(module.name) for module in found}


def test_every_route_is_listed():
    declared = {
        (route.method, route.path) for module in modules_of(resources) for route in getattr(module, "ROUTES", ())
    }
    discovery = {("GET", path) for path in ("/", "/v1", "/openapi.json")}
    assert {(route.method, route.path) for route in ROUTES} == declared | discovery


def test_every_module_of_options_is_listed():
    assert set(conf.OPTION_MODULES) == modules_of(conf)


def test_every_module_of_tables_is_listed():
    assert set(schema.TABLE_MODULES) == modules_of(tables)


def test_every_payload_is_listed_and_no_two_report_the_same_event():
    declared = {
        value
        for module in modules_of(payloads)
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, payloads.Payload)
    }
    assert set(payloads.PAYLOADS) == declared - {payloads.Payload}
    events = [(payload.record_type, action) for payload in payloads.PAYLOADS for action in payload.reported_actions]
    assert len(events) == len(set(events))


def test_no_cycle_passes_through_the_init_of_a_package():
    """import-linter compares the modules of a package with each other, but not with its __init__.py."""
    graph = grimp.build_graph("ironic_lite", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "ironic_lite.db.retry" in imports["ironic_lite.db"]
    graphlib.TopologicalSorter(imports).prepare()
