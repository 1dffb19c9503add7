"""The API's certificate."""

import ssl

from ironic_lite import errors
from ironic_lite.conf import CONF


def tls_files() -> tuple[str, str] | None:
    """The paths of the certificate and its key, checked to match. None if the API does not use TLS."""
    if not CONF.api.enable_ssl_api:
        return None
    files = (CONF.api.cert_file, CONF.api.key_file)
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(str(files[0]), str(files[1]), password="")
    except OSError as error:
        raise errors.ConfigurationError(
            f"enable_ssl_api needs a matching [api] cert_file and key_file: {error}"
        ) from None
    return files
