"""Measures the GPU memory that a daemon takes for a few cameras, above an empty CUDA context.

The cameras are one clip that loops. Nothing else may use the GPU meanwhile.
"""

import argparse
import ctypes
import json
import multiprocessing
import subprocess
import sys
import tempfile
import threading
import time
from multiprocessing.synchronize import Barrier
from pathlib import Path


class Gpu:
    def __init__(self) -> None:
        self.driver = ctypes.CDLL("libcuda.so.1")
        self.context = ctypes.c_void_p()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(self.context), 0)

    def call(self, name: str, *arguments: object) -> None:
        if status := getattr(self.driver, name)(*arguments):
            raise RuntimeError(f"{name} failed with {status}")

    def used_mebibytes(self) -> float:
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        self.call("cuCtxSetCurrent", self.context)
        self.call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
        return (total.value - free.value) / 2**20


def hold_context(barrier: Barrier) -> None:
    Gpu()
    barrier.wait()
    barrier.wait()


def used_with_empty_context(gpu: Gpu) -> float:
    spawning = multiprocessing.get_context("spawn")
    barrier = spawning.Barrier(2, timeout=60)
    holder = spawning.Process(target=hold_context, args=(barrier,))
    holder.start()
    barrier.wait()
    used = gpu.used_mebibytes()
    barrier.wait()
    holder.join()
    return used


def measure(options: argparse.Namespace, cameras: int, gpu: Gpu, base: float) -> dict[str, float]:
    sources = [{"name": str(n), "url": str(options.video), "loop": True} for n in range(cameras)]
    with tempfile.TemporaryDirectory() as folder:
        config, records = Path(folder, "config.yaml"), Path(folder, "records.jsonl")
        keys = {"sources": sources, "state_folder": folder, "http": {"listen": "off"}}
        config.write_text(json.dumps(keys))
        command = [options.saccade, "run", "-c", config, "-o", records, "--model", options.model]
        command += ["--device", "cuda", "--log-level", "debug" if options.log else "warning"]
        command += [word for key in options.set for word in ("--set", key)]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as daemon:

            def echo() -> None:
                for line in daemon.stderr or ():
                    print(f"{gpu.used_mebibytes() - base:6.0f} MiB  {line}", end="")

            echoing = threading.Thread(target=echo, daemon=True)
            echoing.start()
            peak, until = 0.0, float("inf")
            while time.monotonic() < until:
                if daemon.poll() is not None:
                    raise RuntimeError(f"saccade exited with {daemon.returncode}")
                used = gpu.used_mebibytes() - base
                peak = max(peak, used)
                if until == float("inf") and records.exists() and '"frame"' in records.read_text():
                    until = time.monotonic() + options.seconds
                time.sleep(0.02)
            daemon.terminate()
            echoing.join()
    return {"cameras": cameras, "running_mib": round(used), "peak_mib": round(peak)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=lambda text: Path(text).absolute())
    parser.add_argument("--cameras", type=int, nargs="+", default=[1, 4, 8, 16])
    parser.add_argument("--model", default="yolox-s", help="a catalog model, or an ONNX file")
    parser.add_argument("--seconds", type=float, default=3, help="from the first record on")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument(
        "--log", action="store_true", help="show the memory at each line of the log"
    )
    parser.add_argument("--saccade", default=Path(__file__).resolve().parents[2] / "build/saccade")
    options = parser.parse_args()
    gpu = Gpu()
    alone = gpu.used_mebibytes()
    base = used_with_empty_context(gpu)
    print(json.dumps({"empty_context_mib": round(base - alone)}))
    for cameras in options.cameras:
        print(json.dumps(measure(options, cameras, gpu, base)), flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
