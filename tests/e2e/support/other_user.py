"""Connections to a test's own daemon that belong to another user of the machine."""

import contextlib
import ctypes
import http.client
import os
import select
import socket
import socketserver
import threading

import pytest

USER = 64123
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")


def connect(address):
    # A socket belongs to the user as whom its thread makes files.
    libc = ctypes.CDLL(None)
    libc.setfsuid(USER)
    try:
        client = socket.socket()
    finally:
        libc.setfsuid(0)
    client.connect(address)
    return client


def ask(daemon, path, method="GET", token=None):
    """The reply's status."""
    with contextlib.closing(http.client.HTTPConnection(*daemon.address)) as connection:
        connection.sock = connect(daemon.address)
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        connection.request(method, path, headers=headers)
        return connection.getresponse().status


@contextlib.contextmanager
def tunnel(address):
    """Gives an origin that leads to the address as that user's `ssh -L` would."""

    class Forward(socketserver.BaseRequestHandler):
        def handle(self):
            with connect(address) as far, contextlib.suppress(OSError):
                other_end = {far: self.request, self.request: far}
                while True:
                    for end in select.select(other_end, [], [])[0]:
                        if not (data := end.recv(65536)):
                            return
                        other_end[end].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Forward) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
