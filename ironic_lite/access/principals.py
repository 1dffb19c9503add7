"""Who makes a request. A principal can be stored, and asked later what it may do by then."""

import time
from functools import lru_cache
from typing import Any, Literal, Self

import msgspec
from oslo_context.context import RequestContext

from ironic_lite import errors
from ironic_lite.access import passwords, policy, strategy, tokens
from ironic_lite.access.roles import ROLES, Assignment, assignment_of
from ironic_lite.conf import CONF


class Principal(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, cache_hash=True):
    login: Literal["none", "password", "token", "keystone"] = "none"
    user: str | None = None
    user_name: str | None = None
    project: str | None = None
    project_name: str | None = None
    has_system_scope: bool = False
    roles: tuple[str, ...] = ()
    token_uuid: str | None = None
    # Policy is not asked for a password's user while there is no roles file.
    is_unrestricted: bool = False

    @classmethod
    def of_user(cls, user: str) -> Self:
        """For a user of http_basic, whose password has been checked."""
        return cls._with(
            _required_assignment(user), user, login="password", is_unrestricted=not CONF.http_basic_roles_file
        )

    @classmethod
    def of_token(cls, grant: tokens.Grant) -> Self:
        assignment = tokens.capped(Assignment(grant.role, grant.project), _required_assignment(grant.user))
        if assignment is None:
            raise errors.Forbidden(f"The user {grant.user} no longer has the role or the scope of this token.")
        return cls._with(assignment, grant.user, login="token", token_uuid=grant.uuid)

    @classmethod
    def of_keystone(cls, caller: RequestContext) -> Self:
        return cls(
            login="keystone",
            user=caller.user_id,
            user_name=caller.user_name,
            project=caller.project_id,
            project_name=caller.project_name,
            has_system_scope=caller.system_scope == "all",
            roles=tuple(caller.roles),
        )

    @classmethod
    # Each request asks, and the policy's decisions are found quicker by the very same object.
    @lru_cache(maxsize=4096)
    def _with(cls, assignment: Assignment, user: str, **details: Any) -> Self:
        project = assignment.project
        return cls(
            user=user,
            user_name=user,
            project=project,
            project_name=project,
            has_system_scope=project is None,
            roles=assignment.roles,
            **details,
        )

    @property
    def role(self) -> str | None:
        """The strongest of its roles that the default policy knows."""
        return next((role for role in ROLES if role in self.roles), None)

    def current(self) -> "Principal":
        """The same caller with the rights that it has now. Raises Forbidden if it has none left.

        Keystone is not asked again: the caller's token is not kept.
        """
        if self.login == "none" and policy.applies():
            raise errors.Forbidden("This was asked for without a login, and the service now needs one.")
        if self.login in ("none", "keystone"):
            return self
        if strategy.current() != "http_basic":
            raise errors.Forbidden(
                f"The rights of the user {self.user} cannot be checked on {CONF.host}. "
                "It needs the API's auth_strategy, http_basic_auth_user_file and http_basic_roles_file."
            )
        if self.user is None or self.user not in passwords.users():
            raise errors.Forbidden(f"The user {self.user} has been removed.")
        if self.token_uuid is None:
            return self.of_user(self.user)
        if grant := tokens.by_uuid(self.token_uuid):
            return self.of_token(grant)
        raise errors.Forbidden(f"The token {self.token_uuid} of the user {self.user} has expired or was deleted.")

    def may(self, rule: str, target: dict[str, Any] | None = None) -> bool:
        """Whether policy allows baremetal:<rule>."""
        if self.login == "none" or self.is_unrestricted:
            return True
        return _decision(self, rule, tuple(target.items()) if target else (), int(time.monotonic()))

    def describe_in(self, caller: RequestContext) -> RequestContext:
        caller.user_id, caller.user_name = self.user, self.user_name
        caller.project_id, caller.project_name = self.project, self.project_name
        caller.system_scope, caller.roles = "all" if self.has_system_scope else None, list(self.roles)
        return caller


NOBODY = Principal()


def _required_assignment(user: str) -> Assignment:
    if assignment := assignment_of(user):
        return assignment
    raise errors.Forbidden(f"The user {user} has no role. An administrator can give one in http_basic_roles_file.")


@lru_cache(maxsize=16384)
def _decision(principal: Principal, rule: str, target: tuple[tuple[str, Any], ...], _second: int) -> bool:
    """A check by oslo.policy costs as much as a small request. So it stands for a second, whatever the policy file."""
    return policy.allows(principal.describe_in(RequestContext(overwrite=False)), rule, dict(target))
