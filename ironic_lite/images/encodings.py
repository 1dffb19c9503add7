"""Undoing the compression of a registry's layer, or a Content-Encoding that a server has applied unasked."""

import zlib
from collections.abc import Iterable, Iterator

from ironic_lite import errors
from ironic_lite.images.origin import CHUNK

_KNOWN = ("gzip", "x-gzip", "deflate")
# Tells zlib to take either of the two headers.
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
# Four bytes of zstd can stand for 128 KiB, so this many stand for 16 MiB at most.
_ZSTD_STEP = 512


def decode(chunks: Iterable[bytes], encoding: str | None) -> Iterator[bytes]:
    """Each piece is small, however well it was compressed, so that the caller can set a limit."""
    if not encoding:
        yield from chunks
        return
    if encoding == "zstd":
        yield from _decode_zstd(chunks)
        return
    if encoding not in _KNOWN:
        raise errors.ImageError(f"Its Content-Encoding, {encoding[:40]!r}, is not supported.")
    decoder = zlib.decompressobj(_GZIP_OR_ZLIB)
    try:
        for chunk in chunks:
            while chunk:
                # A gzip file may have several members.
                if decoder.eof:
                    decoder = zlib.decompressobj(_GZIP_OR_ZLIB)
                yield decoder.decompress(chunk, CHUNK)
                chunk = decoder.unused_data if decoder.eof else decoder.unconsumed_tail
        yield decoder.flush()
    except zlib.error:
        raise errors.ImageError(f"The server says that it is encoded with {encoding}, but it is not.") from None
    if not decoder.eof:
        raise errors.ImageError(f"Its {encoding} encoding is cut short.")


def _decode_zstd(chunks: Iterable[bytes]) -> Iterator[bytes]:
    # Its reader would bound the pieces by itself, but does not tell a stream that is cut short from a whole one.
    import zstandard

    decompressor = zstandard.ZstdDecompressor()
    decoder = decompressor.decompressobj()
    try:
        for chunk in chunks:
            for start in range(0, len(chunk), _ZSTD_STEP):
                piece = chunk[start : start + _ZSTD_STEP]
                while piece:
                    if decoder.eof:
                        decoder = decompressor.decompressobj()
                    if decoded := decoder.decompress(piece):
                        yield decoded
                    piece = decoder.unused_data if decoder.eof else b""
    except zstandard.ZstdError:
        raise errors.ImageError("The server says that it is encoded with zstd, but it is not.") from None
    if not decoder.eof:
        raise errors.ImageError("Its zstd encoding is cut short.")
