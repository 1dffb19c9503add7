"""The commands that work on a service's database, and what they leave in its files."""

import subprocess

from cryptography.fernet import Fernet

from tests.service import BIN


def command(service, *arguments):
    """`ironic-lite ARGUMENTS`, with the configuration that the service was last started with."""
    return [BIN / "ironic-lite", *arguments, "--config-file", service.directory / "ironic-lite.conf"]


def run(service, *arguments, status=0):
    """What the command prints."""
    done = subprocess.run(command(service, *arguments), capture_output=True, text=True)
    assert done.returncode == status and "Traceback" not in done.stderr, done.stdout + done.stderr
    return done.stdout + done.stderr


def new_key():
    return Fernet.generate_key().decode()


def key_file(path):
    path.write_text(new_key() + "\n")
    return path


def database_bytes(service):
    """All of the embedded database's files, with their free pages and their log."""
    return b"".join(path.read_bytes() for path in sorted(service.state_path.glob("ironic-lite.db*")))
