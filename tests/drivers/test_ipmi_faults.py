"""Both IPMI implementations on slow links, and against BMCs that are busy, forgetful or peculiar."""

import struct
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ironic_lite import errors, states
from ironic_lite.conf import CONF
from ironic_lite.drivers.interfaces import Identity
from ironic_lite.drivers.ipmi import failures, identity, session
from ironic_lite.drivers.ipmi.management import IpmitoolManagement, NativeManagement
from ironic_lite.drivers.ipmi.power import IpmitoolPower, NativePower
from ironic_lite.simulator import Fleet
from ironic_lite.simulator.ipmi_options import IpmiOptions
from tests import programs
from tests.drivers.test_ipmi_driver import boot_device, interfaces, set_boot_device  # noqa: F401
from tests.openipmi import OpenIpmi
from tests.udp_relay import UdpRelay

SUPERMICRO = 10876


class Power:
    """An interface without the service, whose own retries would hide what one call does."""

    def __init__(self, kind, driver_info):
        self.notes = []
        node = SimpleNamespace(uuid=None, is_new=True, label="web1", driver_info=driver_info, driver_internal_info={})
        node.note = lambda *words: self.notes.append(words)
        self.task = SimpleNamespace(node=node, check_lease=lambda: None)
        self.interface = kind()

    def get(self):
        return self.interface.get_power_state(self.task)

    def set(self, state):
        self.interface.set_power_state(self.task, state)


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    programs.require("ipmitool")
    with Fleet(tmp_path_factory.mktemp("fleet")) as fleet:
        yield fleet
        session.close_all()


@pytest.fixture
def configure():
    with ExitStack() as stack:

        def override(name, value):
            CONF.set_override(name, value, "ipmi")
            stack.callback(CONF.clear_override, name, "ipmi")

        yield override


def at_once(*cases):
    """Each case with each implementation, side by side, since they spend their time waiting."""
    with ThreadPoolExecutor(2 * len(cases)) as pool:
        for call in [pool.submit(case, kind) for case in cases for kind in (NativePower, IpmitoolPower)]:
            call.result()


def slow_link_cases(tmp_path_factory):
    def behind_relay(stack, kind, directory):
        bmc = stack.enter_context(OpenIpmi(directory))
        (bmc.directory / "power").write_text("1")
        relay = stack.enter_context(UdpRelay(bmc.port))
        return bmc, relay, Power(kind, bmc.driver_info | {"ipmi_port": relay.port})

    directories = [tmp_path_factory.mktemp("bmc") for _ in range(10)]

    def case(function):
        def run(kind):
            with ExitStack() as stack:
                function(*behind_relay(stack, kind, directories.pop()))

        return run

    def once(state, event):
        def check(bmc, relay, power):
            # The link turns slow after the session has learned that it is fast.
            power.get()
            relay.delay = 0.9
            power.set(state)
            assert bmc.events == [event]

        return case(check)

    @case
    def logs_in(_bmc, relay, power):
        relay.delay = 1.2
        assert power.get() == states.POWER_ON

    @case
    def outlasts_silence(bmc, relay, power):
        power.get()
        relay.silent_until = time.monotonic() + 10
        power.set(states.POWER_OFF)
        assert bmc.events == ["power 0"]

    @case
    def times_out(_bmc, relay, power):
        relay.delay = 60
        with pytest.raises(errors.BMCTimeout):
            power.get()

    actions = [(states.REBOOT, "reset 1"), (states.SOFT_POWER_OFF, "shutdown 1")]
    return [*(once(*action) for action in actions), logs_in, outlasts_silence, times_out]


def lost_answer_cases(fleet):
    """An action whose answer is lost is not sent again."""

    def losing_the_answer(kind, event):
        server = fleet.add(ignores_soft_off=True)
        if event != "power on":
            server.power_on()

        def lose(line):
            if line.strip().decode() == event:
                server.bmc.silent = True
                fleet.loop.call_soon(setattr, server.bmc, "silent", False)

        server.console_readers.append(lose)
        return server, Power(kind, server.driver_info)

    def power_on(kind):
        server, power = losing_the_answer(kind, "power on")
        power.set(states.POWER_ON)
        assert server.power

    def reset(kind):
        server, power = losing_the_answer(kind, "reset")
        with pytest.raises(failures.Unconfirmed):
            power.set(states.REBOOT)
        assert server.events.count("reset") == 1

    def shut_down(kind):
        server, power = losing_the_answer(kind, "soft off")
        power.set(states.SOFT_POWER_OFF)
        assert server.events.count("soft off") == 1
        assert [note[-1] for note in power.notes] == ["WARNING"]

    return [power_on, reset, shut_down]


def cipher_suite_cases(fleet):
    def without(**options):
        def check(kind):
            assert Power(kind, fleet.add(ipmi=IpmiOptions(**options)).driver_info).get() == states.POWER_OFF

        return check

    return [without(ignored_suites=[17]), without(refused_suites=[17]), without(refused_suites=[3])]


def test_slow_links_lost_answers_and_missing_cipher_suites(tmp_path_factory, fleet):
    at_once(*slow_link_cases(tmp_path_factory), *lost_answer_cases(fleet), *cipher_suite_cases(fleet))


@pytest.mark.parametrize("kind", [NativePower, IpmitoolPower])
def test_only_the_configured_suites_are_tried(fleet, configure, kind):
    configure("cipher_suite_versions", ["17"])
    with pytest.raises(errors.BMCError, match="refuses cipher suite 17"):
        Power(kind, fleet.add(ipmi=IpmiOptions(refused_suites=[17])).driver_info).get()


def test_each_failure_has_its_class(fleet, configure):
    configure("command_retry_timeout", 3)
    configure("additional_retryable_ipmi_errors", ["Destination unavailable"])

    def fails(expected, login=None, **options):
        def check(kind):
            server = fleet.add(ipmi=IpmiOptions(**options))
            with pytest.raises(errors.BMCError) as caught:
                Power(kind, server.driver_info | (login or {})).get()
            assert type(caught.value) is expected, (kind, options, caught.value)

        return check

    at_once(
        *(fails(errors.BMCBusy, busy=1, busy_code=code) for code in (0xC0, 0xD2, 0xD3)),
        fails(errors.BMCBusy, max_sessions=0),
        fails(errors.BMCTimeout, lost_requests=1),
        fails(failures.Refused, busy=1, busy_code=0xC1),
        fails(errors.BMCLoginRefused, {"ipmi_password": "wrong"}),
        fails(errors.BMCLoginRefused, {"ipmi_username": "nobody"}),
    )


def test_a_bmc_that_is_often_busy_does_each_thing_once(fleet):
    def check(kind):
        server = fleet.add(ipmi=IpmiOptions(seed=7, busy=0.4))
        power = Power(kind, server.driver_info)
        for state in (states.POWER_ON, states.REBOOT, states.REBOOT, states.SOFT_POWER_OFF, states.SOFT_POWER_OFF):
            power.set(state)
        actions = [event for event in server.events if event != "no bootable disk"]
        assert actions == ["power on", "reset", "reset", "soft off", "power off"]

    at_once(check)


def test_ipmitool_speaks_ipmi_15_and_bridges(tmp_path, fleet):
    with OpenIpmi(tmp_path) as bmc:
        old = bmc.driver_info | {"ipmi_protocol_version": "1.5"}
        assert Power(IpmitoolPower, old).get() == states.POWER_OFF
        bridged = bmc.driver_info | {"ipmi_bridging": "single", "ipmi_target_channel": 0, "ipmi_target_address": "0x30"}
        power = Power(IpmitoolPower, bridged)
        assert identity.maker_of_bmc(power.interface.sender(power.task)) == identity.SUPERMICRO
        for info in (old, bridged):
            with pytest.raises(errors.Invalid, match="ipmitool"):
                Power(NativePower, info).get()


@pytest.mark.parametrize("mode", ["uefi", "bios"])
def test_supermicro_has_its_own_selector_for_a_uefi_disk(site, interfaces, mode):  # noqa: F811
    fields = interfaces | {"properties": {"capabilities": f"boot_mode:{mode}"}}
    server, node = site.enrol(fields=fields, ipmi=IpmiOptions(maker=SUPERMICRO))
    set_boot_device(node, "disk", persistent=True)
    assert server.events == ["boot device disk"]
    assert boot_device(node) == {"boot_device": "disk", "persistent": True}


def test_a_forced_boot_device_is_sent_before_each_power_on(site, interfaces):  # noqa: F811
    server, node = site.enrol(fields=interfaces, ipmi=IpmiOptions(forgets_boot_device=True))
    node.patch(driver_info=server.driver_info | {"ipmi_force_boot_device": "True"})
    set_boot_device(node, "bios", persistent=True)
    set_boot_device(node, "safe")
    assert boot_device(node) == {"boot_device": "safe", "persistent": False}
    for _ in range(3):
        node.power("rebooting")
    assert boot_device(node) == {"boot_device": "bios", "persistent": True}
    events = [event for event in server.events if event.startswith(("boot device", "power on"))]
    before_boot = [events[place - 1] for place, event in enumerate(events) if event == "power on"]
    assert before_boot == ["boot device safe", "boot device bios", "boot device bios"]


def test_the_boot_timeout_can_be_left_alone(site, interfaces):  # noqa: F811
    server, node = site.enrol(fields=interfaces, ipmi=IpmiOptions(hangs_on_boot_timeout=True))
    node.patch(driver_info=server.driver_info | {"ipmi_disable_boot_timeout": False})
    set_boot_device(node, "pxe")
    assert server.boot_device == "pxe"


@pytest.mark.parametrize("kind", [NativeManagement, IpmitoolManagement])
def test_identity_and_health(fleet, kind):
    server = fleet.add(inventory={"system_vendor": {"manufacturer": "", "product_name": "X13", "serial_number": "S1"}})
    server.options.ipmi.maker = SUPERMICRO
    node = Power(kind, server.driver_info)
    assert node.interface.get_identity(node.task) == Identity("Supermicro", "X13", "S1")
    assert node.interface.get_health(node.task) == "OK"
    server.options.ipmi.fan_fault = True
    assert node.interface.get_health(node.task) == "Warning"
    server.options.ipmi.overheated = True
    assert node.interface.get_health(node.task) == "Critical"


def test_openipmi_has_no_inventory(tmp_path, fleet):
    with OpenIpmi(tmp_path) as bmc:
        node = Power(NativeManagement, bmc.driver_info)
        assert node.interface.get_identity(node.task) == Identity(None, None, None)
        assert node.interface.get_health(node.task) == "OK"


def reader_of(fru, longest=255, unit=1):
    def send(_netfn, command, data):
        if command == 0x01:
            return bytes(11)
        if command == 0x10:
            return struct.pack("<HB", len(fru), unit - 1)
        offset, count = struct.unpack("<xHB", data)
        if count * unit > longest:
            raise failures.Refused("no", 0xC8)
        return bytes([count]) + fru[offset * unit : (offset + count) * unit]

    return send


@pytest.mark.parametrize(("longest", "unit"), [(255, 1), (5, 1), (16, 2)])
def test_the_board_fills_in_what_the_product_leaves_blank(longest, unit):
    board = (b"\1\4" + bytes(4) + b"\xc4Acme\xc2B1\x83\x29\xdc\xa6\xc1").ljust(32, b"\0")
    product = (b"\1\3\0\xc3   \xc5R 100\xc0\xc0\xc0\xc1").ljust(24, b"\0")
    fru = bytes([1, 0, 0, 1, 5, 0, 0, 0]) + board + product
    assert identity.read(reader_of(fru, longest, unit)) == Identity("Acme", "R 100", "IPMI")


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.integers(0, 3), st.integers(0, 3), st.binary(max_size=80))
def test_a_garbled_inventory_gives_printable_text_or_nothing(board, product, rest):
    label = identity.read(reader_of(bytes([1, 0, 0, board, product, 0, 0, 0]) + rest))
    assert all(text is None or (text and text.isprintable()) for text in vars(label).values())
