"""Times an ONNX file on ONNX Runtime's CPU provider, in FP32, at batch 1."""

import argparse
import json
import os
from pathlib import Path

import onnx
import onnxruntime

from exports.case import feed, open_session
from peers.timing import frames_per_second, noise_batch
from reference import Conventions, widen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seconds", type=float, default=3)
    arguments = parser.parse_args()

    model = onnx.load(arguments.model)
    widen(model)
    session = open_session(model.SerializeToString(), arguments.threads)
    inputs = feed(session, noise_batch(Conventions.of(model), 1))
    rate = frames_per_second(lambda: len(session.run(None, inputs)[0]), arguments.seconds)
    print(json.dumps({"version": onnxruntime.__version__, "threads": arguments.threads, **rate}))


if __name__ == "__main__":
    main()
