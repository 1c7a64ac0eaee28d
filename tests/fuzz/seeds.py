"""Writes each fuzzer's first inputs, and a dictionary of the config's words, under a folder."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import onnx
import yaml

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / "tests/e2e/support"), str(ROOT / "bench")]

import operator_cases  # noqa: E402
from camera.stream import Stream  # noqa: E402

LARGEST_MODEL = 16_000
SOURCE = {
    "name": "door",
    "url": "rtsp://viewer:secret@camera.invalid:554/a?token=b",
    "password": "p@:/#?%+ x",
    "fps": 10,
    "transport": "udp",
    "tags": {"site": "north"},
    "active": ["mon-fri 22:00-06:00"],
    "timezone": "Europe/Berlin",
    "ignore": [[[0, 0], [0.1, 0], [0.1, 0.1]]],
    "zones": [{"name": "porch", "points": [[0.1, 0.5], [0.6, 0.5], [0.6, 1]], "dwell": 2}],
    "lines": [{"name": "gate", "from": [0.5, 0], "to": [0.5, 1], "evidence": ["clip"]}],
}
SINKS = [
    {"type": "file", "path": "a.csv", "rotate_mb": 1, "records": ["frame"]},
    {"type": "mqtt", "url": "mqtts://me:pw@broker.invalid:8883", "topic": "a/b"},
    {"type": "kafka", "brokers": ["broker.invalid:9092"], "properties": {"sasl.password": "x"}},
    {"type": "webhook", "url": "https://hook.invalid/a", "headers": {"X-Key": "y"}, "batch": 2},
]


def models():
    """One small model for each case, so that a mutation is likely to hit something that matters."""
    for make in operator_cases.PACKS.values():
        pack = make()
        for case in pack.cases:
            model = pack.model()
            graph, needed = model.graph, {case}
            for node in reversed(graph.node):
                if needed & set(node.output):
                    inner = [part for attribute in node.attribute for part in attribute.g.node]
                    needed |= {name for part in (node, *inner) for name in part.input}
            parts = (
                [node for node in graph.node if needed & set(node.output)],
                "seed",
                [port for port in graph.input if port.name in needed],
                [port for port in graph.output if port.name == case],
                [tensor for tensor in graph.initializer if tensor.name in needed],
            )
            graph.CopyFrom(onnx.helper.make_graph(*parts))
            for tensor in graph.initializer:
                if tensor.data_type == onnx.TensorProto.INT64:
                    # As varints, which the fuzzer changes more usefully than raw bytes.
                    tensor.int64_data.extend(onnx.numpy_helper.to_array(tensor).ravel().tolist())
                    tensor.ClearField("raw_data")
            if model.ByteSize() <= LARGEST_MODEL:
                yield model.SerializeToString()


def configs():
    for path in sorted((ROOT / "configs").glob("*.yaml")):
        settings = yaml.safe_load(path.read_text()) or {}
        yield from (yaml.safe_dump({key: value}) for key, value in settings.items())
    yield from (yaml.safe_dump({"sinks": [sink]}) for sink in SINKS)
    yield from (json.dumps({"sources": [{"url": "a.mp4", key: SOURCE[key]}]}) for key in SOURCE)
    yield 'sources:\n- &a {url: "${HOME}/a", fps: 1}\n- {<<: *a, name: b}\n'
    yield "device: [cuda:0, cuda:1]\n\fsources[0].url=a.mp4\nhttp.listen=[::1]:80"


def bodies():
    whole = json.dumps(SOURCE)
    yield from (json.dumps({"url": SOURCE["url"], key: SOURCE[key]}) for key in SOURCE)
    yield f"{whole}\f{json.dumps({'fps': None, 'tags': {'site': 'south'}})}"
    yield f"{whole}\f{json.dumps({'url': 'rtsp://camera.invalid:554/a?token=***'})}"
    yield json.dumps({"url": "clips/../a.mp4", "loop": True})


def reply(headers="", body="", status="200 OK"):
    return f"RTSP/1.0 {status}\r\n{headers}Content-Length: {len(body)}\r\n\r\n{body}".encode()


def conversations():
    """A login, a description and a few small frames, as each payload and for each transport."""
    offers = 'Basic realm="a", Digest nonce="b", qop="auth", algorithm=SHA-256-sess, stale=true'
    opening = reply(f"WWW-Authenticate: {offers}\r\n", status="401 No") + reply()
    setup = reply("Session: 1;timeout=1\r\nTransport: RTP/AVP;interleaved=0-1;server_port=2\r\n")
    goodbye = b"$\1\0\x08\x81\xcb\0\1\0\0\0\1"
    for encoding in ("libx264 -slices 2", "libx265 -x265-params log-level=none:info=0"):
        with tempfile.NamedTemporaryFile(suffix=".mp4") as clip:
            making = f"-f lavfi -i testsrc2=s=64x64 -frames:v 8 -g 4 -crf 40 -c:v {encoding} -y"
            subprocess.run(["ffmpeg", "-v", "error", *making.split(), clip.name], check=True)
            stream = Stream("ffmpeg", Path(clip.name), largest_payload=100)
        video = b"".join(packet for at in range(len(stream)) for packet in stream.packets(at))
        for name in (r"\g<0>", "VP8", "VP9", "JPEG", "MP4V-ES", "MP2T"):
            description = "a=range:npt=0-1\r\n" + re.sub("H26[45]", name, stream.description())
            talk = opening + reply("Content-Base: /b/\r\n", description) + setup + reply()
            yield from (way + talk + video + goodbye for way in (b"\x10", b"\x11"))
    yield b"\0" + reply("Location: rtsp://camera.invalid/b\r\n", status="302 Moved")


def main():
    folder = Path(sys.argv[1])
    makers = {"onnx": models, "config": configs, "api": bodies, "rtsp": conversations}
    for name, make in makers.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        for index, seed in enumerate(make()):
            data = seed if isinstance(seed, bytes) else seed.encode()
            (folder / name / f"seed-{index}").write_bytes(data)
    keys = re.findall(r"(\w+):", (ROOT / "configs/saccade.yaml").read_text())
    words = {*keys, "nan", ".inf", "1e308", "-1", "9223372036854775807", "null", "${", "<<"}
    (folder / "words").write_text("".join(f'"{word}"\n' for word in sorted(words)))


if __name__ == "__main__":
    main()
