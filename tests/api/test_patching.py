import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ironic_lite import errors
from ironic_lite.api import patching

KEYS = st.sampled_from(["a", "0", "1", "01", "-", "a/b", "~", "~1", "0\n", ""])
VALUES = st.recursive(
    st.none() | st.integers(0, 9) | st.just("text"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)
OPERATIONS = st.tuples(st.sampled_from(["add", "replace", "remove"]), st.lists(KEYS, min_size=1, max_size=3), VALUES)


def place(container, key, *, adding=False):
    """RFC 6901 and 6902, written out."""
    if isinstance(container, dict) and (adding or key in container):
        return key
    if isinstance(container, list):
        places = {str(index): index for index in range(len(container) + adding)}
        return (places | ({"-": len(container)} if adding else {}))[key]
    raise KeyError(key)


def model(document, name, keys, value):
    for key in keys[:-1]:
        document = document[place(document, key)]
    last = place(document, keys[-1], adding=name == "add")
    if name == "remove":
        del document[last]
    elif name == "add" and isinstance(document, list):
        document.insert(last, value)
    else:
        document[last] = value


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.dictionaries(KEYS, VALUES, min_size=3), st.lists(OPERATIONS, min_size=1, max_size=2))
def test_a_patch_does_what_the_rfc_says_and_leaves_its_input_alone(extra, operations):
    patch = [
        {
            "op": name,
            "path": "/extra/" + "/".join(key.replace("~", "~0").replace("/", "~1") for key in keys),
            "value": value,
        }
        for name, keys, value in operations
    ]
    before, expected = copy.deepcopy((extra, patch)), copy.deepcopy(extra)
    try:
        for operation in copy.deepcopy(operations):
            model(expected, *operation)
    except KeyError:
        with pytest.raises(errors.Invalid):
            patching.apply(patching.parse(patch), {"extra": extra})
    else:
        assert patching.apply(patching.parse(patch), {"extra": extra}) == {"extra": expected}
    assert (extra, patch) == before


def test_a_refusal_does_not_quote_the_document():
    with pytest.raises(errors.Invalid) as refusal:
        patching.apply(patching.parse([{"op": "remove", "path": "/info/a/b"}]), {"info": {"password": "hunter22"}})
    assert "hunter22" not in str(refusal.value)
