"""Encrypting the values of secret columns, with the keys in [DEFAULT] secret_key_file.

An encrypted value is "fernet", the id of its key and a Fernet token, with tabs between them. JSON has no bare tab, so
a column may hold both forms while its rows are being encrypted.
"""

import base64
import hashlib
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ironic_lite import errors
from ironic_lite.conf import CONF

PREFIX = "fernet\t"
KEY_ID_LENGTH = 12
# These give nothing away, and most secret columns hold one of them. They stay as they are, which keeps lists quick.
EMPTY_VALUES = ("", "{}", "[]", "null")

_KEY_ID = slice(len(PREFIX), len(PREFIX) + KEY_ID_LENGTH)
# The prefix and the key's id, and a token's header, padding and signature.
_MOST_ADDED_BYTES = 128
_LARGEST_KEY_FILE = 64 * 1024
_LONGEST_CACHED_VALUE = 8 * 1024
_CACHE_BYTES = 32 * 2**20


class CannotDecrypt(errors.Unavailable):
    """The stored value is left as it is."""


class Key:
    def __init__(self, text: str) -> None:
        """Raises ValueError if `text` is no Fernet key."""
        from cryptography.fernet import Fernet

        self.fernet = Fernet(text)
        # It names the key in the database and in messages, and tells nothing about it.
        self.id = hashlib.sha256(b"ironic-lite key id" + base64.urlsafe_b64decode(text)).hexdigest()[:KEY_ID_LENGTH]

    @property
    def prefix(self) -> str:
        """What the values that it has encrypted start with."""
        return f"{PREFIX}{self.id}\t"

    def encrypt(self, text: str) -> str:
        return text if text in EMPTY_VALUES else self.prefix + self.fernet.encrypt(text.encode()).decode()


def read_key_file() -> list[Key]:
    """The keys, newest first. There are none only if the option is not set."""
    if not CONF.secret_key_file:
        return []
    where = f"[DEFAULT] secret_key_file {CONF.secret_key_file}"
    try:
        with Path(CONF.secret_key_file).open("rb") as file:
            content = file.read(_LARGEST_KEY_FILE + 1)
    except OSError as error:
        raise errors.ConfigurationError(f"{where} cannot be read: {error.strerror}.") from None
    if len(content) > _LARGEST_KEY_FILE:
        raise errors.ConfigurationError(f"{where} is over {_LARGEST_KEY_FILE // 1024} KiB, so it is no key file.")
    keys = []
    for number, line in enumerate(content.decode("utf-8-sig", errors="replace").splitlines(), 1):
        if (text := line.strip()) and not text.startswith("#"):
            try:
                keys.append(Key(text))
            except ValueError:
                raise errors.ConfigurationError(
                    f"Line {number} of {where} is no Fernet key. A key is 32 bytes in URL-safe base64."
                ) from None
    if not keys:
        raise errors.ConfigurationError(f"{where} has no key.")
    return keys


class Keyring:
    """The keys of this process. It forgets none, so a key that leaves the file too early still reads its rows."""

    def __init__(self) -> None:
        self._keys: dict[str, Key] = {}
        self._current: Key | None = None
        self._is_loaded = False
        # A list reads the same rows again and again, and decrypting them would take longer than all the rest.
        self._decrypted: dict[str, str] = {}
        self._decrypted_bytes = 0
        self._lock = threading.Lock()

    def use(self, keys: Sequence[Key]) -> None:
        """Encrypt with the first of these from now on. With none, store values as they are."""
        self._keys.update({key.id: key for key in keys})
        self._current, self._is_loaded = keys[0] if keys else None, True

    @property
    def current(self) -> Key | None:
        """The key that encrypts."""
        if not self._is_loaded:
            self.use(read_key_file())
        return self._current

    def encrypt(self, text: str) -> str:
        key = self.current
        return key.encrypt(text) if key else text

    def decrypt(self, stored: str | None) -> str | None:
        """A value that is not encrypted is returned as it is."""
        if stored is None or not stored.startswith(PREFIX):
            return stored
        if len(stored) > _LONGEST_CACHED_VALUE:
            return self._decrypt(stored)
        if (text := self._decrypted.get(stored)) is None:
            text = self._decrypt(stored)
            with self._lock:
                if self._decrypted_bytes > _CACHE_BYTES:
                    self._decrypted, self._decrypted_bytes = {}, 0
                self._decrypted[stored] = text
                self._decrypted_bytes += len(stored) + len(text)
        return text

    def _decrypt(self, stored: str) -> str:
        from cryptography.fernet import InvalidToken

        key = self._key(stored[_KEY_ID])
        try:
            return key.fernet.decrypt(stored[len(key.prefix) :]).decode()
        except (InvalidToken, ValueError):
            raise CannotDecrypt("An encrypted value in the database is damaged. Restore it from a backup.") from None

    def _key(self, key_id: str) -> Key:
        if key_id not in self._keys:
            # Another process may have been quicker to see a new key in the file.
            with suppress(errors.ConfigurationError):
                self._keys.update({key.id: key for key in read_key_file()})
        if key_id not in self._keys:
            raise CannotDecrypt(
                f"A stored value is encrypted with the key {key_id}, which host {CONF.host} does not have. "
                "Give it the same [DEFAULT] secret_key_file as the others."
            )
        return self._keys[key_id]


KEYRING = Keyring()


def encrypted_size(size: int) -> int:
    """The most bytes that a value of this size takes once it is encrypted."""
    return size * 4 // 3 + _MOST_ADDED_BYTES
