"""The default policy decides as upstream Ironic's does, rule by rule, and the samples in etc/ are current."""

import configparser
import itertools
import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml
from oslo_config import cfg
from oslo_policy.policy import Enforcer, RuleDefault

from ironic_lite import conf
from ironic_lite.access import policy_rules

ROOT = Path(__file__).parents[2]
UPSTREAM_PYTHON = ROOT / ".venv-ironic/bin/python"
DUMP = """
import json
from ironic.common.policy import list_policies
print(json.dumps([(rule.name, rule.check_str, rule.scope_types) for rule in list_policies()]))
"""
STALE = "run `python etc/generate_samples.py`"


def enforcer(rules):
    options = cfg.ConfigOpts()
    options([], default_config_files=[], default_config_dirs=[])
    made = Enforcer(options, rules={rule.name: rule.check for rule in rules}, use_conf=False)
    made.register_defaults(rules)
    return made


def test_the_defaults_decide_as_upstreams():
    if not UPSTREAM_PYTHON.exists():
        pytest.skip("needs Ironic in .venv-ironic: make .venv-ironic/ready")
    dumped = json.loads(subprocess.check_output([UPSTREAM_PYTHON, "-c", DUMP]))
    theirs = enforcer([RuleDefault(name, check, scope_types=scopes) for name, check, scopes in dumped])
    ours = enforcer(policy_rules.list_rules())
    missing = {name for name in theirs.rules.keys() - ours.rules.keys() if name.startswith("baremetal:")}
    assert missing == {"baremetal:node:get:filter_threshold", "baremetal:allocation:create_pre_rbac"}
    # Each role alone: no default asks for two.
    roles = ("reader", "member", "manager", "admin", "service")
    scopes = [{"system_scope": "all"}, {"domain_id": "d"}]
    scopes += [{"project_id": "p", "project_name": name} for name in ("tenant", "service")]
    holders = ("node.owner", "node.lessee", "allocation.owner", "runbook.owner", "nobody")
    for role, scope, holder in itertools.product(roles, scopes, holders):
        caller, target = scope | {"roles": [role]}, {holder: "p", "config.service_project_name": "service"}
        for rule in ours.rules.keys() & theirs.rules.keys():
            assert ours.enforce(rule, target, caller) == theirs.enforce(rule, target, caller), (rule, caller, holder)


def uncommented(name, pattern):
    return re.sub(rf"(?m)^#(?={pattern})", "", (ROOT / "etc" / name).read_text())


def test_the_policy_sample_has_the_defaults():
    listed = yaml.safe_load(uncommented("policy.yaml.sample", '"'))
    assert listed == {rule.name: rule.check_str for rule in policy_rules.list_rules()}, STALE


def test_the_configuration_sample_has_every_option():
    sample = configparser.ConfigParser(interpolation=None, strict=False, default_section="none")
    sample.read_string(uncommented("ironic-lite.conf.sample", r"\w+ ="))
    listed = {(group, name) for group in sample for name in sample[group]}
    own = {(group, option.dest) for group, options in conf.list_options() for option in options}
    logins = {(group, "auth_url") for group in ("keystone_authtoken", "glance", "neutron", "nova")}
    assert (own | logins) - listed == set(), STALE
