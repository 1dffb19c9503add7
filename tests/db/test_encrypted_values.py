"""Key files, and the stored form of a secret."""

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ironic_lite import errors
from ironic_lite.api.routes import ROUTES
from ironic_lite.conf import CONF
from ironic_lite.db import encryption, reencryption
from tests.maintenance import new_key

OLD, NEW = new_key(), new_key()


@pytest.fixture
def keys(tmp_path):
    CONF.set_override("secret_key_file", str(tmp_path / "keys"))
    yield tmp_path / "keys"
    CONF.clear_override("secret_key_file")


def keyring(*texts):
    ring = encryption.Keyring()
    ring.use([encryption.Key(text) for text in texts])
    return ring


@settings(derandomize=True, deadline=None)
@given(st.text())
def test_any_value_comes_back_and_stays_within_its_stated_size(text):
    encoded = orjson.dumps(text).decode()
    stored = keyring(OLD).encrypt(encoded)
    assert stored != encoded and len(stored) <= encryption.encrypted_size(len(encoded.encode()))
    assert keyring(NEW, OLD).decrypt(stored) == encoded


@settings(derandomize=True, deadline=None)
@given(st.text(), st.integers(0, 20))
def test_no_part_of_a_users_json_passes_for_an_encrypted_value(text, start):
    part = orjson.dumps(encryption.PREFIX + text).decode()[start:]
    assert keyring(OLD).decrypt(part) == part


def test_a_key_file_may_be_saved_by_any_editor(keys):
    keys.write_bytes(f"\ufeff{NEW} \r\n\r\n# Until May\r\n{OLD}".encode())
    assert [key.id for key in encryption.read_key_file()] == [encryption.Key(text).id for text in (NEW, OLD)]


@pytest.mark.parametrize("content", ["", "# none\n", f"{NEW}\n{OLD[:-4]}\n", "ключ", "x" * 70_000], ids=range(5))
def test_a_bad_key_file_is_refused_without_quoting_it(keys, content):
    keys.write_text(content)
    with pytest.raises(errors.ConfigurationError, match="secret_key_file") as refusal:
        encryption.read_key_file()
    assert OLD[:8] not in str(refusal.value)


def test_a_key_that_another_process_saw_first_is_looked_for_in_the_file(keys):
    ring, stored = keyring(OLD), keyring(NEW).encrypt('"text"')
    with pytest.raises(encryption.CannotDecrypt):
        ring.decrypt(stored)
    keys.write_text(f"{NEW}\n{OLD}\n")
    assert ring.decrypt(stored) == '"text"'


def test_every_field_that_replies_mask_is_stored_encrypted():
    collections = {route.of for route in ROUTES if hasattr(route.of, "fields")}
    masked = {(each.record.table.name, field.name) for each in collections for field in each.fields if field.secret}
    encrypted = {(table.name, column.name) for table, its in reencryption.secret_columns().items() for column in its}
    assert ("nodes", "driver_info") in masked and masked <= encrypted
