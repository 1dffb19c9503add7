from hypothesis import given, settings
from hypothesis import strategies as st

from ironic_lite import redaction
from ironic_lite.notifications import masking

_LARGE = "x" * masking.QUICK_BYTES
_KEYS = st.sampled_from(["ipmi_password", "name", "value", "x", "y"])
_JSON = st.recursive(
    st.none() | st.integers(0, 1) | st.sampled_from(["", "@", "http://a:b@c", "pwd=1", "AdminPwd"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_KEYS, inner, max_size=4),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None)
@given(_JSON)
def test_a_large_payload_is_masked_as_a_small_one_is(value):
    assert masking.masked({"field": value, "large": _LARGE}) == {"field": redaction.data(value), "large": _LARGE}


def test_a_secret_value_is_not_parted_from_its_name():
    setting = {"name": "AdminPassword", "value": _LARGE}
    assert masking.masked({"field": setting}) == {"field": {"name": "AdminPassword", "value": redaction.MASK}}


def test_results_are_kept_up_to_a_number_of_bytes():
    seen = []

    def mask(value):
        seen.append(next(iter(value)))
        return value

    large = "token" + "x" * 2**20
    for number in range(2):
        masking.masked({"field": {"large": large, "small": number}}, mask)
    assert seen == ["large"]
    for number in range(masking.MEMO_BYTES // len(large) + 1):
        masking.masked({"field": {str(number): large}}, mask)
    masking.masked({"field": {"large": large}}, mask)
    assert seen.count("large") == 2
