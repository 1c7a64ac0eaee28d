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
import socket
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from camera.rtsp import HOST, Server
from camera.stream import FPS, Stream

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
            with socket.create_server((HOST, 0), backlog=1024) as listener:
                self._ports.append(listener.getsockname()[1])
                process = multiprocessing.get_context("fork").Process(
                    target=_serve, args=(self, listener, range(index, cameras, count)), daemon=True
                )
                process.start()
                self._processes.append(process)

    def url(self, camera: int) -> str:
        return f"rtsp://{HOST}:{self._ports[camera % len(self._ports)]}/{camera}"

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


class _Server(Server):
    def __init__(self, farm: Farm, listener: socket.socket, cameras: range) -> None:
        super().__init__(listener)
        self.farm = farm
        self.watchers = {str(camera): [] for camera in cameras}
        self.sdp = farm.stream.description()
        # No two cameras are more than one loop of the clip apart.
        self.packets = functools.lru_cache(2 * len(farm.stream))(farm.stream.packets)

    def description(self, stream: str) -> str | None:
        return self.sdp if stream in self.watchers else None

    def send_frame(self, camera: int, number: int, due: float) -> None:
        farm = self.farm
        if farm.cut[camera]:
            farm.cut[camera] = False
            for client in list(self.watchers[str(camera)]):
                self.hang_up(client)
        if farm.stalled[camera]:
            return
        for client in self.watchers[str(camera)]:
            if len(client.backlog) > LARGEST_BACKLOG:
                farm.unsent[camera] += 1
                client.send(b"")
                continue
            packets = self.packets(number)
            if number < farm.sent.shape[1]:
                farm.sent[camera, number] = time.time()
            farm.worst_delay[camera] = max(farm.worst_delay[camera], time.monotonic() - due)
            self.send_packets(client, packets)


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
