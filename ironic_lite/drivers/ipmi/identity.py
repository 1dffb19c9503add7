"""Who made a server, and which one it is, from the BMC's device ID and its FRU inventory."""

import struct
from collections.abc import Iterator

from ironic_lite.drivers.interfaces import Identity
from ironic_lite.drivers.ipmi.failures import Refused
from ironic_lite.drivers.ipmi.sensors import Send, decode_text

SUPERMICRO = "Supermicro"
# By IANA enterprise number.
_MAKERS = {
    2: "IBM",
    11: "HPE",
    343: "Intel",
    674: "Dell Inc.",
    2011: "Huawei",
    5771: "Cisco",
    7244: "Quanta",
    10368: "Fujitsu",
    10876: SUPERMICRO,
    15370: "Gigabyte",
    19046: "Lenovo",
    47196: "HPE",
    47488: SUPERMICRO,
}
_GET_DEVICE_ID, _GET_FRU_SIZE, _READ_FRU = (0x06, 0x01), (0x0A, 0x10), (0x0A, 0x11)
# The ways in which BMCs say that they cannot send so much at once.
_TOO_LONG = (0xC7, 0xC8, 0xC9, 0xCA)
_END_OF_FIELDS = 0xC1
# An area's offset and length are counted in blocks.
_BLOCK = 8


def maker_of_bmc(send: Send) -> str | None:
    try:
        number = int.from_bytes(send(*_GET_DEVICE_ID, ())[6:9], "little") & 0xFFFFF
    except Refused:
        return None
    return _MAKERS.get(number)


def read(send: Send) -> Identity:
    try:
        make, model, serial_number = _read_labels(_Inventory(send))
    except Refused:
        # The inventory is optional.
        make = model = serial_number = None
    return Identity(make or maker_of_bmc(send), model, serial_number)


def _read_labels(inventory: "_Inventory") -> list[str | None]:
    """The product's make, model and serial number. What it leaves blank is taken from the board."""
    header = inventory.read(0, _BLOCK)
    if len(header) < _BLOCK or header[0] != 1:
        return [None, None, None]
    product = _fields(inventory.area(header[4])[3:], 5)
    found = [product[0], product[1], product[4]]
    if all(found):
        return found
    board = _fields(inventory.area(header[3])[6:], 3)
    return [ours or boards for ours, boards in zip(found, board, strict=True)]


class _Inventory:
    def __init__(self, send: Send) -> None:
        self._send = send
        self._size, access = struct.unpack("<HB", send(*_GET_FRU_SIZE, [0])[:3].ljust(3, b"\0"))
        # Some devices are addressed in words of two bytes.
        self._unit = 2 if access & 1 else 1
        self._piece = 32

    def area(self, first_block: int) -> bytes:
        start = first_block * _BLOCK
        head = self.read(start, _BLOCK) if first_block else b""
        return head + self.read(start + _BLOCK, (head[1] - 1) * _BLOCK) if len(head) == _BLOCK else b""

    def read(self, offset: int, length: int) -> bytes:
        data = b""
        while (missing := min(length, self._size - offset) - len(data)) >= self._unit:
            size = min(missing, self._piece)
            request = struct.pack("<BHB", 0, (offset + len(data)) // self._unit, size // self._unit)
            try:
                piece = self._send(*_READ_FRU, request)[1 : 1 + size]
            except Refused as refusal:
                if refusal.code not in _TOO_LONG or self._piece <= 2:
                    raise
                self._piece //= 2
                continue
            if not piece:
                break
            data += piece
        return data


def _fields(area: bytes, count: int) -> list[str | None]:
    return [*_each_field(area), *[None] * count][:count]


def _each_field(area: bytes) -> Iterator[str | None]:
    while area and area[0] != _END_OF_FIELDS:
        end = 1 + (area[0] & 0x3F)
        text = decode_text(area[0], area[1:end]) if area[0] >> 7 else area[1:end].hex()
        yield "".join(filter(str.isprintable, text)).strip() or None
        area = area[end:]
