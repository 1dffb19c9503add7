"""Tempest always asks for a token. This gives it one on loopback, with a catalogue."""

import base64
import http.client
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

_DOMAIN = {"id": "default", "name": "Default"}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        if self.path.startswith("/v3/auth/tokens"):
            token = json.dumps({"token": self.server.token(json.loads(body)["auth"])})
            self._reply(201, token.encode(), [("Content-Type", "application/json"), ("X-Subject-Token", "unused")])
        elif self.server.basic:
            self._relay(body)
        else:
            self._reply(404, b"", [])

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def _relay(self, body):
        headers = {name: value for name, value in self.headers.items() if name.lower() != "x-auth-token"}
        headers["Authorization"] = f"Basic {base64.b64encode(self.server.basic.encode()).decode()}"
        connection = http.client.HTTPConnection(urlsplit(self.server.endpoint).netloc, timeout=120)
        connection.request(self.command, self.path, body or None, headers)
        answer = connection.getresponse()
        self._reply(answer.status, answer.read(), answer.getheaders())
        connection.close()

    def _reply(self, status, body, headers):
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() not in ("content-length", "transfer-encoding", "connection"):
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class Identity(ThreadingHTTPServer):
    """With `basic`, "user:password", it also stands before the API and adds those credentials."""

    def __init__(self, endpoint, neutron=None, basic=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.endpoint, self.basic = endpoint, basic
        root = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{root}/v3"
        self._services = {"identity": self.url, "baremetal": root if basic else endpoint, "network": neutron or root}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def token(self, auth):
        project = {"project": {"id": "b" * 32, "name": "admin", "domain": _DOMAIN}}
        return {
            "expires_at": "2999-01-01T00:00:00.000000Z",
            "user": {"id": "a" * 32, "name": "admin", "domain": _DOMAIN},
            "roles": [{"id": "admin", "name": "admin"}],
            "catalog": [
                {"type": kind, "name": kind, "endpoints": [{"interface": "public", "region": "RegionOne", "url": url}]}
                for kind, url in self._services.items()
            ],
        } | ({"system": {"all": True}} if "system" in auth.get("scope", {}) else project)
