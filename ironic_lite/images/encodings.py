"""Undoing a reply's Content-Encoding. Some servers apply one although they were asked for none."""

import zlib
from collections.abc import Iterable, Iterator

from ironic_lite import errors
from ironic_lite.images.origin import CHUNK

_KNOWN = ("gzip", "x-gzip", "deflate")
# Tells zlib to take either of the two headers.
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


def decode(chunks: Iterable[bytes], encoding: str | None) -> Iterator[bytes]:
    """No piece is larger than CHUNK, however well it was compressed, so that the caller can set a limit."""
    if not encoding:
        yield from chunks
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
