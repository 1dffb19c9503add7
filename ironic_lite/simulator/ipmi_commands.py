"""The IPMI commands that concern the server itself: power, boot options, sensors and its label."""

import struct
from typing import TYPE_CHECKING, NamedTuple

from ironic_lite.simulator import inventory

if TYPE_CHECKING:
    from ironic_lite.simulator.server import Server

CHASSIS, SENSOR, APP, STORAGE = 0x00, 0x04, 0x06, 0x0A
OK = b"\x00"
BAD_LENGTH = b"\xc7"
NO_PRIVILEGE = b"\xd4"
_UNKNOWN_PARAMETER = b"\x80"
_UNKNOWN_COMMAND = b"\xc1"
_NOT_PRESENT = b"\xcb"
_TOO_LONG = b"\xca"
_BAD_DATA = b"\xcc"
_WRONG_STATE = b"\xd5"

_OPERATOR = 3
_USER_ID, _SET_PASSWORD = 2, 2
_BOOT_TIMEOUT, _BOOT_FLAGS = 3, 5
_SUPERMICRO = 10876
_LONGEST_FRU_READ = 24
_UPPER_CRITICAL = 0x18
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


def sets_boot_timeout(request: bytes) -> bool:
    return (request[1] >> 2, request[5], request[6]) == (CHASSIS, 0x08, _BOOT_TIMEOUT)


def _boot_devices(server: "Server", uefi: bool) -> dict[int, str]:
    if uefi and server.options.ipmi.maker == _SUPERMICRO:
        # The standard selector asks for a legacy disk, which a UEFI installation does not have.
        return _BOOT_DEVICES | {2: "bios", 9: "disk"}
    return _BOOT_DEVICES


def _control(server: "Server", data: bytes) -> bytes:
    match data[0]:
        case 0:
            server.power_off()
            if server.options.ipmi.forgets_boot_device:
                server.forget_boot_device()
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
    flags, device = data[1], _boot_devices(server, bool(data[1] & _EFI)).get(data[2] >> 2 & 0x0F)
    if device is None or (flags & _PERSISTENT and server.options.ipmi.forgets_boot_device):
        return _BAD_DATA
    if flags & _VALID:
        server.set_boot_device(device, persistent=bool(flags & _PERSISTENT), uefi=bool(flags & _EFI))
    return OK


def _get_boot_option(server: "Server", data: bytes) -> bytes:
    parameter = data[0] & 0x7F
    if parameter != _BOOT_FLAGS:
        return OK + bytes([1, parameter, 0, 0]) if parameter < _BOOT_FLAGS else _UNKNOWN_PARAMETER
    flags = _VALID | _PERSISTENT * server.boot_persistent | _EFI * server.uefi
    number = {name: number for number, name in _boot_devices(server, server.uefi).items()}.get(server.boot_device, 0)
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
    crossed = _UPPER_CRITICAL if server.options.ipmi.overheated and sensor.name == "CPU Temp" else 0
    return OK + bytes([sensor.reading_on if server.power else sensor.reading_off, 0xC0, 0xC0 | crossed])


def _device_id(server: "Server", _data: bytes) -> bytes:
    """Firmware 1.00, IPMI 2.0, with a chassis, a FRU inventory, sensors and their repository."""
    return OK + bytes([0x20, 1, 1, 0, 0x02, 0x8B]) + server.options.ipmi.maker.to_bytes(3, "little") + bytes([1, 0])


def _fru(server: "Server") -> bytes:
    """A header, and a product area."""

    def with_checksum(block: bytes) -> bytes:
        return block + bytes([-sum(block) & 0xFF])

    vendor = inventory.collect(server)["system_vendor"]
    texts = [vendor["manufacturer"], vendor["product_name"], "", "", vendor["serial_number"], "", ""]
    fields = b"".join(bytes([0xC0 | len(text)]) + text.encode("latin-1") for text in texts) + b"\xc1"
    blocks = (len(fields) + 11) // 8
    area = (bytes([1, blocks, 0]) + fields).ljust(blocks * 8 - 1, b"\0")
    return with_checksum(bytes([1, 0, 0, 0, 1, 0, 0])) + with_checksum(area)


def _read_fru(server: "Server", data: bytes) -> bytes:
    offset, length = struct.unpack("<xHB", data)
    piece = _fru(server)[offset : offset + length]
    return _TOO_LONG if length > _LONGEST_FRU_READ else OK + bytes([len(piece)]) + piece


def _get_user_name(server: "Server", data: bytes) -> bytes:
    return OK + (server.options.username.encode() if data[0] == _USER_ID else b"").ljust(16, b"\0")


def _set_user_password(server: "Server", data: bytes) -> bytes:
    if len(data) != (22 if data[0] & 0x80 else 18):
        return BAD_LENGTH
    is_ours = (data[0] & 0x3F, data[1]) == (_USER_ID, _SET_PASSWORD)
    return OK if is_ours and server.options.change_password(data[2:].rstrip(b"\0").decode()) else _BAD_DATA


def _reset_bmc(server: "Server", kind: str) -> bytes:
    server.record(f"{kind} reset of the bmc")
    return OK


_HANDLERS = {
    (APP, 0x02): lambda server, _data: _reset_bmc(server, "cold"),
    (APP, 0x03): lambda server, _data: _reset_bmc(server, "warm"),
    (APP, 0x01): _device_id,
    # Get Session Info
    (APP, 0x3D): lambda _server, _data: OK + bytes([1, 4, 1, _USER_ID, 4, 0x11]),
    (APP, 0x46): _get_user_name,
    (APP, 0x47): _set_user_password,
    (CHASSIS, 0x01): lambda server, _data: OK + bytes([server.power, 0, 0x08 * server.options.ipmi.fan_fault]),
    (CHASSIS, 0x02): _control,
    (CHASSIS, 0x08): _set_boot_option,
    (CHASSIS, 0x09): _get_boot_option,
    (SENSOR, 0x2D): _read_sensor,
    (STORAGE, 0x10): lambda server, _data: OK + struct.pack("<HB", len(_fru(server)), 0),
    (STORAGE, 0x11): _read_fru,
    # Get SDR Repository Info, and Reserve SDR Repository.
    (STORAGE, 0x20): lambda _server, _data: OK + struct.pack("<BHHIIB", 0x51, len(_SENSORS), 0, 1, 1, 0x02),
    (STORAGE, 0x22): lambda _server, _data: OK + b"\x01\x00",
    (STORAGE, 0x23): _get_record,
}
