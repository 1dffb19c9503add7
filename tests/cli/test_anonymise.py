import ipaddress
import json
import random
import re
import string
import uuid
from urllib.parse import quote, unquote

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ironic_lite.cli.bmc.anonymise import anonymise

SYSTEM = "/redfish/v1/Systems/1"


def private_values(chance):
    """By property, a value and the other ways in which a BMC may spell it."""

    def word(size):
        return "".join(chance.choices(string.ascii_uppercase[6:], k=size)) + str(chance.randrange(10, 100))

    mac, wwn = b"\xa4" + chance.randbytes(5), b"\x5a" + chance.randbytes(7)
    own, host, domain = uuid.UUID(bytes=chance.randbytes(16)), word(5).lower(), f"{word(4)}.example".lower()
    ipv6 = ipaddress.ip_address(b"\xfd\x12" + bytes(6) + chance.randbytes(8))
    return {
        "SerialNumber": [word(8)],
        "AssetTag": [f"{word(3)} {word(3)}"],
        "SKU": [word(5)],
        "UUID": [str(own), own.hex],
        "MACAddress": [mac.hex(":"), mac.hex("-"), mac.hex(), mac.hex(".", 2)],
        "DurableName": [wwn.hex(), wwn.hex(":")],
        "Address": [f"10.{chance.randrange(256)}.{chance.randrange(256)}.{chance.randrange(256)}"],
        "Gateway": [str(ipv6), ipv6.exploded],
        "FQDN": [f"{host}.{domain}", host, domain],
        "UserName": [word(6)],
        "Password": [f"{word(4)}!{word(4)}"],
    }


@pytest.mark.parametrize("seed", range(20))
def test_no_private_value_is_left_and_every_link_still_resolves(seed):
    chance = random.Random(seed)
    recording, spellings = {}, []
    for number in range(3):
        values = private_values(chance)
        holder = recording[f"/redfish/v1/Chassis/{number}"] = {name: each[0] for name, each in values.items()}
        holder["Members"] = []
        for spelling in (each for group in values.values() for each in group):
            spellings.append(spelling)
            name = chance.choice(["{}", "Slot_{}", "Port.{}", "{}_x"]).format(spelling)
            link = chance.choice([str, str.upper, str.lower, quote])(name)
            holder["Members"].append({"@odata.id": f"/redfish/v1/Parts/{len(spellings)}/{link}"})
            recording[f"/redfish/v1/Parts/{len(spellings)}/{name}"] = {
                "Id": name,
                "Index": len(spellings),
                "Description": f"Seen ({spelling.swapcase()}), and at {spelling}.",
                "Oem": {name: [name]},
            }
    result = anonymise(recording, {})

    shown = unquote(json.dumps(result)).lower()
    assert [each for each in spellings if each.lower() in shown] == []
    assert len(result) == len(recording)
    by_path = {path.lower(): document for path, document in result.items()}
    links = [each["@odata.id"] for document in result.values() for each in document.get("Members", ())]
    assert [by_path[link.lower()]["Index"] for link in links] == list(range(1, len(spellings) + 1))
    for path, document in result.items():
        if "Id" in document:
            assert path.endswith(f"/{document['Id']}")
        else:
            assert re.fullmatch(r"02(:\d\d){5}", document["MACAddress"])
            assert uuid.UUID(document["UUID"])
            assert ipaddress.ip_address(document["Gateway"]).version == 6


def test_what_the_driver_goes_by_stays():
    system = {
        "@odata.type": "#ComputerSystem.v1_20_0.ComputerSystem",
        "Manufacturer": "Dell Inc.",
        "BiosVersion": "2.10.1.5",
        "Id": "System.Installed-2.10.1.5",
        "MaxCapacity": "6 TB",
        "SubnetMask": "255.255.255.0",
        "MACAddress": "00:00:00:00:00:00",
        "AssetTag": "",
        "MinPasswordLength": 8,
        "LastResetTime": "2030-01-02T03:04:05+00:00",
        "Actions": {"#Bios.ChangePassword": {"target": f"{SYSTEM}/Bios/Actions/Bios.ChangePassword"}},
    }
    awkward = {"HostName": "dell", "SystemName": "system", "SerialNumber": "1", "UserName": "Systems"}
    result = anonymise({"/redfish/v1": {"Systems": {}}, SYSTEM: system, "/redfish/v1/Chassis/1": awkward}, {})
    assert result[SYSTEM] == system
    assert not set(result["/redfish/v1/Chassis/1"].values()) & set(awkward.values())


@pytest.mark.parametrize(
    ("document", "private"),
    [
        ({"Image": "https://joe:hunter2@files.acme.io/a.iso?token=abcxyz"}, ["joe", "hunter2", "acme", "abcxyz"]),
        ({"Note": "Mail ann@acme.de of db.acme.com, at [fe80::1]:443 or 10.1.2.3:80"}, ["ann", "acme", "fe80", "10.1"]),
        ({"Attributes": {"SNMP.1.AgentCommunity": "hunter2", "Pwd1": {"current_value": "xyzzy"}}}, ["hunter", "xyzzy"]),
        ({"Items": [{"Name": "AdminPassword", "Value": "hunter2"}], "SerialNumber": 7654321}, ["hunter2", "7654321"]),
        ({"Text": "-----BEGIN PRIVATE KEY-----\nMIIE", "NTPServers": ["time.acme.fr"]}, ["MIIE", "acme"]),
        ({"Message": "The login with open-sesame worked", "Path": "MAC(A4BF01020304,0x1)"}, ["sesame", "A4BF"]),
    ],
)
def test_values_in_unusual_places_are_replaced(document, private):
    shown = json.dumps(anonymise({SYSTEM: document}, {"open-sesame": "secret"}))
    assert [each for each in private if each in shown] == []


TEXTS = st.text("0af:.-%/@İ \0", max_size=30) | st.sampled_from(["SerialNumber", "MACAddress", "HostName", "Value"])
JSON = st.recursive(
    st.none() | st.integers() | TEXTS, lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=8
)


@settings(derandomize=True, max_examples=30, deadline=None, suppress_health_check=list(HealthCheck))
@given(JSON)
def test_any_json_keeps_its_type(value):
    assert type(anonymise({SYSTEM: {"Oem": value}}, {})[SYSTEM]["Oem"]) is type(value)
