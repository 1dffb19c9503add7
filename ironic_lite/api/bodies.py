"""Strict JSON, within limits that are checked before it is parsed."""

import json
import math
import re
from collections import Counter
from itertools import accumulate
from typing import Any, NoReturn

import orjson

from ironic_lite import errors

MIB = 2**20
DEEPEST = 25

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


def check_depth(encoded: bytes, subject: str) -> None:
    if encoded.count(b"[") + encoded.count(b"{") > DEEPEST:
        brackets = _STRING.sub(b"", encoded).translate(None, _NOT_BRACKETS)
        if any(depth > DEEPEST for depth in accumulate(1 if bracket in b"[{" else -1 for bracket in brackets)):
            raise errors.Invalid(f"{subject} is nested more than {DEEPEST} levels deep.")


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
    check_depth(body, "The request's body")
    try:
        # orjson would turn huge integers into floats, so it only proves that the result can be stored.
        value = _DECODER.decode(body.decode("utf-8-sig"))
        orjson.dumps(value)
    except (ValueError, TypeError) as error:
        raise errors.Invalid(f"The request's body is not valid JSON: {str(error)[:200]}.") from None
    return value
