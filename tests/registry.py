"""A real container registry on loopback, with TLS. Images are pushed with the oras client.

with Registry(login="user:secret") as registry:
    url = registry.push_disk("os/debian:12", path.read_bytes())

A service trusts it with [oci] verify_ca = registry.ca_file.
"""

import base64
import datetime
import hashlib
import ipaddress
import json
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import bcrypt
import oras.client
import requests
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from tests.peers import Peer

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
INDEX = "application/vnd.oci.image.index.v1+json"
_NAME = "tests"


class Registry(Peer):
    """With `login`, it wants that user:password: directly, or with `tokens` at a token server as public ones do.

    The token server lets anybody pull from the repositories under public/.
    """

    programs = ("docker-registry",)
    not_ready = (requests.ConnectionError,)

    def __init__(self, login=None, *, tokens=False, tls=True):
        super().__init__()
        self.login, self.tokens, self.tls = login, tokens, tls
        self.host = f"127.0.0.1:{self.port}"
        self._base = f"{'https' if tls else 'http'}://{self.host}/v2"
        self._token_server = None

    def __exit__(self, *_):
        if self._token_server:
            self._token_server.shutdown()
            self._token_server.server_close()
        super().__exit__()

    def prepare(self):
        self.ca_file, key_file = self.directory / "cert.pem", self.directory / "key.pem"
        key, certificate = _make_certificate(self.ca_file, key_file)
        config = {
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": str(self.directory / "storage")}},
            "http": {"addr": self.host, "secret": _NAME},
        }
        if self.tls:
            config["http"]["tls"] = {"certificate": str(self.ca_file), "key": str(key_file)}
        if self.tokens:
            self._token_server = _TokenServer(self.login, key, certificate, self.ca_file, key_file)
            token = {"service": _NAME, "issuer": _NAME, "rootcertbundle": str(self.ca_file)}
            config["auth"] = {"token": token | {"realm": f"https://127.0.0.1:{self._token_server.server_port}/token"}}
        elif self.login:
            user, _, password = self.login.partition(":")
            hashed = bcrypt.hashpw(password.encode(), bcrypt.gensalt(4)).decode()
            (self.directory / "htpasswd").write_text(f"{user}:{hashed}\n")
            config["auth"] = {"htpasswd": {"realm": _NAME, "path": str(self.directory / "htpasswd")}}
        (self.directory / "config.yml").write_text(json.dumps(config))

    def command(self):
        return ["docker-registry", "serve", "config.yml"]

    def probe(self):
        requests.get(f"{self._base}/", verify=self.ca_file, timeout=30)

    def push_disk(self, name, data, media_type="application/octet-stream"):
        """Push an artifact of one file as `repository:tag`. Returns its oci:// URL."""
        return self.push_files(name, [data], media_type)

    def push_container(self, name):
        layer, config = "application/vnd.oci.image.layer.v1.tar", "application/vnd.oci.image.config.v1+json"
        return self.push_files(name, [b"base", name.encode()], layer, config)

    def push_files(self, name, files, media_type, config_type="application/vnd.oci.empty.v1+json"):
        client = self._client()
        container = client.get_container(f"{self.host}/{name}")

        def upload(data, media_type):
            descriptor = _describe(data, media_type)
            (self.directory / "upload").write_bytes(data)
            client.upload_blob(str(self.directory / "upload"), container, descriptor).raise_for_status()
            return descriptor

        layers = [upload(data, media_type) for data in files]
        return self._put(name, {"mediaType": MANIFEST, "config": upload(b"{}", config_type), "layers": layers})

    def push_index(self, name, entries):
        """Each entry is the URL of an image in the same repository, its architecture, and its disktype or None."""
        manifests = [
            _describe(self._manifest(url), MANIFEST)
            | {"platform": {"os": "linux", "architecture": architecture}}
            | ({"annotations": {"disktype": disk_type}} if disk_type else {})
            for url, architecture, disk_type in entries
        ]
        return self._put(name, {"mediaType": INDEX, "manifests": manifests})

    def by_digest(self, url):
        return f"{url.rpartition(':')[0]}@sha256:{hashlib.sha256(self._manifest(url)).hexdigest()}"

    def blob_path(self, data):
        """Where the registry keeps a file or a manifest."""
        digest = hashlib.sha256(data).hexdigest()
        return self.directory / "storage/docker/registry/v2/blobs/sha256" / digest[:2] / digest / "data"

    def _client(self):
        backend = "token" if self.tokens else "basic"
        client = oras.client.OrasClient(insecure=not self.tls, tls_verify=str(self.ca_file), auth_backend=backend)
        if self.login:
            client.auth.set_basic_auth(*self.login.split(":", 1))
        return client

    def _manifest_url(self, name):
        repository, _, tag = name.removeprefix(f"oci://{self.host}/").partition(":")
        return f"{self._base}/{repository}/manifests/{tag}"

    def _manifest(self, url):
        response = self._client().do_request(self._manifest_url(url), headers={"Accept": f"{MANIFEST}, {INDEX}"})
        response.raise_for_status()
        return response.content

    def _put(self, name, manifest):
        body, headers = json.dumps({"schemaVersion": 2} | manifest).encode(), {"Content-Type": manifest["mediaType"]}
        self._client().do_request(self._manifest_url(name), "PUT", body, headers).raise_for_status()
        return f"oci://{self.host}/{name}"


def _describe(data, media_type):
    return {"mediaType": media_type, "size": len(data), "digest": f"sha256:{hashlib.sha256(data).hexdigest()}"}


def _make_certificate(certificate_file, key_file):
    key = rsa.generate_private_key(65537, 2048)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, _NAME)])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), True)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    certificate_file.write_bytes(certificate.public_bytes(pem))
    key_file.write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
    return key, certificate


class _TokenServer(ThreadingHTTPServer):
    """The registry checks its tokens, but has no server that makes them."""

    def __init__(self, login, key, certificate, certificate_file, key_file):
        super().__init__(("127.0.0.1", 0), _TokenHandler)
        self.authorization = f"Basic {base64.b64encode(login.encode()).decode()}"
        self._key, self._certificate = key, certificate
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate_file, key_file)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def token(self, access):
        def encode(data):
            return base64.urlsafe_b64encode(data).rstrip(b"=")

        chain = [base64.b64encode(self._certificate.public_bytes(serialization.Encoding.DER)).decode()]
        now = int(time.time())
        claims = {"iss": _NAME, "aud": _NAME, "nbf": now - 600, "exp": now + 600, "access": access}
        signed = b".".join(encode(json.dumps(part).encode()) for part in ({"alg": "RS256", "x5c": chain}, claims))
        return (signed + b"." + encode(self._key.sign(signed, padding.PKCS1v15(), hashes.SHA256()))).decode()


class _TokenHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        given, access = self.headers.get("Authorization"), []
        for scope in parse_qs(urlsplit(self.path).query).get("scope", ()):
            kind, name, _ = scope.split(":")
            if given or name.startswith("public/"):
                access.append({"type": kind, "name": name, "actions": ["pull", "push"] if given else ["pull"]})
        is_known = given in (None, self.server.authorization)
        self.send_response(200 if is_known else 401)
        self.end_headers()
        self.wfile.write(json.dumps({"token": self.server.token(access)} if is_known else {}).encode())

    def log_message(self, *_):
        pass
