"""A receiver of webhooks, which checks signatures with the specification's own library."""

import base64
import json
import os
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import standardwebhooks

from tests.service import eventually


class Delivery(NamedTuple):
    path: str
    headers: dict
    body: bytes
    status: int


class Receiver(ThreadingHTTPServer):
    """`tls` is a certificate's file and its key's."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}/hook"
        self.secret = "whsec_" + base64.b64encode(os.urandom(32)).decode()
        self.status, self.location = 204, None
        self.deliveries = []
        # While it is clear, requests get no answer.
        self.answering = threading.Event()
        self.answering.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self.shutdown()
        self.server_close()

    def subscribe(self, api, *events, **fields):
        """The path of a new webhook for this receiver."""
        body = {"url": self.url, "secret": self.secret, "events": list(events)} | fields
        return f"/webhooks/{api.post('/webhooks', body)['uuid']}"

    def events(self):
        """Those that it has taken, without repeats. A wrong signature raises."""
        verifier = standardwebhooks.Webhook(self.secret)
        taken = [each for each in list(self.deliveries) if each.status < 300]
        return list({each.headers["webhook-id"]: verifier.verify(each.body, each.headers) for each in taken}.values())

    def names(self):
        return [event["payload"]["ironic_object.data"].get("name") for event in self.events()]

    def awaits(self, name):
        """The names in all its events, once one is about `name`."""
        eventually(lambda: name in self.names(), describe=lambda: json.dumps(self.names()))
        return self.names()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        receiver = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status = receiver.status if receiver.answering.is_set() else 504
        receiver.deliveries.append(Delivery(self.path, dict(self.headers), body, status))
        receiver.answering.wait()
        self.send_response(status)
        if receiver.location:
            self.send_header("Location", receiver.location)
        self.end_headers()

    do_GET = do_POST
