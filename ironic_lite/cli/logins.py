"""Taking a user's name and new password from the operator."""

import argparse
import getpass
import sys

import bcrypt

from ironic_lite import errors
from ironic_lite.access import passwords, roles


def name(text: str) -> str:
    """Of a user or a project."""
    if not roles.is_name(text) or text != text.strip():
        raise argparse.ArgumentTypeError("it must be 1 to 255 printable characters, without spaces around them")
    return text


def user_name(text: str) -> str:
    if ":" in text or text.startswith("#"):
        raise argparse.ArgumentTypeError('it can neither contain ":" nor start with "#"')
    return name(text)


def read_new_password() -> bytes:
    """It is asked for twice on a terminal, and else it is the first line of standard input."""
    if sys.stdin.isatty():
        typed = getpass.getpass("Password: ")
        if typed != getpass.getpass("Password again: "):
            raise errors.Invalid("The two passwords differ. Run the command again.")
        password = typed.encode()
    else:
        password = sys.stdin.buffer.readline(1024).removeprefix(b"\xef\xbb\xbf").rstrip(b"\r\n")
    if not 0 < len(password) <= passwords.LONGEST_PASSWORD or b"\0" in password:
        raise errors.Invalid(f"A password must have 1 to {passwords.LONGEST_PASSWORD} bytes, and no NUL.")
    return password


def hash_of(password: bytes) -> str:
    return bcrypt.hashpw(password, bcrypt.gensalt()).decode()
