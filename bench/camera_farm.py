"""Hundreds of RTSP cameras on loopback, all playing one clip, each at its own point in it.

As with real cameras, the stream runs whether or not anyone watches, so a client joins between
keyframes, and one that does not read loses frames and holds up no other.
"""

import contextlib
import functools
import gc
import itertools
import math
import mmap
import multiprocessing
import os
import re
import select
import socket
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from camera_stream import FPS, Stream

CAMERAS_PER_PROCESS = 64
LARGEST_BACKLOG = 2_000_000
GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


def _shared(dtype: type, *shape: int) -> NDArray[Any]:
    memory = mmap.mmap(-1, math.prod(shape) * np.dtype(dtype).itemsize)
    return np.frombuffer(memory, dtype).reshape(shape)


class Farm:
    """The arrays are shared with the serving processes, and have a row for each camera."""

    def __init__(self, stream: Stream, cameras: int, seconds: float) -> None:
        self.stream = stream
        self.cameras = cameras
        self.stalled = _shared(np.bool_, cameras)  # Set it, and the camera sends nothing.
        self.cut = _shared(np.bool_, cameras)  # Set it, and the camera hangs up, once.
        self.unsent = _shared(np.int64, cameras)  # Frames that a client was too far behind for.
        # By frame number, the wall time at which the frame left, or 0. Kept for `seconds`.
        self.sent = _shared(np.float64, cameras, len(stream) + math.ceil(seconds * FPS))
        self.worst_delay = _shared(np.float64, cameras)  # Behind the camera's own pace.
        self._start = time.monotonic()
        self._ports: list[int] = []
        self._processes = []
        count = math.ceil(cameras / CAMERAS_PER_PROCESS)
        for index in range(count):
            with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
                self._ports.append(listener.getsockname()[1])
                process = multiprocessing.get_context("fork").Process(
                    target=_serve, args=(self, listener, range(index, cameras, count)), daemon=True
                )
                process.start()
                self._processes.append(process)

    def url(self, camera: int) -> str:
        return f"rtsp://127.0.0.1:{self._ports[camera % len(self._ports)]}/{camera}"

    def frame_at(self, camera: int, tick: int) -> tuple[int, float]:
        """The frame's number, and when it is due. Both phases are spread over the cameras."""
        first = int(camera * GOLDEN_RATIO % 1 * len(self.stream))
        return first + tick, self._start + (tick + camera / self.cameras) / FPS

    def pids(self) -> list[int]:
        return [process.pid for process in self._processes if process.pid]

    def close(self) -> None:
        for process in self._processes:
            process.kill()
            process.join()


@dataclass
class _Client:
    connection: socket.socket
    request: bytes = b""
    backlog: bytes = b""
    camera: int | None = None  # Once it plays.

    def send(self, data: bytes) -> None:
        data = self.backlog + data
        try:
            self.backlog = data[self.connection.send(data) :]
        except BlockingIOError:
            self.backlog = data
        except ConnectionError:
            self.backlog = b""  # The next read notices.

    def take_request(self) -> str | None:
        while self.request.startswith(b"$"):  # An RTCP report.
            end = 4 + int.from_bytes(self.request[2:4])
            if len(self.request) < end:
                return None
            self.request = self.request[end:]
        head, found, rest = self.request.partition(b"\r\n\r\n")
        if not found:
            return None
        self.request = rest
        return head.decode(errors="replace")


class _Server:
    def __init__(self, farm: Farm, listener: socket.socket, cameras: range) -> None:
        self.farm = farm
        self.listener = listener
        self.poller = select.epoll()
        self.poller.register(listener, select.EPOLLIN)
        self.clients: dict[int, _Client] = {}
        self.watchers: dict[int, list[_Client]] = {camera: [] for camera in cameras}
        # No two cameras are more than one loop of the clip apart.
        self.packets = functools.lru_cache(2 * len(farm.stream))(farm.stream.packets)

    def answer_until(self, due: float) -> None:
        while True:
            # epoll's own timeout is in milliseconds, which would send frames in bunches.
            if not select.select([self.poller], [], [], max(due - time.monotonic(), 0))[0]:
                return
            for descriptor, _ in self.poller.poll(0):
                if descriptor in self.clients:
                    self.read(self.clients[descriptor])
                else:
                    self.accept()
            if time.monotonic() >= due:
                return

    def accept(self) -> None:
        connection = self.listener.accept()[0]
        connection.setblocking(False)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.clients[connection.fileno()] = _Client(connection)
        self.poller.register(connection, select.EPOLLIN)

    def hang_up(self, client: _Client) -> None:
        if client.camera is not None:
            self.watchers[client.camera].remove(client)
        self.poller.unregister(client.connection)
        del self.clients[client.connection.fileno()]
        client.connection.close()

    def read(self, client: _Client) -> None:
        data = b""
        with contextlib.suppress(ConnectionError):
            data = client.connection.recv(65536)
        if not data:
            self.hang_up(client)
            return
        client.request += data
        while (request := client.take_request()) is not None:
            status, headers, body = self.answer(client, request)
            headers += re.findall(r"(?i)CSeq: *\d+", request)
            lines = [f"RTSP/1.0 {status}", *headers, f"Content-Length: {len(body)}", "", body]
            client.send("\r\n".join(lines).encode())

    def answer(self, client: _Client, request: str) -> tuple[str, list[str], str]:
        match = re.match(r"(\w+) (rtsp://[^/ ]+/(\d+))", request)
        if not match or int(match[3]) not in self.watchers:
            return "404 Not Found", [], ""
        session = "Session: 1;timeout=60"
        if match[1] == "OPTIONS":
            return "200 OK", ["Public: OPTIONS, DESCRIBE, SETUP, PLAY, TEARDOWN"], ""
        if match[1] == "DESCRIBE":
            headers = ["Content-Type: application/sdp", f"Content-Base: {match[2]}/"]
            return "200 OK", headers, self.farm.stream.description()
        if match[1] == "SETUP":
            if "RTP/AVP/TCP" not in request:
                return "461 Unsupported Transport", [], ""
            return "200 OK", [session, "Transport: RTP/AVP/TCP;unicast;interleaved=0-1"], ""
        if match[1] == "PLAY" and client.camera is None:
            client.camera = int(match[3])
            self.watchers[client.camera].append(client)
        return "200 OK", [session], ""

    def send_frame(self, camera: int, number: int, due: float) -> None:
        farm = self.farm
        if farm.cut[camera]:
            farm.cut[camera] = False
            for client in list(self.watchers[camera]):
                self.hang_up(client)
        if farm.stalled[camera]:
            return
        for client in self.watchers[camera]:
            if len(client.backlog) > LARGEST_BACKLOG:
                farm.unsent[camera] += 1
                client.send(b"")
                continue
            packets = self.packets(number)
            if number < farm.sent.shape[1]:
                farm.sent[camera, number] = time.time()
            farm.worst_delay[camera] = max(farm.worst_delay[camera], time.monotonic() - due)
            client.send(packets)


def _serve(farm: Farm, listener: socket.socket, cameras: range) -> None:
    gc.freeze()
    parent = os.getppid()
    server = _Server(farm, listener, cameras)
    with contextlib.suppress(KeyboardInterrupt):
        for tick in itertools.count():
            if os.getppid() != parent:
                return
            for camera in cameras:
                number, due = farm.frame_at(camera, tick)
                server.answer_until(due)
                server.send_frame(camera, number, due)
