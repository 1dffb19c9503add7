"""The IPMI commands that concern the server itself: power, boot options and sensors."""

import struct
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ironic_lite.simulator.server import Server

CHASSIS, SENSOR, APP, STORAGE = 0x00, 0x04, 0x06, 0x0A
OK = b"\x00"
BAD_LENGTH = b"\xc7"
NO_PRIVILEGE = b"\xd4"
_UNKNOWN_PARAMETER = b"\x80"
_UNKNOWN_COMMAND = b"\xc1"
_NOT_PRESENT = b"\xcb"
_BAD_DATA = b"\xcc"
_WRONG_STATE = b"\xd5"

_OPERATOR = 3
_BOOT_FLAGS = 5
_VALID, _PERSISTENT, _EFI = 0x80, 0x40, 0x20
_BOOT_DEVICES = {0: "default", 1: "pxe", 2: "disk", 3: "safe", 4: "diag", 5: "cdrom", 6: "bios", 15: "floppy"}


class _Sensor(NamedTuple):
    name: str
    kind: int
    unit: int
    scale: int
    reading_on: int
    reading_off: int


_SENSORS = (
    _Sensor("CPU Temp", 1, 1, 1, 48, 23),
    _Sensor("Inlet Temp", 1, 1, 1, 22, 21),
    _Sensor("Fan 1", 4, 18, 100, 54, 0),
    _Sensor("PSU Power", 8, 6, 2, 110, 4),
)


def execute(server: "Server", privilege: int, netfn: int, command: int, data: bytes) -> bytes:
    """Return the completion code and the data."""
    if netfn == CHASSIS and command in (0x02, 0x08) and privilege < _OPERATOR:
        return NO_PRIVILEGE
    handler = _HANDLERS.get((netfn, command))
    return handler(server, data) if handler else _UNKNOWN_COMMAND


def _control(server: "Server", data: bytes) -> bytes:
    match data[0]:
        case 0:
            server.power_off()
        case 1:
            server.power_on()
        case 2 | 3 | 4 | 5 if not server.power:
            return _WRONG_STATE
        case 2:
            server.power_off()
            server.power_on()
        case 3:
            server.reset()
        case 4:
            server.record("diagnostic interrupt")
        case 5:
            server.press_power_button()
        case _:
            return _BAD_DATA
    return OK


def _set_boot_option(server: "Server", data: bytes) -> bytes:
    parameter = data[0] & 0x7F
    if parameter != _BOOT_FLAGS:
        return OK if parameter < _BOOT_FLAGS else _UNKNOWN_PARAMETER
    if len(data) != 6:
        return BAD_LENGTH
    flags, device = data[1], _BOOT_DEVICES.get(data[2] >> 2 & 0x0F)
    if device is None:
        return _BAD_DATA
    if flags & _VALID:
        server.set_boot_device(device, persistent=bool(flags & _PERSISTENT), uefi=bool(flags & _EFI))
    return OK


def _get_boot_option(server: "Server", data: bytes) -> bytes:
    parameter = data[0] & 0x7F
    if parameter != _BOOT_FLAGS:
        return OK + bytes([1, parameter, 0, 0]) if parameter < _BOOT_FLAGS else _UNKNOWN_PARAMETER
    flags = _VALID | _PERSISTENT * server.boot_persistent | _EFI * server.uefi
    number = next((number for number, name in _BOOT_DEVICES.items() if name == server.boot_device), 0)
    return OK + bytes([1, parameter, flags, number << 2, 0, 0, 0])


def _get_record(_server: "Server", data: bytes) -> bytes:
    """A full sensor record: linear, and without thresholds. Record and sensor numbers start at 1."""
    number, offset, length = struct.unpack("<2xHBB", data)
    number = number or 1
    if number > len(_SENSORS):
        return _NOT_PRESENT
    sensor = _SENSORS[number - 1]
    body = (
        bytes([0x20, 0, number, 7, 1, 0x63, 0x43, sensor.kind, 1])
        + bytes(7)
        + bytes([sensor.unit, 0, 0, sensor.scale])
        + bytes(9)
        + b"\xff"
        + bytes(12)
        + bytes([0xC0 | len(sensor.name)])
        + sensor.name.encode()
    )
    record = struct.pack("<HBBB", number, 0x51, 1, len(body)) + body
    following = number + 1 if number < len(_SENSORS) else 0xFFFF
    return OK + struct.pack("<H", following) + record[offset : offset + length]


def _read_sensor(server: "Server", data: bytes) -> bytes:
    if not 1 <= data[0] <= len(_SENSORS):
        return _NOT_PRESENT
    sensor = _SENSORS[data[0] - 1]
    return OK + bytes([sensor.reading_on if server.power else sensor.reading_off, 0xC0, 0xC0])


_HANDLERS = {
    # Get Device ID: firmware 1.00, IPMI 2.0, with a chassis, sensors and their repository.
    (APP, 0x01): lambda _server, _data: OK + bytes([0x20, 1, 1, 0, 0x02, 0x83, 0, 0, 0, 1, 0]),
    (CHASSIS, 0x01): lambda server, _data: OK + bytes([server.power, 0, 0]),
    (CHASSIS, 0x02): _control,
    (CHASSIS, 0x08): _set_boot_option,
    (CHASSIS, 0x09): _get_boot_option,
    (SENSOR, 0x2D): _read_sensor,
    # Get SDR Repository Info, and Reserve SDR Repository.
    (STORAGE, 0x20): lambda _server, _data: OK + struct.pack("<BHHIIB", 0x51, len(_SENSORS), 0, 1, 1, 0x02),
    (STORAGE, 0x22): lambda _server, _data: OK + b"\x01\x00",
    (STORAGE, 0x23): _get_record,
}
