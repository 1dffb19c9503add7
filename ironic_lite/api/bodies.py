"""Strict JSON, within limits that are checked before it is parsed."""

import json
import math
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, chain
from typing import Any, NoReturn

import orjson

from ironic_lite import errors

MIB = 2**20
DEEPEST = 25
# A parsed value takes about a hundred bytes, however short its text is. So a body that may be larger than 1 MiB
# gets no more values than 1 MiB can hold.
MOST_VALUES = MIB // 2

_SLICE = 64 * 1024
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


def _outside_strings(encoded: bytes) -> Iterator[bytes]:
    """The JSON without its strings, a slice at a time, so that a refusal need not read it all."""
    unescaped = encoded.replace(b"\\\\", b"").replace(b'\\"', b"")
    in_string = 0
    for start in range(0, len(unescaped), _SLICE):
        pieces = unescaped[start : start + _SLICE].split(b'"')
        yield b"".join(pieces[in_string::2])
        in_string = (in_string + len(pieces) - 1) % 2


def check_depth(encoded: bytes, subject: str) -> None:
    if encoded.count(b"[") + encoded.count(b"{") <= DEEPEST:
        return
    brackets = chain.from_iterable(part.translate(None, _NOT_BRACKETS) for part in _outside_strings(encoded))
    for depth in accumulate(1 if bracket in b"[{" else -1 for bracket in brackets):
        if depth > DEEPEST:
            raise errors.Invalid(f"{subject} is nested more than {DEEPEST} levels deep.")
        if depth <= 0:
            # The parser refuses whatever follows.
            return


def _check_count(body: bytes) -> None:
    """Each value but the outermost follows a comma or an opening bracket."""
    marks = (sum(map(part.count, (b",", b"[", b"{"))) for part in _outside_strings(body))
    if len(body) > MIB and any(count > MOST_VALUES for count in accumulate(marks)):
        raise errors.Invalid(f"The request's body has more than {MOST_VALUES} values.")


def _not_finite(_text: str) -> NoReturn:
    raise ValueError("numbers must be finite")


def _float(text: str) -> float:
    number = float(text)
    return number if math.isfinite(number) else _not_finite(text)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f'the key "{key[:60]}" is given twice')
    return result


_DECODER = json.JSONDecoder(parse_float=_float, parse_constant=_not_finite, object_pairs_hook=_object)


def parse(body: bytes) -> Any:
    _check_count(body)
    check_depth(body, "The request's body")
    try:
        # orjson would turn huge integers into floats, so it only proves that the result can be stored.
        value = _DECODER.decode(body.decode("utf-8-sig"))
        orjson.dumps(value)
    except (ValueError, TypeError) as error:
        raise errors.Invalid(f"The request's body is not valid JSON: {str(error)[:200]}.") from None
    return value
