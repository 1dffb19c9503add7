import json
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
