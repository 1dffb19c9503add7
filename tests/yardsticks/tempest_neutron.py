"""As much of Neutron as Tempest's VIF tests need. A real one without Keystone refuses them: they name no project."""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length") or 0)) or "{}")
        status, reply = self.server.answer(self.command, urlsplit(self.path).path, body)
        content = b"" if reply is None else json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_PUT = do_DELETE = do_GET


class NeutronStandIn(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self._stored = {"networks": {}, "ports": {}}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def answer(self, method, path, body):
        kind, ident = [*path.split("/"), "", "", ""][2:4]
        if not kind:
            version = {"id": "v2.0", "status": "CURRENT", "links": [{"rel": "self", "href": f"{self.url}/v2.0/"}]}
            return 200, {"versions": [version]}
        items, one = self._stored.get(kind), kind[:-1]
        if items is None or (ident and ident not in items):
            return 404, {"NeutronError": {"message": f"There is nothing at {path}."}}
        if method == "DELETE":
            del items[ident]
            return 204, None
        if method == "POST":
            ident = str(uuid.uuid4())
            items[ident] = {"id": ident} | ({"binding:vnic_type": "normal", "fixed_ips": []} if one == "port" else {})
        if not ident:
            return 200, {kind: list(items.values())}
        items[ident] |= body.get(one, {})
        return 201 if method == "POST" else 200, {one: items[ident]}
