"""ironic-lite secrets: encrypting the stored secrets and rotating their key, also while the service runs."""

from pathlib import Path

from cryptography.fernet import Fernet
from oslo_config import cfg

from ironic_lite import errors
from ironic_lite.cli import files
from ironic_lite.conf import CONF
from ironic_lite.db import conductors, encryption, engine, reencryption, schema, secret_keys
from ironic_lite.runtime import process


def new_key() -> None:
    print(Fernet.generate_key().decode())


def status() -> None:
    schema.require_current()
    keys, counts = encryption.read_key_file(), reencryption.count_encrypted()
    in_file = [key.id for key in keys]
    needed = secret_keys.recorded().keys() | counts.keys()
    for key_id in dict.fromkeys([*in_file, *sorted(needed)]):
        if key_id not in in_file:
            role = "MISSING from secret_key_file"
        elif key_id == in_file[0]:
            role = "encrypts"
        else:
            role = "still needed" if key_id in needed else "needed only by older backups"
        print(f"key {key_id}: {counts[key_id]} values, {role}")
    print(f"in clear: {reencryption.count_in_clear()} values")
    secret_keys.require(needed, keys)


def encrypt() -> None:
    _require_ready_to_encrypt()
    rewritten = reencryption.encrypt_all()
    newest, *older = encryption.read_key_file()
    print(f"Rewrote {rewritten} rows. Every stored secret is encrypted with the key {newest.id}.")
    if _is_sqlite():
        reencryption.erase_old_copies()
        print("Erased the old copies from the database's files. Older backups still hold theirs.")
    else:
        print("The database server's own files, logs and backups still hold old copies, until you purge them.")
    if older:
        print("The database no longer needs the file's other keys. Keep them while you keep backups that need them.")


def rotate() -> None:
    _require_ready_to_encrypt()
    path = Path(CONF.secret_key_file).resolve()
    if path.exists() or secret_keys.recorded():
        secret_keys.load()
        if not _is_sqlite() and not CONF.shared_key_file:
            raise errors.Invalid(
                "The cluster's other hosts could not read what a new key encrypts. If they all read this very file, "
                "add --shared-key-file. Otherwise give each the key from `ironic-lite secrets new-key` first, "
                "as the manual's page on encryption says."
            )
    _prepend_key(path)
    print(f"Added a new key to {path}. Copy the file to a safe place: without it, the secrets are lost.")
    encrypt()


def decrypt() -> None:
    schema.require_current()
    print(f"Rewrote {reencryption.decrypt_all()} rows in clear. Unset secret_key_file before you start the service.")


def _is_sqlite() -> bool:
    return engine.engine().dialect.name == "sqlite"


def _require_ready_to_encrypt() -> None:
    if not CONF.secret_key_file:
        raise errors.ConfigurationError("[DEFAULT] secret_key_file is not set. Give the service's --config-file.")
    schema.require_current()
    # A service that has a key has recorded it.
    if not secret_keys.recorded() and any(conductor.alive for conductor in conductors.everyone()):
        raise errors.Conflict(
            "The service was started without secret_key_file, and could not read encrypted secrets. Put the key from "
            "`ironic-lite secrets new-key` in the file, restart the service, and run `ironic-lite secrets encrypt`."
        )


def _prepend_key(path: Path) -> None:
    """The file is replaced in one step, and is on disk before anything is encrypted with its new key."""
    old = path.read_text(encoding="utf-8-sig") if path.exists() else ""
    files.replace_text(path, f"{Fernet.generate_key().decode()}\n{old}", mode_if_new=0o600)


_ACTIONS = {action.__name__.replace("_", "-"): action for action in (status, encrypt, rotate, new_key, decrypt)}


def main(arguments: list[str]) -> None:
    CONF.register_cli_opts(
        [
            cfg.StrOpt(
                "action",
                positional=True,
                required=True,
                choices=list(_ACTIONS),
                help="status: count the stored secrets by key. encrypt: rewrite them all with the file's first key. "
                "rotate: put a new key first in the file, and encrypt. new-key: print a new key. "
                "decrypt: store them in clear again, with the service stopped.",
            ),
            cfg.BoolOpt(
                "shared-key-file", default=False, help="For rotate in a cluster: every host reads this very key file."
            ),
        ]
    )
    with process.clear_errors():
        process.configure(arguments, "ironic-lite secrets")
        _ACTIONS[CONF.action]()
