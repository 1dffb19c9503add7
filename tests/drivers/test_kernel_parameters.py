import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ironic_lite.drivers.boot import parameters


@pytest.mark.parametrize("text", ["ds=nocloud-net;s=http://192.0.2.2/seed/", "u=http://h/?a=1&b=2#c", "k=$6$x|y", ""])
def test_what_ipxe_passes_on_is_accepted(text):
    assert parameters.fault_of(text) is None


@pytest.mark.parametrize("text", ["a ; shell", "a && shell", 'x="a || b"', "a #b", "a=${ip}", "a\tb", "é", "a\\ ", ";"])
def test_what_ipxe_would_act_on_is_refused(text):
    assert parameters.fault_of(text)


@settings(derandomize=True, max_examples=300)
@given(st.text('ab=;&|#$<>{} "', max_size=20).filter(lambda text: not parameters.fault_of(text)))
def test_grub_sees_the_kernels_words_and_no_syntax(text):
    # GRUB quotes as a shell does, and the kernel knows only double quotes.
    quoted = parameters.for_grub(text)
    assert shlex.split(quoted) == shlex.split(text)
    assert not set("".join(quoted.split("'")[::2])) & set(';&|#$<>{}"')
