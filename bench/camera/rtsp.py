"""An RTSP server on loopback that never blocks, for the camera farm and the tests' small camera."""

import abc
import contextlib
import re
import select
import socket
import time
from dataclasses import dataclass
from urllib.parse import urlsplit

HOST = "127.0.0.1"
INTERLEAVING_BYTES = 4

# A status, the lines of the headers, and a body.
Answer = tuple[str, list[str], str]


@dataclass(frozen=True)
class Request:
    method: str
    url: str
    headers: dict[str, str]

    @property
    def stream(self) -> str:
        """The first part of the path."""
        return urlsplit(self.url).path.removeprefix("/").partition("/")[0]


@dataclass(eq=False)
class Client:
    connection: socket.socket
    unread: bytes = b""
    backlog: bytes = b""
    udp_port: int | None = None
    stream: str | None = None  # Once it plays.

    def send(self, data: bytes) -> None:
        data = self.backlog + data
        try:
            self.backlog = data[self.connection.send(data) :]
        except BlockingIOError:
            self.backlog = data
        except ConnectionError:
            self.backlog = b""  # The next read notices.

    def take_request(self) -> Request | None:
        while self.unread.startswith(b"$"):  # An RTCP report.
            end = INTERLEAVING_BYTES + int.from_bytes(self.unread[2:4])
            if len(self.unread) < end:
                return None
            self.unread = self.unread[end:]
        head, found, rest = self.unread.partition(b"\r\n\r\n")
        if not found:
            return None
        self.unread = rest
        first, *lines = head.decode(errors="replace").split("\r\n")
        method, url, _ = first.split()
        return Request(method, url, dict(line.split(": ", 1) for line in lines))


class Server(abc.ABC):
    """Its owner takes turns at answer_until() and send_packets(), on one thread."""

    def __init__(self, listener: socket.socket) -> None:
        self.listener = listener
        self.datagrams = socket.socket(type=socket.SOCK_DGRAM)
        self.datagrams.bind((HOST, 0))
        self.poller = select.epoll()
        self.poller.register(listener, select.EPOLLIN)
        self.clients: dict[int, Client] = {}
        self.watchers: dict[str, list[Client]] = {}  # By stream.

    @abc.abstractmethod
    def description(self, stream: str) -> str | None:
        """Its SDP, if there is such a stream."""

    def close(self) -> None:
        for client in list(self.clients.values()):
            self.hang_up(client)
        for resource in (self.listener, self.datagrams, self.poller):
            resource.close()

    def answer_until(self, due: float) -> None:
        while True:
            # epoll's own timeout is in milliseconds, which would send frames in bunches.
            if not select.select([self.poller], [], [], max(due - time.monotonic(), 0))[0]:
                return
            for descriptor, _ in self.poller.poll(0):
                if descriptor in self.clients:
                    self._read(self.clients[descriptor])
                else:
                    self._accept()
            if time.monotonic() >= due:
                return

    def send_packets(self, client: Client, packets: list[bytes]) -> None:
        if client.udp_port is None:
            client.send(b"".join(packets))
        else:
            for packet in packets:
                self.datagrams.sendto(packet[INTERLEAVING_BYTES:], (HOST, client.udp_port))

    def hang_up(self, client: Client) -> None:
        if client.stream is not None:
            self.watchers[client.stream].remove(client)
        self.poller.unregister(client.connection)
        del self.clients[client.connection.fileno()]
        client.connection.close()

    def answer(self, client: Client, request: Request) -> Answer:
        if (description := self.description(request.stream)) is None:
            return "404 Not Found", [], ""
        session = "Session: 1;timeout=60"
        if request.method == "OPTIONS":
            return "200 OK", ["Public: OPTIONS, DESCRIBE, SETUP, PLAY, TEARDOWN"], ""
        if request.method == "DESCRIBE":
            return "200 OK", ["Content-Type: application/sdp"], description
        if request.method == "SETUP":
            transport = request.headers["Transport"]
            if port := re.search(r"client_port=(\d+)", transport):
                client.udp_port = int(port[1])
            return "200 OK", [session, f"Transport: {transport}"], ""
        if request.method == "PLAY" and client.stream is None:
            client.stream = request.stream
            self.watchers.setdefault(client.stream, []).append(client)
        return "200 OK", [session], ""

    def _accept(self) -> None:
        connection = self.listener.accept()[0]
        connection.setblocking(False)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.clients[connection.fileno()] = Client(connection)
        self.poller.register(connection, select.EPOLLIN)

    def _read(self, client: Client) -> None:
        data = b""
        with contextlib.suppress(ConnectionError):
            data = client.connection.recv(65536)
        if not data:
            self.hang_up(client)
            return
        client.unread += data
        while request := client.take_request():
            status, headers, body = self.answer(client, request)
            headers += [f"CSeq: {request.headers['CSeq']}", f"Content-Length: {len(body)}"]
            client.send("\r\n".join([f"RTSP/1.0 {status}", *headers, "", body]).encode())
