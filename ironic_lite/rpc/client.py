"""Calls to conductors."""

import logging
from functools import lru_cache
from typing import Any

import oslo_messaging as messaging
from oslo_context import context
from oslo_utils import versionutils

from ironic_lite import errors
from ironic_lite.db.conductors import Conductor
from ironic_lite.objects import Node
from ironic_lite.rpc import ring, transport

LOG = logging.getLogger(__name__)


@lru_cache(maxsize=1024)
def _client(host: str, version: str, timeout: float | None) -> Any:
    return messaging.get_rpc_client(
        transport.transport(),
        messaging.Target(topic=transport.TOPIC, server=host, version=version),
        serializer=transport.Serializer(),
        timeout=timeout,
        retry=0,
        transport_options=messaging.TransportOptions(at_least_once=True),
    )


def conductor_of(node: Node) -> Conductor:
    return ring.conductor_for(node.uuid, node.driver, node.conductor_group)


def call(
    conductor: Conductor,
    method: str,
    /,
    *,
    version: str = "1.0",
    rpc_timeout: float | None = None,
    **arguments: Any,
) -> Any:
    """`version` is the RPC version that brought the method."""
    if not versionutils.is_compatible(version, conductor.rpc_version):
        raise errors.Unavailable(
            f"Conductor {conductor.hostname} is too old for {method}: it speaks RPC {conductor.rpc_version}, "
            f"and {version} is needed. Finish its upgrade first."
        )
    try:
        return _client(conductor.hostname, version, rpc_timeout).call(context.get_current(), method, **arguments)
    except errors.Error as error:
        # What oslo.messaging rebuilds from the wire has the conductor's traceback in its text.
        raise errors.portable(error, error.args[0]) from None
    except messaging.RemoteError:
        raise
    except messaging.MessagingException as error:
        LOG.warning("RPC %s to %s failed: %s", method, conductor.hostname, error)
        raise errors.Unavailable(f"Conductor {conductor.hostname} cannot be reached. Try again shortly.") from None


def call_for(node: Node, method: str, /, **arguments: Any) -> Any:
    return call(conductor_of(node), method, node_uuid=node.uuid, **arguments)


def wake(node: Node) -> None:
    """Hurry the node's conductor. It would find the stored wake-up time by itself, so failure is harmless."""
    try:
        _client(conductor_of(node).hostname, "1.0", None).cast(context.get_current(), "wake")
    except (errors.Error, messaging.MessagingException) as error:
        LOG.debug("Could not wake the conductor of node %s: %s", node.uuid, error)
