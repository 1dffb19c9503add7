"""A stand-in for the part of Nova's API that is told of power changes."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.service import eventually


class ComputeApi(BaseHTTPRequestHandler):
    """Stands in for Nova's API, as its reference describes it."""

    def do_GET(self):
        version = {"id": "v2.1", "status": "CURRENT", "min_version": "2.1", "version": "2.100"}
        self.reply(200, {"version": version | {"links": [{"rel": "self", "href": self.server.url}]}})

    def do_POST(self):
        nova, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        nova.asked.append((self.path, self.headers["OpenStack-API-Version"]))
        if not nova.answering.is_set():
            nova.answering.wait()
            return None
        if nova.failure:
            return self.reply(nova.failure, {})
        nova.bodies.append(body)
        events = [each | {"code": 404 if each["server_uuid"] in nova.unknown else 200} for each in body["events"]]
        return self.reply(200 if all(each["code"] == 200 for each in events) else 207, {"events": events})

    def reply(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


class Nova(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), ComputeApi)
        self.url = f"http://127.0.0.1:{self.server_port}/v2.1"
        self.asked, self.bodies, self.unknown, self.failure = [], [], set(), None
        self.answering = threading.Event()
        self.answering.set()

    def heard(self, instance):
        return [each["tag"] for body in self.bodies for each in body["events"] if each["server_uuid"] == instance]

    def hears(self, instance, *tags):
        eventually(lambda: len(self.heard(instance)) >= len(tags), describe=lambda: str(self.bodies))
        assert self.heard(instance) == list(tags)
