import json
import subprocess

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ironic_lite.drivers.inspection import lldp
from tests import upstream_ironic
from tests.lldp import SWITCH_MAC, tlvs

UPSTREAM_PARSER = """
import json, sys
import ironic.command  # It chooses the threading backend, which the hook's imports need.
from ironic.drivers.modules.inspector.hooks.parse_lldp import ParseLLDPHook
print(json.dumps([ParseLLDPHook()._parse_lldp_tlvs(tlvs, "node") for tlvs in json.load(sys.stdin)]))
"""


def test_upstream_reads_the_same_from_each_kind_of_tlv():
    if not upstream_ironic.BIN.exists():
        pytest.skip("needs upstream Ironic: make peers")
    ids = ["0501c0000201", "050220010db8" + "00" * 11 + "07", "07" + b"local".hex()]
    packets = [
        tlvs(),
        *([[1, value]] for value in ids),
        [[2, "03020000000001"]],
        [[2, "0401c0000201"]],
        *([[7, f"{1 << bit:04x}0000"]] for bit in range(16)),
        *([[127, f"00120f01000000{mau:04x}"]] for mau in range(54)),
        # Upstream takes both 10BASE-T modes from bit 14, so those two bits are set together.
        *([[127, f"00120f0101{modes:04x}0000"]] for modes in (0x6000, *(1 << bit for bit in range(13)))),
        *([[127, f"0080c207{flags:02x}00000001"], [127, f"0080c202{flags:02x}0001"]] for flags in range(8)),
    ]
    # Upstream drops an extension that comes first in its packet.
    packets = [[[5, "41"], *packet] for packet in packets]
    command = [upstream_ironic.BIN / "python", "-c", UPSTREAM_PARSER]
    theirs = subprocess.run(command, input=json.dumps(packets), capture_output=True, text=True, check=True)
    assert list(map(lldp.parse, packets)) == json.loads(theirs.stdout)


@pytest.mark.parametrize(
    "broken",
    [[1, ""], [1, "04aabb"], [2, "zz"], [5, "ff"], [7, "00"], [8, "0901c0"], [127, "0080c2030065ff41"], [5], "x", None],
)
def test_a_malformed_tlv_costs_only_itself(broken):
    assert lldp.parse([broken, *tlvs()]) == lldp.parse(tlvs())


def test_only_a_mac_address_identifies_a_switch():
    assert lldp.switch_mac(tlvs()) == SWITCH_MAC
    assert lldp.switch_mac([[1, "07" + b"leaf-7".hex()]]) is None


PREFIXES = st.sampled_from(["", *(f"{oui}{subtype:02x}" for oui in ("0080c2", "00120f") for subtype in range(8))])
VALUES = st.builds(lambda prefix, rest: prefix + rest.hex(), PREFIXES, st.binary(max_size=8))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.tuples(st.sampled_from([*range(9), 127, 127, 127]), VALUES).map(list), max_size=8))
def test_any_bytes_give_something_that_can_be_stored(packet):
    parsed = lldp.parse(packet)
    assert orjson.loads(orjson.dumps(parsed)) == parsed
    assert b"\\u0000" not in orjson.dumps(parsed)
