"""The certificates of the API and of the provisioning listener. TLS that is half configured stops the start."""

import ipaddress
import ssl
from dataclasses import dataclass

from oslo_utils import strutils

from ironic_lite import errors
from ironic_lite.conf import CONF
from ironic_lite.given_options import given_options
from ironic_lite.runtime.settings import is_set


@dataclass(frozen=True)
class Tls:
    cert_file: str
    key_file: str
    minimum_version: str = "1.2"


def tls_files() -> Tls | None:
    group = "ssl" if _names_files("ssl") and not _names_files("api") else "api"
    if CONF.api.enable_ssl_api:
        return Tls(*_checked_files(group, "enable_ssl_api"), CONF.api.server_tls_minimum_version)
    if not is_set("enable_ssl_api", "api"):
        _refuse_a_misplaced_switch()
    is_for_listener = group == "api" and CONF.provisioning.tls_port and not is_set("cert_file", "provisioning")
    if _names_files(group) and not (is_set("enable_ssl_api", "api") or is_for_listener or _is_behind_tls_proxy()):
        raise errors.ConfigurationError(
            f"[{group}] names a certificate or a key, but the API would speak plain HTTP. "
            "Set [api] enable_ssl_api to true, or to false if that is what you want."
        )
    return None


def listener_tls_files() -> Tls | None:
    if CONF.provisioning.tls_port:
        return Tls(*_checked_files("provisioning", "tls_port"))
    if any(is_set(name, "provisioning") and CONF.provisioning[name] for name in ("cert_file", "key_file")):
        raise errors.ConfigurationError(
            "[provisioning] names a certificate or a key, but the listener would speak only plain HTTP. "
            "Set [provisioning] tls_port, or remove them."
        )
    return None


def check_broker() -> None:
    """oslo.messaging takes no notice of a certificate unless its own switch is on."""
    given = {option.name for option in given_options() if option.section == "oslo_messaging_rabbit" and option.value}
    if "ssl" not in given and (files := given & {"ssl_ca_file", "ssl_cert_file", "ssl_key_file"}):
        raise errors.ConfigurationError(
            f"[oslo_messaging_rabbit] {min(files)} is set, but the broker would get its password in plain text. "
            "Set ssl in that section to true, or to false if that is what you want."
        )


def _refuse_a_misplaced_switch() -> None:
    for option in given_options():
        is_switch = option.name == "enable_ssl_api" or option.label in ("[api] use_ssl", "[ssl] use_ssl")
        if is_switch and strutils.bool_from_string(option.value):
            raise errors.ConfigurationError(
                f"{option.label} is not read, so the API would speak plain HTTP. Set [api] enable_ssl_api instead."
            )


def _names_files(group: str) -> bool:
    return bool(CONF[group].cert_file or CONF[group].key_file)


def _is_behind_tls_proxy() -> bool:
    """Metal3 and Bifrost leave the proxy's certificate in [ssl]."""
    is_local = CONF.api.unix_socket or ipaddress.ip_address(CONF.api.host_ip).is_loopback
    return bool(is_local and (CONF.api.public_endpoint or "").startswith("https://"))


def _checked_files(group: str, switch: str) -> tuple[str, str]:
    """The paths of the certificate and its key, checked to match."""
    files = (CONF[group].cert_file, CONF[group].key_file)
    needs = f"{switch} needs a matching [{group}] cert_file and key_file"
    if not all(files):
        raise errors.ConfigurationError(f"{needs}, and {'key_file' if files[0] else 'cert_file'} is not set.")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(*files, password="")
    except OSError as error:
        raise errors.ConfigurationError(f"{needs}: {error}") from None
    return files
