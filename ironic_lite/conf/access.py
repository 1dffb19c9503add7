"""Roles without Keystone, and the audit trail."""

from oslo_config import cfg

OPTIONS: dict[str, list[cfg.Opt]] = {
    "DEFAULT": [
        cfg.StrOpt(
            "http_basic_roles_file",
            help="Roles for the users of http_basic: YAML with a line for each, such as "
            "`ci: {role: member, project: lab}`. A user who is not in it gets nothing. "
            "While unset, every user is an administrator.",
        ),
    ],
    "api": [
        cfg.BoolOpt(
            "project_admin_can_manage_own_nodes",
            default=True,
            help="Let a project's administrator create and delete nodes that the project owns.",
        ),
    ],
    "audit": [
        cfg.BoolOpt(
            "enabled",
            help="Record each request that changes something or is refused for lack of rights. "
            "While unset, requests are recorded if callers have to log in.",
        ),
        cfg.IntOpt(
            "retention_days",
            default=365,
            min=0,
            max=36500,
            help="Days for which an audit record is kept. 0 keeps records for ever.",
        ),
    ],
}
