"""Tokens for programs, and the route that tells callers who they are."""

from typing import Any

import pecan
import sqlalchemy as sa

from ironic_lite import clock, db, errors
from ironic_lite.access import roles, strategy, tokens
from ironic_lite.access.policy_rules import list_rules
from ironic_lite.api import app, values
from ironic_lite.api.collection import FIELDS_PARAM, Collection
from ironic_lite.api.fields import Field
from ironic_lite.api.request import Request
from ironic_lite.api.routing import Param, Route
from ironic_lite.conf import CONF
from ironic_lite.objects.tokens import Token

_DAY = 24 * 3600
DEFAULT_LIFETIME = 90 * _DAY
LONGEST_LIFETIME = 3650 * _DAY
MOST_TOKENS_OF_A_USER = 1000

_RULE_PREFIX = "baremetal:"
_OWNED_KINDS = ("node", "allocation", "runbook", "baseline", "rollout")
_ROLE = values.one_of(*roles.ROLES)
_NAME = values.text(255, 1)


class Tokens(Collection[Token]):
    record = Token
    path = "/tokens"
    key = "tokens"
    rule = "token"
    fields = (
        Field("uuid", values.UUID, brief=True),
        Field("name", _NAME, brief=True, filter_since=1),
        Field("user", values.TEXT, brief=True, filter_since=1),
        Field("role", _ROLE, brief=True),
        Field("project", values.TEXT, brief=True),
        Field("created_at", values.TIME, brief=True),
        Field("expires_at", values.TIME, brief=True),
    )

    def scope(self, request: Request) -> list[Any]:
        if request.may("token:list_all"):
            return []
        column, principal = Token.table.c, request.principal
        # A weak token must not see, or end, the stronger ones of its maker.
        return [column.uuid == principal.token_uuid if principal.token_uuid else column.user == principal.user]

    def issue(self, request: Request) -> pecan.Response:
        principal, body = request.principal, request.payload
        if principal.login == "token":
            raise errors.Forbidden("A token cannot make tokens, which would outlive it. Log in with a password.")
        if principal.login != "password" or not principal.role:
            instead = "Use Keystone's application credentials." if principal.login == "keystone" else "None is needed."
            raise errors.Invalid(f"Tokens are only for auth_strategy http_basic. {instead}")
        role = body.get("role", principal.role)
        if not roles.Assignment(principal.role, principal.project).includes(role):
            raise errors.Forbidden(f"A user with the role {principal.role} cannot make a token with the role {role}.")
        secret = tokens.new_secret()
        token = Token.new(
            name=body["name"],
            user=principal.user,
            role=role,
            project=principal.project,
            expires_at=clock.after(body.get("expires_in", DEFAULT_LIFETIME)),
            token_hash=tokens.hash_of(secret),
        )

        def store() -> None:
            column = Token.table.c
            valid = sa.select(sa.func.count()).where(column.user == token.user, column.expires_at > clock.now())
            if db.query(valid)[0][0] >= MOST_TOKENS_OF_A_USER:
                raise errors.Conflict(f"A user may have {MOST_TOKENS_OF_A_USER} tokens. Delete one first.")
            token.create()

        db.transaction(store)
        response = app.json_response(self.show(request, token) | {"token": secret}, 201)
        response.headerlist += [("Location", f"{request.base}/v1/tokens/{token.uuid}"), ("Cache-Control", "no-store")]
        return response

    def delete(self, request: Request, record: Token) -> None:
        principal = request.principal
        if record.user != principal.user or principal.token_uuid not in (None, record.uuid):
            request.authorize("token:delete:any")
        db.transaction(lambda: self.locked(record).delete())


def _allowed_rules(request: Request) -> dict[str, list[str]]:
    """The policy rules that the caller passes: on anything, and also on what its project owns or leases."""
    rules = [rule.name.removeprefix(_RULE_PREFIX) for rule in list_rules() if rule.name.startswith(_RULE_PREFIX)]
    project, always = request.principal.project, list(filter(request.may, rules))
    owned = {f"{kind}.owner": project for kind in _OWNED_KINDS} | {"rollout.creator": request.principal.user}
    others = [rule for rule in rules if rule not in always] if project else []
    return {
        "always": always,
        "as_owner": [rule for rule in others if request.may(rule, owned)],
        "as_lessee": [rule for rule in others if request.may(rule, {"node.lessee": project})],
    }


def whoami(request: Request) -> dict[str, Any]:
    principal = request.principal
    is_open = principal.login == "none"
    shown = {
        "login": principal.login,
        "user": principal.user,
        "user_name": principal.user_name,
        "role": "admin" if is_open else principal.role,
        "roles": roles.SYSTEM_ADMIN.roles if is_open else principal.roles,
        "scope": "system" if is_open or principal.has_system_scope else "project",
        "project": principal.project,
        "token_uuid": principal.token_uuid,
        "may": _allowed_rules(request),
    }
    if strategy.current() == "http_basic" and CONF.http_basic_roles_file and request.may("token:list_all"):
        shown["roles_file_error"] = roles.roles_file().fault
    return shown


TOKENS = Tokens()
_CREATE = {
    "name": Param(_NAME, required=True),
    "role": Param(_ROLE),
    "expires_in": Param(values.integer(1, LONGEST_LIFETIME)),
}
ROUTES = [
    Route("GET", "/tokens", TOKENS.index, None, query=TOKENS.list_query),
    Route("POST", "/tokens", TOKENS.issue, "token:create", 201, body=_CREATE),
    TOKENS.item("GET", "", TOKENS.show, "token:get", query=FIELDS_PARAM),
    TOKENS.item("DELETE", "", TOKENS.delete, "token:delete", 204),
    Route("GET", "/whoami", whoami, "whoami:get"),
]
