"""Stands on PATH for a program that `forking.py` keeps ready, and hands it this process's arguments and files."""

import marshal
import os
import signal
import socket
import sys

with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
    connection.connect(f"{sys.argv[0]}.socket")
    socket.send_fds(connection, [marshal.dumps((sys.argv, dict(os.environ), os.path.realpath(".")))], [0, 1, 2])
    program = int(connection.recv(16))
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: os.kill(program, number))
    sys.exit(int(connection.recv(16) or 1))
