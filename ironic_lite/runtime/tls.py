"""The certificates of the API and of the provisioning listener."""

import ssl

from ironic_lite import errors
from ironic_lite.conf import CONF


def tls_files() -> tuple[str, str] | None:
    return _checked_files("api", "enable_ssl_api")


def listener_tls_files() -> tuple[str, str] | None:
    return _checked_files("provisioning", "tls_port")


def _checked_files(group: str, switch: str) -> tuple[str, str] | None:
    """The paths of the certificate and its key, checked to match. None if the option `switch` is off."""
    if not CONF[group][switch]:
        return None
    files = (CONF[group].cert_file, CONF[group].key_file)
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(str(files[0]), str(files[1]), password="")
    except OSError as error:
        raise errors.ConfigurationError(
            f"{switch} needs a matching [{group}] cert_file and key_file: {error}"
        ) from None
    return files
