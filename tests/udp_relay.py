"""A slow or broken link in front of a UDP server on loopback."""

import select
import socket
import threading
import time
from collections import deque
from contextlib import ExitStack, suppress


class UdpRelay(ExitStack):
    """Answers take `delay` seconds. Nothing passes until the monotonic time `silent_until`."""

    def __init__(self, port, delay=0.0):
        super().__init__()
        self.delay, self.silent_until = delay, 0.0
        self._server = ("127.0.0.1", port)
        self._front = self.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        self._front.bind(("127.0.0.1", 0))
        self.port = self._front.getsockname()[1]
        self._sockets = self.enter_context(ExitStack())
        self._stopping = threading.Event()
        thread = threading.Thread(target=self._run)
        thread.start()
        self.callback(thread.join)
        self.callback(self._stopping.set)

    def _run(self):
        backs, answers, poller = {}, deque(), select.poll()
        poller.register(self._front, select.POLLIN)
        while not self._stopping.is_set():
            ready = dict(poller.poll(10))
            now = time.monotonic()
            for client, back in backs.items():
                with suppress(OSError):
                    if back.fileno() in ready and (packet := back.recv(4096)) and now >= self.silent_until:
                        answers.append((now + self.delay, packet, client))
            if self._front.fileno() in ready:
                packet, client = self._front.recvfrom(4096)
                if client not in backs:
                    backs[client] = self._sockets.enter_context(socket.socket(type=socket.SOCK_DGRAM))
                    poller.register(backs[client], select.POLLIN)
                if now >= self.silent_until:
                    backs[client].sendto(packet, self._server)
            while answers and answers[0][0] <= now:
                self._front.sendto(*answers.popleft()[1:])
