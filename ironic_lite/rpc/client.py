"""Calls to conductors.

A message cannot be taken back from a broker. So a request is sent only once its conductor has answered a ping:
until then it can be refused with 503, in the knowledge that it will never run. During a burst of requests, the
answers to the others show just as well that the conductor is there.
"""

import logging
import math
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from functools import lru_cache
from typing import Any, cast

import msgspec
import oslo_messaging as messaging
from oslo_context import context
from oslo_utils import versionutils

from ironic_lite import bulkhead, db, errors
from ironic_lite.conf import CONF
from ironic_lite.db.conductors import Conductor
from ironic_lite.db.engine import OutcomeUnknown
from ironic_lite.objects import Node
from ironic_lite.rpc import calls, ring, transport

LOG = logging.getLogger(__name__)

_PING_WAIT = 3.0
# For a conductor that has just failed to answer: requests for it must not use up the API's threads.
_SHORT_PING_WAIT = 1.0
_IDLE_SECONDS = 60
# A burst is this many answers within a second, of which the last is at most this many seconds old.
_BURST_ANSWERS = 16
_BURST_GAP = 0.05
# A conductor that shows signs of life may take this long.
_LONGEST_CALL = 600
# Calls that wait for silent BMCs may hold half of the threads of an API process, and no more.
_HARDWARE_CALLS = bulkhead.Bulkhead(per_key=16, total=128)
# The conductor would refuse a crowd on one node too, but it is much cheaper to do so here.
_LOCKING_CALLS = bulkhead.Bulkhead(per_key=16, total=sys.maxsize)


@lru_cache(maxsize=1024)
def _client(host: str, version: str, timeout: float | None) -> Any:
    return messaging.get_rpc_client(
        transport.transport(),
        messaging.Target(topic=transport.TOPIC, server=host, version=version),
        serializer=transport.Serializer(),
        timeout=timeout or _LONGEST_CALL,
        # The conductor reports at half of this that it is still at work.
        call_monitor_timeout=None if timeout or transport.is_in_process() else transport.LONGEST_SILENCE,
        retry=0,
        transport_options=messaging.TransportOptions(at_least_once=True),
    )


class _BackgroundCall:
    """A harmless message to one conductor, sent from a thread of its own: a broker that is away can block for ever.

    Those who ask while one is on its way are served together, by the next.
    """

    def __init__(self, host: str, method: str) -> None:
        self._host, self._method = host, method
        self._changed = threading.Condition()
        self._wanted = False
        self._answers = 0
        self._suspect_until = 0.0
        self._has_thread = False

    def send(self) -> None:
        with self._changed:
            self._wanted = True
            if not self._has_thread:
                self._has_thread = True
                threading.Thread(target=self._serve, name=f"{self._method} {self._host}", daemon=True).start()
            self._changed.notify_all()

    def is_answered(self) -> bool:
        with self._changed:
            seen = self._answers
            self.send()
            timeout = _SHORT_PING_WAIT if time.monotonic() < self._suspect_until else _PING_WAIT
            answered = self._changed.wait_for(lambda: self._answers != seen, timeout)
            self._suspect_until = 0 if answered else time.monotonic() + _PING_WAIT
            return answered

    def _serve(self) -> None:
        while True:
            with self._changed:
                if not self._changed.wait_for(lambda: self._wanted, _IDLE_SECONDS):
                    self._has_thread = False
                    return
                self._wanted = False
            try:
                _client(self._host, "1.0", _PING_WAIT).call(None, self._method)
            except Exception as error:
                LOG.debug("Conductor %s did not answer %s: %s", self._host, self._method, error)
            else:
                with self._changed:
                    self._answers += 1
                    self._changed.notify_all()


@lru_cache(maxsize=1024)
def _background_call(host: str, method: str) -> _BackgroundCall:
    transport.transport()
    return _BackgroundCall(host, method)


class _Answers:
    """When one conductor last answered requests."""

    def __init__(self) -> None:
        self._times = deque([-math.inf] * _BURST_ANSWERS, maxlen=_BURST_ANSWERS)

    def note(self) -> None:
        self._times.append(time.monotonic())

    @property
    def are_in_burst(self) -> bool:
        now = time.monotonic()
        return now - self._times[0] < 1 and now - self._times[-1] < _BURST_GAP


@lru_cache(maxsize=1024)
def _answers_of(_host: str) -> _Answers:
    return _Answers()


def prepare() -> None:
    """Load now what the first call needs, so that its answer is as prompt as any."""
    transport.transport()
    ring.hash_ring(())


def conductor_of(node: Node) -> Conductor:
    return ring.conductor_for(node.uuid, node.driver, node.conductor_group)


class _Proxy:
    """Stands for one conductor. Each of its methods is a call of `calls.ConductorCalls`."""

    def __init__(self, conductor: Conductor, timeout: float | None) -> None:
        self._conductor, self._timeout = conductor, timeout

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return lambda **arguments: self._call(method, arguments)

    def _call(self, method: str, arguments: dict[str, Any]) -> Any:
        spec = calls.SPECS[method]
        if not (spec.waits_for_hardware or spec.waits_for_lock):
            return _send(self._conductor, method, arguments, self._timeout)
        limit = _HARDWARE_CALLS if spec.waits_for_hardware else _LOCKING_CALLS
        try:
            with limit.place_for(arguments.get("node_uuid") or arguments["driver"]):
                return _send(self._conductor, method, arguments, self._timeout)
        except bulkhead.Full as full:
            if full.crowded_key:
                raise errors.NodeLocked(
                    "Too many requests are waiting for the same node or driver. Try again."
                ) from None
            raise errors.Unavailable("Too many requests are waiting for hardware. Try again shortly.") from None


def for_conductor(conductor: Conductor, *, timeout: float | None = None) -> calls.ConductorCalls:
    """Without a timeout, a call is awaited for as long as the conductor shows signs of life."""
    return cast(calls.ConductorCalls, _Proxy(conductor, timeout))


def for_node(node: Node, *, timeout: float | None = None) -> calls.ConductorCalls:
    return for_conductor(conductor_of(node), timeout=timeout)


def _send(conductor: Conductor, method: str, arguments: dict[str, Any], timeout: float | None) -> Any:
    version = calls.SPECS[method].since
    if not versionutils.is_compatible(version, transport.spoken_version()):
        raise errors.Unavailable(
            f"{method} needs RPC {version}, and pin_release_version is {CONF.pin_release_version}. "
            "Finish the upgrade and unset it first."
        )
    if not versionutils.is_compatible(version, conductor.rpc_version):
        raise errors.Unavailable(
            f"Conductor {conductor.hostname} is too old for {method}: it speaks RPC {conductor.rpc_version}, "
            f"and {version} is needed. Finish its upgrade first."
        )
    host = conductor.hostname
    unreachable = f"Conductor {host} cannot be reached. Try again shortly."
    answers = _answers_of(host)
    if not (transport.is_in_process() or answers.are_in_burst or _background_call(host, "ping").is_answered()):
        LOG.warning("%s was not sent: conductor %s, or the broker, does not answer", method, host)
        raise errors.Unavailable(unreachable)
    try:
        result = _client(host, version, timeout).call(context.get_current(), method, **msgspec.to_builtins(arguments))
    except OutcomeUnknown as error:
        raise OutcomeUnknown(error.args[0]) from None
    except errors.Error as error:
        # What oslo.messaging rebuilds from the wire has the conductor's traceback in its text.
        raise errors.portable(error, error.args[0]) from None
    except messaging.RemoteError:
        raise
    except messaging.exceptions.MessageUndeliverable:
        raise errors.Unavailable(unreachable) from None
    except messaging.MessagingException as error:
        LOG.warning("RPC %s to %s failed: %s", method, host, error)
        raise OutcomeUnknown(
            f"Conductor {host} was lost during the request. See whether it took effect before repeating it."
        ) from None
    answers.note()
    return result


def wake(node: Node) -> None:
    """Hurry the node's conductor. It would find the stored wake-up time by itself, so failure is harmless."""
    try:
        host = conductor_of(node).hostname
        if transport.is_in_process():
            _client(host, "1.0", None).cast(context.get_current(), "wake")
        else:
            _background_call(host, "wake").send()
    except (errors.Error, messaging.MessagingException, *db.DatabaseError) as error:
        LOG.debug("Could not wake the conductor of node %s: %s", node.uuid, error)
