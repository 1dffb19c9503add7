import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ironic_lite import redaction


@pytest.mark.parametrize(
    "template",
    [
        "GET http://me:{}@host/image failed",
        "https://{}@host/repository",
        "rabbit://me:{}@one:5672/",
        "https://host/v1/image?temp_url_sig={}&temp_url_expires=1",
        "https://host/blob?sv=1&sig={}",
        "https://host/key?X-Amz-Signature={}",
        "nofb rootpwd={} quiet",
        "ipmi_password='{}' was refused",
        '{{"snmp_auth_key": "{}", "port": 161}}',
        '{{\\"password\\": \\"{}\\"}}',
        "{{'name': 'AdminPassword', 'value': '{}'}}",
        "Authorization: Bearer {}",
        "X-Auth-Token: {}",
        'cut short: password="{}',
    ],
)
def test_secrets_are_masked_by_their_form(template):
    assert redaction.text(template.format("hunter2")) == template.format(redaction.MASK)


@pytest.mark.parametrize("password", ["p@ss", "pa/ss", "pa:ss", "p%40ss", "p#s?s", "p@s/s", "p/s@s"])
def test_a_password_in_a_url_may_be_typed_without_escapes(password):
    assert redaction.text(f"http://me:{password}@host/image") == "http://me:******@host/image"


def test_a_private_key_is_masked():
    key = "-----BEGIN RSA PRIVATE KEY-----\nMIIEow+IBAAKCAQEA/7\nb3BlbnNzaC1rZXk=\n-----END RSA PRIVATE KEY-----"
    assert redaction.text(key) == "-----BEGIN RSA PRIVATE KEY-----******-----END RSA PRIVATE KEY-----"


@pytest.mark.parametrize(
    "harmless",
    [
        "oci://registry:5000/os/image@sha256:abcd",
        "http://[::1]:80/a@b",
        '{"url":"http://host","mail":"me@example.org"}',
        '{"token_issued": true, "password": null}',
        "Invalid ipmi_password: it must be at most 20 bytes long.",
        "vendor_passthru=echo bypass=1",
    ],
)
def test_other_text_is_left_alone(harmless):
    assert redaction.text(harmless) == harmless


def test_a_known_secret_is_masked_wherever_it_is_quoted():
    secret = "back\\slash é"
    message = f"refused {secret}, {secret!r} and {json.dumps(secret)}"
    assert redaction.text(message, {"steps": [{"password": secret}]}) == "refused ******, '******' and \"******\""


def test_a_large_holder_of_secrets_is_searched_once_until_it_changes(monkeypatch):
    searches, search = [], redaction._find_secrets
    monkeypatch.setattr(redaction, "_find_secrets", lambda holder: searches.append(1) or search(holder))
    holder = {"password": "hunter2", "padding": ["x"] * 10_000}
    assert [redaction.text("hunter2 hunter3", holder) for _ in range(3)] == ["****** hunter3"] * 3
    assert len(searches) == 1
    holder["password"] = "hunter3"
    assert redaction.text("hunter2 hunter3", holder) == "hunter2 ******"


_KEYS = st.sampled_from(["ipmi_password", "Token", "db_pass", "API-KEY", "snmp_community", "image_url", "name", "x"])
_JSON = st.recursive(
    st.none() | st.booleans() | st.text() | st.sampled_from(["http://a:b@c", "pwd=1", "a?sig=1", "AdminPwd"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_KEYS | st.just("value"), inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None)
@given(_JSON)
def test_masking_is_stable_and_the_quick_test_misses_nothing(value):
    masked = redaction.data(value)
    assert redaction.data(masked) == masked
    assert masked == value or redaction.suspect(json.dumps(value, ensure_ascii=False))


@pytest.mark.parametrize(
    "unit", ["://a:x", "://", "a:", "token", 'token="', 'token=\\"', "token' ", "pwd='\\", "PRIVATE KEY-----\n", " "]
)
def test_hostile_text_ends(unit):
    """At a megabyte, a quadratic pattern would run into the test's time-out."""
    assert redaction.text("token' ://" + unit * (2**20 // len(unit)) + " pwd").endswith(("pwd", redaction.MASK))
