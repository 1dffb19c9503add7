"""Reading a BMC's sensors. pyghmi decodes the records; fetching them is done here, within a deadline."""

import string
import struct
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

from ironic_lite import errors
from ironic_lite.drivers.ipmi.failures import Refused

Send = Callable[[int, int, Sequence[int]], bytes]

# The API waits 60 s for a conductor.
TIMEOUT = 45
_RESERVE, _GET_RECORD, _GET_READING = (0x0A, 0x22), (0x0A, 0x23), (0x04, 0x2D)
_RESERVATION_LOST, _TOO_LONG = 0xC5, 0xCA
_HEADER, _LAST_RECORD = 5, 0xFFFF
_FULL_OR_COMPACT = (b"\x51\x01", b"\x51\x02")
# Sensors of other controllers could be reached only by bridging.
_BMC = 0x20
_SIX_BIT_ASCII = 2
_THRESHOLD = 1
_HEALTH = ((4, "failed"), (2, "critical"), (1, "warning"), (0, "ok"))


@dataclass
class Sensor:
    name: str
    number: int
    type_name: str
    type_number: int
    # What it measures, as "7.1 (System Board)".
    entity: str
    has_thresholds: bool
    units: str | None
    # The BMC's answer to Get Sensor Reading. None if there is no reading.
    raw: bytes | None = None
    value: float | None = None
    health: str | None = None
    states: list[str] = field(default_factory=list)


def within_time(send: Send) -> Send:
    deadline = time.monotonic() + TIMEOUT

    def limited(netfn: int, command: int, data: Sequence[int]) -> bytes:
        if time.monotonic() > deadline:
            raise errors.BMCTimeout(f"The BMC did not give all that was asked within {TIMEOUT} s.")
        return send(netfn, command, data)

    return limited


def fetch_records(send: Send) -> Iterator[bytes]:
    """The sensor data repository, in pieces: few BMCs can send a record whole."""
    reservation, piece = send(*_RESERVE, ())[:2], 32
    number, seen = 0, {_LAST_RECORD}
    while number not in seen:
        seen.add(number)
        record = b""
        while missing := _HEADER + (record[4] if len(record) >= _HEADER else 0) - len(record):
            size = min(missing, piece)
            try:
                reply = send(*_GET_RECORD, reservation + struct.pack("<HBB", number, len(record) & 0xFF, size))
            except Refused as refusal:
                if refusal.code == _RESERVATION_LOST:
                    reservation, record = send(*_RESERVE, ())[:2], b""
                elif refusal.code == _TOO_LONG and piece > 1:
                    piece //= 2
                else:
                    raise
                continue
            if len(reply) <= 2:
                raise errors.BMCError(f"The BMC sent nothing for its sensor record {number}.")
            record += reply[2 : 2 + size]
        yield record
        number = int.from_bytes(reply[:2], "little")


def split_records(dump: bytes) -> Iterator[bytes]:
    while len(dump) >= _HEADER:
        size = _HEADER + dump[4]
        yield dump[:size]
        dump = dump[size:]


def decode_text(type_and_length: int, text: bytes) -> str:
    if type_and_length >> 6 != _SIX_BIT_ASCII:
        return text.decode("latin-1")
    bits = int.from_bytes(text, "little")
    return "".join(chr(0x20 + (bits >> shift & 0x3F)) for shift in range(0, len(text) * 8 - 5, 6))


def read(records: Iterable[bytes], send: Send) -> dict[str, dict[str, Any]]:
    """By type and name, as the API shows them."""
    found: dict[str, dict[str, Any]] = {}
    for sensor in read_each(records, send):
        of_type = found.setdefault(sensor.type_name, {})
        name = f"{sensor.name} ({sensor.number:#04x})" if sensor.name in of_type else sensor.name
        of_type[name] = {"value": sensor.value, "units": sensor.units, "health": sensor.health, "states": sensor.states}
    return found


def read_each(records: Iterable[bytes], send: Send) -> Iterator[Sensor]:
    from pyghmi.ipmi import sdr
    from pyghmi.ipmi.private import constants

    class Entry(sdr.SDREntry):
        def tlv_decode(self, tlv: int, data: bytes) -> str:
            # pyghmi's own never returns from a packed name.
            return decode_text(tlv, bytes(data[: tlv & 0x1F]))

    # For the factors of a sensor that is not linear.
    asker = SimpleNamespace(
        raw_command=lambda netfn, command, data: {"data": send(netfn, command, [int(byte) & 0xFF for byte in data])}
    )
    for record in records:
        if record[2:4] not in _FULL_OR_COMPACT:
            continue
        try:
            entry = Entry(bytearray(record), constants)
        except (LookupError, ValueError):
            # One malformed record must not hide the others.
            continue
        if entry.sensor_owner != _BMC or entry.sensor_lun:
            continue
        sensor = Sensor(
            name=entry.name.strip("\0 "),
            number=entry.sensor_number,
            type_name=entry.sensor_type,
            type_number=entry.sensor_type_number,
            entity=f"{record[8]}.{record[9] & 0x7F} ({string.capwords(entry.entity)})",
            has_thresholds=entry.reading_type == _THRESHOLD,
            units=entry.unit_suffix.strip() or None,
        )
        try:
            raw = send(*_GET_READING, [entry.sensor_number]).ljust(3, b"\0")
            reading = entry.decode_sensor_reading(asker, raw)
        except (Refused, ArithmeticError, LookupError, ValueError, NotImplementedError):
            # An empty socket, say: the sensor is listed without a reading.
            reading = None
        if reading and not reading.unavailable:
            sensor.raw, sensor.states = raw, reading.states
            sensor.value = None if reading.value is None else round(reading.value, 3)
            sensor.health = next(word for level, word in _HEALTH if reading.health >= level)
        yield sensor
