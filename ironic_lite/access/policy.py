"""Checking a caller against the policy rules."""

import threading
from collections.abc import Mapping
from functools import cache
from typing import Any

from oslo_context.context import RequestContext

from ironic_lite import errors
from ironic_lite.access import strategy
from ironic_lite.access.policy_rules import list_rules
from ironic_lite.conf import CONF

_ENFORCER_LOCK = threading.Lock()


def node_target(row: Mapping[str, Any]) -> dict[str, Any]:
    """What policy rules may see of a node."""
    return {"node.owner": row["owner"], "node.lessee": row["lessee"]}


@cache
def applies() -> bool:
    """Whether callers log in."""
    return strategy.current() in ("http_basic", "keystone")


@cache
def _enforcer() -> Any:
    from oslo_policy import policy

    enforcer = policy.Enforcer(CONF)
    enforcer.register_defaults(list_rules())
    return enforcer


def check_configuration() -> None:
    try:
        _enforcer().load_rules()
    except (ValueError, AttributeError) as error:
        raise errors.ConfigurationError(f"The policy file must be YAML that maps rules to checks: {error}") from None


def allows(caller: RequestContext, rule: str, target: dict[str, Any]) -> bool:
    credentials = dict(caller.to_policy_values()) | {"project_name": caller.project_name}
    if CONF.rbac_service_role_elevated_access:
        credentials["config.service_project_name"] = CONF.rbac_service_project_name
    # Checks compare text, so a caller without a project would match every node without an owner.
    known = {name: value for name, value in (credentials | target).items() if value is not None}
    # The enforcer empties its rules while it reads a changed file.
    with _ENFORCER_LOCK:
        return bool(_enforcer().authorize(f"baremetal:{rule}", known, credentials))
