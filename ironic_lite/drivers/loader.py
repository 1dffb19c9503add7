"""Loads the enabled drivers once, and composes a BareDriver for each node."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import stevedore

from ironic_lite import errors
from ironic_lite.composition import Offer, Offers
from ironic_lite.conf import CONF
from ironic_lite.drivers import autodetect, interfaces
from ironic_lite.drivers.interfaces import Interface
from ironic_lite.drivers.network import NetworkInterface
from ironic_lite.kinds import INTERFACE_KINDS
from ironic_lite.objects import Node

LOG = logging.getLogger(__name__)


class BareDriver:
    """One node's interfaces. One that is no longer enabled is None, and `problems` says why."""

    __slots__ = (*INTERFACE_KINDS, "problems", "deploy_candidates")

    bios: interfaces.BIOSInterface
    boot: interfaces.BootInterface
    console: interfaces.ConsoleInterface
    deploy: interfaces.DeployInterface
    firmware: interfaces.FirmwareInterface
    inspect: interfaces.InspectInterface
    management: interfaces.ManagementInterface
    network: NetworkInterface
    power: interfaces.PowerInterface
    raid: interfaces.RAIDInterface
    rescue: interfaces.RescueInterface
    storage: interfaces.StorageInterface
    vendor: interfaces.VendorInterface
    problems: dict[str, str]
    # By name, what `deploy` is chosen from if the node's deploy interface is autodetect.
    deploy_candidates: autodetect.Candidates

    def require(self, *kinds: str) -> None:
        for kind in kinds:
            if kind in self.problems:
                raise errors.Unsupported(self.problems[kind])


@dataclass
class _Plugins:
    """The classes in an entry-point group, and why the others could not be imported."""

    group: str
    classes: dict[str, Any] = field(default_factory=dict)
    failures: dict[str, BaseException] = field(default_factory=dict)

    def __post_init__(self) -> None:
        manager: Any = stevedore.ExtensionManager(
            self.group,
            on_load_failure_callback=lambda _, entry, error: self.failures.update({entry.name: error}),
        )
        self.classes = {extension.name: extension.plugin for extension in manager}

    def require(self, option: str, name: str) -> Any:
        if name in self.failures:
            raise _cannot_load(option, name, self.failures[name])
        if name not in self.classes:
            raise errors.ConfigurationError(
                f'{option} names "{name}", which is not installed. Installed: {", ".join(sorted(self.classes))}.'
            )
        return self.classes[name]


def _cannot_load(option: str, name: str, cause: BaseException) -> errors.ConfigurationError:
    return errors.ConfigurationError(f'{option} names "{name}", which cannot load: {cause}')


class Drivers:
    def __init__(self) -> None:
        self.offers: Offers = {}
        self.singletons: dict[type[Interface], Interface] = {}
        self._named: dict[tuple[str, str], Interface] = {}
        self._classic: dict[str, dict[str, Interface]] = {}
        if both := sorted(set(CONF.enabled_drivers) & set(CONF.enabled_hardware_types)):
            raise errors.ConfigurationError(f'"{both[0]}" is enabled both as a classic driver and as a hardware type.')
        types = self._instantiate("ironic_lite.hardware.types", "enabled_hardware_types")
        self.offers = {name: {} for name in types}
        for kind in INTERFACE_KINDS:
            self._load_kind(kind, types)
        for name, driver in self._instantiate("ironic_lite.drivers", "enabled_drivers").items():
            try:
                self._classic[name] = {kind: self._singleton(driver.interface(kind)) for kind in INTERFACE_KINDS}
            except Exception as error:
                raise _cannot_load("enabled_drivers", name, error) from error
        if not self.names:
            raise errors.ConfigurationError("enabled_hardware_types and enabled_drivers are both empty.")

    @property
    def names(self) -> list[str]:
        return [*self.offers, *self._classic]

    @staticmethod
    def _instantiate(group: str, option: str) -> dict[str, Any]:
        loaded = {}
        plugins = _Plugins(group)
        for name in filter(None, CONF[option]):
            plugin = plugins.require(option, name)
            try:
                loaded[name] = plugin()
            except Exception as error:
                raise _cannot_load(option, name, error) from error
        return loaded

    def _singleton(self, interface: type[Interface]) -> Interface:
        if interface not in self.singletons:
            self.singletons[interface] = interface()
        return self.singletons[interface]

    def _load_kind(self, kind: str, types: dict[str, Any]) -> None:
        option = f"enabled_{kind}_interfaces"
        plugins = _Plugins(f"ironic_lite.hardware.interfaces.{kind}")
        chosen = list(filter(None, CONF[option] or ())) or None
        candidates = plugins.classes if chosen is None else {name: plugins.require(option, name) for name in chosen}
        supported = {name: hardware.supported(kind, plugins.classes.values()) for name, hardware in types.items()}
        for name, interface in candidates.items():
            if any(interface in classes for classes in supported.values()):
                try:
                    self._named[kind, name] = self._singleton(interface)
                except Exception as error:
                    if chosen is not None:
                        raise _cannot_load(option, name, error) from error
                    LOG.info('The %s interface "%s" is left out: %s', kind, name, error)
        loaded = {name: interface for name, interface in candidates.items() if (kind, name) in self._named}
        default = CONF[f"default_{kind}_interface"] or None
        if default is not None and default not in (loaded if chosen is None else chosen):
            raise errors.ConfigurationError(
                f'default_{kind}_interface is "{default}", which is not enabled ({option}).'
            )
        for type_name, classes in supported.items():
            enabled = [name for wanted in classes for name, interface in loaded.items() if interface is wanted]
            preferred = default or next(iter(enabled), None)
            self.offers[type_name][kind] = Offer(enabled, preferred if preferred in enabled else None)
            if not enabled:
                LOG.warning("No %s interface of %s is enabled, so it can take no nodes", kind, type_name)

    def compose(self, driver: str, node: Node | None = None) -> BareDriver:
        """The driver of `node`; without a node, the driver with its default interfaces."""
        if driver not in self.offers and driver not in self._classic:
            raise errors.Invalid(f'The driver "{driver}" is not enabled on conductor {CONF.host}.')
        composed = BareDriver()
        composed.problems, composed.deploy_candidates = {}, {}
        for kind in INTERFACE_KINDS:
            if driver in self._classic:
                setattr(composed, kind, self._classic[driver][kind])
                continue
            offer = self.offers[driver][kind]
            name = (node and getattr(node, f"{kind}_interface")) or offer.default
            setattr(composed, kind, self._named[kind, name] if name in offer.enabled else None)
            if name not in offer.enabled:
                composed.problems[kind] = (
                    f'The {kind} interface "{name}" is not enabled for {driver}. '
                    f"Set the node's {kind}_interface to one of: {', '.join(offer.enabled)}."
                )
        if isinstance(composed.deploy, autodetect.AutodetectDeploy):
            self._replace_autodetect(composed, self.offers[driver]["deploy"], node)
        return composed

    def _replace_autodetect(self, composed: BareDriver, offer: Offer, node: Node | None) -> None:
        names = [name for name in CONF.autodetect_deploy_interfaces if name in offer.enabled]
        candidates: dict[str, Any] = {name: self._named["deploy", name] for name in names}
        if candidates:
            composed.deploy_candidates, composed.deploy = candidates, autodetect.current(candidates, node)
        else:
            composed.problems["deploy"] = "The node's driver has none of autodetect_deploy_interfaces."


def present(driver: BareDriver) -> Iterable[Interface]:
    return [getattr(driver, kind) for kind in INTERFACE_KINDS if kind not in driver.problems]
