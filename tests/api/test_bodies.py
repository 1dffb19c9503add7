import json
import tracemalloc
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ironic_lite import errors
from ironic_lite.api import bodies

SEEDED = settings(max_examples=150, derandomize=True, deadline=None, database=None)
TEXT = st.text('[]{}"\\ é\0😀', max_size=40)
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


@SEEDED
@given(VALUES, st.booleans())
def test_json_is_read_exactly(value, escaped):
    assert repr(bodies.parse(json.dumps(value, ensure_ascii=escaped).encode())) == repr(value)


@SEEDED
@given(TEXT, st.integers(bodies.DEEPEST - 2, bodies.DEEPEST + 2))
def test_depth_is_limited_whatever_the_strings_hold(text, depth):
    value = text
    for level in range(depth):
        value = [text, value] if level % 2 else {text: value}
    if depth <= bodies.DEEPEST:
        assert bodies.parse(json.dumps(value).encode()) == value
    else:
        with pytest.raises(errors.Invalid, match="levels deep"):
            bodies.parse(json.dumps(value).encode())


@SEEDED
@given(VALUES, st.integers(0, 50), st.binary(max_size=3))
def test_damaged_json_is_refused_or_means_what_it_says(value, place, damage):
    encoded = json.dumps(value).encode()
    damaged = encoded[:place] + damage + encoded[place + 1 :]
    with suppress(errors.Invalid):
        assert bodies.parse(damaged) == json.loads(damaged.decode("utf-8-sig"))


@pytest.mark.parametrize("item", [b"[],", b"{},", b"0,", b'"",', b'"\\\\",', b"[[[[[]]]]],"])
def test_a_flood_of_values_is_refused_without_being_parsed(item):
    flood = b"[" + item * (16 * bodies.MIB // len(item)) + b"0]"
    tracemalloc.start()
    try:
        with pytest.raises(errors.Invalid, match="values"):
            bodies.parse(flood)
        assert tracemalloc.get_traced_memory()[1] < len(flood)
    finally:
        tracemalloc.stop()


def test_what_long_strings_hold_is_not_counted():
    value = ['\\",[{' * bodies.MOST_VALUES, {"a": ",\\" * bodies.MOST_VALUES}, *[0] * (bodies.MOST_VALUES - 3)]
    assert bodies.parse(json.dumps(value).encode()) == value
