"""A clip as the endless RTP stream of a camera: H.264 as in RFC 6184, HEVC as in RFC 7798."""

import base64
import copy
import itertools
import re
import struct
import subprocess
from pathlib import Path
from typing import Self

FPS = 30
RTP_CLOCK = 90_000
PAYLOAD_TYPE = 96
FIRST_TIMESTAMP = 1000  # libav takes 0 for none.
# The interleaving's '$', channel and length, then RTP's header.
HEADER = struct.Struct(">cBHBBHII")
RTP_HEADER_BYTES = 12


def _annex_b(ffmpeg: str, clip: Path) -> tuple[str, bytes]:
    def run(*arguments: str) -> subprocess.CompletedProcess[bytes]:
        command = [ffmpeg, "-nostdin", "-hide_banner", "-i", str(clip), *arguments]
        return subprocess.run(command, capture_output=True, timeout=60)

    # With no output, ffmpeg only describes the clip. A GPU bundle has no ffprobe.
    result = run()
    if match := re.search(rb"Video: (h264|hevc)\b", result.stderr):
        codec = match[1].decode()
        # Left to itself, the muxer takes a first length of 256 to 511 bytes for a start code.
        result = run("-an", "-c", "copy", "-bsf:v", f"{codec}_mp4toannexb", "-f", codec, "-")
        if result.returncode == 0:
            return codec, result.stdout
    raise RuntimeError(f"{clip}: expected H.264 or HEVC: {result.stderr.decode(errors='replace')}")


class Stream:
    """The clip must start with a keyframe and have no B-frames. Frame numbers go on as it loops.

    A `terse` one, like some cameras, sets no marker bits and has no parameter sets in its SDP.
    """

    def __init__(
        self,
        ffmpeg: str,
        clip: Path,
        fps: int = FPS,
        largest_payload: int = 1400,
        terse: bool = False,
    ) -> None:
        self._fps, self._largest_payload, self._terse = fps, largest_payload, terse
        self.codec, data = _annex_b(ffmpeg, clip)
        self._hevc = self.codec == "hevc"
        self._units = [unit.rstrip(b"\0") for unit in data.split(b"\0\0\1")[1:]]
        self._frames: list[list[bytes]] = []
        self._keyframes: list[bool] = []
        self._group_frames()
        if not self._keyframes or not self._keyframes[0]:
            raise RuntimeError(f"{clip}: expected a keyframe first")
        self._count_packets()

    def with_start_repeated(self, frames: int, times: int) -> Self:
        """The frame that follows those first ones must be a keyframe."""
        longer = copy.copy(self)
        longer._frames = self._frames[:frames] * times + self._frames
        longer._keyframes = self._keyframes[:frames] * times + self._keyframes
        longer._count_packets()
        return longer

    def _count_packets(self) -> None:
        self._packets_before = list(itertools.accumulate(map(len, self._frames), initial=0))

    def __len__(self) -> int:
        return len(self._frames)

    def is_keyframe(self, number: int) -> bool:
        return self._keyframes[number % len(self)]

    def packets(self, number: int) -> list[bytes]:
        """One frame's, each as it goes over TCP. The last has the marker bit."""
        loops, index = divmod(number, len(self))
        sequence = loops * self._packets_before[-1] + self._packets_before[index]
        timestamp = (FIRST_TIMESTAMP + number * RTP_CLOCK // self._fps) % 2**32
        payloads = self._frames[index]
        packets = []
        for count, payload in enumerate(payloads, 1):
            kind = PAYLOAD_TYPE | (0x80 if count == len(payloads) and not self._terse else 0)
            length = RTP_HEADER_BYTES + len(payload)
            header = HEADER.pack(
                b"$", 0, length, 0x80, kind, (sequence + count) % 2**16, timestamp, 1
            )
            packets.append(header + payload)
        return packets

    def description(self) -> str:
        if self._hevc:
            names = {32: "vps", 33: "sps", 34: "pps"}
            sets = ";".join(f"sprop-{name}={self._first(kind)}" for kind, name in names.items())
        else:
            sets = f"packetization-mode=1;sprop-parameter-sets={self._first(7)},{self._first(8)}"
        lines = [
            "v=0",
            "o=- 0 0 IN IP4 127.0.0.1",
            "s=Camera",
            "c=IN IP4 127.0.0.1",
            "t=0 0",
            f"m=video 0 RTP/AVP {PAYLOAD_TYPE}",
            f"a=rtpmap:{PAYLOAD_TYPE} {'H265' if self._hevc else 'H264'}/{RTP_CLOCK}",
            *([] if self._terse else [f"a=fmtp:{PAYLOAD_TYPE} {sets}"]),
            "a=control:video",
        ]
        return "".join(f"{line}\r\n" for line in lines)

    def _kind(self, unit: bytes) -> int:
        return unit[0] >> 1 & 0x3F if self._hevc else unit[0] & 0x1F

    def _first(self, kind: int) -> str:
        return base64.b64encode(next(u for u in self._units if self._kind(u) == kind)).decode()

    def _group_frames(self) -> None:
        """Units that are not slices go with the slice after them."""
        waiting: list[bytes] = []
        for unit in self._units:
            kind = self._kind(unit)
            waiting += self._payloads(unit)
            if kind >= (32 if self._hevc else 6):
                continue
            starts_picture = unit[2 if self._hevc else 1] & 0x80
            if starts_picture or not self._frames:
                self._frames.append([])
                self._keyframes.append(16 <= kind <= 21 if self._hevc else kind == 5)
            self._frames[-1] += waiting
            waiting = []

    def _payloads(self, unit: bytes) -> list[bytes]:
        if len(unit) <= self._largest_payload:
            return [unit]
        if self._hevc:
            prefix, body = bytes([unit[0] & 0x81 | 49 << 1, unit[1]]), unit[2:]
        else:
            prefix, body = bytes([unit[0] & 0xE0 | 28]), unit[1:]
        size = self._largest_payload - len(prefix) - 1
        payloads = []
        for start in range(0, len(body), size):
            edges = (0x80 if start == 0 else 0) | (0x40 if start + size >= len(body) else 0)
            payloads.append(prefix + bytes([edges | self._kind(unit)]) + body[start : start + size])
        return payloads
