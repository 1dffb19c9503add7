"""A self-signed certificate for the API."""

import datetime
import ipaddress
import re
import socket
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from ironic_lite import errors

_NAME = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "ironic-lite")])
# Nothing renews it, and an API that stops working after a year would be a bad surprise.
_LIFETIME = datetime.timedelta(days=3650)
# For clients whose clock is behind.
_CLOCK_MARGIN = datetime.timedelta(days=1)


def new_key() -> str:
    key = ec.generate_private_key(ec.SECP256R1())
    encoding = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return key.private_bytes(*encoding).decode()


def needs_issuing(path: Path, key_path: Path, address: str) -> bool:
    """A certificate that the operator has put there is never replaced."""
    if not path.exists():
        return True
    try:
        found = x509.load_pem_x509_certificate(path.read_bytes())
    except ValueError:
        raise errors.Invalid(f"{path} is not a certificate in PEM. Remove it, and a new one will be made.") from None
    if found.issuer != _NAME:
        if not key_path.exists():
            raise errors.Invalid(f"{path} has no key. Put its key in {key_path}, or move the certificate away.")
        return False
    if not key_path.exists() or _load_key(key_path.read_text()).public_key() != found.public_key():
        return True
    names = found.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    has_expired = found.not_valid_after_utc < datetime.datetime.now(datetime.UTC)
    return has_expired or ipaddress.ip_address(address) not in names.get_values_for_type(x509.IPAddress)


def _load_key(key_pem: str) -> ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey:
    try:
        key = serialization.load_pem_private_key(key_pem.encode(), password=None)
    except (ValueError, TypeError):
        key = None
    if not isinstance(key, ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey):
        raise errors.Invalid("tls.key is not an RSA or EC key without a password. Move it away, and one will be made.")
    return key


def issue(key_pem: str, address: str) -> str:
    key = _load_key(key_pem)
    names: list[x509.GeneralName] = [x509.IPAddress(ipaddress.ip_address(address))]
    if re.fullmatch(r"[A-Za-z0-9.-]+", host_name := socket.gethostname()):
        names.append(x509.DNSName(host_name))
    now, public_key = datetime.datetime.now(datetime.UTC), key.public_key()
    builder = x509.CertificateBuilder(
        _NAME, _NAME, public_key, x509.random_serial_number(), now - _CLOCK_MARGIN, now + _LIFETIME
    )
    for extension in (
        x509.SubjectAlternativeName(names),
        # Whoever trusts this certificate then trusts no other that its key has signed.
        x509.BasicConstraints(ca=False, path_length=None),
        x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.SERVER_AUTH]),
        x509.SubjectKeyIdentifier.from_public_key(public_key),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(public_key),
    ):
        builder = builder.add_extension(extension, critical=False)
    return builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()
