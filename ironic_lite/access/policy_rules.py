"""Who may do what, by upstream Ironic's rule names and with its secure-RBAC defaults."""

import re
from typing import Any


def _any(*checks: str) -> str:
    return " or ".join(checks)


def _system(*roles: str) -> str:
    return _any(*(f"(role:{role} and system_scope:all)" for role in roles))


def _project_in(field: str, *roles: str) -> str:
    return _any(*(f"(role:{role} and project_id:%({field})s)" for role in roles))


_SERVICE = "rule:service_role"
_READER = _any(_system("reader", "service"), _SERVICE)
_MEMBER = _any(_system("member"), _SERVICE)
_OPERATOR = _any(_MEMBER, _system("service"))
_ADMIN = _system("admin")
_OWNER_MEMBER = _project_in("node.owner", "member", "service")
_OWNER_ADMIN = _project_in("node.owner", "admin", "manager", "service")
_LESSEE_ADMIN = _project_in("node.lessee", "admin", "manager")

# For each check, the rules that have it by default, without "baremetal:". A check may stand here only once.
_DEFAULTS = {
    # Without token:list_all, callers reach only their own tokens.
    "role:service or role:reader": "whoami:get token:create token:list token:get token:delete",
    "role:admin and system_scope:all": "token:list_all token:delete:any audit:list",
    # Agents do not log in.
    "": "node:ipa_heartbeat driver:ipa_lookup driver:ipa_continue_inspection",
    "role:reader or role:service": """node:list port:list portgroup:list volume:list allocation:list runbook:list
        rollout:list baseline:list openapi:get""",
    _READER: """node:list_all port:list_all portgroup:list_all volume:list_all allocation:list_all runbook:list_all
        rollout:list_all baseline:list_all inspection_rule:list_all notifications:list_all
        shards:get conductor:get deploy_template:get inspection_rule:get chassis:get aggregate:get webhook:get pause:get
        driver:get driver:get_properties driver:get_raid_logical_disk_properties""",
    _any(_READER, _project_in("node.owner", "reader", "service")): """node:get:last_error node:get:reservation
        node:get:driver_internal_info node:get:driver_info node:history:get node:inventory:get node:steps:get""",
    _any(_READER, _project_in("node.owner", "reader", "service"), _project_in("node.lessee", "reader")): """node:get
        node:get_indicator_state node:get_states node:vif:list node:traits:list node:bios:get node:firmware:get
        node:facts:get node:vmedia:get port:get portgroup:get volume:get""",
    _MEMBER: """node:update:owner node:update:conductor_group node:update:parent_node chassis:update
        allocation:create_restricted runbook:update:public runbook:update:owner baseline:update:owner""",
    _any(_READER, _project_in("baseline.owner", "reader")): "baseline:get",
    _any(_MEMBER, "role:manager"): "baseline:create",
    _any(_MEMBER, _project_in("baseline.owner", "manager")): "baseline:update baseline:delete baseline:use",
    _any(_OPERATOR, _OWNER_MEMBER): """node:update:driver_info node:update:properties node:update:instance_uuid
        node:update:lessee node:update:network_data node:update:name node:update:retired node:set_indicator_state
        node:set_raid_state node:get_console node:set_console_state""",
    _any(_OPERATOR, _OWNER_ADMIN): """node:update:driver_interfaces node:get_boot_device node:set_boot_device
        node:force_abort node:inject_nmi node:traits:set node:traits:delete node:service
        port:update portgroup:update""",
    _any(_OPERATOR, _project_in("node.owner", "member"), _project_in("node.lessee", "member")): """node:update
        node:update_extra node:set_power_state node:set_boot_mode node:set_secure_boot node:vmedia:attach
        node:vmedia:detach""",
    _any(_OPERATOR, _OWNER_MEMBER, _LESSEE_ADMIN): """node:update_instance_info node:validate node:set_maintenance
        node:clear_maintenance node:set_provision_state node:set_provision_state:clean_steps
        node:set_provision_state:service_steps node:vif:attach node:vif:detach node:refresh volume:update""",
    _any(_OPERATOR, _OWNER_ADMIN, _LESSEE_ADMIN): "volume:create volume:delete",
    _system("admin", "service"): "node:create",
    _any(_system("admin", "service"), _OWNER_ADMIN): "port:create port:delete portgroup:create portgroup:delete",
    "role:admin or role:service": "node:create:self_owned_node",
    _project_in("node.owner", "admin"): "node:delete:self_owned_node",
    _ADMIN: """node:update:chassis_uuid node:delete node:disable_cleaning node:update:shard
        node:update:disable_power_off node:update_owner_provisioned node:step:wait_command
        node:vendor_passthru node:vendor_passthru:send_raw driver:vendor_passthru
        deploy_template:create deploy_template:update deploy_template:delete
        inspection_rule:create inspection_rule:update inspection_rule:delete
        aggregate:create aggregate:update aggregate:delete aggregate:cache_images
        webhook:create webhook:update webhook:delete webhook:get:url
        chassis:create chassis:delete events:post pause:resume""",
    _any(_READER, "role:admin"): "volume:view_target_properties",
    _any(_READER, _project_in("rollout.owner", "reader", "service")): "rollout:get",
    # What a rollout may do to each node is decided by that node's rules.
    _any(_OPERATOR, "role:member", "role:service"): "rollout:create",
    _any(
        _OPERATOR,
        _project_in("rollout.owner", "manager", "service"),
        "(role:member and project_id:%(rollout.owner)s and user_id:%(rollout.creator)s)",
    ): "rollout:update rollout:delete",
    _any(_READER, _project_in("allocation.owner", "reader")): "allocation:get",
    _any(_MEMBER, "role:member"): "allocation:create",
    _any(_MEMBER, _project_in("allocation.owner", "member")): "allocation:delete allocation:update",
    _any(_READER, _project_in("runbook.owner", "reader"), "role:service"): "runbook:get",
    _any(_MEMBER, "role:manager", "role:service"): "runbook:create",
    _any(_MEMBER, _project_in("runbook.owner", "manager"), "role:service"): "runbook:delete runbook:update runbook:use",
}
# These rules need a system-scoped token. The others also take a project-scoped one. None takes a domain-scoped one.
_SYSTEM_ONLY = re.compile(r"node:(update_owner_provisioned|vendor_passthru:send_raw)|events:post|chassis:.*|driver:.*")
# Rules that other rules refer to. The defaults use only the first; operators' policy files use the others.
_BASE_RULES = {
    "service_role": "role:service and project_name:%(config.service_project_name)s",
    "is_node_owner": "project_id:%(node.owner)s",
    "is_node_lessee": "project_id:%(node.lessee)s",
    "is_allocation_owner": "project_id:%(allocation.owner)s",
    "admin_api": "role:admin or role:administrator",
}


def list_rules() -> list[Any]:
    from oslo_policy.policy import RuleDefault

    rules = [RuleDefault(name, check) for name, check in _BASE_RULES.items()]
    for name, check in sorted((name, check) for check, names in _DEFAULTS.items() for name in names.split()):
        scopes = ["system"] if _SYSTEM_ONLY.fullmatch(name) else ["system", "project"]
        # Agents have no token, and so no scope.
        rules.append(RuleDefault(f"baremetal:{name}", check, scope_types=scopes if check else None))
    return rules
