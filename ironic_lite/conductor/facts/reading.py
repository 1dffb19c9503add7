"""Asking a node's driver for its facts. It only reads, so it needs no lease."""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ironic_lite import clock, db, errors
from ironic_lite.conductor.task import Task
from ironic_lite.drivers import power
from ironic_lite.objects.facts import Fact

LOG = logging.getLogger(__name__)


@dataclass(frozen=True)
class Observation:
    """The outcome of asking for one fact: a value, or an error."""

    fact: Fact
    asked_at: datetime
    value: Any = None
    error: str | None = None
    # The error may be gone in a moment.
    is_passing: bool = False


@dataclass(frozen=True)
class _Source:
    """One call of an interface, which gives a value for each of `facts`."""

    kind: str
    facts: tuple[Fact, ...]
    read: Callable[[Task], tuple[Any, ...]]


def _identity(task: Task) -> tuple[str | None, ...]:
    identity = task.driver.management.get_identity(task)
    return identity.make, identity.model, identity.serial_number


_SOURCES = (
    _Source("management", (Fact.HEALTH,), lambda task: (task.driver.management.get_health(task),)),
    _Source("management", (Fact.MAKE, Fact.MODEL, Fact.SERIAL_NUMBER), _identity),
    _Source("management", (Fact.BOOT_MODE,), lambda task: (task.driver.management.get_boot_mode(task),)),
    _Source("management", (Fact.SECURE_BOOT,), lambda task: (task.driver.management.get_secure_boot_state(task),)),
    _Source("firmware", (Fact.FIRMWARE,), lambda task: (task.driver.firmware.read_components(task),)),
    _Source("bios", (Fact.BIOS,), lambda task: (task.driver.bios.read_settings(task),)),
)


def probe(task: Task) -> errors.BMCError | errors.Invalid | None:
    """Why the BMC cannot be read at all, or None if it can. The power sweep asks the same, so the two agree."""
    try:
        task.driver.require("power")
        task.driver.power.validate(task)
        power.read(task)
    except (errors.BMCError, errors.Invalid) as error:
        return error
    except (errors.LeaseLost, *db.DatabaseError):
        raise
    except Exception as error:
        LOG.exception("The power interface of node %s met an unexpected error", task.node.label)
        return errors.BMCError(f"{type(error).__name__}: {error}")
    return None


def read(task: Task, facts: Collection[Fact] = tuple(Fact)) -> list[Observation]:
    """A fact that cannot be read does not keep the others from being read."""
    observations: list[Observation] = []
    given_up: Exception | None = None
    for source in _SOURCES:
        if not set(source.facts) & set(facts):
            continue
        asked_at = clock.now()
        outcome = given_up or _ask(task, source)
        if not isinstance(outcome, Exception):
            observations += _observed(outcome, asked_at)
            continue
        observations += failed(task, source.facts, asked_at, outcome)
        if not given_up:
            given_up = _reason_to_give_up(task, outcome)
    return observations


def failed(task: Task, facts: Collection[Fact], asked_at: datetime, error: Exception) -> list[Observation]:
    message = task.scrub(str(error) if isinstance(error, errors.Error) else f"{type(error).__name__}: {error}")
    return [Observation(fact, asked_at, error=message, is_passing=isinstance(error, errors.BMCBusy)) for fact in facts]


def _ask(task: Task, source: _Source) -> dict[Fact, Any] | Exception:
    try:
        task.driver.require(source.kind)
        return dict(zip(source.facts, source.read(task), strict=True))
    except (errors.LeaseLost, *db.DatabaseError):
        raise
    except errors.Error as error:
        return error
    except Exception as error:
        LOG.exception("The %s interface of node %s met an unexpected error", source.kind, task.node.label)
        return error


def _observed(values: Mapping[Fact, Any], asked_at: datetime) -> Iterator[Observation]:
    for fact, value in values.items():
        yield Observation(fact, asked_at, value, "The BMC does not report it." if value is None else None)


def _reason_to_give_up(task: Task, error: Exception) -> Exception | None:
    """More wrong logins could lock the account, and a BMC that has gone silent would cost a time-out for each fact."""
    if isinstance(error, errors.BMCLoginRefused):
        return error
    return probe(task) if isinstance(error, errors.BMCTimeout) else None
