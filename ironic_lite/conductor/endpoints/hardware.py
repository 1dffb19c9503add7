"""Requests that go straight to a node's driver."""

import inspect
from collections.abc import Callable
from typing import Any

from ironic_lite import composition, errors, guard
from ironic_lite.conductor import bmc_retry
from ironic_lite.conductor.endpoints.base import Endpoint, rpc
from ironic_lite.conductor.runs import accept
from ironic_lite.conductor.task import Task
from ironic_lite.drivers import loader
from ironic_lite.drivers.interfaces import PassthruSpec
from ironic_lite.drivers.noop import Absent
from ironic_lite.kinds import INTERFACE_KINDS
from ironic_lite.objects.runs import FlowName, PassthruRequest, PowerRequest
from ironic_lite.rpc import calls
from ironic_lite.upstream import node_keys


class Hardware(Endpoint, calls.HardwareCalls):
    @rpc
    def compose_driver(self, *, driver: str, wanted: dict[str, str | None]) -> dict[str, str | None]:
        self.drivers.compose(driver)
        return composition.compose(driver, self.drivers.offers, wanted)

    @rpc
    def get_driver_properties(self, *, driver: str) -> dict[str, str]:
        interfaces = loader.present(self.drivers.compose(driver))
        return {name: text for interface in interfaces for name, text in interface.properties.items()}

    @rpc
    def validate_node(self, *, node_uuid: str) -> dict[str, dict[str, Any]]:
        task = self.tasks.shared(node_uuid)
        return {
            kind: _validate(task, kind) for kind in INTERFACE_KINDS if kind != "vendor" or kind in task.driver.problems
        }

    @rpc
    def change_power_state(self, *, node_uuid: str, target: str, timeout: int | None) -> None:
        request = PowerRequest(target, timeout)
        self.scheduler.accept(node_uuid, lambda task: accept.power_request(task, request), is_power=True)

    @rpc
    def manage(self, *, node_uuid: str, action: calls.ManagementAction, arguments: calls.ManagementArguments) -> Any:
        """Call a method of the node's management interface. Readers need no lease."""
        if action.startswith("get_"):
            return _manage(self.tasks.shared(node_uuid), action, arguments)
        request = guard.requests.Interruption("An NMI") if action == "inject_nmi" else None
        with self.tasks.exclusive(node_uuid, request) as task:
            return _manage(task, action, arguments)

    @rpc
    def list_passthru_methods(self, *, driver: str, node_uuid: str | None = None) -> dict[str, Any]:
        composed = self.tasks.shared(node_uuid).driver if node_uuid else self.drivers.compose(driver)
        composed.require("vendor")
        return {
            name: {
                "http_methods": list(spec.http_methods),
                "async": spec.asynchronous,
                "description": inspect.getdoc(getattr(composed.vendor, name)) or "",
                "attach": False,
                "require_exclusive_lock": bool(node_uuid),
            }
            for name, spec in composed.vendor.passthru_methods(for_driver=not node_uuid).items()
        }

    @rpc
    def driver_passthru(
        self, *, driver: str, name: str, http_method: str, arguments: dict[str, Any]
    ) -> calls.PassthruReply:
        method, spec = _passthru(self.drivers.compose(driver), name, http_method, (), arguments)
        return {"async": spec.asynchronous, "return": method(**arguments)}

    @rpc
    def node_passthru(
        self, *, node_uuid: str, name: str, http_method: str, arguments: dict[str, Any]
    ) -> calls.PassthruReply:
        seen = self.tasks.shared(node_uuid)
        method, spec = _passthru(seen.driver, name, http_method, (seen,), arguments)
        seen.driver.vendor.validate(seen)
        # A method that only reads disturbs nothing. One that is stored as a run must wait for its turn in any case.
        only_reads = http_method == "GET" and not spec.asynchronous
        interruption = None if only_reads else guard.requests.Interruption(f"The vendor method {name}")
        if not spec.asynchronous:
            with self.tasks.exclusive(node_uuid, interruption) as task:
                return {"async": False, "return": method(task, **arguments)}

        def store(task: Task) -> None:
            task.begin_run(FlowName.PASSTHRU, PassthruRequest(name, arguments), f"vendor passthru {name}")
            task.node.last_error = None

        def accept_call(task: Task) -> None:
            task.precheck(interruption)
            task.take_lease(interruption, lambda: store(task))

        self.scheduler.accept(node_uuid, accept_call)
        return {"async": True, "return": None}


def _validate(task: Task, kind: str) -> dict[str, Any]:
    """A result of None says that the node does without the interface, which is no fault."""
    interface = getattr(task.driver, kind)
    try:
        task.driver.require(kind)
        node_keys.validate(task.node, kind)
        interface.validate(task)
    except errors.Error as error:
        return {
            "result": None if isinstance(interface, Absent) else False,
            "reason": task.node.scrub(str(error)),
        }
    return {"result": True}


def _manage(task: Task, action: calls.ManagementAction, arguments: calls.ManagementArguments) -> Any:
    task.driver.require("management")
    management = task.driver.management
    if action != "get_supported_boot_devices":
        management.validate(task)
    if action == "set_boot_device":
        known = bmc_retry.call(task, lambda: management.get_supported_boot_devices(task))
        if arguments["device"] not in known:
            raise errors.Invalid(f"The boot device of node {task.node.label} must be one of: {', '.join(known)}.")
    return bmc_retry.call(task, lambda: getattr(management, action)(task, **arguments))


def _passthru(
    driver: loader.BareDriver, name: str, http_method: str, task: tuple[Task, ...], arguments: dict[str, Any]
) -> tuple[Callable[..., Any], PassthruSpec]:
    driver.require("vendor")
    methods = driver.vendor.passthru_methods(for_driver=not task)
    if name not in methods:
        raise errors.Unsupported(f'There is no vendor passthru method "{name}". Known: {", ".join(methods) or "none"}.')
    if http_method not in methods[name].http_methods:
        raise errors.Invalid(f'The method "{name}" takes {", ".join(methods[name].http_methods)}, not {http_method}.')
    method = getattr(driver.vendor, name)
    try:
        # Unbound, so that an argument named "self" is refused too.
        inspect.signature(getattr(type(driver.vendor), name)).bind(driver.vendor, *task, **arguments)
    except TypeError as error:
        raise errors.Invalid(f'Wrong arguments for the method "{name}": {error}.') from None
    return method, methods[name]
