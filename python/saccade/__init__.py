"""Detections, tracks and events from pictures, video files and cameras.

model = saccade.Model("best.onnx", confidence=0.4)
boxes = model(rgb_array).boxes
for frame in saccade.run("video.mp4", model="best.onnx"): ...
"""

# Where Python has an OpenSSL of its own, as conda's does, it must come before the system's.
# Otherwise the loader pairs one's libssl with the other's libcrypto.
import ssl  # noqa: F401

from saccade._native import ConfigError
from saccade._native import version as __version__
from saccade.networks import Classifier, Model
from saccade.results import Attribute, Event, Frame, Result
from saccade.running import run

__all__ = [
    "Attribute",
    "Classifier",
    "ConfigError",
    "Event",
    "Frame",
    "Model",
    "Result",
    "__version__",
    "run",
]
