"""Masking the secrets in a payload, without holding up other writers.

Events are built inside the transaction that they report, and the redactor can take most of a second for each MiB.
So large values are masked outside the transaction. The results are kept, and its next run finds them.
"""

import hashlib
import threading
from collections.abc import Callable
from typing import Any

import cachetools
import orjson

from ironic_lite import db, redaction

# This much JSON may be masked inside a transaction. It takes a few milliseconds.
QUICK_BYTES = 32 * 1024
MEMO_BYTES = 32 * 2**20
# What an entry's key and its place in the memo take.
_ENTRY_BYTES = 400
_MOST_PIECES = 256

# Takes JSON data, and returns JSON data. Its result depends on nothing else.
Mask = Callable[[Any], Any]

_memo: cachetools.LRUCache[tuple[Mask, bytes], bytes] = cachetools.LRUCache(
    MEMO_BYTES, getsizeof=lambda result: len(result) + _ENTRY_BYTES
)
_memo_lock = threading.Lock()


def masked(fields: dict[str, Any], mask: Mask = redaction.data) -> dict[str, Any]:
    """Each field's value after `mask`, which must leave alone what `redaction.suspect` passes."""
    if len(orjson.dumps(fields)) <= QUICK_BYTES:
        return {name: _mask_small(value, mask) for name, value in fields.items()}
    pieces = {name: [orjson.dumps(piece) for piece in _split(value)] for name, value in fields.items()}
    results = _mask_pieces({piece for parts in pieces.values() for piece in parts}, mask)
    return {name: _join([orjson.loads(results[piece]) for piece in parts]) for name, parts in pieces.items()}


def _mask_small(value: Any, mask: Mask) -> Any:
    """A copy in either case. Most values have nothing to mask, and a look at their text shows that soonest."""
    if value and isinstance(value, dict | list):
        encoded = orjson.dumps(value)
        if not redaction.suspect(encoded.decode()):
            return orjson.loads(encoded)
    return mask(value)


def _split(value: Any) -> list[Any]:
    """An object is masked key by key, so that a change to a small key does not make a large one be masked again."""
    # Whether "value" is a secret depends on the key "name" beside it.
    if isinstance(value, dict) and 1 < len(value) <= _MOST_PIECES and "value" not in value:
        return [{key: item} for key, item in value.items()]
    return [value]


def _join(parts: list[Any]) -> Any:
    return parts[0] if len(parts) == 1 else {key: item for part in parts for key, item in part.items()}


def _mask_pieces(pieces: set[bytes], mask: Mask) -> dict[bytes, bytes]:
    results: dict[bytes, bytes] = {}
    missing: dict[bytes, tuple[Mask, bytes]] = {}
    for piece in pieces:
        key = (mask, hashlib.blake2b(piece).digest())
        with _memo_lock:
            known = _memo.get(key)
        if known is not None:
            results[piece] = known
        elif redaction.suspect(piece.decode()):
            missing[piece] = key
        else:
            results[piece] = piece

    def mask_missing() -> None:
        for piece, key in missing.items():
            results[piece] = result = orjson.dumps(mask(orjson.loads(piece)))
            if len(result) + _ENTRY_BYTES <= MEMO_BYTES:
                with _memo_lock:
                    _memo[key] = result

    if sum(map(len, missing)) > QUICK_BYTES:
        db.prepare_outside(mask_missing)
    else:
        mask_missing()
    return results
