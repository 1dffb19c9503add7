"""Disks as sparse files, and the two image formats that can be written to them."""

import errno
import os
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from ironic_lite import errors

MIB = 1 << 20
GIB = 1 << 30

_MAGIC = b"QFI\xfb"
# Magic, version, backing file (offset, size), cluster bits, size, encryption, L1 table (size, offset),
# reference count table (offset, clusters), snapshots (count, offset).
_HEADER = struct.Struct(">4sIQIIQIIQQIIQ")
# Version 3 adds three sets of feature bits, the width of a reference count and the header's length.
_HEADER_V3 = struct.Struct(">QQQII")
_OFFSET = 0x00FF_FFFF_FFFF_FE00
_COPIED = 1 << 63
_COMPRESSED = 1 << 62
_ALL_ZEROS = 1


@dataclass
class Disk:
    path: Path
    name: str
    size: int
    serial: str
    rotational: bool

    def __post_init__(self) -> None:
        with self.path.open("ab") as file:
            file.truncate(self.size)

    def has_image(self) -> bool:
        with self.path.open("rb") as file:
            return any(file.read(4096))

    def erase(self) -> None:
        os.truncate(self.path, 0)
        os.truncate(self.path, self.size)

    def erase_metadata(self) -> None:
        """Wipe where partition tables live, and leave the data between."""
        with self.path.open("r+b", buffering=0) as file:
            _zero(file, 0, MIB)
            _zero(file, self.size - MIB, self.size)

    def write(self, image: Path) -> Iterator[None]:
        """Write a raw or qcow2 image, yielding after each piece so that the power can fail half-way."""
        with image.open("rb") as source, self.path.open("r+b", buffering=0) as target:
            size, pieces = _read_qcow2(source) if source.read(4) == _MAGIC else _read_raw(source)
            if size > self.size:
                raise errors.ImageError(f"an image of {size} bytes does not fit on {self.name}")
            _zero(target, 0, size)
            for offset, data in pieces:
                if data.count(0) != len(data):
                    os.pwrite(target.fileno(), data[: size - offset], offset)
                yield


def _zero(file: BinaryIO, start: int, end: int) -> None:
    """Skips the holes, so that the file stays sparse."""
    while start < end:
        try:
            start = file.seek(start, os.SEEK_DATA)
        except OSError as error:
            if error.errno == errno.ENXIO:
                return
            raise
        stop = min(end, start + MIB, file.seek(start, os.SEEK_HOLE))
        if stop > start:
            start += os.pwrite(file.fileno(), bytes(stop - start), start)


def _read_raw(file: BinaryIO) -> tuple[int, Iterator[tuple[int, bytes]]]:
    size = file.seek(0, os.SEEK_END)
    return size, ((offset, os.pread(file.fileno(), MIB, offset)) for offset in range(0, size, MIB))


def _read_qcow2(file: BinaryIO) -> tuple[int, Iterator[tuple[int, bytes]]]:
    """Return the virtual size, and the offset and content of each allocated cluster."""
    file_size = file.seek(0, os.SEEK_END)

    def read(offset: int, length: int) -> bytes:
        if offset + length > file_size:
            raise errors.ImageError("the qcow2 image is cut short")
        return os.pread(file.fileno(), length, offset)

    def table(offset: int, entries: int) -> Iterator[tuple[int, int]]:
        return enumerate(entry for (entry,) in struct.iter_unpack(">Q", read(offset, entries * 8)))

    _, version, backing, _, bits, size, encrypted, l1_size, l1_offset, *_ = _HEADER.unpack(read(0, _HEADER.size))
    # The lowest feature bit says only that the reference counts are stale.
    features = int.from_bytes(read(_HEADER.size, 8)) >> 1 if version == 3 else 0
    if version not in (2, 3) or backing or encrypted or features or not 9 <= bits <= 21:
        raise errors.ImageError("the qcow2 image has a backing file, encryption or an unsupported feature")
    cluster = 1 << bits

    def inflate(entry: int) -> bytes:
        offset_bits = 62 - (bits - 8)
        sectors, offset = divmod(entry & (_COMPRESSED - 1), 1 << offset_bits)
        packed = os.pread(file.fileno(), (sectors + 1) * 512, offset)
        try:
            data = zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed, cluster)
        except zlib.error:
            data = b""
        if len(data) != cluster:
            raise errors.ImageError("the qcow2 image has a damaged compressed cluster")
        return data

    def clusters() -> Iterator[tuple[int, bytes]]:
        for l1_index, l1_entry in table(l1_offset, l1_size):
            if not l1_entry & _OFFSET:
                continue
            for l2_index, entry in table(l1_entry & _OFFSET, cluster // 8):
                position = (l1_index * (cluster // 8) + l2_index) * cluster
                if position >= size:
                    return
                if entry & _COMPRESSED:
                    yield position, inflate(entry)
                elif entry & _OFFSET and not entry & _ALL_ZEROS:
                    yield position, read(entry & _OFFSET, min(cluster, size - position))

    return size, clusters()


def build_qcow2(path: Path, content: bytes) -> None:
    """Write a qcow2 version 3 image of `content`, padded to whole sectors. At most 512 MiB."""
    bits = 16
    cluster = 1 << bits
    if len(content) > cluster // 8 * cluster:
        raise errors.ImageError("build_qcow2 takes at most 512 MiB")
    size = -(-len(content) // 512) * 512
    # A cluster each for the header, the reference count table, its one block, the L1 and one L2 table.
    refcount_table, refcount_block, l1_table, l2_table, first_data = (cluster * n for n in range(1, 6))
    data = [content[start : start + cluster] for start in range(0, len(content), cluster)]
    header = _HEADER.pack(_MAGIC, 3, 0, 0, bits, size, 0, 1, l1_table, refcount_table, 1, 0, 0)
    metadata = [
        header + _HEADER_V3.pack(0, 0, 0, 4, _HEADER.size + _HEADER_V3.size),
        refcount_block.to_bytes(8),
        (1).to_bytes(2) * (first_data // cluster + len(data)),
        (l2_table | _COPIED).to_bytes(8),
        b"".join((first_data + index * cluster | _COPIED).to_bytes(8) for index in range(len(data))),
    ]
    with path.open("wb") as file:
        file.writelines(piece.ljust(cluster, b"\0") for piece in metadata + data)
