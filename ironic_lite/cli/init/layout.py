"""The files of a set-up."""

from pathlib import Path

from ironic_lite import errors
from ironic_lite.cli import files

# Each of these has a meaning to oslo.config, a database's URL, dnsmasq, systemd or clouds.yaml.
_SPECIAL_CHARACTERS = "$%\"'\\?#,{}"


class Layout:
    def __init__(self, directory: Path) -> None:
        self.directory = directory = directory.expanduser().resolve()
        if wrong := [each for each in str(directory) if each in _SPECIAL_CHARACTERS or not each.isprintable()]:
            raise errors.Invalid(f"The directory's path cannot have {wrong[0]!r} in it. Give another with --dir.")
        self.configuration = directory / "ironic-lite.conf"
        self.passwords = directory / "htpasswd"
        self.roles = directory / "roles.yaml"
        self.secret_key = directory / "secret.key"
        self.certificate = directory / "tls.crt"
        self.tls_key = directory / "tls.key"
        self.clouds = directory / "clouds.yaml"
        self.unit = directory / "ironic-lite.service"
        self.state = directory / "state"


def write(path: Path, text: str, *, private: bool) -> None:
    """A crash leaves the old file or the new one. A file that was there keeps its owner."""
    with files.replacing(path.resolve()) as draft:
        draft.write_text(text, encoding="utf-8")
        draft.chmod(0o600 if private else 0o644)
        if path.exists():
            files.copy_owner(path, draft)
