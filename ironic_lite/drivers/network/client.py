"""Neutron's API. The service logs in as itself."""

from typing import Any

import tenacity

from ironic_lite import cloud, errors, identifiers
from ironic_lite.conf import CONF

Resource = dict[str, Any]


class Missing(errors.Invalid):
    pass


def register_options() -> None:
    cloud.register_options("neutron")


def require_configured() -> None:
    if not cloud.is_configured("neutron"):
        raise errors.Invalid("Neutron is not configured: set [neutron] auth_type or endpoint_override.")


def call(method: str, path: str, body: Resource | None = None, **query: str) -> Any:
    """The reply's JSON. No error is a Conflict, which on a VIF's attachment would mean success."""
    require_configured()
    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(errors.Unavailable),
        wait=tenacity.wait_exponential(multiplier=0.2, max=5),
        # A POST whose reply was lost may have made something.
        stop=tenacity.stop_after_attempt(1 if method == "POST" else CONF.neutron.retries + 1),
        reraise=True,
    )(_request, method, path, body, query)


def _request(method: str, path: str, body: Resource | None, query: dict[str, str]) -> Any:
    from keystoneauth1 import exceptions
    from openstack.exceptions import SDKException

    try:
        neutron = cloud.connect("neutron", CONF.neutron.request_timeout)
        response = neutron.request(path, method, json=body, params=query, connect_retries=0)
    except (exceptions.ClientException, SDKException) as error:
        if cloud.is_login_failure(error):
            raise errors.Unavailable(f"The login in [neutron] failed: {type(error).__name__}.") from None
        raise errors.Unavailable(f"Neutron or Keystone does not answer: {type(error).__name__}.") from None
    status = response.status_code
    try:
        reply: Any = response.json() if response.content else None
        if status < 300:
            return reply
        reason = reply["NeutronError"]["message"]
    except (ValueError, LookupError, TypeError):
        # Not Neutron's own word, so not even a 404 shows that something is gone.
        raise errors.Unavailable(f"{method} {path} got a {status} that is not Neutron's.") from None
    kind = Missing if status == 404 else errors.Invalid if status < 500 else errors.Unavailable
    raise kind(f"Neutron answered {status} to {method} {path}: {str(reason)[:500]}")


def find_port(port_id: str) -> Resource | None:
    try:
        return call("GET", f"/ports/{port_id}")["port"] if identifiers.uuid_or_none(port_id) else None
    except Missing:
        return None


def update_port(port: Resource, changes: Resource) -> Resource:
    return call("PUT", f"/ports/{port['id']}", {"port": changes})["port"]


def network(name_or_id: str) -> Resource:
    if uuid := identifiers.uuid_or_none(name_or_id):
        return call("GET", f"/networks/{uuid}")["network"]
    found = call("GET", "/networks", name=name_or_id)["networks"]
    if len(found) != 1:
        raise errors.Invalid(f'Neutron has {len(found) or "no"} networks named "{name_or_id}". Give a UUID.')
    return found[0]


def physical_networks(network: Resource, port: Resource | None = None) -> set[str]:
    """Where a port on `network` can be plugged in. On a routed network, its address ties it to one segment."""
    if "segments" in network and port:
        for address in port["fixed_ips"]:
            if segment := call("GET", f"/subnets/{address['subnet_id']}")["subnet"].get("segment_id"):
                return {call("GET", f"/segments/{segment}")["segment"]["physical_network"]} - {None}
    return {segment.get("provider:physical_network") for segment in network.get("segments", [network])} - {None}
